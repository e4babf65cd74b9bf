"""A verdict says what it did not look at, and none is clean with nothing to look at."""

import html
import re
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from building import compute
from running import cli, command, execute, observe, run_compute
from scenes import scene

import gpusonde

UNFENCED = "uint next = data[(i + 1) % 64]; barrier(); data[i] += next;"
UNSEEN = "whether a barrier's fence names buffers and images"


@pytest.mark.parametrize("asking", ["--check", "--fail-on"])
@pytest.mark.parametrize("quiet", [(), ("-q",)])
def test_the_command_says_it_once(asking, quiet):
    result = run_compute(compute(UNFENCED, size=64), asking, "races", *quiet)
    (said,) = result.notices
    assert said.endswith(UNSEEN)
    assert "within each launch's buffers and images, and shared memory" in said


def test_a_trace_says_it_everywhere():
    run_compute(compute(UNFENCED, size=64), "--check", "races", "-o", "trace")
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


@pytest.mark.parametrize(("count", "said"), [(0, ""), (1, "1 process"), (2, "2 processes")])
def test_the_scope_counts_the_processes_that_launched_nothing(count, said):
    line = "; ".join(map(shlex.join, [scene("c"), *[scene("")] * count]))
    result = observe(["sh", "-c", line], "-q", "--fail-on", "nan", "-o", "trace")
    scope = f"not looked at: {said} that made a device and launched nothing" if count else ""
    assert gpusonde.open("trace").verdicts()["nan"].scope == scope
    assert scope in result.stderr


def test_a_capture_counts_an_earlier_device_only_if_it_is_used():
    script = f"""
    import subprocess, gpusonde, wgpu
    with gpusonde.capture(trap_nan=True):
        device = wgpu.gpu.request_adapter_sync().request_device_sync()
    for size in (0, 200 << 20, 0):
        with gpusonde.capture(trap_nan=True) as trace:
            if size:
                kept = device.create_buffer(size=size, usage="STORAGE")
            subprocess.run({scene("c")})
        print(repr(trace.verdicts()["nan"].scope))
    """
    result = execute(sys.executable, "-c", textwrap.dedent(script))
    used = "'not looked at: 1 process that used a device and launched nothing'"
    assert result.lines == ["''", used, "''"], result.stderr


def run_suite(text, *options):
    programs = {
        "works": command("compute", shader=compute(UNFENCED, size=64), name="works"),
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


FILTERED_SUITE = """
pytestmark = pytest.mark.gpusonde(fail_on="nan,drop")
def test_cpu_first(): pass
def test_works(): subprocess.run({works})
def test_cpu_after(): pass
def test_other(): subprocess.run(OTHER)
@pytest.mark.gpusonde(fail_on="nan")
def test_demanding(): subprocess.run(OTHER)
"""


def run_filtered_suite(lines, *options):
    Path("pytest.ini").write_text("\n ".join(["[pytest]\ngpusonde_options =", *lines]))
    return run_suite(FILTERED_SUITE.replace("OTHER", str(scene("c"))), *options)


def test_a_marker_for_many_tests_lets_those_outside_the_filter_pass():
    result = run_filtered_suite(["kernel=work*"])
    assert "1 failed, 4 passed in" in result.lines[-1], result.stdout
    assert re.search(r"test_demanding _+\n.*incomplete: no launch passes", result.stdout)
    assert "no launch passed gpusonde_options, so nothing was checked for nan" in result.stdout
    assert re.search(r"no GPU work was seen, .* \(tests: 2\)", result.stdout)
    assert "in every test" not in result.stdout


@pytest.mark.parametrize(
    ("lines", "options", "said"),
    [
        (["kernel=work*"], (), ""),
        (["kernel=work*"], ("-n", "2"), ""),
        (["kernel=typo"], (), "in every test, no launch passes --kernel typo"),
        (["kernel=typo"], ("-n", "2"), "in every test, no launch passes --kernel typo"),
        (["launch=9"], (), "in every test, no launch passes --launch 9"),
        (["kernel=work*", "kernel=typo"], (), "--kernel typo names no kernel"),
    ],
)
def test_the_session_fails_if_no_launch_passes_the_filter(lines, options, said):
    result = run_filtered_suite(lines, "-k", "not demanding", *options)
    assert (result.status, "4 passed" in result.lines[-1]) == (bool(said), True), result.stdout
    assert said in result.stdout
