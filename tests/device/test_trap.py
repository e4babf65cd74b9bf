"""The NaN and infinity traps, and assertions."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from building import TESTS, compile_source, compute, shader
from running import cli, command, execute, observe, run_compute

EXAMPLES = TESTS.parent / "examples"
# From the buffer, so that no compiler can fold them.
VALUES = "float zero = data[0], one = zero + 1, inf = uintBitsToFloat(data[0] + 0x7f800000u); "
STORE = " data[9] = floatBitsToUint(vec3(r).x + vec3(r).y);"


def trapped(body, *options, **settings):
    return run_compute(compute(VALUES + body + STORE), "--no-prefix", *options, **settings)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("float r = sqrt(-one) * 2 + 1;", ["sqrt(-1) = nan"]),
        ("float r = exp(-inf - uintBitsToFloat(data[1] + 0xff800000u));", ["-inf - -inf = nan"]),
        pytest.param(
            "float a = zero / zero, b = log(-one), r = a * b;",
            ["0 / 0 = nan"],
            marks=pytest.mark.needs("makes_a_nan_of_a_negative_logarithm"),
        ),
        ("float r = max(inf * zero, 1);", ["inf * 0 = nan"]),
        ("float16_t r = float16_t(zero) / float16_t(zero);", ["0 / 0 = nan"]),
        ("double r = sqrt(double(-one));", ["sqrt(-1) = nan"]),
        ("vec3 r = normalize(vec3(zero));", ["normalize((0, 0, 0)) = (nan, nan, nan)"]),
        ("float r = dot(vec2(inf, 1), vec2(zero, 1));", ["dot((inf, 1), (0, 1)) = nan"]),
        ("float r = uintBitsToFloat(data[0] - 1);", ["bitcast(4294967295) = nan"]),
        (
            "float r = (mat2(inf, 1, 2, 3) * vec2(zero, one)).x;",
            ["((inf, 1), (2, 3)) * (0, 1) = (nan, 3)"],
        ),
        ("float r = one / zero + inf;", []),
    ],
)
def test_only_the_operation_that_makes_a_nan_is_reported(body, expected):
    result = trapped(body, "--trap-nan")
    assert result.lines == expected
    assert [count for _, count in result.sites] == [1] * (len(expected) + ("log(" in body))


def test_one_components_nan_does_not_excuse_anothers():
    result = trapped("vec3 r = sqrt(vec3(zero / zero, -one, 1));", "--trap-nan")
    assert [count for _, count in result.sites] == [1, 1]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("float r = (one / zero) * 2 + 1;", ["1 / 0 = inf"]),
        ("float r = 2 * exp(one * 100);", ["exp(100) = inf"]),
        ("float r = float(one * 1e300lf);", ["convert(1e+300) = inf"]),
        ("float16_t r = float16_t(one * 300) * float16_t(one * 400);", ["300 * 400 = inf"]),
        ("double r = -1e300lf * (one * 1e30lf);", ["-1e+300 * 1e+30 = -inf"]),
    ],
)
def test_infinities_made_from_finite_inputs(body, expected):
    code = compute("float zero = data[0], one = zero + 1; " + body + STORE)
    result = run_compute(code, "--no-prefix", "--trap-inf")
    assert (result.lines, len(result.sites)) == (expected, 1)


FLOATS = """#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { float inputs[4]; float outputs[4]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    outputs[i] = sqrt(inputs[i]) * 2;
}
"""


def floats(*options, flags=(), **settings):
    np.float32([4, -1, np.nan, 9]).tofile("input")
    code = compile_source("a.comp", FLOATS, *flags)
    return run_compute(code, "--sort", *options, **{"in": "input"}, **settings)


def test_a_nan_that_was_loaded_is_reported_as_such_and_the_summary_has_the_source():
    result = floats("--trap-nan")
    assert result.findings == [
        "a.comp:6 [1,0,0] sqrt(-1) = nan",
        "a.comp:6 [2,0,0] loaded inputs[2] = nan",
    ]
    assert result.sites == [("a.comp:6", 1)] * 2
    assert "\n    6 | outputs[i] = sqrt(inputs[i]) * 2;\n" in result.stderr


def test_only_outputs():
    assert floats("--trap-outputs", "--no-prefix").lines == [
        "stored outputs[1] = nan",
        "stored outputs[2] = nan",
    ]


def test_without_debug_info_the_shader_and_instruction_are_named():
    first, _ = floats("--trap-nan", flags=["-g0"]).findings
    assert re.fullmatch(r"shader-[0-9a-f]{8}#\d+ \[1,0,0\] sqrt\(-1\) = nan", first)


@pytest.mark.needs("makes_a_nan_of_a_negative_logarithm")
def test_a_frame_full_of_nans_is_a_short_report():
    source = (
        "#version 450\nlayout(location = 0) out vec4 c;\nvoid main() { c = log(-gl_FragCoord); }"
    )
    stages = {"vert": shader("stage.vert", "-g0"), "frag": compile_source("a.frag", source)}
    result = observe(command("graphics", **stages), "--trap-nan", "--ring-size", "4K")
    assert sum("log(" in line for line in result.lines) == 5
    assert (result.sites, result.notices) == ([("a.frag:3", 16384)], [])
    assert "+a.frag, launch 1, frame 1, invocation [" in result.stderr


def test_an_empty_report_suggests_the_outputs_mode_and_a_finding_fails_the_run():
    clean = trapped("float r = sqrt(one);", "--fail-on", "nan")
    assert re.fullmatch(
        r"no NaN in \d+ operations of 1 shader; .* --trap-outputs too", clean.notices[0]
    )
    trapped("float r = sqrt(-one);", "--fail-on", "assert,nan", "--no-messages", status=1)


def test_a_nan_that_the_driver_folds_away_later_is_still_found():
    body = "float r = sqrt(-one); data[1] = floatBitsToUint(r); data[2] = floatBitsToUint(r - r);"
    assert execute("spirv-opt", "--ssa-rewrite", compute(VALUES + body), "-o", "a.spv").status == 0
    assert run_compute("a.spv", "--no-prefix", "--trap-nan").lines == ["sqrt(-1) = nan"]


def test_a_nan_made_across_a_subgroup():
    extension = "#extension GL_KHR_shader_subgroup_arithmetic : require"
    body = VALUES + "float r = subgroupAdd(i == 0 ? inf : -inf);" + STORE
    code = compute(body, size=2, declarations=extension)
    result = run_compute(code, "--no-prefix", "--trap-nan", "--only", "0")
    assert result.lines == ["subgroupAdd(inf) = nan"]


MIXED = """precise float x = float(i) * 0.37;
uint state = i;
for (uint step = 0; step < i % 13; step++) {
    state = state * 1664525u + step;
    if ((state & 4u) != 0u) { x = x + sqrt(float(state & 15u) - 1); continue; }
    x = x * 1.25 + float(state & 255u); debugPrintfEXT("%u", step);
}
data[2 * i] = state; data[2 * i + 1] = isnan(x) ? 1 : floatBitsToUint(x);"""
WATCHES = [f"--watch=test.comp:{each}" for each in (3, 4, 5, "6:x,state")]


@pytest.mark.parametrize(
    "options",
    [WATCHES, ["--trap-nan"], ["--trap-inf"], [*WATCHES, "--trap-nan", "--trap-inf"]],
    ids=["watch", "nan", "inf", "all"],
)
def test_integer_and_precise_results_stay_bit_identical(options):
    code = compute(MIXED, size=64)
    execute(*command("compute", shader=code, x=8, out="alone"))
    assert run_compute(code, *options, x=8, out="observed").lines
    assert Path("observed").read_bytes() == Path("alone").read_bytes()


def test_the_softmax_example():
    code = compile_source("softmax.comp", (EXAMPLES / "softmax" / "softmax.comp").read_text())
    execute("cc", EXAMPLES / "blur" / "blur.c", "-lvulkan", "-o", "blur")
    result = observe(["./blur", code], "--trap-nan", "--trap-inf", "--only", "200", "--sync")
    assert result.findings[:2] == [
        "softmax.comp:15 [200,0,0] exp(96) = inf",
        "softmax.comp:17 [200,0,0] inf / inf = nan",
    ]


def test_the_wgpu_example_unmodified():
    program = [sys.executable, EXAMPLES / "wgpu" / "standardise.py"]
    result = observe(program, "--trap-nan", "--sync", validate=False)
    assert re.fullmatch(r"\S+#\d+ \[2,0,0\] \(0, 0\) / \(0, 0\) = \(nan, nan\)", result.findings[0])
    assert result.lines[1:] == execute(*program).lines
    with_lines = observe([*program, "--debug"], "--trap-nan", "--sync", validate=False)
    assert with_lines.lines[0].startswith("standardise:7 [2,0,0] ")


def include_flag():
    return "-I" + cli("--include-dir").stdout.strip()


ASSERTING = {
    "a.comp": """#version 450
#extension GL_GOOGLE_include_directive : require
#include "gpusonde.glsl"
layout(local_size_x = 4) in; void main() { uint i = gl_GlobalInvocationID.x;
    if (i > 0) gpusonde_assert(i < 2, ("i=%u", i)); else gpusonde_assert(i == 0, ("never"));
}""",
    "a.comp.hlsl": """#include "gpusonde.hlsli"
[numthreads(4, 1, 1)]
void main(uint3 id : SV_DispatchThreadID)
{
    gpusonde_assert(id.x < 2, ("i=%u", id.x));
}""",
}


@pytest.mark.parametrize("name", ASSERTING)
def test_the_includes_give_assertions(name):
    code = compile_source(name, ASSERTING[name], "-g", "-e", "main", include_flag())
    result = run_compute(code, "--sort")
    assert result.findings == [f"{name}:5 [{i},0,0] assert: i={i}" for i in (2, 3)]
    assert result.sites == [(f"{name}:5", 2)]
    run_compute(code, "--fail-on", "assert", "--no-messages", "--limit", "0", status=1)


def test_any_printf_that_begins_so_is_an_assertion():
    code = compute('if (data[0] == 0) debugPrintfEXT("assert: %u", i);', "--quiet")
    result = run_compute(code, "--fail-on", "assert", status=1)
    assert [count for _, count in result.sites] == [1]
    assert result.notices[-1] == "--fail-on assert: an assertion failed"
    run_compute(compute('debugPrintfEXT("no assert: here");'), "--fail-on", "assert")
