"""The bundle's runner: its limits, its record of each test, and its choices."""

import ast
import os
import sys
import time
from pathlib import Path

import gpu_hazards
import pytest
from building import TESTS
from id_patterns import look_up, matches
from running import execute

from bundle import devices, journal, selection
from bundle.errors import Refusal
from bundle.parts import Part, State
from bundle.results import Results, judge_tests

PATHS = {"PYTHONPATH": f"{TESTS.parent}:{TESTS}"}


def device_tests():
    """Each test function's id and its source."""
    for path in sorted((TESTS / "device").glob("test_*.py")):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.FunctionDef) and node.name.startswith("test_"):
                yield f"{path.name}::{node.name}", ast.unparse(node)


def test_the_tables_name_tests_that_exist():
    tests = [test for test, _ in device_tests()]
    for table in (gpu_hazards.BY_REASON, selection.ABSENT, selection.PROGRAMS):
        for pattern in (each for patterns in table.values() for each in patterns):
            assert any(matches(pattern.partition("[")[0], each) for each in tests), pattern
    for name in (*selection.MOST_TELLING, *selection.ABSENT_FILES):
        assert (TESTS / "device" / name).exists()


def test_a_test_that_knows_it_would_hang_a_gpu_has_the_marker():
    for test, source in device_tests():
        if "can_hang" in source or "would be reset" in source:
            assert "endangers_gpu" in source or look_up(gpu_hazards.BY_REASON, test), test


PLANTED = """
import subprocess, time, pytest
def test_passes(): pass
def test_fails(): assert 1 == 2
def test_skips(): pytest.skip("no such feature")
@pytest.fixture
def spoilt():
    yield
    raise OSError("in the teardown")
def test_fails_late(spoilt): pass
@pytest.mark.endangers_gpu("it spins")
def test_marked(): open("harm", "w")
def test_unmarked(): subprocess.run(["touch", "harm", "ending=kill"])
def test_hangs():
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    print(child.pid, file=open("child", "w"), flush=True)
    time.sleep(600)
def test_after(): pass
"""
# In a process of its own, since a part ends every child. The time runs out once the test hangs.
CUT_OFF = """
import os, pathlib, subprocess, sys, time
from bundle.parts import Part, run_part
def wait(process, seconds):
    while not (os.path.exists("child") and os.path.getsize("child")) and process.poll() is None:
        time.sleep(0.02)
    return real_wait(process, 0.3)
real_wait, subprocess.Popen.wait = subprocess.Popen.wait, wait
part = Part("tests")
run_part(part, sys.argv[1:], os.environ | {"TMPDIR": os.getcwd()}, 1, pathlib.Path("log"))
print(part.state.value)
"""


def planted_pytest(last_start):
    Path("test_planted.py").write_text(PLANTED)
    options = ["-p", "bundle.plugin", "--journal=journal", f"--last-start={last_start}"]
    return [sys.executable, "-m", "pytest", *options]


def test_a_part_that_hangs_is_killed_whole_and_keeps_what_it_got_through():
    command = planted_pytest(time.monotonic() + 600)
    assert execute(sys.executable, "-c", CUT_OFF, *command, env=PATHS).lines == ["CUT OFF"]
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("child").read_text()), 0)
    entries = {e.test.partition("::test_")[2]: e for e in journal.read(Path("journal"))}
    assert {name: each.outcome for name, each in entries.items() if name} == {
        "passes": "passed",
        "fails": "failed",
        "skips": "skipped",
        "fails_late": "failed",
        "marked": "left out",
        "unmarked": "left out",
        "hangs": "cut off",
        "after": "not reached",
    }
    assert (entries["marked"].detail, entries["skips"].detail) == ("it spins", "no such feature")
    assert "1 == 2" in entries["fails"].detail
    assert not Path("harm").exists()


def test_tests_that_were_not_reached_make_no_success_though_pytest_ends_well():
    assert execute(*planted_pytest(last_start=0), "-n1", env=PATHS).status == 0
    part = Part("tests", State.PASSED)
    judge_tests(part, journal.read(Path("journal")))
    assert part.detail.startswith("0 passed, 0 failed, 0 cut off, 7 not reached")
    assert Results("", "", [part], problem="").status == "incomplete"


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        (["passed", "skipped", "left out"], "passed"),
        (["skipped", "left out"], "incomplete"),
        (["passed", "cut off"], "incomplete"),
        (["failed", "not reached"], "failed"),
    ],
)
def test_the_status(outcomes, status):
    part = Part("tests", State.PASSED)
    judge_tests(part, [journal.Entry(each, each) for each in outcomes])
    assert Results("", "", [part], problem="").status == status


def test_a_gpu_is_preferred_and_a_cpu_driver_does_not_stand_in_for_one():
    kinds = {"llvmpipe": "cpu", "Iris": "integrated gpu", "RTX 4090": "discrete gpu"}
    found = [devices.Device(name, kind, "v 7", "1.3", "", "") for name, kind in kinds.items()]
    for wanted, name in ((None, "RTX 4090"), ("1", "Iris"), ("4090", "RTX 4090"), ("CPU", "llvm")):
        assert devices.choose(found, wanted, expects_gpu=True).name.startswith(name)
    assert devices.choose(found[:1], None, expects_gpu=False) == found[0]
    for listed, wanted, phrase in (
        (found[:1], None, "only a CPU driver works"),
        (found, "7", "no device matches"),
        ([], None, "no Vulkan driver"),
    ):
        with pytest.raises(Refusal, match=phrase):
            devices.choose(listed, wanted, expects_gpu=True)
