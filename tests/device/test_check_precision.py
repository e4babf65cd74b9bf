"""--check precision: the error of 16-bit arithmetic, from one run and with no reference."""

import sys
from pathlib import Path

import numpy as np
import pytest
from building import compile_source, compute, shader
from checking import MATRICES, RESULTS, matrix_prelude, optimised
from rounding import PATHS, RELAXED, TILE_PATHS, along, losing, with_tiles
from running import cli, command, execute, observe, run_compute

import gpusonde

needs_halves = pytest.mark.needs("computes_with_halves")


def measured(code, *options, status=1, **settings):
    """The trace of two dispatches."""
    settings = {"dispatches": 2, "bytes": 256, "out": "out"} | settings
    run_compute(code, "--fail-on=precision", "-o", "trace", *options, status=status, **settings)
    return gpusonde.open("trace")


def errors(trace):
    """By launch."""
    return {row["launch"]: row["error"] for row in trace.precision.to_pylist()}


def assert_only_the_second_loses(trace, line=2):
    (finding,) = trace.findings
    assert (finding.check, finding.line, finding.launch, finding.count) == ("precision", line, 2, 1)
    assert errors(trace) == {1: pytest.approx(0, abs=2e-3), 2: pytest.approx(1, abs=2e-3)}


@pytest.mark.parametrize("path", PATHS)
@needs_halves
def test_an_error_is_followed_to_its_store(path):
    assert_only_the_second_loses(measured(along(path)))


@pytest.mark.parametrize("path", ["choices", "matrices", "shared vectors"])
def test_a_relaxed_float_is_given_16_bits_and_the_result_stays(path):
    code = optimised(along(path, RELAXED))
    assert_only_the_second_loses(measured(code))
    assert execute(*command("compute", shader=code, dispatches=2, bytes=256, out="own")).status == 0
    assert Path("out").read_bytes() == Path("own").read_bytes() != bytes(256)


@pytest.mark.newer_vulkan
@pytest.mark.parametrize("path", TILE_PATHS)
@needs_halves
def test_an_accumulator_of_a_cooperative_matrix_is_followed(path):
    assert_only_the_second_loses(measured(with_tiles(path, matrix_prelude()), **MATRICES))


@needs_halves
def test_the_error_of_a_long_sum_is_that_which_numpy_gives():
    values = np.random.default_rng(1).random(8192, np.float32)
    values.tofile("in")
    body = """float16_t sum = float16_t(0); float wide = 0; uint count = 8192 + submit;
        for (uint n = 0; n < count; n++) {
            float16_t value = float16_t(results[n]);
            sum += value; wide += float(value); }
        results[dispatch * 8191] = (dispatch == 0 ? wide : float(sum)) / float(count);"""
    trace = measured(compute(body, declarations=RESULTS), bytes=values.nbytes, **{"in": "in"})
    mean, lost = np.fromfile("out", np.float32)[[0, -1]]
    values[0] = mean
    assert lost == 2048 / 8192
    assert errors(trace)[1] < 1e-4
    assert errors(trace)[2] == pytest.approx(1 - lost / values.mean(), rel=1e-3)
    (finding,) = trace.findings
    assert (finding.line, finding.invocation) == (4, None)
    assert finding.message.startswith("16-bit rounding loses the result: the error is 50% of")
    assert "--only" not in finding.next_command


def test_values_that_a_half_cannot_hold_are_counted():
    body = """mediump float kept = (i < 3 ? 1e-9 : i < 5 ? 1e6 : i < 6 ? -1e9 : 1) + float(submit);
        results[i] = kept;"""
    trace = measured(compute(body, size=8, declarations=RESULTS), dispatches=1)
    (row,) = trace.precision.to_pylist()
    # A large negative number that becomes an infinity is a mask.
    assert (row["count"], row["flushed"], row["overflowed"]) == (7, 3, 2)
    assert trace.findings[0].message.count("; 3 flushed to zero; 2 overflowed") == 1


@pytest.mark.parametrize("extension", ["explicit_arithmetic_types", "16bit_storage"])
@needs_halves
def test_a_store_of_halves_is_measured_whether_or_not_the_shader_computes_with_them(extension):
    negated = "-" if extension == "explicit_arithmetic_types" else ""
    source = f"""#version 460
    #extension GL_EXT_shader_{extension} : require
    layout(binding = 0) buffer Halves {{ f16vec4 halves[]; }};
    layout(push_constant) uniform Constants {{ uint dispatch; }};
    void main() {{ halves[0] = {negated}f16vec4(vec4(dispatch == 0 ? 0.1 : 1e-9)); }}"""
    trace = measured(compile_source("test.comp", source))
    assert_only_the_second_loses(trace, line=5)
    assert errors(trace)[1] == pytest.approx(1 - float(np.float16(0.1)) / 0.1, rel=0.01)
    assert trace.precision["flushed"].to_pylist() == [4, 0]


def test_a_draw_is_judged_by_its_outputs():
    source = """#version 460
    layout(location = 0) out mediump vec4 colour;
    void main() {
        mediump float time = 5000 + gl_FragCoord.x / 64;
        colour = vec4(vec3(0.5 + 0.5 * sin(time)), 1);
    }"""
    stages = {"vert": shader("stage.vert"), "frag": compile_source("wave.frag", source)}
    observe(command("graphics", **stages), "--fail-on=precision", "-o", "trace", status=1)
    (finding,) = gpusonde.open("trace").findings
    assert (finding.stage, finding.location, finding.launch) == ("fragment", "wave.frag:4", 1)
    assert "of the 65,536 values stored in colour (output 0)" in finding.message


def test_an_error_in_a_colour_is_a_share_of_one_step_at_least():
    source = """#version 460
    layout(location = 0) out mediump vec4 colour;
    void main() {
        mediump float glint = 1e-5 * gl_FragCoord.w;
        colour = vec4(glint);
    }"""
    stages = {"vert": shader("stage.vert"), "frag": compile_source("dark.frag", source)}
    observe(command("graphics", **stages), "--fail-on=precision", "-o", "trace", status=0)
    (row,) = gpusonde.open("trace").precision.to_pylist()
    assert row["flushed"] == row["count"]
    assert row["error"] == pytest.approx(1e-5 * 255, rel=0.01)


@pytest.mark.parametrize(
    "masked",
    [
        "lost - 1e4",
        "lost - 1e9",
        "lost - 65504.hf",
        "lost + float16_t(-1e9 * x)",
        "(lost - 40.hf - 65504.hf * float16_t(1 + submit)) / 16.hf",
    ],
)
@needs_halves
def test_a_mask_hides_no_error_and_is_none(masked):
    trace = measured(losing(f"float r = lost; if (i == 7) r = {masked};"))
    assert_only_the_second_loses(trace)
    assert trace.precision["count"].to_pylist() == [7, 7]


@needs_halves
def test_a_large_negative_value_that_is_wrong_is_no_mask():
    trace = measured(losing("float r = -2e4 - lost * 4e4;"))
    assert errors(trace)[2] == pytest.approx(0.6)


@needs_halves
def test_a_mean_that_overflows_downwards_is_no_mask():
    body = """float16_t sum = float16_t(0);
        for (uint n = 0; n < 512 + submit; n++) sum -= 200.hf;
        results[0] = float(sum) / 512;"""
    trace = measured(compute(body, declarations=RESULTS), dispatches=1)
    (row,) = trace.precision.to_pylist()
    assert (row["error"], row["overflowed"], row["rms"]) == (1, 1, 200)


@needs_halves
def test_a_float_that_is_widened_to_a_double_is_measured_there():
    trace = measured(losing("float r = float(double(lost) / 3.lf);"))
    assert_only_the_second_loses(trace)
    assert trace.precision["target"].to_pylist() == ["doubles"] * 2


@pytest.mark.parametrize("remainder", ["fract(far)", "mod(2 * far, 2) / 2"])
def test_whole_periods_are_no_part_of_a_remainders_error(remainder):
    # A half makes 40,000 of it, whose remainder is 0 and not 0.25.
    body = f"""mediump float near = 40010.25 + float(submit); float far = near;
        results[0] = {remainder};"""
    trace = measured(compute(body, declarations=RESULTS), dispatches=1)
    assert errors(trace) == {1: pytest.approx(1)}


HARMLESS = {
    "overwritten": "float r = lost; results[8 + i] = 1 + r / 1024; r = x;",
    "one small element": "float r = i == 0 ? float(lost) : 100;",
    "a residue": "float third = x / 7, r = third - float(float16_t(third));",
    "a whole number": "float r = floor(float16_t(x + 0.2499)) + float16_t(x) / 64.hf;",
    "a compensated sum": """float16_t sum = float16_t(0); precise float16_t c = sum, t, y;
        for (uint n = 0; n < 4000 + submit; n++) {
            y = float16_t(x) - c; t = sum + y; c = (t - sum) - y; sum = t; }
        float r = sum;""",
}


@pytest.mark.parametrize("case", HARMLESS)
@needs_halves
def test_what_loses_no_result_is_clean(case):
    trace = measured(losing(HARMLESS[case]), status=0)
    assert trace.precision.num_rows == 2


def test_shared_memory_is_measured_only_in_the_workgroups_that_are_followed():
    rest = "cells[i % 8] = lost; barrier(); float r = cells[7 - i % 8];"
    code = losing(rest, RELAXED, "shared float cells[8];")
    trace = measured(code, "--check=all", x=600, bytes=600 * 32)
    first, second = sorted(trace.precision.to_pylist(), key=lambda row: row["launch"])
    assert first["count"] == 600 * 8 > second["count"] > 0
    assert second["error"] == 1
    assert (
        "shaders that round into shared memory in"
        in trace.verdicts(["precision"])["precision"].scope
    )


@pytest.mark.driver_independent
def test_the_limit_moves_and_kernels_are_ranked():
    code = losing("float r = lost + 24.25;", RELAXED)
    trace = measured(code, "--digest", status=0)
    assert errors(trace)[2] == pytest.approx(0.03)
    assert trace.digests.num_rows == 2
    assert cli("kernels", "trace").stdout.split()[:5] == ["count", "error", "kernel", "2", "3%"]
    worst = cli("kernels", "trace", "--precision").stdout.splitlines()[1].split()
    assert worst[:6] == ["3%", "2", "8", "0", "0", "test.comp:2"]
    program = command("compute", shader=code, dispatches=2, bytes=256)
    result = cli("check", "--precision-limit=2%", "-o", "strict", "--", *program)
    assert result.status == 1
    assert "the error is 3% of the 8 values stored in" in result.stdout + result.stderr
    assert cli("report", "strict", "-o", "page.html").status == 0
    page = Path("page.html").read_text()
    assert "rounding loses the result" in page
    assert ">3%<" in page


@pytest.mark.driver_independent
def test_errors_that_never_arrive_are_a_gap():
    program = command("compute", shader=along("arithmetic", RELAXED), bytes=256, ending="unwaited")
    trace = gpusonde.run(program, precision_limit=0.5)
    verdict = trace.verdicts(["precision"])["precision"]
    assert verdict.state == "incomplete"
    assert any("the rounding errors of 1 batch did not arrive" in each for each in verdict.gaps)


@pytest.mark.driver_independent
def test_pytest_fails_only_the_test_that_loses_its_result():
    program = command("compute", shader=along("arithmetic", RELAXED), bytes=256)
    Path("test_own.py").write_text(f"""
import subprocess, pytest

@pytest.mark.gpusonde(fail_on="precision")
@pytest.mark.parametrize("dispatches", [2, 1])
def test_sum(dispatches, gpusonde):
    subprocess.run([*{program}, f"dispatches={{dispatches}}"], check=True)
    assert gpusonde.precision.num_rows == dispatches
""")
    result = execute(sys.executable, "-m", "pytest", "-q", "test_own.py")
    assert "1 failed, 1 passed" in result.lines[-1]
    assert "FAILED test_own.py::test_sum[2]" in result.stdout
    assert "the error is 100% of the 8 values" in result.stdout
