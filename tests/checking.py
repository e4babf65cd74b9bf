"""Runs a shader under one of --check's checks."""

import re
from pathlib import Path

import numpy as np
import pytest
from building import compute
from running import execute, run_compute

CHECKS = [
    *("bounds", "races", "uninit", "barrier", "arithmetic", "subgroups", "loops"),
    *("precision", "hazards"),
]
MATRICES = {"with": "matrix", "memory_model": 1}
_MATRIX_PRELUDE = """#pragma use_vulkan_memory_model
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#define TILE coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
#define ROWS gl_CooperativeMatrixLayoutRowMajor
"""
BALLOTS = "#extension GL_KHR_shader_subgroup_ballot : require\n"
RESULTS = "layout(binding = 0) buffer Results { float results[]; };\n"
SUBGROUPS = "#extension GL_KHR_shader_subgroup_basic : require\n"


def matrix_prelude():
    try:
        compute("", declarations=_MATRIX_PRELUDE)
    except AssertionError as error:
        if "extension not supported" in str(error):
            pytest.skip("this glslang lacks GL_KHR_cooperative_matrix")
        raise
    return _MATRIX_PRELUDE


def optimised(shader):
    """The same module after `spirv-opt -O`, which keeps its lines."""
    done = execute("spirv-opt", "-O", shader, "-o", "optimised.spv")
    assert done.status == 0, done.stderr
    return Path("optimised.spv").absolute()


def checked(check, body, *options, size=1, declarations="", optimise=False, status=1, **settings):
    """The status shows the verdict. `zero` and `one` are values that no compiler can fold."""
    body = f"uint zero = dispatch, one = zero + 1; {body}"
    # Matrices need full subgroups, which SPIR-V 1.6 implies.
    flags = ["-g", "--target-env", "vulkan1.3"] if "coopmat" in declarations else []
    code = compute(body, *flags, size=size, declarations=declarations)
    code = optimised(code) if optimise else code
    return run_compute(code, "--fail-on", check, *options, status=status, out="out", **settings)


def clean(check, body, *options, **settings):
    result = checked(check, body, *options, status=0, **settings)
    assert result.lines == []
    return result


def texts(result):
    """What was found, without where."""
    return [re.sub(r"^\S+ \[\S+\] ", "", each) for each in result.findings]


def written():
    """The buffer after the last run."""
    return np.fromfile("out", np.uint32)
