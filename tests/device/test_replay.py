"""`replay` runs a case without its program, with another shader or on another device."""

import re
from pathlib import Path

import pytest
from building import compile_source, compute
from cutting import BIND, COUNT, PAIR, cut, kernel, pair_script, replay, words
from descriptor_scripts import scripted
from pytest_runs import run_pytest
from running import GPUSONDE, VALIDATING, cli, command, device_name

import gpusonde

SWIFTSHADER = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
ADDS = "target[i] += source[i] + step;"
RUN = f"{BIND}; constants p 5; dispatch; dispatch; submit"
independent = pytest.mark.driver_independent
with_swiftshader = pytest.mark.skipif(not SWIFTSHADER.exists(), reason="needs SwiftShader")


def source(body, declarations=PAIR, size=16):
    return f"""#version 460
    #extension GL_KHR_shader_subgroup_basic : require
    {declarations} layout(local_size_x = {size}) in;
    void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}"""


def written(text):
    Path("other.comp").write_text(text)
    return "other.comp"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """The second launch of `add`. No test may change it."""
    folder = tmp_path_factory.mktemp("replay")
    script = pair_script(compile_source("test.comp", source(ADDS))) + RUN
    return gpusonde.cut(scripted(script, folder=folder), folder / "case", launch=2)


def test_the_command_says_same_and_times_each_run_from_the_same_inputs(case):
    result = cli("replay", case.path, "--repeat", 3, env=VALIDATING)
    assert (result.status, result.stderr) == (0, "")
    verdict, device, times = result.lines
    assert verdict == "same: launch 2 (add) gives what was recorded, to the bit"
    assert device == f"  replayed on {case.device}"
    assert re.search(r" of 3 runs: median [\d.]+ ms", times)


@independent
def test_an_edited_shader_differs_in_its_elements(case):
    edited = (case.path / "shader.comp").read_text().replace("+ step", "+ step + uint(i == 3)")
    result = cli("replay", case.path, "--shader", written(edited))
    assert result.status == 1, result.stderr
    assert result.lines[2:] == [
        "target (set 0, binding 1): 1 of 16 uint32 differs, by at most 1",
        "  [3]  recorded 16, replayed 17",
    ]


def test_a_replay_that_compares_nothing_ends_well_with_other_outputs(case):
    other = written(source("target[i] = 77;"))
    result = cli("replay", case.path, "--shader", other, "--no-compare")
    assert (result.status, result.stdout[:12]) == (0, "ran launch 2")


def test_the_source_of_a_case_replays_as_its_shader_does(case):
    assert ADDS in (case.path / "shader.comp").read_text()
    replay(case, shader=case.path / "shader.comp")


@independent
def test_a_shader_with_no_source_is_decompiled_and_keeps_its_constants():
    declarations = PAIR + "layout(constant_id = 0) const uint EXTRA = 1;"
    code = compile_source("test.comp", source(ADDS + "target[i] += EXTRA;", declarations), "-g0")
    own, _ = cut(scripted(pair_script(code, "constant=100") + RUN))
    replayed = replay(own, shader="case/shader.comp")
    assert words(replayed.outputs["binding_1"]) == words(COUNT + 105)


def test_spirv_takes_the_shaders_place(case):
    replayed = case.replay(shader=kernel("target[i] = source[i] * step;"))
    assert replayed.state == "different"
    assert words(replayed.outputs["target"]) == words(COUNT * 5)


@independent
@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (source(ADDS, PAIR.replace("= 1", "= 2")), "uses set 0, binding 2, which the case lacks"),
        (source("source[i] = 1;", PAIR.replace("readonly", "")), "has only as an input"),
        (source(ADDS, PAIR.replace("uint step", "uint a, step")), "8 bytes of push constants"),
        (
            source("target[0] = x;", "layout(binding = 1) uniform U { uint x; }; uint target[1];"),
            "and the case a storage buffer",
        ),
        (source("nonsense;"), "nonsense"),
        (source(ADDS, size=4096), "too large|invocations"),
    ],
    ids=["binding", "write", "constants", "type", "syntax", "size"],
)
def test_a_shader_that_does_not_fit_is_refused(case, text, phrase):
    with pytest.raises(gpusonde.Error, match=phrase):
        case.replay(shader=written(text))


def test_a_device_is_chosen_by_a_part_of_its_name(case):
    replay(case, on=device_name()[:6].upper())
    assert cli("replay", case.path, "--on", "abacus").is_refusal("no device is called 'abacus'")


@independent
@with_swiftshader
def test_a_driver_is_chosen_by_its_manifest(case):
    assert "replayed on SwiftShader" in replay(case, on=SWIFTSHADER).text
    with pytest.raises(gpusonde.Error, match="there is no driver manifest"):
        case.replay(on="missing.json")


@independent
@with_swiftshader
def test_the_feature_that_a_device_lacks_is_named(case):
    doubles = written(source("target[i] = uint(double(source[i]) / 3);"))
    result = cli("replay", case.path, "--shader", doubles, "--on", SWIFTSHADER)
    assert result.is_refusal("SwiftShader", "it lacks shaderFloat64")


@independent
@with_swiftshader
def test_a_range_inside_a_buffer_suits_a_device_with_a_stricter_alignment():
    declarations = """layout(buffer_reference) buffer Words { uint at[]; };
    layout(binding = 1) buffer Target { uint target[]; };
    layout(push_constant) uniform Constants { Words whole; };"""
    script = f"""buffer a 256 fill=index; setlayout l 1:storage; layout p l; set s l
    pipeline add p {kernel("target[i] += whole.at[i];", declarations)}; write s 1 a+64:64
    {BIND}; constants p &a; dispatch; submit"""
    own, _ = cut(scripted(script))
    assert words(replay(own, on=SWIFTSHADER).outputs["target"]) == words(COUNT * 2 + 16)


@pytest.mark.parametrize("size", [4, 8, 16])
def test_the_subgroup_size_is_chosen_or_said_to_be_lacking(case, size):
    sizing = written(source("target[i] = gl_SubgroupSize;"))
    result = cli("replay", case.path, "--shader", sizing, "--subgroup-size", size, env=VALIDATING)
    if result.status == 125 and "llvmpipe" not in case.device:
        assert result.is_refusal(f"it lacks subgroups of {size}")
    else:
        assert f"  [0]  recorded 10, replayed {size}" in result.lines, result.stderr
        assert "Validation" not in result.stdout + result.stderr


@pytest.mark.needs("is_lavapipe")
def test_a_replay_has_the_subgroup_size_that_the_program_had():
    code = compile_source("test.comp", source("target[i] = gl_SubgroupSize;"))
    own, _ = cut(scripted(pair_script(code) + RUN), env={"LP_NATIVE_VECTOR_WIDTH": "128"})
    assert words(own.outputs["target"]) == [4] * 16
    assert cli("replay", "case").status == 0


@independent
def test_a_check_of_the_replay_finds_what_one_of_the_program_does():
    program = command("compute", shader=compute("data[i + 2] = 1;", size=4), bytes=20, robust=1)
    cut(program)
    alone = cli("check", "--", *program)
    replayed = cli("check", "--", GPUSONDE, "replay", "case")
    findings = [re.findall(r"^test\.comp:1: error: .*", e.stderr, re.M) for e in (alone, replayed)]
    assert findings[0] == findings[1] != [], replayed.stderr
    assert replayed.status == alone.status == 1


@independent
def test_a_source_with_line_directives_of_its_own_stays_whole():
    own, _ = cut(command("compute", shader=compute("data[i] = i + 7;", size=4)))
    assert "#line 1" in (own.path / "shader.comp").read_text()
    replay(own, shader=own.path / "shader.comp")


@independent
def test_the_plugin_checks_a_case_that_a_test_runs():
    cut(command("compute", shader=compute("data[1] = 7u / data[0];")))
    suite = """
    import gpusonde as api

    @pytest.mark.gpusonde(fail_on="arithmetic")
    @pytest.mark.parametrize("divisor", [0, 7])
    def test_it(divisor):
        api.open_case("case").run({"data": divisor})
    """
    result = run_pytest(suite)
    assert "1 failed, 1 passed" in result.stdout
    assert "7 / 0" in result.stdout
