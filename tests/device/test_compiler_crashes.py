"""A program that dies in the driver's compiler, on a shader with gpusonde's code in it."""

import re
import shlex

import pytest
from building import compute
from running import cli, command, faults, observe
from scenes import scene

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
