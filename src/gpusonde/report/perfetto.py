"""Traces as one timeline for Perfetto: a group of tracks for each process."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import CounterDescriptor, Trace

from gpusonde.analysis.bindings.by_launch import BindingsJoin
from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.analysis.launches.table import launch_table
from gpusonde.analysis.memory.levels import level_parts
from gpusonde.analysis.timeline import (
    Frames,
    LaunchLabels,
    Queue,
    QueueLabels,
    Stretch,
    marking_rows,
    with_polling_folded,
)
from gpusonde.analysis.work import stack_place
from gpusonde.events.launches import UNKNOWN
from gpusonde.printf.cells import Array
from gpusonde.report import perfetto_packets as packets
from gpusonde.report.bindings import BindingTexts, cell_lines
from gpusonde.report.launch_list import size_texts
from gpusonde.text import one_line, utf8
from gpusonde.trace.reader import TraceReader

_EVENT_ARGUMENTS = ("text", "label", "bytes", "device", "dispatch", "count")
_LAUNCH_ARGUMENTS = ("launch", "submit", "frame", "size", "command", "label", "bindings")
_PLACING_COLUMNS = ("process", "device", "queue", "start", "duration", "label", "submit")
# A firmware's or a simulator's own line has nothing but its text.
_TEXT_EVENTS = ("log", "simprint")


class _Tracks:
    """Perfetto's own process tracks go by pid, which ranks on different hosts may share."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self._uuids = count(1)

    def add(self, name: str, parent: int | None = None, is_counter: bool = False) -> int:
        trace, uuid = Trace(), next(self._uuids)
        track = trace.packet.add().track_descriptor
        track.uuid, track.name = uuid, utf8(name).decode()
        if parent:
            track.parent_uuid = parent
        if is_counter:
            track.counter.unit = CounterDescriptor.UNIT_SIZE_BYTES
        self.stream.write(trace.SerializeToString())
        return uuid

    def stretches(self, placed: Sequence[tuple[int, Stretch]], category: str) -> None:
        """Each is a slice on its track."""
        if placed:
            tracks, stretches = zip(*placed, strict=True)
            names, starts, ends = zip(*stretches, strict=True)
            fields = packets.described(pa.array(names), pa.repeat(category, len(names)), {})
            spans = np.array(starts), np.array(ends), np.zeros(len(names), bool)
            self.stream.write(packets.slices(np.array(tracks), *spans, fields))


def _queue_name(queue: Queue) -> str:
    return f"Device {queue.device}, queue {queue.number}"


def _is_timed(rows: Array) -> Array:
    is_timed: Array = (rows["start"] != UNKNOWN) & (rows["duration"] != UNKNOWN)
    return is_timed


def _binding_texts(reader: TraceReader) -> Callable[[Array], pa.Array]:
    """Returns a function that gives the lines of `kernels --bindings` for some timed launches."""
    if not reader.has_bindings:
        return lambda rows: pa.nulls(len(rows), pa.string())
    saved = SavedBindings(reader, _is_timed)
    texts, join = BindingTexts(saved), BindingsJoin(saved)
    return lambda rows: pa.array("\n".join(cell_lines(texts.cells(e))) for e in join(rows))


class _Run:
    def __init__(self, tracks: _Tracks, reader: TraceReader, is_one_of_many: bool) -> None:
        self._tracks, self._reader = tracks, reader
        rank = reader.manifest.rank
        if rank is not None:
            self._title = f"rank {rank}"
        elif is_one_of_many:
            self._title = one_line(str(reader.folder))
        else:
            self._title = ""
        self._groups: dict[int, int] = {}
        # For each process and name: tracks, each with the time until which it is taken.
        self._lanes: defaultdict[tuple[int, str], dict[int, int]] = defaultdict(dict)
        self._label_tracks: dict[tuple[int, str], int] = {}
        stacks = reader.journal.stacks
        self._stacks = pa.array(stacks, pa.uint32())
        self._places = pa.array([stack_place(reader.journal, e) for e in stacks], pa.string())

    def _group(self, process: int) -> int:
        """The track that holds a process's tracks. It is added at its first use."""
        if process not in self._groups:
            parts = []
            if self._title:
                parts.append(self._title)
            if process:
                parts.append(f"process {process}")
            self._groups[process] = self._tracks.add(", ".join(parts) or "firmware")
        return self._groups[process]

    def _lane(self, process: int, name: str, start: int, end: int) -> int:
        """A track of that name that is free. Slices must nest, so an overlap gets another."""
        lanes = self._lanes[process, name]
        for track, until in lanes.items():
            if until <= start:
                lanes[track] = end
                return track
        track = self._tracks.add(name, self._group(process))
        lanes[track] = end
        return track

    def _lanes_of(self, processes: pa.Array, names: pa.Array, starts: Array, ends: Array) -> Array:
        tracks = np.zeros(len(starts), np.int64)
        keys = pc.binary_join_element_wise(processes.cast(pa.string()), names, " ")
        choice = keys.dictionary_encode().indices.to_numpy()
        for first in np.unique(choice, return_index=True)[1].tolist():
            own = np.flatnonzero(choice == choice[first])
            key = processes[first].as_py(), names[first].as_py()
            # A thread's calls follow one another, so most often one lane takes them all.
            if (ends[own[:-1]] <= starts[own[1:]]).all():
                tracks[own] = self._lane(*key, int(starts[own[0]]), int(ends[own[-1]]))
            else:
                spans = zip(starts[own].tolist(), ends[own].tolist(), strict=True)
                tracks[own] = [self._lane(*key, start, end) for start, end in spans]
        return tracks

    def _arguments(self, batch: pa.RecordBatch, names: Iterable[str]) -> Mapping[str, pa.Array]:
        places = self._places.take(pc.index_in(batch["stack"], self._stacks))
        return {name: batch[name] for name in names} | {"place": places}

    def write_log(self) -> None:
        frames, labels = Frames(), QueueLabels()
        for batch in with_polling_folded(self._reader.batches("log")):
            self._write_events(batch)
            ended_frames, ended_labels = [], []
            for row in marking_rows(batch):
                if frame := frames.ended_by(row):
                    track = self._lane(row["process"], "Frames", frame.start, frame.end)
                    ended_frames.append((track, frame))
                if label := labels.ended_by(row):
                    ended_labels.append((self._label_track(row["process"], label[0]), label[1]))
            self._tracks.stretches(ended_frames, "Frame")
            self._tracks.stretches(ended_labels, "Label")

    def _write_events(self, batch: pa.RecordBatch) -> None:
        ends, durations = batch["time_ns"].to_numpy(), batch["duration_ns"]
        starts = ends - durations.fill_null(0).to_numpy().astype(np.int64)
        is_text = pc.is_in(batch["event"], pa.array(_TEXT_EVENTS))
        names = pc.if_else(is_text, batch["text"], pc.replace_substring(batch["event"], "_", " "))
        names = pc.if_else(pc.not_equal(batch["kernel"].fill_null(""), ""), batch["kernel"], names)
        kinds, threads = batch["type"], batch["thread"]
        of_thread = pc.binary_join_element_wise(kinds, threads.cast(pa.string()), ", thread ")
        track_names = pc.if_else(pc.equal(threads, 0), kinds, of_thread)
        tracks = self._lanes_of(batch["process"], track_names, starts, ends)
        fields = packets.described(names, kinds, self._arguments(batch, _EVENT_ARGUMENTS))
        is_instant = durations.is_null().to_numpy(zero_copy_only=False)
        self._tracks.stream.write(packets.slices(tracks, starts, ends, is_instant, fields))

    def _label_track(self, process: int, queue: str) -> int:
        """A queue's labels nest, so they share one track."""
        if (process, queue) not in self._label_tracks:
            track = self._tracks.add(f"Labels on {queue}", self._group(process))
            self._label_tracks[process, queue] = track
        return self._label_tracks[process, queue]

    def write_launches(self) -> None:
        labels, bindings_of = LaunchLabels(), _binding_texts(self._reader)
        for rows in self._reader.launches():
            timed = rows[_is_timed(rows)]
            if not len(timed):
                continue
            timed = timed[timed["start"].argsort(kind="stable")]
            batch = launch_table(timed, self._reader.journal)
            batch = batch.append_column("bindings", bindings_of(timed))
            launches = batch.select(_PLACING_COLUMNS).to_pylist()
            queues = [Queue(each["process"], each["device"], each["queue"]) for each in launches]
            self._write_launches(batch.append_column("size", size_texts(batch)), queues)
            ended = zip(queues, map(labels.ended_by, queues, launches), strict=True)
            self._write_launch_labels((queue, label) for queue, label in ended if label)
        self._write_launch_labels(labels.rest())

    def _write_launches(self, batch: pa.RecordBatch, queues: Sequence[Queue]) -> None:
        starts = batch["start"].to_numpy()
        ends = starts + batch["duration"].to_numpy().astype(np.int64)
        track_names = pa.array(map(_queue_name, queues), pa.string())
        tracks = self._lanes_of(batch["process"], track_names, starts, ends)
        names = pc.coalesce(batch["kernel"], batch["command"])
        kinds = pa.repeat("Launch", len(batch))
        fields = packets.described(names, kinds, self._arguments(batch, _LAUNCH_ARGUMENTS))
        is_instant = np.zeros(len(batch), bool)
        self._tracks.stream.write(packets.slices(tracks, starts, ends, is_instant, fields))

    def _write_launch_labels(self, labels: Iterable[tuple[Queue, Stretch]]) -> None:
        placed = []
        for queue, label in labels:
            name = f"{_queue_name(queue)}, labels"
            placed.append((self._lane(queue.process, name, label.start, label.end), label))
        self._tracks.stretches(placed, "Label")

    def write_memory(self) -> None:
        tracks: dict[str, int] = {}
        for device, level, times, live in level_parts(self._reader):
            name = f"Memory of {device.component} device {device.number}, {level}"
            if name not in tracks:
                tracks[name] = self._tracks.add(name, self._group(device.process), is_counter=True)
            self._tracks.stream.write(packets.counters(tracks[name], times, live))

    @property
    def is_empty(self) -> bool:
        return not self._groups


def write_timeline(readers: Sequence[TraceReader], stream: BinaryIO) -> bool:
    """Writes the timeline, and returns whether there was anything to write."""
    tracks = _Tracks(stream)
    runs = [_Run(tracks, each, len(readers) > 1) for each in readers]
    for run in runs:
        run.write_memory()
        run.write_launches()
        run.write_log()
    return not all(each.is_empty for each in runs)
