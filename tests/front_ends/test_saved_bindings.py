"""The readers of bindings, on traces that are written here or stored."""

import json
import random
import struct
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from building import TESTS
from running import cli
from timelines import timeline
from written_bindings import PROCESS, binding, write_bound
from written_launches import launches, write_trace

import gpusonde
from gpusonde.analysis.bindings.arrays import ArrayHistory
from gpusonde.analysis.bindings.by_launch import bound_launches
from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.events.bindings import (
    PUSHED,
    WHOLE_ARRAY,
    ArrayElement,
    BindingRows,
    Kind,
    PushConstants,
    State,
)
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.memory import MEMORY_ROW, MemoryEvent
from gpusonde.events.push_values import push_values
from gpusonde.spirv.source.push_member import PushMember
from gpusonde.trace.folder import Manifest
from gpusonde.trace.reader import TraceReader

COUNT = PushMember("count", 0, "uint32", 1, 4, True)


def holds(*options):
    result = cli("kernels", "t", "--bindings", *options)
    assert result.status == 0, result.stderr
    return [line.rpartition("  ")[2] for line in result.lines]


def test_each_state_is_said_and_a_late_name_is_found():
    memory = np.zeros(2, MEMORY_ROW)
    memory["event"], memory["name"] = [MemoryEvent.CREATE, MemoryEvent.NAME], [b"buffer", b"late"]
    memory["resource"], memory["size"] = 5, 4096
    states = (State.NULL, State.UNWRITTEN, State.UNBOUND, State.DISTURBED, State.UNKNOWN)
    rows = [
        binding(1, 0, resource=5, range=64, block=2, block_offset=256),
        binding(1, 1, resource=5, range=64, name="early\x1b", state=State.DESTROYED),
        binding(1, 2, kind=Kind.INLINE_BLOCK, range=16),
        binding(1, 3, kind=Kind.SAMPLER, name="nearest"),
        *(binding(1, 4 + n, state=state) for n, state in enumerate(states)),
        binding(1, 8, set=PUSHED, kind=Kind.ADDRESS, resource=5, offset=32, range=4064),
    ]
    members = [
        PushMember("", 0, "uint32", 4, 16, True),
        PushMember("wild", 16, "address", 1, 8, True),
    ]
    pushed = PushConstants(PROCESS, 1, struct.pack("4IQ", 1, 2, 3, 4, 0xBAD0))
    bound = BindingRows(rows, [], [pushed])
    write_bound("t", launches(1, kernel=1), bound, members=members, memory=memory)
    lines = holds()[1:]
    assert lines[:4] == [
        'bytes 0 to 64 of buffer "late"; in block 2 at 256',
        'destroyed: bytes 0 to 64 of buffer "early\\x1b"',
        "16 bytes",
        '"nearest"',
    ]
    assert tuple(each.partition(":")[0] for each in lines[4:9]) == states
    assert lines[9:] == [
        '(1, 2, 3, 4); from byte 8, the address of buffer "late" + 32',
        "0xbad0, which is in no known buffer",
    ]
    assert gpusonde.open("t").bindings["name"].to_pylist()[:2] == ["late", "early\\x1b"]


def test_launches_get_their_own_rows_in_any_order_and_across_batches():
    count = 9000
    listed = launches(count, kernel=1)
    listed["process"][::2] = PROCESS + 1
    keys = listed[["process", "launch"]].tolist()
    rows = BindingRows()
    for process, n in keys:
        rows.bindings += [binding(n, each, process=process, range=n) for each in range(n % 4)]
        if n % 3:
            rows.push_constants.append(PushConstants(process, n, struct.pack("I", n)))
    parts = [BindingRows(rows.bindings[at : at + 1001]) for at in range(0, len(rows), 1001)]
    shuffled = np.random.default_rng(0).permutation(listed)
    write_bound("t", shuffled, *parts, BindingRows([], [], rows.push_constants), members=[COUNT])
    for wanted, kept in ((LaunchFilter(), count), (LaunchFilter(launches=(5000, 5999)), 1000)):
        found = list(bound_launches(SavedBindings.filtered(TraceReader(Path("t")), wanted)))
        assert len(found) == kept
        for each in found:
            n = each.origin.launch
            assert [row.range for row in each.descriptors] == [n] * (n % 4)
            assert [e.value.text for e in each.pushed] == [str(n)] * bool(n % 3)


def test_arrays_agree_with_a_replay_of_their_changes():
    choose, held, changes, expected = random.Random(0), {}, [], []
    for launch in range(1, 60):
        array = (choose.choice((PROCESS, PROCESS + 1)), choose.choice((1, 2)))
        own = held.setdefault(array, {})
        for element in choose.sample(range(20), choose.randrange(4)):
            state = choose.choice((State.BOUND, State.NULL, State.DESTROYED, State.UNWRITTEN))
            own[element] = state, launch
            changes.append(ArrayElement(array[0], launch, array[1], element, state, range=launch))
        whole = binding(launch, process=array[0], array=array[1], element=WHOLE_ARRAY)
        expected.append((whole._replace(descriptors=20), dict(own)))
    write_bound("t", launches(1), BindingRows([], changes))
    history = ArrayHistory(TraceReader(Path("t")))
    for row, own in expected:
        states = (own.get(element, [State.UNWRITTEN])[0] for element in range(20))
        assert history.counts(row) == Counter(states)
        elements = history.elements(row).to_pylist()
        assert [(e["element"], (e["state"], e["range"])) for e in elements] == sorted(own.items())


@pytest.mark.parametrize(
    ("type_name", "data", "text"),
    [
        ("float16", struct.pack("e", 0.1), "0.1"),
        ("float64", struct.pack("2d", 0.1, float("nan")), "(0.1, nan)"),
        ("int8", b"\xff\x01", "(-1, 1)"),
        ("uint64", b"\xff" * 8, str(2**64 - 1)),
        ("float8", b"\x38", "56"),
    ],
)
def test_a_member_is_read_as_its_type(type_name, data, text):
    members = [PushMember("", 2, type_name, 1, len(data), True), COUNT._replace(offset=64)]
    (value,) = push_values(members, b"??" + data)
    assert (value.name, value.text) == ("byte 2", text)


def test_filters_ranks_and_the_timeline():
    for rank in range(2):
        listed = launches(3, kernel=[1, 2, 1], frame=[1, 1, 2], start=[10, 20, 30], duration=5)
        rows = [binding(n, resource=n, range=8) for n in (1, 2, 3)]
        write_bound(f"t{rank}", listed, BindingRows(rows), kernels=("blur", "sum"), rank=rank)
    options = ("--bindings", "--kernel", "blur", "--frame", "2", "--format", "jsonl")
    records = map(json.loads, cli("kernels", "t0", "t1", *options).lines)
    assert [(e["rank"], e["kernel"], e["resource"]) for e in records] == [
        (0, "blur", 3),
        (1, "blur", 3),
    ]
    unmatched = cli("kernels", "t0", "--bindings", "--kernel", "x")
    assert unmatched.notices == ["t0: no launch passes the filters; the kernels are: blur, sum"]
    assert "choose one of" in cli("kernels", "t0", "--bindings", "--by", "frame").stderr
    slices, _ = timeline("t0")
    assert [each[4]["bindings"] for each in slices] == [
        f"set 0, binding 0  data  storage buffer  reads  bytes 0 to 8 of buffer {n}"
        for n in (1, 2, 3)
    ]


@pytest.mark.parametrize("release", ["version-1", "version-1-all-tables"])
def test_a_trace_of_an_earlier_release_says_that_it_has_none(release):
    path = TESTS / "traces" / release / "trace"
    assert cli("kernels", path, "--bindings").is_refusal("no bindings, since an earlier release")
    trace = gpusonde.open(path)
    for read in (lambda: trace.bindings, lambda: trace.push_constants):
        with pytest.warns(RuntimeWarning, match="has no bindings") as caught:
            assert len(read()) == 0
        assert caught[0].filename == __file__


def test_a_trace_with_no_rows_says_why():
    write_trace("plain", ["blur"], [launches(1)])
    assert cli("kernels", "plain", "--bindings").is_refusal(
        "bindings; repeat the run with --digest"
    )
    write_bound("t", launches(1, kernel=1))
    assert "recorded only for Vulkan" in cli("kernels", "t", "--bindings").stderr
    with pytest.raises(gpusonde.Error, match="no launch 2"):
        gpusonde.open("t").array_elements(2)
    for launch in ("1", None, 1.5, -1):
        with pytest.raises(gpusonde.Error, match="a launch is given by its number"):
            gpusonde.open("t").array_elements(launch)


def test_a_launch_without_push_constants_says_so():
    write_bound("t", launches(1, kernel=1), BindingRows([binding(1)]))
    assert cli("kernels", "t", "--push-constants").lines[1:] == ["  no push constants"]


def test_a_damaged_table_gets_one_line():
    write_bound("t", launches(1, kernel=1), BindingRows([binding(1)]))
    path = Path("t/bindings.arrows")
    table = pa.ipc.open_stream(path.read_bytes()).read_all()
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write(table.set_column(1, "launch", pa.nulls(1, pa.uint64())))
    Manifest(["app"]).replace_in(Path("t"))
    result = cli("kernels", "t", "--bindings")
    assert result.status == 125
    assert "bindings.arrows cannot be read (a row has no launch)" in result.notices[-1]
