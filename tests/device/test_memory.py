import ctypes
import json
import re
from pathlib import Path

import numpy as np
import pytest
from building import PROGRAMS, compute
from running import cli, command, execute, faults, observe, run_compute, started

import gpusonde
from gpusonde.analysis.memory.leaks import kept_by_libraries
from gpusonde.events.accounting import Ledger
from gpusonde.events.last_values import LastValueMap
from gpusonde.events.memory import MEMORY_ROW, MemoryEvent
from gpusonde.events.origins import Address, Device, Limit
from gpusonde.events.sink import Sink
from gpusonde.symbols.library import symbolise
from gpusonde.trace.journal import Journal
from gpusonde.trace.writer import TraceWriter
from gpusonde.wire import ring

MIB = 1 << 20


def scene(name, *options, env=None, status=0, **settings):
    program = command("memory", do=name, **settings)
    return observe(program, *options, env=env, status=status, validate=False)


def line_of(mark):
    lines = (PROGRAMS / "memory.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"marks {mark}" in line)


@pytest.mark.parametrize("rounds", [2000, 100_000])
def test_a_seeded_sequence_from_several_threads_gives_the_exact_table(rounds):
    result = scene("threads", env=faults("host-heap"), rounds=rounds)
    expected = [tuple(map(int, line.split())) for line in result.lines]
    assert result.rows == [("HOST_LOCAL", *expected[0]), ("DEVICE_LOCAL", *expected[1])]
    assert min(expected[0][0], expected[1][0]) > 0


def test_the_rows_are_in_irees_format():
    assert scene("story").stderr.splitlines()[-2:] == [
        "  HOST_LOCAL:            0B peak /            0B allocated /"
        "            0B freed /            0B live",
        "DEVICE_LOCAL:     10485760B peak /     14680064B allocated /"
        "     12582912B freed /      2097152B live",
    ]


@pytest.mark.parametrize("leak", [0, 1])
def test_an_import_that_is_never_freed_is_a_leak(leak):
    program = command("memory", do="import", leak=leak, **{"with": "host_memory"})
    for options in ((), ("-o", "trace")):
        result = observe(program, "--fail-on", "leak", *options, status=leak)
        assert ("1 MiB in imported allocation" in result.stderr) == bool(leak)
    report = cli("memory", "trace", "--fail-on", "leak")
    leaked = report.stdout.partition("Leaked")[2].partition("Live at the")[0]
    assert (report.status, "1 imported allocation" in leaked) == (leak, bool(leak))


def test_imported_memory_and_our_own_are_not_counted():
    imported = scene("import", **{"with": "host_memory"})
    assert imported.rows[1] == ("DEVICE_LOCAL", 4096, 4096, 4096, 0)
    printing, silent = (run_compute(compute(each)) for each in ('debugPrintfEXT("x");', ""))
    assert printing.rows == silent.rows != []


def test_memory_of_a_killed_program_is_live():
    assert scene("killed", status=137).rows[1] == ("DEVICE_LOCAL", MIB, MIB, 0, MIB)


def test_no_memory_turns_off_the_table_and_the_hook():
    assert "vkAllocateMemory" in scene("hooks").lines
    result = scene("hooks", "--no-memory")
    assert ("vkAllocateMemory" in result.lines, result.rows) == (False, [])


def test_checks_fail_a_run_that_would_have_passed():
    assert (
        "ended with 2 MiB live in 1 allocation" in scene("story", "--fail-on=leak", status=1).stderr
    )
    assert "peaked at 10,485,760 B" in scene("story", "--max-memory=9.9M", status=1).stderr
    scene("story", "--max-memory", "10M", "--fail-on", "drop", "-o", "trace")
    scene("copies", "--fail-on", "leak,drop")
    scene("killed", "--fail-on", "leak", status=137)
    assert cli("memory", "trace", "--fail-on", "leak").status == 1
    assert cli("memory", "trace", "--max-memory", "10M").status == 0


def test_a_failed_allocation_is_explained_when_it_happens():
    with started("run", "-o", "trace", "--", *command("memory", do="too_large", pause=1)) as run:
        notice = run.stderr.readline()
        run.communicate("\n")
    pattern = r"allocating 16 EiB on device 0 failed \(VK_ERROR_OUT_OF_\w+\): it is over "
    assert re.search(
        pattern + r"maxMemoryAllocationSize, .*; heap 0 held 1 MiB of .* in 1 all", notice
    )
    assert re.search(
        r"1 allocation failed\n +16 EiB .*\n +allocated in try_block", cli("memory", "trace").stdout
    )


@pytest.mark.parametrize("log_type", ["Alloc", "Error"])
def test_either_type_finds_a_failed_allocation(log_type):
    live = scene("too_large", "--log", log_type).log
    scene("too_large", "-o", "trace")
    for lines in (live, cli("log", "trace", "--type", log_type).lines):
        assert sum("could not allocate" in line for line in lines) == 1


def test_a_small_heap_is_named_as_the_limit():
    result = scene("too_large", env=faults("small-heap"), size=16 * MIB)
    assert "the heap is too small for it; heap 0 held 1 MiB of 16 MiB" in result.notices[0]


PRINTS = 'debugPrintfEXT("x");'
MAKES_NAN = "float zero = data[1]; data[2] = floatBitsToUint(zero / zero);"


def ring_sizes(result):
    """In whole MiB, with the counters."""
    return [int(each) // MIB for each in re.findall(r"made a ring of (\d+) B", result.stderr)]


@pytest.mark.parametrize(
    ("body", "options", "fault", "size"),
    [
        (PRINTS, [], "discrete", 12 + 64),
        (PRINTS, [], "one-gib", 8 + 32),
        (PRINTS, [], "small-heap", 0),
        (PRINTS, ["--ring-size", "64M"], "one-gib", 8 + 64),
        (MAKES_NAN, ["--trap-nan"], "discrete", 12 + 4),
        (MAKES_NAN, ["--trap-nan", "--ring-size", "64M"], "discrete", 12 + 64),
    ],
)
def test_the_ring_is_sized_to_the_heap_and_the_need(body, options, fault, size):
    result = run_compute(compute(body), "--log", "Tool", *options, env=faults(fault))
    assert (ring_sizes(result), len(result.lines)) == ([size], 1)


@pytest.mark.parametrize("sharing", ["import", "copy"])
def test_a_printf_that_comes_after_a_trap_gets_the_full_ring(sharing):
    flood = compute(PRINTS, size=64)
    options = ["--log", "Tool", "--trap-nan", "--fail-on", "drop"]
    env = {"GPUSONDE_SHARING": sharing}
    result = run_compute(flood, *options, first_shader=compute(MAKES_NAN), x=4000, env=env)
    assert (ring_sizes(result), len(result.lines)) == ([12 + 4, 12 + 64], 1 + 256_000)
    (trapped,) = (line for line in result.lines if "= nan" in line)
    assert "launch 1" in trapped


def test_the_ring_leaves_room_on_a_tight_heap_or_takes_the_blame():
    tight = {"hoard": 500, "hoard_more": 480, "env": faults("one-gib")}
    assert run_compute(compute(PRINTS), **tight).notices == []
    result = run_compute(compute(PRINTS), "--ring-size", "64M", "-o", "trace", status=3, **tight)
    assert "gpusonde's own ring takes 72 MiB of the room that it needs" in result.notices[0]
    assert "1 allocation failed" in cli("memory", "trace").stdout
    hopeless = run_compute(compute(PRINTS), status=3, **tight | {"hoard_more": 600})
    assert "the heap is too small for it" in hopeless.notices[0]


def test_sites_past_the_counters_of_a_small_heap_are_a_gap():
    code = compute("if (submit == 9) {" + PRINTS * 11_000 + "} data[0] = 1;")
    result = run_compute(code, "--fail-on", "drop", env=faults("small-heap"), status=125)
    fitting = ((128 << 10) - ring.Counters.sites.offset) // ctypes.sizeof(ring.SiteCounters)
    assert f"counters for only {fitting:,} sites" in result.notices[0]


def events(*rows):
    table = np.zeros(len(rows), MEMORY_ROW)
    table["name"] = b""
    for row, (event, fields) in zip(table, rows, strict=True):
        for name, value in {"event": event, **fields}.items():
            row[name] = value
    return table


@pytest.mark.parametrize(
    ("most", "budget", "ring", "phrase"),
    [
        (1, 0, 0, "the device is at count, 1"),
        (9, 150, 60, "budget, 150 B"),
        (9, 250, 60, "own ring takes 60 B"),
        (9, 0, 60, "among them gpusonde's ring with 60 B"),
        (9, 0, 0, "used by other processes"),
    ],
)
def test_the_other_limits_are_named(most, budget, ring, phrase):
    notices, listener = [], Sink()
    listener.notice = notices.append
    ledger = Ledger(listener)
    ledger.device(Device(0, 1, "test", "test", Limit("size", 500), Limit("count", most)))
    ledger.memory(
        events(
            (MemoryEvent.HEAP, {"size": 1000}),
            (MemoryEvent.ALLOCATE, {"size": 100}),
            (MemoryEvent.BUDGET, {"size": budget}),
            (MemoryEvent.RING, {"size": ring}),
            (MemoryEvent.FAIL, {"size": 100}),
        )
    )
    assert phrase in notices[0].text


def notices_of(*rows):
    notices, listener = [], Sink()
    listener.notice = notices.append
    ledger = Ledger(listener)
    ledger.device(Device(0, 1, "test", "test", Limit("size", 2 << 30)))
    for row in rows:
        ledger.memory(events(row))
    return [each.text for each in notices]


@pytest.mark.parametrize(("local", "is_named"), [(True, True), (False, False)])
def test_a_failure_names_a_larger_heap_that_had_room(local, is_named):
    (text,) = notices_of(
        (MemoryEvent.HEAP, {"size": 256, "local": True}),
        (MemoryEvent.HEAP, {"size": 8192, "heap": 1, "local": local}),
        (MemoryEvent.FAIL, {"size": 300}),
    )
    assert ("the larger heap 1 held 0 B of 8 KiB" in text) == is_named


def test_no_comparison_is_rounded_away():
    (text,) = notices_of(
        (MemoryEvent.HEAP, {"size": 8 << 30}), (MemoryEvent.FAIL, {"size": (2 << 30) + 16})
    )
    assert "allocating 2,147,483,664 B" in text and "over size, 2,147,483,648 B" in text


def test_passing_the_budget_and_then_the_size_is_said_once_each():
    heap = [(MemoryEvent.HEAP, {"size": 1000}), (MemoryEvent.BUDGET, {"size": 500})]
    budget, size = notices_of(*heap, *[(MemoryEvent.ALLOCATE, {"size": 250})] * 6)
    assert "holds 750 B, over this process's budget of 500 B" in budget
    assert "holds 1.221 KiB, over its size of 1000 B" in size


def test_the_report_names_what_held_the_memory():
    scene("story", "-o", "trace")
    leaks, peak = cli("memory", "trace").stdout.split("\n\n")[1:3]
    assert re.findall(r"(\S+ .iB)  (.*)", peak) == [
        ("2 MiB", '1 buffer "layer 0"'),
        ("1 MiB", '1 buffer "a"'),
        ("1 MiB", '1 buffer "aliases a"'),
        ("512 KiB", '1 buffer "b"'),
        ("6 MiB", 'unused in 1 allocation "arena" of 8 MiB'),
    ]
    assert re.findall(r'(\w+) "(\w+)"', leaks) == [("allocation", "weights")]
    assert re.search(rf"allocated in try_block \(.*memory.c:{line_of('try_block')}\)", leaks)
    assert re.search(rf"from load_weights \(.*memory.c:{line_of('load_weights')}\)", leaks)


def test_the_table_of_allocations_and_its_filters():
    scene("story", "-o", "trace")

    def rows(*options):
        return list(map(json.loads, cli("memory", "trace", "--format=jsonl", *options).lines))

    assert [(row["name"], row["size"], row["at_peak"], row["leaked"]) for row in rows()] == [
        ("early", MIB, False, False),
        ("arena", 8 * MIB, True, False),
        ("weights", 2 * MIB, True, True),
        ("", 3 * MIB, False, False),
    ]
    assert [row["name"] for row in rows("--text", "aliases")] == ["arena"]
    assert [row["name"] for row in rows("--text", "load_weights")] == ["weights"]
    assert rows("--type", "host_local") == []


def test_which_live_blocks_a_pool_may_be_keeping():
    journal = Journal(stacks={1: [Address("vmaCreateBuffer", 0)]})
    blocks = [(1, 32 * MIB, MIB), (1, MIB, MIB), (0, 32 * MIB, MIB), (0, 4096, 256), (0, MIB, 0)]
    blocks.append((1, 32 * MIB, 0))
    made = enumerate(blocks, 1)
    rows = events(
        *((MemoryEvent.ALLOCATE, {"block": n, "stack": e[0], "size": e[1]}) for n, e in made),
        *((MemoryEvent.BIND, {"block": n, "size": e[2]}) for n, e in enumerate(blocks, 1)),
    )
    surely, perhaps = kept_by_libraries(rows, journal, process=0)
    assert (np.flatnonzero(surely).tolist(), np.flatnonzero(perhaps).tolist()) == ([0], [2, 5])
    closed = np.concatenate([rows, events((MemoryEvent.CLOSE, {}))])
    assert not np.any(kept_by_libraries(closed, journal, process=0))
    assert not np.any(kept_by_libraries(rows, journal, process=9))


def test_what_came_and_went_within_one_frame():
    frame = (MemoryEvent.FRAME, {})
    born, died = (
        lambda block, event=event: (event, {"block": block, "size": 1})
        for event in (MemoryEvent.ALLOCATE, MemoryEvent.FREE)
    )
    rows = events(
        born(1), died(1), frame, born(2), born(3), died(2), frame, died(3), born(4), died(4)
    )
    writer = TraceWriter(Path("trace"), ["app"], False, Sink())
    writer.start()
    writer.device(Device(0, 0, "test", "test", has_resources=True))
    writer.memory(rows)
    writer.close()
    within_frame = gpusonde.open("trace").allocations["within_frame"]
    assert within_frame.to_pylist() == [False, True, False, False]
    assert "within one frame (2 presents mark them)\n        1 B  1 allocation" in (
        cli("memory", "trace").stdout
    )


def test_latest_agrees_with_a_dictionary():
    generator, latest, known = np.random.default_rng(3), LastValueMap(np.zeros(1, np.int64)), {}
    for _ in range(200):
        size = generator.integers(0, 12)
        rows, keys = np.arange(size), generator.integers(0, 6, size).astype(np.uint64)
        values, sets = generator.integers(0, 3, size), generator.random(size) < 0.4
        latest.advance([(rows[sets], keys[sets], values[sets])] if sets.any() else [])
        expected = []
        for key, value, is_set in zip(keys, values, sets, strict=True):
            expected.append(known.get(key, 0))
            known |= {key: value} if is_set else {}
        assert latest.before(rows, keys).tolist() == expected


@pytest.mark.parametrize("flags", ["-gdwarf-4 -O0", "-gdwarf-5 -O2", "-g0"])
def test_symbols_of_cxx_with_and_without_debug_info(flags, tmp_path):
    (tmp_path / "a.cpp").write_text("namespace engine {\nint load(int n) { return n + 1; } }\n")
    assert execute("g++", *flags.split(), "-shared", "-fPIC", "a.cpp", "-o", "a.so").status == 0
    offset = int(re.search(r"(\w+) T _ZN6engine", execute("nm", "a.so").stdout)[1], 16)
    ((function, file, line),) = symbolise("a.so", [offset])[offset]
    assert function == "engine::load(int)"
    assert (file[-5:], line) == (("", 0) if flags == "-g0" else ("a.cpp", 2))
    assert symbolise("a.cpp", [offset]) == symbolise("gone.so", [offset]) == {}
