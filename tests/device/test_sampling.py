"""Which workgroups the checks of shared memory and barriers follow, and what a verdict says."""

import html
import re
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from building import compute
from checking import checked, clean
from running import command, execute, run_compute

import gpusonde

SMALL = {"size": 2, "declarations": "shared uint s[2];"}


def racing(where):
    return f"""uint t = gl_LocalInvocationIndex, g = gl_WorkGroupID.x;
    s[{where} ? 0 : t] = t; barrier(); data[i] = s[0];"""


def share(result):
    followed, launched = re.search(r"([\d,]+) of ([\d,]+) workgroup", result.stderr).groups()
    return int(followed.replace(",", "")), int(launched.replace(",", ""))


def groups(result):
    return {int(each) // 2 for each in re.findall(r"^\S+ \[(\d+),", result.stdout, re.MULTILINE)}


@pytest.mark.parametrize("settings", [{}, {"indirect": 1}, {"base": 3}])
def test_a_first_launch_is_followed_whole(settings):
    assert groups(checked("races", racing("g == 5"), x=9, **SMALL, **settings)) == {5}


def test_a_repeated_launch_comes_to_cover_all():
    """The window has two workgroups, and each launch after the first races in all nine."""
    body = racing("submit > 0").replace("s[0];", "0;")
    result = checked("races", body, "--limit", "99", x=9, submits=6, **SMALL)
    assert groups(result) == set(range(9))


def test_a_trace_and_its_page_give_the_share():
    result = clean(
        "races,barrier", racing("false"), "-o", "trace", x=50, y=2, dispatches=3, **SMALL
    )
    # All of the first launch; the first two and the last of the others; and one more window.
    said = "108 of 300 workgroups (36%)"
    assert f"and shared memory in {said}" in result.stderr
    trace = gpusonde.open("trace")
    assert trace.verdicts()["barrier"].scope == said
    assert said in html.unescape(trace.page().decode())


def test_group_all_follows_every_launch_whole():
    late = racing("dispatch == 1 && g == 30")
    clean("races", late, x=50, dispatches=2, **SMALL)
    assert groups(checked("races", late, "--group", "all", x=50, dispatches=2, **SMALL)) == {30}


@pytest.mark.parametrize(
    ("options", "expected"), [(["--launch", "2"], (9, 9)), (["--group", "3..4"], (6, 27))]
)
def test_the_share_is_of_the_launches_that_are_kept(options, expected):
    assert share(clean("races", racing("false"), *options, x=9, dispatches=3, **SMALL)) == expected


@pytest.mark.driver_independent
def test_a_first_launch_has_a_budget():
    body = "if (i == 0) s[0] = 1; barrier(); if (i == 1) data[0] = s[0];"
    result = clean("races", body, x=1100, size=1024, declarations="shared uint s[1];")
    # Those that have 2^20 invocations, and the last.
    assert share(result) == (1025, 1100)


def test_each_size_and_each_capture_has_a_first_launch():
    script = '''
    import gpusonde, wgpu
    source = """var<workgroup> s: array<u32, 2>;
    @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) t: u32) {
        s[t] = t; workgroupBarrier(); s[t] += 1; }"""
    with gpusonde.capture(check="races"):
        device = wgpu.gpu.request_adapter_sync().request_device_sync()
        module = device.create_shader_module(code=source)
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    for sizes in ([20], [20, 30], [20, 20]):
        with gpusonde.capture(check="races") as trace:
            encoder = device.create_command_encoder()
            launches = encoder.begin_compute_pass()
            launches.set_pipeline(pipeline)
            for size in sizes:
                launches.dispatch_workgroups(size)
            launches.end()
            device.queue.submit([encoder.finish()])
            device.queue.on_submitted_work_done_sync()
        print(trace.verdicts()["races"].scope)
    '''
    result = execute(sys.executable, "-c", textwrap.dedent(script))
    shares = re.findall(r"\d+ of \d+", result.stdout)
    assert shares == ["20 of 20", "50 of 50", "23 of 40"], result.stderr


def test_each_specialisation_has_a_first_launch():
    declarations = "shared uint s[2]; layout(constant_id = 0) const uint racer = 0;"
    code = compute(racing("g == racer"), size=2, declarations=declarations)
    for name, racer in (("first", 99), ("second", 5)):
        np.array([racer, 0, 0, 0], np.uint32).tofile(name)
    settings = {"first_shader": code, "first_constants": "first", "constants": "second"}
    assert groups(run_compute(code, "--check", "races", x=9, first_x=9, **settings)) == {5}


def test_pytest_takes_group_all_and_adds_up_the_shares():
    program = command("compute", shader=compute(racing("false"), **SMALL), x=9, dispatches=2)
    Path("pytest.ini").write_text("[pytest]\ngpusonde_options = group=all")
    Path("test_it.py").write_text(
        "import subprocess, pytest\n@pytest.mark.gpusonde(fail_on='races')\n"
        "@pytest.mark.parametrize('n', [1, 2])\n"
        f"def test_it(n): subprocess.run({program})"
    )
    result = execute(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
    assert "races followed 36 of 36 workgroups (100%) (tests: 2)" in result.stdout
