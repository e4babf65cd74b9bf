"""Parses what `gpusonde export` writes, by Perfetto's own definitions."""

from collections import defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent
from running import cli


def timeline(*traces):
    """Slices as group, name, start, end and arguments; and each counter's values by its names.

    Among a slice's arguments is the name of its `track`.
    """
    assert cli("export", *traces, "-o", "run.pftrace").status == 0
    packets = Trace.FromString(Path("run.pftrace").read_bytes()).packet
    tracks = {p.track_descriptor.uuid: p.track_descriptor for p in packets}
    slices, counters, begun = [], defaultdict(list), defaultdict(list)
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
            begun[track.uuid].pop()[3] = time
        else:
            arguments = {a.name: a.string_value or a.uint_value for a in event.debug_annotations}
            slices.append([group, event.name, time, time, arguments | {"track": track.name}])
            if event.type == TrackEvent.TYPE_SLICE_BEGIN:
                assert not begun[track.uuid] or track.name.startswith("Labels on")
                begun[track.uuid].append(slices[-1])
    assert not any(begun.values())
    return slices, counters
