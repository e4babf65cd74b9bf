"""gpusonde diff between real programs in single and in half precision. See `make real`."""

import llama
import minilm_halves
import numpy as np
import onnx_runtime
import pytest
from limits import run_limited
from running import GPUSONDE

import gpusonde

pytestmark = pytest.mark.timeout(3600)

RTOL = 2e-2
# The launch that adds the shifted bias, which is the first to store values near the shift.
SHIFTED_LAUNCH = 106


def save(path, program, env):
    run = [GPUSONDE, "run", "--digest", "--no-messages", "-o", path, "--", *program]
    result = run_limited(*run, env=env)
    assert result.status == 0, result.stderr[-5000:]


def compare_minilm(shifted):
    for name in ("float32", "float16"):
        program = minilm_halves.command(f"{name}.out", name, shifted=shifted)
        save(name, program, onnx_runtime.ENVIRONMENT)
    return gpusonde.diff("float32", "float16", rtol=RTOL)


def error_of_the_result():
    single, half = (np.fromfile(f"{name}.out", np.float32) for name in ("float32", "float16"))
    return (single - half).std() / single.std()


def only(result, kind):
    (found,) = (each for each in result.records if each["record"] == kind)
    return found


def test_minilm_in_halves_is_the_same_within_a_tolerance():
    result = compare_minilm(shifted=False)
    assert error_of_the_result() < RTOL
    assert result.state == "same", result.text
    assert (only(result, "verdict")["compared"], only(result, "cast")["count"]) == (158, 1)


def test_a_bias_too_large_for_halves_is_traced_to_the_launch_that_adds_it():
    result = compare_minilm(shifted=True)
    assert error_of_the_result() > RTOL
    digests = gpusonde.open("float32").digests.to_pylist()
    shifted = [e["launch"] for e in digests if (e["mean"] or 0) > minilm_halves.SHIFT / 2]
    assert only(result, "first")["a"]["launch"] == shifted[0] == SHIFTED_LAUNCH
    jump = only(result, "jump")
    assert jump["before"] < 0.01 and jump["after"] == pytest.approx(0.1, rel=0.2)


def test_llama_with_a_cache_of_halves_is_the_same_within_a_tolerance():
    for name in ("f32", "f16"):
        cache = ["--cache-type-k", name, "--cache-type-v", name, "--flash-attn", "off"]
        save(name, [*llama.command(tokens=2), *cache], llama.ENVIRONMENT)
    result = gpusonde.diff("f32", "f16", rtol=RTOL)
    assert result.state == "same", result.text
    assert only(result, "verdict")["compared"] > 1000 and only(result, "cast")["count"]
