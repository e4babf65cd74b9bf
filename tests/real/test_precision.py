"""The precision check on models that compute in halves. See `make real`."""

import re
from pathlib import Path

import llama
import minilm_halves
import numpy as np
import onnx_runtime
import pytest
from limits import run_limited
from running import GPUSONDE, cli

import gpusonde
from gpusonde.events.precision_losses import DEFAULT_PRECISION_LIMIT

pytestmark = [pytest.mark.timeout(3600), pytest.mark.filterwarnings("ignore:gpusonde")]

KERNEL = "mul_mat_vec_f16_f32_f32_subgroup_no_shmem"
# With more than eight tokens llama.cpp multiplies matrices, and sums their products in halves.
LONG_PROMPT = (
    "The capital of France is Paris, of Germany is Berlin, of Italy is Rome, and of Spain is"
)
# A healthy model stays this far below the default.
HEALTHY = DEFAULT_PRECISION_LIMIT / 4


def checked(program, command, *options, status=0):
    """Returns the program's output, and the trace."""
    words = [GPUSONDE, "check", "--checks=precision", *options, "--force", "-o", "trace"]
    result = run_limited(*words, "--", *command, env=program.ENVIRONMENT, seconds=1800)
    assert result.status == status, result.stderr[-5000:]
    return result.stdout, gpusonde.open("trace")


def worst(trace):
    row = trace.precision.to_pylist()[0]
    print(f"the largest error is {row['error']:.3%}, in launch {row['launch']} of {row['kernel']}")
    return row


def ranking():
    return [line.split()[-1] for line in cli("kernels", "trace").stdout.splitlines()[1:]]


@pytest.mark.parametrize("quantised", [False, True])
def test_healthy_llama_is_clean_and_says_what_it_does_alone(quantised):
    command = llama.command(prompt=LONG_PROMPT, quantised=quantised, tokens=2)
    text, trace = checked(llama, command)
    assert text == run_limited(*command, env=llama.ENVIRONMENT).stdout
    assert 0 < worst(trace)["error"] < HEALTHY


def test_a_kernel_whose_accumulator_is_made_a_half_rises_to_the_top():
    command = llama.command(tokens=2)
    _, trace = checked(llama, command)
    assert not any(name.startswith(KERNEL) for name in trace.precision["kernel"].to_pylist())
    assert ranking()[0].startswith("flash_attn")

    text = cli("shaders", "trace", "--shader", KERNEL, "--decompile").stdout
    in_halves = r"float(float16_t(\3) + float16_t(\1 * \2))"
    changed, count = re.subn(r"fma\((\w+), (\w+), (\w+)\)", in_halves, text)
    assert count
    Path("kernel.comp").write_text(changed)
    _, trace = checked(llama, command, f"--replace={KERNEL}=kernel.comp")
    assert ranking()[0].startswith(KERNEL)
    file, line = worst(trace)["location"].split(":")
    assert file == "kernel.comp"
    assert "+ float16_t(" in changed.splitlines()[int(line) - 1]


def test_healthy_minilm_is_clean_and_as_accurate_as_alone():
    _, trace = checked(onnx_runtime, minilm_halves.command("result", "float16"))
    assert 0 < worst(trace)["error"] < HEALTHY
    for name, float_type in (("alone", "float16"), ("wide", "float32")):
        command = minilm_halves.command(name, float_type)
        assert run_limited(*command, env=onnx_runtime.ENVIRONMENT).status == 0
    result, alone, wide = (np.fromfile(each, np.float32) for each in ("result", "alone", "wide"))
    # A driver may order a sum of halves otherwise once the check reads its partial sums.
    assert np.linalg.norm(result - wide) < 1.25 * np.linalg.norm(alone - wide)
