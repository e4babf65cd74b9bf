"""`gpusonde export`, parsed back by Perfetto's own definitions."""

import sys
from collections import defaultdict
from pathlib import Path

from building import offloading
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from running import cli, command, execute, observe

import gpusonde


def timeline(*traces):
    """Slices as group, name, start, end and arguments; and each counter's values by its names."""
    assert cli("export", *traces, "-o", "run.pftrace").status == 0
    packets = Trace.FromString(Path("run.pftrace").read_bytes()).packet
    tracks = {p.track_descriptor.uuid: p.track_descriptor for p in packets}
    slices, counters, begun = [], defaultdict(list), {}
    # As Perfetto does, by time.
    for packet in sorted(packets, key=lambda each: each.timestamp):
        if not packet.HasField("track_event"):
            continue
        event, time = packet.track_event, packet.timestamp
        track = tracks[event.track_uuid]
        group = tracks[track.parent_uuid].name
        assert packet.trusted_packet_sequence_id
        assert track.HasField("counter") == (event.type == TrackEvent.TYPE_COUNTER)
        if event.type == TrackEvent.TYPE_COUNTER:
            counters[group, track.name].append(event.counter_value)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            begun.pop(track.uuid)[3] = time
        else:
            arguments = {a.name: a.string_value or a.uint_value for a in event.debug_annotations}
            slices.append([group, event.name, time, time, arguments])
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                assert begun.setdefault(track.uuid, slices[-1]) is slices[-1]
    assert not begun
    return slices, counters


def test_every_event_is_a_slice_with_its_own_times_and_each_rank_is_a_group():
    program = offloading("offload", "-O2", "-g")
    for rank in "01":
        env = {"PMI_RANK": rank, "KMP_WARNINGS": "0"}
        cli("run", "--log", "5", "-o", "trace.{rank}", "--", program, "threads", 5, env=env)
    slices, counters = timeline("trace.0", "trace.1")
    logs = [gpusonde.open(f"trace.{rank}").log.to_pylist() for rank in range(2)]
    assert sorted(
        (group, start, end, own["text"]) for group, _, start, end, own in slices
    ) == sorted(
        (
            f"rank {rank}, process {e['process']}",
            e["time_ns"] - (e["duration_ns"] or 0),
            e["time_ns"],
            e["text"],
        )
        for rank, log in enumerate(logs)
        for e in log
    )
    assert sum(name == "to device" and own["bytes"] == 64 for _, name, _, _, own in slices) == 80
    assert (
        sum(own["text"].startswith("ran ") and name == "threads" for _, name, _, _, own in slices)
        == 80
    )
    assert [values[-1] for values in counters.values()] == [0] * 4


def test_memory_is_a_counter_for_each_heap():
    observe(command("memory", do="story"), "-o", "trace", validate=False)
    ((_, name), values), *others = timeline("trace")[1].items()
    assert (name, others) == ("Memory of vulkan device 0, heap 0, DEVICE_LOCAL", [])
    assert [each >> 20 for each in values] == [1, 0, 8, 10, 2, 5, 2]


def test_what_cannot_be_exported_leaves_no_file():
    cli("run", "-o", "trace", "true")
    assert cli("export", "trace", "-o", "out").is_refusal("no log and no memory event")
    assert cli("export", "trace", "-o", "out.csv").is_refusal("messages, memory and log do")
    without = "import sys; sys.modules['perfetto'] = None; import gpusonde.__main__ as m; m.main()"
    assert execute(sys.executable, "-c", without, "export", "trace", "-o", "out").is_refusal(
        "pip install perfetto"
    )
    assert [each.name for each in Path().iterdir()] == ["trace"]
