"""`gpusonde check` on programs that others wrote. See `make real`."""

import math
import re
import shlex

import godot
import llama
import onnx_runtime
import pygfx_wgpu
import pytest
import tinygrad_dawn
from finding import headlines
from guarded_arithmetic import assert_only_the_bugs_are_found
from limits import run_limited
from running import GPUSONDE

import gpusonde

# The first test of a program also waits for its download. Opening a trace warns of its gaps.
pytestmark = [pytest.mark.timeout(3600), pytest.mark.filterwarnings("ignore:gpusonde")]
MOST_LINES = 40


def check(program, command, *options, status):
    words = [GPUSONDE, "check", *options, "--", *command]
    result = run_limited(*words, env=program.ENVIRONMENT, seconds=1800)
    assert result.status == status, result.stderr[-5000:]
    return result


def llama_origin(**model):
    """Returns the first finding, which must begin an answer that fits on a screen."""
    result = check(llama, llama.command(**model), "-o", "trace", status=1)
    trace = gpusonde.open("trace")
    # llama.cpp's own failures exit with 1 too.
    assert trace.status == 0
    origin = trace.findings[0]
    start = re.search(r"^\S+: error: ", result.stderr, re.MULTILINE).start()
    answer = result.stderr[start:]
    assert answer.startswith(str(origin))
    assert answer.count("\n") <= MOST_LINES, answer
    return origin


def test_a_nan_in_a_weight_points_at_the_input_and_its_next_command_shows_it():
    origin = llama_origin(planted=math.nan)
    row, column = llama.PLANTED_PLACE
    index = row * 576 + column
    assert origin.message == f"loaded buffer[{index}] = nan (set 0, binding 0)"
    assert origin.kernel.startswith("mul_mat_vec_f16")
    assert "in the input" in origin.hint
    assert origin.consequences
    assert re.fullmatch(r"float16_t _\d+ = _\d+\._m0\[_\d+\];", origin.code)
    _, *arguments = shlex.split(origin.next_command)
    watched = run_limited(GPUSONDE, *arguments, env=llama.ENVIRONMENT)
    assert re.search(rf"_\d+ = nan from _\d+\[{index}\].* launch {origin.launch}\b", watched.stdout)


def test_an_overflow_of_halves_is_the_origin():
    origin = llama_origin(overflows=True)
    assert origin.check == "inf"
    assert origin.consequences


@pytest.mark.parametrize("quantised", [False, True])
def test_healthy_llama_is_clean_and_its_text_is_the_same(quantised):
    command = llama.command(quantised=quantised)
    alone = run_limited(*command, env=llama.ENVIRONMENT)
    assert check(llama, command, status=0).stdout == alone.stdout


@pytest.mark.parametrize("program", [tinygrad_dawn, onnx_runtime], ids=lambda each: each.__name__)
def test_a_healthy_program_is_clean(program):
    assert "gpusonde: clean: " in check(program, program.command("result"), status=0).stderr


def test_what_dawn_guards_is_found_and_what_the_user_guards_is_not():
    shift = "shift of 32 bits by too many: 3 << 33, for which WGSL takes the count modulo 32"
    assert_only_the_bugs_are_found(
        tinygrad_dawn.wgsl_command(),
        bugs=[("3u << (zero + 33)", 6, shift)],
        twins=[("(i32(zero) - 7) % 3", 0xFFFFFFFF)],
    )


@pytest.mark.parametrize("program", [godot, pygfx_wgpu], ids=lambda each: each.__name__)
def test_written_suppressions_pass_a_healthy_scene_and_not_a_planted_nan(program):
    healthy, planted = program.command("result"), program.command("result", "nan")
    writing = [GPUSONDE, "check", "--write-suppressions", "known.toml", "--", *healthy]
    run_limited(*writing, env=program.ENVIRONMENT, seconds=1800)
    check(program, healthy, "--suppress", "known.toml", status=0)
    result = check(program, planted, "--suppress", "known.toml", status=1)
    _, message = headlines(result.stderr)[0]
    assert re.match(r"loaded .*nan", message), result.stderr[-5000:]
