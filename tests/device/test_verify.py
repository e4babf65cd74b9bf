"""`gpusonde verify`: a program's launches, replayed on a reference."""

import os
import shlex
import signal
from contextlib import suppress
from pathlib import Path

import pytest
from building import compute
from descriptor_scripts import COVER, glsl, scripted
from running import cli, command, device_name, faults, started, wait_for

import gpusonde

SWIFTSHADER = "/usr/lib/chromium/vk_swiftshader_icd.json"
FLOATS = "layout(binding = 0) buffer Data { float data[]; };\n#define i gl_GlobalInvocationID.x"
SET_UP = """buffer data 1024; fill data 1.0 2.0 3.0 4.0; setlayout s 0:storage; layout l s
set one s; write one 0 data"""
# The key of lavapipe 22's cache lacks the width, so it would reuse code made for another.
SUBGROUPS_OF_8 = {"LP_NATIVE_VECTOR_WIDTH": "256", "MESA_SHADER_CACHE_DISABLE": "true"}
# A machine with a GPU may have no CPU driver to compare with.
pytestmark = pytest.mark.needs("runs_on_the_cpu")
independent = pytest.mark.driver_independent


@pytest.fixture
def on_lavapipe():
    if "llvmpipe" not in device_name():
        pytest.skip("needs lavapipe as the program's device")


@pytest.fixture
def swiftshader():
    if not Path(SWIFTSHADER).exists():
        pytest.skip("needs SwiftShader")


def verify(program, *options, status=0, env=None):
    result = cli("verify", *options, "--", *program, env=env)
    assert result.status == status, result.stdout + result.stderr
    return result


def launching(**kernels):
    """A program that dispatches each of these shaders once."""
    uses = (f"pipeline {n} l {e}; use {n}; bind l 0 one; dispatch" for n, e in kernels.items())
    return ";".join([SET_UP, *uses, "submit"])


def scale():
    return glsl(FLOATS, "data[i] = data[i] * 3.0;", size=4)


def three_kernels():
    """Launches 1 and 4 are of `shift`, and 2, 3 and 5 of `scale`, the last with another size."""
    shift = glsl(FLOATS, "data[i] = data[i] * 0.5 + float(i) + 1.0;", size=4)
    return scripted(
        f"""{SET_UP}; pipeline shift l {shift}; pipeline scale l {scale()}
        pipeline last l {glsl(FLOATS, "data[i] = -data[i];")}
        use shift; bind l 0 one; dispatch; use scale; dispatch; dispatch; use shift; dispatch
        use scale; dispatch 2; use last; dispatch; submit"""
    )


def with_wrong_scale():
    """The fault is the program's alone, and the reference gets the layer without it."""
    return ["env", f"FAULTS=wrong-products={scale().stat().st_size}", *three_kernels()]


def test_by_default_each_kernels_first_launch_of_each_size_is_replayed():
    result = verify(three_kernels())
    assert result.lines[0].startswith("same: 4 launches of 3 kernels agree, ")
    assert not list(Path().glob("case*"))


@independent
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (("--launch", "3..5"), "3 launches of 2 kernels"),
        (("--kernel", "sc*"), "3 launches of 1 kernel"),
    ],
)
def test_launch_and_kernel_choose_every_launch_that_fits(options, expected):
    assert verify(three_kernels(), *options).lines[0].startswith(f"same: {expected} agree")


def test_a_wrong_result_is_named_and_its_case_replays_as_different():
    Path("case-2").write_text("mine")
    lines = verify(with_wrong_scale(), status=1, env=faults()).lines
    assert lines[0] == "different: 1 of 3 kernels, in 2 of 4 launches"
    start = lines.index("scale, launch 2 and 1 more:")
    assert lines[start + 1 : start + 3] == [
        "  data (set 0, binding 0): 3 of 256 float32 differ, by at most 9",
        "    [1]  recorded 6.0, replayed 9.0",
    ]
    assert lines[-3] == "case-2-2 has the case of launch 2, with the program's data:"
    replayed = cli(*shlex.split(lines[-2])[1:])
    assert (replayed.status, replayed.lines[0].split(":")[0]) == (1, "different")
    assert Path("case-2").read_text() == "mine"


@independent
def test_the_api_gives_each_state(monkeypatch):
    for name, value in faults().items():
        monkeypatch.setenv(name, value)
    wrong = gpusonde.verify(with_wrong_scale(), "kept", launch="3..")
    assert (wrong.state, bool(wrong), wrong.launches, wrong.status) == ("different", False, 4, 0)
    assert [(name, own.variable) for name, [own] in wrong.kernels.items()] == [("scale", "data")]
    assert wrong.case.launch == gpusonde.open_case("kept").launch == 3
    assert (wrong.case.outputs["data"][:4] == wrong.case.inputs["data"][:4] + 3).all()
    lenient = gpusonde.verify(with_wrong_scale(), atol=100)
    assert (lenient.state, bool(lenient), lenient.case) == ("same", True, None)
    idle = gpusonde.verify(["true"])
    assert (idle.state, bool(idle), idle.launches) == ("incomplete", False, 0)


@independent
def test_a_program_that_makes_no_launch_is_incomplete():
    assert verify(["false"], status=125).lines == [
        "incomplete: not all could be seen",
        "gap: nothing was replayed: the program submitted no launch to a Vulkan device",
        "the program exited with 1",
    ]


@independent
@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("--on", "abacus"), "no device is called 'abacus'"),
        (("--on", "absent.json"), "there is no driver manifest absent.json"),
        (("--rtol", "-1"), "rtol is -1"),
        (("-o", "/dev/null"), "exists and is not a case"),
    ],
)
def test_a_mistake_costs_no_run(options, phrase):
    assert cli("verify", *options, "--", "touch", "ran").is_refusal(phrase)
    assert not Path("ran").exists()


@independent
def test_a_launch_that_the_reference_cannot_run_is_a_gap_with_the_feature(on_lavapipe, swiftshader):
    wide = glsl(FLOATS, "data[i] = float(double(data[i]) * 0.1lf);")
    waves = glsl(FLOATS, "data[i] = sin(data[i] + i) * exp(i / 16.0) / 7.0;", size=64)
    lines = verify(
        scripted(launching(wide=wide, waves=waves)), "--on", SWIFTSHADER, status=125
    ).lines
    # The two drivers' sines are not the same to the bit.
    assert lines[0] == (
        "incomplete: 1 launch could not be judged; 1 launch of 1 kernel agrees, 0 to the bit"
    )
    assert lines[2].startswith("  reference: SwiftShader")
    assert "gap: wide, launch 1: the reference cannot run it: it lacks shaderFloat64" in lines


@independent
def test_a_shader_that_assumes_a_subgroup_size_differs(on_lavapipe):
    header = f"#extension GL_KHR_shader_subgroup_arithmetic : require\n{FLOATS}"
    mean = glsl(header, "data[i] = subgroupAdd(float(i)) / 8;", size=16)
    program = ["env", "LP_NATIVE_VECTOR_WIDTH=128", *scripted(launching(mean=mean, scale=scale()))]
    lines = verify(program, "--on", "lavapipe", "-o", "kept", status=1, env=SUBGROUPS_OF_8).lines
    assert lines[0] == "different: 1 of 2 kernels, in 1 of 2 launches"
    assert "  subgroup sizes differ: 4 in the program, and 8 on the reference" in lines
    assert "mean, launch 1:" in lines
    assert lines[-2:] == [
        "  gpusonde replay kept --on lavapipe",
        "  gpusonde check -- gpusonde replay kept",
    ]
    assert cli("replay", "kept", "--on", "lavapipe", env=SUBGROUPS_OF_8).status == 1


@independent
def test_a_reference_that_crashes_is_a_gap_and_the_rest_go_on():
    """The fault strikes a shader that uses addresses."""
    pointing = compute(
        "Word(address).value = 1;",
        declarations="layout(buffer_reference) buffer Word { uint value; };",
    )
    script = launching(first=scale(), fatal=pointing, last=glsl(FLOATS, "data[i] = 2;"))
    script = script.replace("use fatal;", "use fatal; constants l 0 0 &data;")
    program = ["env", "FAULTS=", *scripted(script)]
    lines = verify(program, status=125, env=faults("crash-in-pipeline")).lines
    assert lines[0].startswith("incomplete: 1 launch could not be judged; 2 launches of 2 kernels")
    assert "gap: fatal, launch 2: the reference's driver crashed" in lines


@independent
def test_the_order_of_atomics_is_no_difference(on_lavapipe, swiftshader):
    words = "layout(binding = 0) buffer Data { uint data[]; };\n#define i gl_LocalInvocationIndex"
    counting = glsl(words, "atomicAdd(data[8 + i % 4], i);", size=16)
    # Each subgroup takes both of its turns before the next, so the order follows their size.
    turns = "for (int n = 0; n < 2; n++) data[32 + atomicAdd(data[16], 1)] = i;"
    program = scripted(launching(counting=counting, appending=glsl(words, turns, size=16)))
    lines = verify(program, "--on", SWIFTSHADER, status=125, env=SUBGROUPS_OF_8).lines
    assert lines[0].endswith("1 launch of 1 kernel agrees, 1 to the bit")
    assert lines[-1] == (
        "gap: appending, launch 2: its results differ, but may depend on the order of its atomics"
    )


@independent
def test_draws_are_said_to_be_not_looked_at():
    vertex, fragment = glsl("", COVER, "test.vert"), glsl("", "", "test.frag")
    drawing = f"pipeline paint l {vertex} {fragment}; pass; use paint; draw; draw; endpass; submit"
    lines = verify(scripted(f"{launching(scale=scale())}; {drawing}")).lines
    assert lines[0].startswith("same: 1 launch of 1 kernel agrees")
    assert lines[-1] == "not looked at: 2 launches that draw or trace rays"


def processes_with(mark):
    found = []
    for each in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += [each.parent.name] * (mark.encode() in each.read_bytes())
    return found


@independent
@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGKILL])
def test_no_process_is_left_behind(ending):
    mark = f"verifying in {Path.cwd()}"
    program = command("compute", shader=compute("data[i] = 1;"), pause=1)
    script = 'touch ready; exec "$@"'
    with started("verify", "--", "sh", "-c", script, "sh", *program, env={"MARK": mark}) as run:
        wait_for(Path("ready").exists)
        # gpusonde, the program and the reference.
        assert len(processes_with(mark)) >= 3
        if ending:
            os.killpg(run.pid, ending)
        run.communicate("\n")
        assert run.returncode == {None: 0, signal.SIGINT: 125, signal.SIGKILL: -9}[ending]
        wait_for(lambda: not processes_with(mark))


@independent
@pytest.mark.parametrize(("empty", "status"), [(1, 0), (8, 125)])
def test_empty_indirect_launches_do_not_stand_for_the_later_ones(empty, status):
    launches = "indirect sizes;" * empty + "indirect sizes+16"
    program = scripted(
        f"""{SET_UP}; buffer sizes 32; fill sizes 0 1 1 0 1 1 1 0
        pipeline scale l {scale()}; use scale; bind l 0 one; {launches}; submit"""
    )
    text = verify(program, status=status).stdout
    assert ("that were taken are empty" if status else "2 launches of 1 kernel agree") in text


@independent
def test_a_pattern_that_fits_no_kernel_is_a_gap():
    result = verify(three_kernels(), "--kernel", "last", "--kernel", "typo", status=125)
    assert "gap: no kernel that was dispatched fits typo" in result.lines
