"""--check as a whole: its options, the API, pytest, traces and the page."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from building import compute, shader
from checking import BALLOTS, CHECKS, RESULTS, optimised, written
from running import cli, command, execute, faults, observe
from textbook import KERNELS

import gpusonde

OVERRUN = "data[i + dispatch * 8] = 1;"
# One of each, on a line of its own.
EVERY_BUG = """data[i + 300] = 1;
s[0] = i;
uint unset; data[i] = unset;
data[i] = 7 / i;
for (uint n = 0; n < 20 + i; n++) atomicAdd(data[9], 1);
if (i == 0) barrier();
if (i == 1) data[10] = subgroupBroadcast(i, 0);
if (i == 0) { mediump float tiny = 1e-9 * float(dispatch + 1); results[11] = tiny; }"""
LINES = {
    "bounds": 1,
    "races": 2,
    "uninit": 3,
    "arithmetic": 4,
    "loops": 5,
    "barrier": 6,
    "subgroups": 7,
}


def with_every_bug(**settings):
    code = compute(EVERY_BUG, size=2, declarations=f"{BALLOTS}{RESULTS}shared uint s[1];")
    return command("compute", shader=code, bytes=64, name="faulty", **settings)


def overrunning(**settings):
    return command("compute", shader=compute(OVERRUN, size=4), bytes=32, name="fill", **settings)


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(("name", "settings"), KERNELS.items(), ids=KERNELS)
def test_a_correct_kernel_is_clean_and_keeps_its_results(name, settings, optimise):
    np.random.default_rng(1).integers(0, 9, settings["bytes"] // 4).astype(np.float32).tofile("in")
    code = optimised(shader(name)) if optimise else shader(name)
    program = command("compute", shader=code, out="out", **{"in": "in"}, **settings)
    assert execute(*program).status == 0
    alone = written()
    assert observe(program, "--fail-on", ",".join(CHECKS)).lines == []
    assert list(written()) == list(alone) != list(np.fromfile("in", np.uint32))


def test_one_run_finds_every_bug_and_so_do_its_trace_and_its_page():
    options = ("--check", "all", "--loop-limit", "10", "-o", "trace")
    # The validation layer may see the planted hazard in the instrumented shader alone.
    result = observe(with_every_bug(twice=1), *options, validate=False)
    rows = gpusonde.open("trace").messages.to_pylist()
    rows = [row for row in rows if row["kind"] not in ("hazards", "precision")]
    assert {row["kind"]: row["line"] for row in rows} == LINES
    assert {(row["kernel"], row["launch"]) for row in rows} == {("faulty", 1), ("faulty", 2)}
    assert sorted(cli("messages", "trace").lines) == sorted(result.lines)
    for check in CHECKS:
        assert cli("messages", "trace", "--fail-on", check).status == 1
    assert cli("report", "trace", "-o", "page.html").status == 0
    page = Path("page.html").read_text()
    assert set(re.findall(r'">found</span><span><strong>(\w+)', page)) == set(CHECKS)
    assert "wrote data[300], but the length is 16" in page


def test_the_api_turns_on_only_what_it_names():
    trace = gpusonde.run(with_every_bug(), check=["bounds", "races"], loop_limit=10)
    assert set(trace.messages["kind"].to_pylist()) == {"bounds", "races", "loops"}
    verdict = trace.verdicts("uninit")["uninit"]
    assert (verdict.state, "--check uninit" in verdict.gaps[0]) == ("incomplete", True)
    with pytest.raises(gpusonde.Error, match="bonds"):
        gpusonde.run(["true"], check="bonds")


def test_a_name_that_is_no_check_is_refused_with_those_that_are():
    assert cli("run", "--check", "bounds,racs", "--", "true").is_refusal("racs", "races")


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--launch", "1"], 0),
        (["--launch", "2"], 1),
        (["--kernel", "fill"], 1),
        (["--kernel", "other"], 125),
        (["--launch", "1", "--group", "1"], 0),
    ],
)
def test_filters_narrow_a_check(options, status):
    observe(overrunning(dispatches=2, x=2), "--fail-on", "bounds", *options, status=status)


def test_the_pytest_marker():
    Path("test_own.py").write_text(f"""
import subprocess, pytest

@pytest.mark.gpusonde(fail_on="bounds,races")
@pytest.mark.parametrize("dispatches", [1, 2])
def test_fill(dispatches):
    subprocess.run([*{overrunning()}, f"dispatches={{dispatches}}"], check=True)
""")
    result = execute(sys.executable, "-m", "pytest", "-q", "test_own.py")
    assert "1 failed, 1 passed" in result.lines[-1]
    assert "wrote data[8], but the length is 8" in result.stdout
    assert "FAILED test_own.py::test_fill[2]" in result.stdout


@pytest.mark.parametrize("env", [{"GPUSONDE_SHARING": "copy"}, faults("refuse-import")])
def test_the_checks_work_however_the_ring_is_shared(env):
    result = observe(with_every_bug(), "--check", "all", "--loop-limit", "10", env=env)
    assert {int(re.match(r"test.comp:(\d)", each)[1]) for each in result.lines} == {*LINES.values()}
