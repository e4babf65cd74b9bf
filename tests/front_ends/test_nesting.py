"""A run inside a run: the outer one sees a process, or knows that it did not."""

import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from building import compute
from running import GPUSONDE, cli, command

pytestmark = pytest.mark.newer_vulkan

TAKEN = "was observed by an inner gpusonde run"
PRELUDE = """
import os, subprocess, warnings, gpusonde, pytest
from gpusonde.doctor import self_test
SOUND, BUGGY = {sound}, {buggy}
"""


def programs():
    return {
        "sound": command("compute", shader=compute("data[0] = 1;")),
        "buggy": command("compute", shader=compute("data[1] = uint(sqrt(float(data[0]) - 1));")),
    }


def under_outer_run(script, *interpreter_options):
    Path("test_it.py").write_text(PRELUDE.format(**programs()) + textwrap.dedent(script))
    program = (sys.executable, *interpreter_options, "test_it.py")
    return cli("run", "--fail-on", "nan", "--no-memory", "--no-messages", "--", *program)


@pytest.mark.parametrize(
    "inner",
    [
        f"subprocess.run([{GPUSONDE!r}, 'run', '--', *BUGGY])",
        "gpusonde.run(BUGGY)",
        "gpusonde.run(BUGGY, env={k: v for k, v in os.environ.items() if 'GPUSONDE' not in k})",
        "with gpusonde.capture(): subprocess.run(BUGGY)",
        "with gpusonde.capture(): self_test.main_on(0)",
    ],
)
def test_what_an_inner_run_takes_is_a_gap(inner):
    result = under_outer_run(f"subprocess.run(SOUND)\n{inner}")
    assert (result.status, TAKEN in result.notices[-1]) == (125, True), result.stderr


def test_an_inner_run_that_takes_nothing_is_no_gap():
    script = "gpusonde.run(['true'])\nwith gpusonde.capture(): pass\nsubprocess.run(SOUND)"
    result = under_outer_run(script)
    assert result.status == 0, result.stderr


def test_after_a_capture_children_are_the_outer_runs_again():
    result = under_outer_run("""
    with gpusonde.capture():
        copied = dict(os.environ)
    subprocess.run(BUGGY, env=copied)
    with gpusonde.capture() as trace:
        subprocess.run(SOUND)
    assert len(trace.launches) == 1
    """)
    assert result.status == 1, result.stderr
    assert [count for _, count in result.sites] == [1]


def test_a_process_that_outlives_an_inner_run_is_the_outer_runs_again():
    late = (
        f"(while [ ! -e go ]; do sleep 0.1; done; {shlex.join(programs()['buggy'])}; touch done) &"
    )
    inner = shlex.join([GPUSONDE, "run", "--", "sh", "-c", late])
    line = f"{inner}; touch go; while [ ! -e done ]; do sleep 0.1; done"
    assert cli("run", "--fail-on", "nan", "--", "sh", "-c", line).status == 1


def test_a_capture_knows_that_its_process_is_the_outer_runs():
    result = under_outer_run("""
    with gpusonde.capture(trap_nan=True): pass
    self_test.main_on(0)
    with pytest.warns(RuntimeWarning, match="observed by an outer gpusonde run"):
        with gpusonde.capture(trap_nan=True) as trace:
            subprocess.run(SOUND)
    print(trace.verdicts("nan")["nan"].state)
    """)
    assert result.lines == ["incomplete"], result.stderr


def test_a_run_inside_a_capture_is_a_gap_of_the_capture():
    result = under_outer_run("""
    with pytest.warns(RuntimeWarning, match="inner gpusonde run"):
        with gpusonde.capture(trap_nan=True) as trace:
            subprocess.run(SOUND)
            gpusonde.run(BUGGY)
    print(trace.verdicts("nan")["nan"].state)
    """)
    assert (result.status, result.lines) == (125, ["incomplete"]), result.stderr


SUITE = """
def test_first():
    self_test.main_on(0)

def test_observed(gpusonde):
    self_test.main_on(0)
    assert len(gpusonde.launches) == 1

def test_unobserved():
    subprocess.run({})
"""


@pytest.mark.parametrize(("program", "status"), [("SOUND", 125), ("BUGGY", 1)])
def test_pytest_keeps_only_what_its_observed_tests_need(program, status):
    result = under_outer_run(SUITE.format(program), "-m", "pytest", "-p", "no:cacheprovider")
    assert "3 passed" in result.lines[-1], result.stdout
    assert (result.status, TAKEN in result.stderr) == (status, True), result.stderr
