"""What was written survives the program's end, and the program survives gpusonde's."""

import os
import re
import shutil
import signal
import socket
import sys
import threading
from pathlib import Path

import pytest
from building import compute, program, sanitized_probes, shader
from cards import stepper
from running import cli, command, execute, faults, run_compute, started, wait_for

from gpusonde.collector.control import Server
from gpusonde.runtimes.runtime import PROBES

PRINT_THEN_FLAG = 'for (uint n = 0; n < 500; n++) debugPrintfEXT("%u", n);\natomicAdd(data[0], 1);'
# lavapipe ends a loop after 65,535 turns, so it takes many workgroups to hang.
HANG = f"""if (gl_WorkGroupID == uvec3(0)) {{ {PRINT_THEN_FLAG} }}
for (uint n = 0; n < 50000; n++) atomicAdd(data[1], n);"""
COUNTED = [str(n) for n in range(500)]


@pytest.mark.parametrize(
    ("ending", "status", "environment"),
    [
        pytest.param("abort", 134, dict, marks=pytest.mark.needs("imports_the_ring")),
        pytest.param("kill", 137, dict, marks=pytest.mark.needs("imports_the_ring")),
        pytest.param("_exit", 5, dict, marks=pytest.mark.needs("imports_the_ring")),
        ("kill", 137, lambda: faults("refuse-import", "dma-buf")),
        ("exit", 6, lambda: {"GPUSONDE_SHARING": "copy"}),
    ],
)
def test_an_early_end_loses_nothing(ending, status, environment):
    code = compute(PRINT_THEN_FLAG)
    options = {"status": status, "env": environment(), "validate": False}
    result = run_compute(code, "--no-prefix", ending=ending, **options)
    assert result.lines == COUNTED
    assert result.rows[1][-1] == 1048588


def test_a_copied_ring_that_is_cut_off_says_so():
    code, env = compute(PRINT_THEN_FLAG), {"GPUSONDE_SHARING": "copy"}
    result = run_compute(code, ending="_exit", env=env, status=5, validate=False)
    assert "the last messages may be missing" in result.notices[-1]
    assert run_compute(code, ending="exit", env=env, status=6, validate=False).notices == []


@pytest.mark.parametrize("sharing", ["import", "copy"])
def test_what_reached_the_ring_of_a_lost_device_is_printed(sharing):
    env = {"GPUSONDE_SHARING": sharing, **faults("lose-device")}
    result = run_compute(compute(PRINT_THEN_FLAG), "--no-prefix", "--log=Error", env=env, status=3)
    assert result.lines == COUNTED
    assert result.log == ["[Error] vkWaitForFences returned VK_ERROR_DEVICE_LOST"]


@pytest.mark.parametrize("sharing", ["import", "copy"])
def test_a_dispatch_that_is_still_running_shows_its_messages(sharing):
    hanging = command("compute", shader=compute(HANG), x=60000, y=100, say=1)
    with started("run", "--no-prefix", "--", *hanging, env={"GPUSONDE_SHARING": sharing}) as run:
        assert [run.stdout.readline().strip() for _ in COUNTED] == COUNTED
        run.terminate()
        assert (run.wait(), run.stdout.read()) == (143, "")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_the_program_finishes_when_gpusonde_is_killed_or_stopped(number):
    code = compute('data[0] = submit; debugPrintfEXT("%u", i);', size=64)
    busy = command("compute", shader=code, x=100, submits=50, pause=1, out="out")
    with started("run", "--ring-size", "1K", "--", *busy) as run:
        run.stderr.readline()
        run.send_signal(number)
        run.stdin.write("\n")
        run.stdin.flush()
        wait_for(lambda: Path("out").exists() and Path("out").read_bytes()[:1] == bytes([49]))


def test_a_stopped_gpusonde_does_not_hold_a_program_whose_bindings_it_records():
    """It submits more launches than the layer lets it get ahead by."""
    settings = {"dispatches": 250, "submits": 36, "reuse": 1, "pause": 1, "out": "out"}
    busy = command("compute", shader=compute("data[0] = 49;"), **settings)
    with started("run", "--digest", "-o", "trace", "--", *busy) as run:
        run.stderr.readline()
        run.send_signal(signal.SIGSTOP)
        run.stdin.write("\n")
        run.stdin.flush()
        wait_for(lambda: Path("out").exists() and Path("out").read_bytes()[:1] == bytes([49]))


def test_a_program_that_starts_vulkan_after_gpusonde_has_gone_runs_plainly():
    variables = cli("run", "--", "env", "-0").stdout.split("\0")
    env = dict(each.split("=", 1) for each in variables if each)
    result = execute(*command("compute", shader=compute(PRINT_THEN_FLAG), out="out"), env=env)
    assert (result.status, result.stderr, Path("out").read_bytes()[0]) == (0, "", 1)


def test_a_program_that_reuses_our_descriptor_gets_nothing_written_to_it():
    result = run_compute(
        compute(PRINT_THEN_FLAG), "-q", "--no-prefix", close_descriptors=1, submits=3
    )
    assert (result.lines, result.stderr) == (COUNTED * 3, "")


def test_a_file_size_limit_does_not_kill_the_program():
    limited = ["sh", "-c", 'ulimit -f 10000; exec "$@"', "sh"]
    result = cli("run", "--", *limited, *command("compute", shader=compute(PRINT_THEN_FLAG)))
    assert result.status == 0
    assert "check ulimit -f" in result.notices[0]


def test_only_the_users_own_processes_are_served(monkeypatch):
    outcomes, done = [], threading.Event()
    server = Server()
    server.start(
        serve=lambda _: (outcomes.append("served"), done.set()),
        refused=lambda _: (outcomes.append("refused"), done.set()),
    )
    # Being another user takes root, so the server is told that it is one.
    for own_id in (os.geteuid(), os.geteuid() + 1):
        monkeypatch.setattr(os, "geteuid", lambda own_id=own_id: own_id)
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(f"\0{server.name}")
            assert done.wait(60)
        done.clear()
    assert outcomes == ["served", "refused"]


@pytest.mark.needs("imports_the_ring")
def test_rings_have_no_name_by_which_to_open_them():
    with started("run", "--", *command("compute", shader=compute(PRINT_THEN_FLAG), pause=1)) as run:
        process = run.stderr.readline().split()[1]
        shared = re.findall(r" rw-s \S+ \S+ \d+ +(.*)", Path(f"/proc/{process}/maps").read_text())
    own = [each for each in shared if "gpusonde" in Path(each).name]
    assert own == ["/memfd:gpusonde-ring (deleted)"] * 2


def sanitizer_cases():
    code = compute(PRINT_THEN_FLAG, "-g", "--target-env", "vulkan1.0")
    printing = stepper('debugPrintfEXT("%u", i);')
    stages = [f"{name}={shader(f'stage.{name}')}" for name in ("vert", "frag")]
    return {
        "threads": ["compute", f"shader={code}", "instances=2", "threads=3", "name=n", "label=l"],
        "vulkan-1.0": ["compute", f"shader={code}", "api=0", "fork=1", "submits=9"],
        "inline": ["compute", f"shader={code}", "supply=inline", "with=library"],
        "object": ["compute", f"shader={code}", "supply=object", "with=object", "binary=saved"],
        "library": ["graphics", *stages, "supply=library", "with=library"],
        "memory": ["memory", "do=threads"],
        "copies": ["memory", "do=copies"],
        "card": [
            "queue_steps",
            f"shader={printing}",
            "steps=ngababowdbaw",
            "family=1",
            "address=1",
        ],
    }


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
@pytest.mark.parametrize("sharing", ["import", "copy"])
@pytest.mark.parametrize(
    "case", ["threads", "vulkan-1.0", "inline", "object", "library", "memory", "copies", "card"]
)
def test_the_probe_under_the_sanitizers(case, sharing):
    name, *settings = sanitizer_cases()[case]
    shutil.copytree(PROBES.parent, "package/gpusonde", ignore=shutil.ignore_patterns("_probes"))
    shutil.copytree(sanitized_probes(), "package/gpusonde/_probes")
    # The driver's own leaks would drown any of the probe's. ulimit -v cannot cap a sanitizer.
    sanitizer = "detect_leaks=0:hard_rss_limit_mb=4000"
    env = {"PYTHONPATH": "package", "GPUSONDE_SHARING": sharing, "ASAN_OPTIONS": sanitizer}
    options = ["--log", "5", "-o", "trace", "--sync", "--dispatch-ids", "--ring-size", "64K"]
    if case == "card":
        env |= faults("discrete", "no-bar", "two-families", "own-queues")
        options += ["--check", "bounds", "--timing"]
    sanitized = program(name, sanitized=True)
    result = execute(
        sys.executable, "-m", "gpusonde", "run", *options, sanitized, *settings, env=env
    )
    if result.status == 77:
        pytest.skip(f"the driver lacks {re.search(r'^VK_.*', result.stderr, re.MULTILINE)[0]}")
    assert result.status == 0, result.stderr[-4000:]
    assert any("package/gpusonde/_probes/libgpusonde" in line for line in result.log)
