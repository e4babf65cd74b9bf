"""Shaders of floats, and what the traps make of them."""

import numpy as np
import pytest
from building import compile_source
from instrumenting import instrument
from running import run_compute

from gpusonde.events.site_kinds import INF, NAN
from gpusonde.passes.inspection import Inspection

MATRIX_EXTENSIONS = "KHR_cooperative_matrix KHR_memory_scope_semantics"
MATRIX_TYPES = """
#define A coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseA>
#define B coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseB>
#define C coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
#define F coopmat<float, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator>
#define ROWS gl_CooperativeMatrixLayoutRowMajor
"""
COLOUR = "layout(location = 0) out vec4 colour;"
BUFFER = "layout(binding = 0) buffer Data { float v[]; };"
BOTH = ("--fail-on", "nan,inf")
CONSTANTS = f"""{BUFFER}
layout(binding = 0) buffer Words {{ uint u[]; }};
const float z = 0.0, NAN = z / z, INF = 1.0 / z;
"""


def stage(name, body, extensions="", declarations=""):
    """A shader whose main is `body`, from line 1."""
    required = "".join(f"#extension GL_{each} : require\n" for each in extensions.split())
    source = f"#version 460\n{required}{declarations}\nvoid main() {{\n#line 1\n{body}\n}}"
    try:
        return compile_source(f"a.{name}", source, "-g", "--target-env", "vulkan1.3")
    except AssertionError as error:
        if "extension not supported" in str(error):
            pytest.skip(f"this glslang lacks one of {extensions}")
        raise


def kernel(body, extensions="", declarations=BUFFER, size=1):
    extensions += " EXT_shader_explicit_arithmetic_types"
    return stage("comp", body, extensions, f"layout(local_size_x = {size}) in;\n{declarations}")


def matrix_kernel(body, declarations=""):
    return kernel(body, MATRIX_EXTENSIONS, MATRIX_TYPES + BUFFER + declarations, size=8)


def reports(code, values, *options, status=1, **settings):
    """The distinct messages of a kernel whose buffer begins with `values`."""
    np.float32(values).tofile("input")
    result = run_compute(
        code, "--no-prefix", *options, status=status, **{"in": "input"}, **settings
    )
    return list(dict.fromkeys(result.lines))


def instrumented(code, outputs_only=False):
    made, sites = instrument(code, Inspection((), (NAN, INF), outputs_only))
    return made, [site.format for site in sites if site.kind == NAN]


def kernel_with_constants(body, declarations="", extensions="", size=1):
    return kernel(body, extensions, CONSTANTS + declarations, size)


def site_lines(result):
    return [location for location, _ in result.sites]
