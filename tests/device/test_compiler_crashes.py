"""A program that dies in the driver's compiler, on a shader with gpusonde's code in it."""

import re
import shlex

import numpy as np
import pytest
from building import compute
from device_needs import runs_on_the_cpu
from running import cli, command, faults, observe
from scenes import scene

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel
from gpusonde.runtimes.launches.history import RECORDED, CommandList, LaunchHistory, Submitted

BLAME = "so gpusonde may be the cause"
ABORTED = 134


def advised_options(result):
    (notice,) = (each for each in result.notices if BLAME in each)
    return shlex.split(re.search(r"to leave that out, add (.*)", notice)[1])


@pytest.mark.parametrize("fault", ["crash-in-pipeline", "crash-at-launch"])
@pytest.mark.parametrize("options", [(), ("--check", "bounds")])
@pytest.mark.parametrize("steps", ["c", "(a)"])
def test_the_notice_gives_an_option_that_lets_the_program_run(fault, options, steps):
    program, env = scene(steps, lazy=1), faults(fault)
    result = observe(program, *options, env=env, status=ABORTED)
    assert f"compiling {'c.comp' if steps == 'c' else 'a.vert'} with" in result.stderr
    assert BLAME not in observe(program, *options, *advised_options(result), env=env).stderr


def test_a_child_is_not_told_to_end_by_itself():
    line = shlex.join(scene("c", lazy=1)) + "; true"
    result = cli("run", "--check", "all", "--", "sh", "-c", line, env=faults("crash-in-pipeline"))
    assert advised_options(result)[0] == "--kernel"
    assert "end by itself" not in result.stderr


@pytest.mark.parametrize("options", [(), ("--check", "bounds")])
def test_a_crash_after_the_shader_has_run_is_the_programs_own(options):
    code = compute('debugPrintfEXT("here"); data[0] = 1;')
    result = observe(command("compute", shader=code, ending="abort"), *options, status=ABORTED)
    assert BLAME not in result.stderr


def test_a_kernel_that_the_device_has_not_reached_is_not_suspected():
    if not runs_on_the_cpu():
        pytest.skip("a real GPU would be reset")
    # It has no float, so it gets no trap and cannot say that it runs.
    hangs = compute("atomicExchange(data[0], 1); while (atomicAdd(data[1], 0) == 0) {}", size=64)
    later = compute("data[2] = floatBitsToUint(1.0 / float(data[3]));")
    program = command("compute", first_shader=hangs, shader=later, x=60000, ending="abort")
    result = observe(program, "--trap-nan", status=ABORTED)
    assert re.search(r"the device had reached \S+, launch 1", result.stderr)
    assert BLAME not in result.stderr


def test_a_draw_reaches_its_whole_render_pass_and_no_further():
    kernels = {number: Kernel(number, 0, str(number), (), ()) for number in range(1, 6)}
    rows = np.zeros(5, RECORDED)
    rows["kernel"], rows["render_pass"] = list(kernels), [0, 2, 2, 4, 0]
    history = LaunchHistory(kernels, LaunchFilter())
    history.add(Submitted(CommandList(rows), 11, 0, 0, 1, 1, 0))
    reached = [history.kernels_at(launch) for launch in range(10, 17)]
    assert reached == [set(), {1}, {2, 3}, {2, 3}, {4}, {5}, set()]
