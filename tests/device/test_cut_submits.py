"""The launch that is cut is the one with that number, however it was submitted and ended."""

import os
import signal
from pathlib import Path

import pytest
from building import compute
from cutting import BIND, COUNT, cut, pair_script, refusal, replay, run_cut, words
from descriptor_scripts import printed, scripted
from running import command, faults, started

import gpusonde

ONCE, SIMULTANEOUS = 1, 4
AGAIN = "so the program runs again"
ON_THE_CPU = pytest.mark.needs("runs_on_the_cpu")


def recorded(name, step, options=""):
    return f"begin {name} {options}; {BIND}; constants p {step}; dispatch; end;"


def assert_adds(case, earlier, steps, step):
    """For a launch of `add` after so many others, whose steps come to `steps`."""
    assert words(case.inputs["target"]) == words(COUNT * earlier + steps)
    assert words(case.outputs["target"]) == words(COUNT * (earlier + 1) + steps + step)


@pytest.mark.parametrize(
    ("env", "flags"),
    [
        (dict, 0),
        (dict, SIMULTANEOUS),
        (lambda: {"GPUSONDE_SHARING": "copy"}, 0),
        pytest.param(
            lambda: {"GPUSONDE_SHARING": "dma-buf", **faults("dma-buf")},
            0,
            marks=[ON_THE_CPU, pytest.mark.endangers_gpu("it fakes a dma-buf")],
        ),
    ],
    ids=["plain", "simultaneous", "copy", "dma-buf"],
)
def test_the_fifth_run_of_a_command_buffer(env, flags):
    script = pair_script() + recorded("c", 10, f"flags={flags}") + "repeat 8; submit c; done"
    case, result = cut(scripted(script + "; print b"), 5, env=env())
    assert_adds(case, 4, 40, 10)
    assert printed(result, "b") == [words(COUNT * 8 + 80)]


def test_a_dispatch_in_a_secondary_command_buffer():
    script = pair_script() + recorded("x", 10, "secondary=1") + recorded("y", 200, "secondary=1")
    case, _ = cut(scripted(script + f"{BIND}; constants p 1; dispatch; execute y x; submit"), 3)
    assert_adds(case, 2, 201, 10)
    replay(case)


@pytest.mark.driver_independent
@pytest.mark.parametrize("launch", [1, 2])
def test_a_command_buffer_that_runs_twice_in_one_submit_is_refused(launch):
    script = pair_script() + recorded("c", 1, f"flags={SIMULTANEOUS}") + "submit c c"
    assert "its command buffer runs" in refusal(scripted(script), "--launch", launch)


def reordered():
    """The command buffer that is recorded first, when it could only be launch 1, is launch 2."""
    buffers = recorded("x", 10, f"flags={ONCE}") + recorded("y", 200, f"flags={ONCE}")
    return scripted(pair_script() + buffers + "submit y; submit x; print b")


@pytest.mark.driver_independent
def test_a_launch_whose_number_was_not_foreseen_takes_a_second_run():
    case, result = cut(reordered(), 2)
    assert_adds(case, 1, 200, 10)
    assert result.stderr.count(AGAIN) == 1
    assert printed(result, "b") == [words(COUNT * 2 + 210)] * 2


def lingering(program):
    """It runs on until it is stopped, and then exits with 0."""
    return ["sh", "-c", 'trap "exit 0" TERM; "$@"; while :; do sleep 0.1; done', "-", *program]


@pytest.mark.driver_independent
def test_a_miss_is_told_while_the_program_runs_and_a_stop_is_final():
    with started("cut", "--launch", 2, "--", *lingering(reordered())) as process:
        assert any("if the program ends by itself" in each for each in process.stderr)
        process.terminate()
        assert AGAIN not in process.communicate()[1]
    assert process.returncode == 125


@pytest.mark.driver_independent
def test_the_api_makes_the_second_run_too():
    assert_adds(gpusonde.cut(reordered(), "case", launch=2), 1, 200, 10)


@pytest.mark.driver_independent
def test_a_launch_that_overtakes_another_takes_one_run():
    case, result = cut(reordered(), 1)
    assert_adds(case, 0, 0, 200)
    assert AGAIN not in result.stderr


def test_threads_that_record_at_once():
    thread = f"thread; repeat 6; {BIND}; constants p 1; dispatch; submit; done; done;"
    case, result = cut(scripted(pair_script() + thread * 4 + "join; print b"), 13)
    assert_adds(case, 12, 12, 1)
    assert printed(result, "b") == [words(COUNT * 24 + 24)]


def test_a_submit_that_is_held_back_has_the_inputs_that_it_ran_with():
    script = pair_script() + f"{BIND}; constants p 1; dispatch; submit hold=1; fill a 70; release"
    case, _ = cut(scripted(script))
    assert (case.inputs["source"][0], case.outputs["target"][0]) == (70, 71)


@pytest.mark.endangers_gpu("its program ends while a shader runs")
@pytest.mark.needs("imports_the_ring")
def test_a_program_that_is_killed_in_its_launch_leaves_the_inputs():
    body = "atomicAdd(data[0], 1); for (uint n = 0; n < 50000; n++) atomicAdd(data[1], n);"
    Path("data").write_bytes(bytes([0] * 8 + [9] * 4))
    program = command("compute", shader=compute(body), x=60000, bytes=12, ending="kill")
    result = run_cut([*program, "in=data"], "--launch", 1)
    assert "never ended; its inputs are in case" in result.notices[0]
    case = gpusonde.open_case("case")
    assert words(case.inputs["data"]) == [0, 0, 0x09090909]
    assert case.run(groups=[2])["data"][0] == 2
    with pytest.raises(gpusonde.Error, match="never ended"):
        _ = case.outputs


@pytest.mark.endangers_gpu("its shader does not end")
@pytest.mark.driver_independent
@ON_THE_CPU
def test_a_launch_that_hangs_is_saved_while_it_runs():
    code = compute("if (dispatch == 0) data[0] = 5; else while (atomicAdd(data[1], 0) == 0) {}")
    program = command("compute", shader=code, dispatches=2, x=60000, bytes=8)
    with started("cut", "--launch", 2, "--", *program, env={"GPUSONDE_SHARING": "copy"}) as process:
        assert any("has not ended; its inputs are in case" in each for each in process.stderr)
        os.killpg(process.pid, signal.SIGINT)
        assert "never ended" in process.communicate()[1]
    assert words(gpusonde.open_case("case").inputs["data"]) == [5, 0]
    assert process.returncode == 0


@pytest.mark.driver_independent
def test_a_device_that_is_lost_after_the_launch_leaves_its_case():
    case, _ = cut(command("compute", shader=compute("data[0] = 5;")), env=faults("lose-device"))
    assert (case.inputs["data"][0], case.outputs["data"][0]) == (0, 5)


@pytest.mark.driver_independent
def test_a_launch_that_never_began_has_no_case():
    program = command("compute", shader=compute(""))
    lost, why = run_cut(program, "--launch", 1, status=125, env=faults("lose-at-submit")).notices
    assert "VK_ERROR_DEVICE_LOST" in lost
    assert "it never began" in why
    assert not Path("case").exists()
