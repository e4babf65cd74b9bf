"""The frames of a call stack: Python's, those of separate debug files, and which are shown."""

import os
import re
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest
from building import offloading
from elftools.elf.elffile import ELFFile
from python_frames import assert_names_python_lines
from running import cli, command, execute, started, wait_for

import gpusonde
from gpusonde.analysis.memory.call_sites import CallSites
from gpusonde.events.origins import Address
from gpusonde.symbols.library import symbolise
from gpusonde.trace.journal import Journal
from gpusonde.trace.reader import TraceReader

pytestmark = pytest.mark.driver_independent


@pytest.mark.parametrize("library", ["CDLL", "PyDLL"])
def test_python_lines_with_and_without_the_gil(library):
    assert_names_python_lines(sys.executable, library)
    journal = TraceReader(Path("trace")).journal
    recorded = {each for stack in journal.stacks.values() for each in stack}
    in_interpreter = {each for each in recorded if re.match(r"(lib)?python3", str(each))}
    assert in_interpreter and in_interpreter.isdisjoint(journal.symbols)


def stripped_library(*flags):
    """Returns an address in its one static function. The debug info is then in a.debug."""
    Path("a.c").write_text("\nstatic int hidden(int n) { return n + 1; }\nvoid *own = hidden;\n")
    assert execute("cc", "-g", "-shared", "-fPIC", *flags, "a.c", "-o", "a.so").status == 0
    offset = int(re.search(r"(\w+) t hidden", execute("nm", "a.so").stdout)[1], 16)
    execute("objcopy", "--only-keep-debug", "--compress-debug-sections", "a.so", "a.debug")
    execute("strip", "a.so")
    return offset


def place_of(offset):
    # What is known of a file is kept for as long as its time stays the same.
    os.utime("a.so", ns=(0, Path("a.so").stat().st_mtime_ns + 1))
    ((function, file, line),) = symbolise(str(Path("a.so").absolute()), {offset})[offset]
    return function, file[-3:], line


def test_a_debug_link_is_followed_unless_the_file_is_of_another_build():
    offset = stripped_library("-Wl,--build-id=none")
    assert place_of(offset) == ("", "", 0)
    execute("objcopy", "--add-gnu-debuglink=a.debug", "a.so")
    assert place_of(offset) == ("hidden", "a.c", 2)
    Path(".debug").mkdir()
    moved = Path("a.debug").rename(".debug/a.debug")
    assert place_of(offset) == ("hidden", "a.c", 2)
    moved.write_bytes(moved.read_bytes() + b"\0")
    assert place_of(offset) == ("", "", 0)


def test_a_debug_file_is_found_by_build_id(monkeypatch):
    offset = stripped_library("-Wl,--build-id=0x12345678")
    Path("symbols/.build-id/12").mkdir(parents=True)
    Path("a.debug").rename("symbols/.build-id/12/345678.debug")
    monkeypatch.setenv("GPUSONDE_DEBUG_PATH", f"absent:{Path('symbols').absolute()}")
    assert place_of(offset) == ("hidden", "a.c", 2)


@pytest.mark.parametrize(
    ("function", "file", "is_shown"),
    [
        ("std::vector<float, std::allocator<float> > load<float>()", "app.cpp", True),
        ("vk::Buffer make<float>(int)", "app.cpp", True),
        ("core::load_scene(VmaAllocator_T*)", "app.cpp", True),
        ("void std::thread::_State_impl<std::tuple<int> >::_M_run()", "", False),
        ("<D as wgpu_hal::dynamic::device::DynDevice>::create_buffer", "", False),
        ("render", "/v/lib/python3.12/site-packages/engine/core.py", False),
        ("Thread.run", "/usr/lib/python3.12/threading.py", False),
    ],
)
def test_which_frames_are_the_programs_own(function, file, is_shown):
    journal = Journal(stacks={1: []})
    journal.python_frames[1] = [("inner", "app.py", 1), (function, file, 2), ("outer", "app.py", 3)]
    assert len(CallSites(journal, [1]).shown(1)) == 2 + is_shown


def test_a_python_line_is_shown_however_deep_the_native_code():
    journal = Journal(stacks={1: [Address("own.so", each) for each in range(5)]})
    journal.python_frames[1] = [("load", "app.py", 7)]
    assert CallSites(journal, [1]).shown(1)[3:] == [None, ("load", "app.py", 7)]


def test_frames_that_all_entries_share_give_way_to_those_that_tell_them_apart():
    stacks = ["vk::Device::createBuffer a b c weights load main", "a b c cache main", "d main"]
    journal = Journal()
    for number, functions in enumerate(stacks):
        journal.stacks[number] = [Address(each, 0) for each in functions.split()]
        journal.symbols |= {each: [(each.library, "", 0)] for each in journal.stacks[number]}
    sites = CallSites(journal, range(3))
    assert [[place and place[0] for place in sites.shown(each)] for each in range(3)] == [
        ["a", None, "weights", "load"],
        ["a", None, "cache", "main"],
        ["d", "main"],
    ]


@pytest.mark.parametrize("kills_helper", [False, True])
def test_a_helper_symbolises_while_the_program_runs_and_is_gone_with_it(kills_helper):
    one = shlex.join(command("memory", do="story"))
    script = f"{one}; read line; {one}"
    with started("run", "-q", "--fail-on", "drop", "-o", "trace", "--", "sh", "-c", script) as run:
        finding = ["pgrep", "-P", run.pid, "-f", "symbols.helper"]
        wait_for(lambda: execute(*finding).lines)
        (helper,) = map(int, execute(*finding).lines)
        if kills_helper:
            os.kill(helper, signal.SIGKILL)
        _, said = run.communicate("\n")
    assert "background" not in said and not Path(f"/proc/{helper}").exists()
    assert set(gpusonde.open("trace").allocations["function"].to_pylist()) == {"try_block"}


def test_what_the_helper_has_found_outlives_a_kill():
    script = f"{shlex.join(command('memory', do='story'))}; read line"
    with started("run", "-o", "trace", "--", "sh", "-c", script):
        journal = Path("trace/journal.jsonl")
        wait_for(lambda: journal.exists() and b"try_block" in journal.read_bytes())
    assert "try_block (" in cli("memory", "trace").stdout


def test_a_stray_line_of_the_helpers_costs_no_symbol():
    Path("sitecustomize.py").write_text("print('hello', flush=True)")
    script = f"{shlex.join(command('memory', do='story'))}; sleep 1"
    cli("run", "-o", "trace", "--", "sh", "-c", script, env={"PYTHONPATH": str(Path.cwd())})
    assert set(gpusonde.open("trace").allocations["function"].to_pylist()) == {"try_block"}


def dynamic_loader(program):
    with Path(program).open("rb") as stream:
        return next(ELFFile(stream).iter_segments("PT_INTERP")).get_interp_name()


@pytest.mark.parametrize("runtime", ["vulkan", "openmp"])
def test_a_program_that_is_started_through_the_dynamic_loader_keeps_its_frames(runtime):
    program = [offloading("offload", "-g"), "leak"]
    if runtime == "vulkan":
        program = command("memory", do="story")
    copy = shutil.copy(program[0], "./a b")
    starts = ([], [dynamic_loader(copy)])
    direct, loaded = (
        gpusonde.run([*start, copy, *program[1:]]).allocations.select(["function", "file", "line"])
        for start in starts
    )
    assert loaded.to_pylist() == direct.to_pylist() != []
    assert all(loaded["line"].to_pylist())


def test_a_library_with_a_relative_path_keeps_its_frames_after_a_change_of_folder():
    shutil.copy(offloading("offload", "-g", "-fPIC", "-shared"), "step.so")
    script = (
        "import ctypes, os; step = ctypes.CDLL('./step.so'); os.chdir('/'); step.from_library()"
    )
    allocations = gpusonde.run([sys.executable, "-c", script]).allocations
    assert set(allocations["function"].to_pylist()) == {"basic"}
