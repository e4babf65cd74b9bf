import re
import sys
from pathlib import Path

import numpy as np
import pytest
from building import TESTS, compile_source, compute, shader
from running import cli, command, execute, faults, observe, run_compute

import gpusonde

WGPU_EXAMPLE = [sys.executable, TESTS.parent / "examples" / "wgpu" / "standardise.py"]


def watched(code, *watches, **settings):
    options = [f"--watch={each}" for each in watches]
    return run_compute(code, "--only", "1", "--no-prefix", *options, **settings)


@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_a_line_prints_what_it_assigns_returns_or_branches_on(debug):
    lines = [f"particles.comp:{line}" for line in (6, 10, 11, 12, 13, 16, 17)]
    assert watched(shader("particles.comp", debug), *lines).lines == [
        "return 0.1",
        "weight = 0.1",
        "p = {pos = (1, 1), mass = 2}",
        "p.pos.x = 1.1",
        *("k = 0", "condition = true", "k = 1", "condition = true", "k = 2", "condition = false"),
        "particles[1].mass = 0.1",
        "turn = ((0, 0.1), (-1, 0))",
    ]


def test_a_switch_prints_its_selector():
    # After another statement, since glslang 12 gives a switch no line of its own.
    code = compute("uint n = i + 2; switch (n) { case 9: data[0] = 1; }", size=2)
    assert watched(code, "test.comp:1").lines == ["n = 3", "selector = 3"]


@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_named_variables_as_they_are_after_the_line(debug):
    places = ["6:v,k", "12:p,weight,p.pos.y", "14:k", "16:particles[1].mass,rest", "20:many"]
    result = watched(
        shader("particles.comp", debug), *(f"particles.comp:{each}" for each in places)
    )
    assert result.lines == [
        "v = 0.05, k = 2",
        "p = {pos = (1.1, 1), mass = 2}, weight = 0.1, p.pos.y = 1",
        *("k = 0", "k = 1"),
        "particles[1].mass = 0.1, rest = ...",
        f"many = [{', '.join(map(str, range(64)))}, ...]",
    ]


@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_hlsl(debug):
    source = """RWStructuredBuffer<float2> data : register(u0);
        [numthreads(2, 1, 1)] void main(uint3 id : SV_DispatchThreadID) {
            float weight = id.x * 0.25;
            data[id.x] = float2(weight, 2);
        }"""
    code = compile_source("a.comp.hlsl", source, "-e", "main", debug)
    assert watched(code, "a.comp.hlsl:3", "a.comp.hlsl:4").lines == [
        "weight = 0.25",
        "data[1] = (0.25, 2)",
    ]


@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_optimised_code_prints_the_last_value_under_its_source_name(debug):
    body = "float x = uintBitsToFloat(data[0]) + i;\nfloat y = x * x + 3;\ndata[1] = uint(y * x);"
    assert execute("spirv-opt", "-O", compute(body, debug, size=2), "-o", "small.spv").status == 0
    assert watched("small.spv", "test.comp:2").lines == ["y = 4"]


def test_a_variable_that_lives_in_values_follows_the_branch_taken():
    body = "float x = i;\nif (data[0] == 0) { x += 5; data[2] = 1; }\ndata[1] = uint(x);"
    assert execute("spirv-opt", "-O", compute(body, "-gVS", size=2), "-o", "small.spv").status == 0
    assert watched("small.spv", "test.comp:3:x").lines == ["x = 6"]


def test_an_assignment_over_several_lines_prints_its_whole_value():
    code = compute("float a = i;\nfloat s = a +\n10 * a +\n100 * a;\ndata[0] = uint(s);", size=2)
    assert watched(code, "test.comp:2", "test.comp:2:s").lines == ["s = 111"] * 2
    assert watched(code, "test.comp:3").lines == ["value = 11"]


def test_a_shadowed_name_is_the_one_in_scope():
    body = """float t = 1;
        for (int k = 0; k < 1; k++) {
            float t = 50;
            data[2] = 0;
        }
        data[3] = uint(t);"""
    assert watched(compute(body, size=2), "test.comp:4:t", "test.comp:6:t").lines == [
        "t = 50",
        "t = 1",
    ]


def test_colour_names_and_a_variable_that_modf_sets():
    code = compute("float whole; vec2 v = vec2(modf(i + 1.5, whole), 7);\ndata[0] = 1;", size=2)
    assert watched(code, "test.comp:2:whole,v.g").lines == ["whole = 2, v.g = 7"]


def test_wgsl_loops_and_two_lets_on_a_line():
    lines = """var sum = 0.0;
        for (var i = 0u; i < 1u; i++) {
            sum += pair.y;
        }
        let mean = sum * 0.5;
        let low = mean - 1.0; let high = mean + 1.0;"""
    source = WGPU_EXAMPLE[1].read_text().replace("let mean = (pair.x + pair.y) * 0.5;", lines)
    Path("loop.py").write_text(source)
    watches = [f"--watch=standardise:{line}" for line in (6, 9, 10)]
    options = ["--only=1", "--sync", "--no-prefix"]
    result = observe([sys.executable, "loop.py", "--debug"], *watches, *options, validate=False)
    assert result.lines[:-1] == [
        "condition = true",
        "i = 1",
        "condition = false",
        "mean = 4",
        "value = 5",
    ]


def test_floats_read_back_exactly():
    values = np.frombuffer(np.random.default_rng(6).bytes(4 * 640), np.float32)
    values.tofile("input")
    code = compute("float x = uintBitsToFloat(data[i]);", size=64)
    result = run_compute(
        code, "--watch", "test.comp:1", "--no-prefix", "--sort", x=10, **{"in": "input"}
    )
    texts = [line.removeprefix("x = ") for line in result.lines]
    np.testing.assert_array_equal(np.float32(texts), values)
    assert max(len(re.sub(r"e.*|\D", "", each).strip("0")) for each in texts) <= 9


def test_a_file_is_a_path_suffix_or_a_shaders_id_or_name():
    source = "#version 450\nvoid main() {\n    int x = 7;\n}\n"
    code = compile_source("a.comp", source)
    Path("deep.spv").write_bytes(code.read_bytes().replace(b"a.comp\0\0", b"s/ab.co\0"))
    run_compute("deep.spv", "-o", "trace", name="mine")
    heading, user, *text = cli("shaders", "trace").lines
    assert re.fullmatch(r'[0-9a-f]{8}  "mine", compute, \d+ B, s/ab.co', heading)
    assert text == [f"{n:6}  {line}" for n, line in enumerate(source.splitlines(), 1)]
    assert cli("shaders", "trace", "--shader", "mine", "--no-source").lines == [heading, user]
    assert cli("shaders", "trace", "--shader", "other").is_refusal(heading[:8])
    for file, count in (("ab.co", 1), ("s/ab.co", 1), (heading[:8], 1), ("mine", 1), ("b.co", 0)):
        result = run_compute("deep.spv", "--watch", f"{file}:3", name="mine")
        assert result.lines == ["ab.co:3 [0,0,0] x = 7"] * count


@pytest.mark.parametrize(
    ("debug", "watch", "phrase"),
    [
        ("-g", "other.comp:9", "no such file; these were seen: particles.comp"),
        ("--quiet", "particles.comp:9", "1 shader had no debug info; compile with -g"),
        ("--quiet", "named:9", "shader named has no debug info; compile with -g"),
        ("-g", "particles.comp:15", "on that line; the nearest lines are 13, 14, 16, 17"),
        ("-g", "particles.comp:10:wieght", "no variable wieght there; in scope: gl_Glo"),
        ("-g", "particles.comp:11:p.speed", "no variable p.speed there"),
    ],
)
def test_a_watch_that_matches_nothing_says_why_and_changes_nothing(debug, watch, phrase):
    result = watched(shader("particles.comp", debug), watch, name="named", env=faults("spy"))
    assert [phrase in each for each in result.notices] == [True]
    assert "spy: pipeline instrumented=0 cached=1" in result.stderr


def test_a_watched_line_that_never_runs():
    result = run_compute(compute("if (data[0] == 7)\ndata[1] = 1;"), "--watch", "test.comp:2")
    assert result.notices == ["no messages: no invocation reached a watched line"]


@pytest.mark.parametrize("watch", ["blur.comp:", "blur.comp:0", ":3", "a:3:x+y"])
def test_a_bad_watch_is_refused(watch):
    assert cli("run", "--watch", watch, "true").is_refusal("--watch")


def test_a_watch_in_python_has_typed_arguments():
    program = command("compute", shader=shader("particles.comp"))
    (weights,) = gpusonde.run(program, watch="particles.comp:10").arguments("particles.comp:10")
    assert sorted(weights) == [np.float32(0.05) * i * 2 for i in range(4)]


def test_a_wgsl_let():
    watches = ["--watch=standardise:5", "--watch=standardise:6:pair,deviation", "--only=1"]
    assert observe([*WGPU_EXAMPLE, "--debug"], *watches, "--sync", validate=False).lines[:2] == [
        "standardise:5 [1,0,0] mean = 4",
        "standardise:6 [1,0,0] pair = (0, 8), deviation = 4",
    ]
    assert "set_instance_extras" in observe(WGPU_EXAMPLE, *watches, validate=False).notices[0]


def kept(code, when, *watches):
    options = [f"--watch=test.comp:{each}" for each in watches]
    return run_compute(code, "--sort", "--no-prefix", f"--when={when}", *options)


@pytest.mark.parametrize("debug", ["-g", "-gVS"])
def test_a_condition_names_any_variable_as_it_is_after_the_line(debug):
    body = "float x = 2.5 - i; vec2 v = vec2(x, i);\nfor (int k = 0; k < 3; k++)\ndata[i] += k;"
    code = compute(body, debug, size=8)
    assert kept(code, "v.y >= 6 && x < 0", "1:i").lines == ["i = 6", "i = 7"]
    assert kept(code, "v == -1.5", 1).lines[-2:] == ["x = -1.5", "v = (-1.5, 4)"]
    assert kept(code, "i == 2 && k != 1", 3).lines == ["data[2] = 0", "data[2] = 3"]


def test_a_limit_counts_only_what_the_condition_keeps():
    code = compute("uint n = 2 * i;", size=64)
    options = ["--watch=test.comp:1:n", "--when=n == 100", "--limit=1", "--no-prefix"]
    assert run_compute(code, *options).lines == ["n = 100"]


def test_a_condition_with_a_name_that_one_line_lacks():
    result = kept(compute("float x = i;\nfloat y = x + 1;", size=2), "y == 2", "1:x", "2:x")
    assert result.lines == ["x = 1"]
    (notice,) = result.notices
    assert notice.startswith("--watch test.comp:1:x: --when cannot be tested in shader")
    assert "it has no y there; in scope: " in notice and notice.endswith("i, x")


def test_a_condition_that_never_holds_is_the_reason_for_silence():
    (notice,) = kept(compute("float x = i;"), "x > 1e4", 1).notices
    assert notice.startswith("no messages") and "--when" in notice


def test_an_unknown_name_leaves_the_rest_of_the_list():
    result = watched(compute("float x = i;", size=2), "test.comp:1:x,y,i")
    assert result.lines == ["x = 1, i = 1"]
    assert ["no variable y there" in each for each in result.notices] == [True]


def test_optimised_code_does_not_show_a_part_as_the_whole():
    body = "vec2 v = vec2(i * 3.0, 2);\ndata[0] = uint(v.x);"
    assert execute("spirv-opt", "-O", compute(body, size=2), "-o", "small.spv").status == 0
    assert watched("small.spv", "test.comp:1").lines == ["v = <optimised away>"]
