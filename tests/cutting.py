"""Cuts and replays as a user would, with the validation layer below both."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from descriptor_scripts import glsl
from running import LACKED, LACKS_FEATURE, VALIDATING, cli, execute

import gpusonde

# The buffers `source` and `target`, of which a kernel of `kernel` has all 16 words in one group.
PAIR = """layout(binding = 0) readonly buffer Source { uint source[]; };
layout(binding = 1) buffer Target { uint target[]; };
layout(push_constant) uniform Constants { uint step; };"""
COUNT = np.arange(16)


def kernel(body, declarations=PAIR, size=16):
    return glsl(declarations, f"uint i = gl_GlobalInvocationID.x; {body}", size=size)


def pair_script(code=None, options=""):
    """The pipeline `add`, and a set `s` of two buffers. BIND begins a command buffer with both."""
    code = code or kernel("target[i] += source[i] + step;")
    return f"""buffer a 64 fill=index; buffer b 64; setlayout l 0:storage 1:storage; layout p l
    pipeline add p {code} {options}; set s l; write s 0 a; write s 1 b;"""


BIND = "use add; bind p 0 s"


def run_cut(program, *options, status=0, env=None):
    env = VALIDATING | (env or {})
    result = cli("cut", *options, "--", *program, env=env)
    if f"exited with {LACKS_FEATURE}" in result.stderr:
        pytest.skip(f"the driver lacks {LACKED.search(result.stderr)[0]}")
    assert result.status == status, result.stderr
    if result.validation_errors:
        assert result.validation_errors <= execute(*program, env=env).validation_errors, (
            result.stderr
        )
    return result


def cut(program, launch=1, *options, env=None):
    """The case, and what the command printed."""
    result = run_cut(program, "--launch", launch, "--force", *options, env=env)
    return gpusonde.open_case("case"), result


def refusal(program, *options, env=None):
    """The one line that gpusonde says."""
    [line] = run_cut(program, *(options or ("--launch", 1)), status=125, env=env).notices
    return line


def replay(case, **options):
    """In this process. The validation layer logs to a file, since it keeps the first stdout."""
    log = Path("validation.log").absolute()
    Path("vk_layer_settings.txt").write_text(f"khronos_validation.log_filename = {log}\n")
    with mock.patch.dict(os.environ, VALIDATING):
        replayed = case.replay(**options)
    Path("vk_layer_settings.txt").unlink()
    assert not log.read_text(), log.read_text()
    assert "to the bit" in replayed.text, replayed.text
    return replayed


def words(array):
    """Of a variable of any shape."""
    return np.asarray(array).ravel().tolist()
