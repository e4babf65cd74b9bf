"""A verdict says what it did not look at, and none is clean with nothing to look at."""

import html
import re
import sys
import textwrap
from pathlib import Path

import pytest
from building import compute
from running import cli, command, execute, observe, run_compute
from scenes import scene

import gpusonde

BUFFER_RACE = "data[i] += data[(i + 1) % 64];"
UNSEEN = "not looked at: races on buffers"


@pytest.mark.parametrize("asking", ["--check", "--fail-on"])
@pytest.mark.parametrize("quiet", [(), ("-q",)])
def test_the_command_says_it_once(asking, quiet):
    result = run_compute(compute(BUFFER_RACE, size=64), asking, "races", *quiet)
    (said,) = result.notices
    assert said.endswith(UNSEEN)
    assert "within shared memory in the first 2 workgroups" in said
    assert "no race" not in said


def test_a_trace_says_it_everywhere():
    run_compute(compute(BUFFER_RACE, size=64), "--check", "races", "-o", "trace")
    trace = gpusonde.open("trace")
    verdict = trace.verdicts()["races"]
    assert (verdict.state, verdict.scope.endswith(UNSEEN)) == ("clean", True)
    assert UNSEEN in cli("messages", "trace", "--fail-on", "races").stderr
    for view in (trace.page().decode(), *trace._repr_mimebundle_().values()):
        assert UNSEEN in html.unescape(view).lower()


@pytest.mark.parametrize("program", [["vulkaninfo", "--summary"], "unused"])
def test_a_program_that_launches_nothing_is_not_clean(program):
    program = scene("") if program == "unused" else program
    result = observe(program, "--fail-on", "nan,bounds,assert", "-o", "trace", status=125)
    assert "submitted no launch" in result.notices[-1]
    states = {name: each.state for name, each in gpusonde.open("trace").verdicts().items()}
    assert states.items() >= {"nan": "incomplete", "bounds": "incomplete", "leak": "clean"}.items()


def test_a_process_that_only_looks_at_the_device_is_no_gap():
    line = f"vulkaninfo --summary; {' '.join(scene('c'))}"
    observe(["sh", "-c", line], "--fail-on", "nan", validate=False)


def run_suite(text, *options):
    programs = {
        "works": command("compute", shader=compute(BUFFER_RACE, size=64), name="works"),
        "idles": scene(""),
    }
    Path("test_it.py").write_text(
        "import subprocess, pytest\n" + textwrap.dedent(text).format(**programs)
    )
    return execute(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options)


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_a_marker_for_many_tests_lets_those_with_no_gpu_work_pass(options):
    Path("conftest.py").write_text(
        "import pytest\ndef pytest_collection_modifyitems(items):\n"
        "    for item in items: item.add_marker(pytest.mark.gpusonde(fail_on='nan'))"
    )
    suite = """
    pytestmark = pytest.mark.gpusonde(fail_on="races,leak", max_memory="1G")
    def test_no_device(): pass
    def test_no_launch(): subprocess.run({idles})
    def test_work(): subprocess.run({works})
    @pytest.mark.gpusonde(fail_on="nan")
    def test_fell_back(): subprocess.run({idles})
    """
    result = run_suite(suite, *options)
    assert "1 failed, 3 passed" in result.lines[-1], result.stdout
    assert re.search(r"test_fell_back _+\n(.*\n)?gpusonde: .* submitted no launch", result.stdout)
    assert f"{UNSEEN} (tests: 1)" in result.stdout
    assert "nothing was checked for nan, races (tests: 1)" in result.stdout
    assert "nothing was checked for leak, nan, races, max_memory (tests: 1)" in result.stdout


@pytest.mark.parametrize(("second", "status"), [("c.comp", 0), ("typo", 1)])
@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_a_suites_kernel_pattern_may_be_for_another_test(second, status, options):
    Path("pytest.ini").write_text(f"[pytest]\ngpusonde_options =\n kernel=works\n kernel={second}")
    suite = f"""
    pytestmark = pytest.mark.gpusonde(fail_on="nan")
    def test_first(): subprocess.run({{works}})
    def test_second(): subprocess.run({{works}}); subprocess.run({scene("c")})
    """
    result = run_suite(suite, *options)
    assert (result.status, "2 passed" in result.lines[-1]) == (status, True), result.stdout
    assert ("--kernel typo names no kernel" in result.stdout) == bool(status)
