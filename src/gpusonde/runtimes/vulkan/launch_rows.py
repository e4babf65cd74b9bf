"""Submitted command buffers as rows of the launches table, each once its time is known."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from operator import attrgetter

import numpy as np

from gpusonde.events.launches import new_launches
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launches.held import HeldLaunches
from gpusonde.runtimes.launches.history import Submitted
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan.names import launch_command

_BATCH_ROWS = 1 << 13


def _in_batches(submitted: Sequence[Submitted]) -> Iterator[Sequence[Submitted]]:
    start = rows = 0
    for end, each in enumerate(submitted, 1):
        rows += len(each.commands.rows)
        if rows >= _BATCH_ROWS or end == len(submitted):
            yield submitted[start:end]
            start, rows = end, 0


def _as_bytes(texts: Array) -> Array:
    encoded = {text: text.encode() for text in set(texts)}
    return np.array([encoded[text] for text in texts], object)


class LaunchRows:
    def __init__(self, process: int, clock_offset: int) -> None:
        self._process = process
        self._clock_offset = clock_offset
        self._held = HeldLaunches()
        self._ready: list[Submitted] = []
        self._to_hold: list[Submitted] = []
        self._ends: dict[int, int] = {}  # of the batches that are held, by their first launch

    def add(self, batch: Sequence[Submitted], will_be_timed: bool) -> None:
        if will_be_timed:
            self._to_hold += batch
            self._ends[batch[0].first] = batch[-1].end
        else:
            self._ready += batch

    def send(self, groups: Mapping[str, Group], sink: Sink) -> None:
        for part in _in_batches(self._ready):
            sink.launches(self._rows(part))
        for part in _in_batches(sorted(self._to_hold, key=attrgetter("first"))):
            self._held.hold(part[0].first, part[-1].end - 1, partial(self._rows, part))
        self._ready, self._to_hold = [], []
        if times := groups.get("launch_time"):
            starts = times["start"].astype(np.int64) + self._clock_offset
            self._held.set_times(times["launch"], starts, times["duration"])
        if timed := groups.get("batch_timed"):
            spans = (range(each, self._ends.pop(each, each)) for each in timed["first"].tolist())
            self._held.release(np.fromiter(chain.from_iterable(spans), np.uint64), sink)

    def finish(self, sink: Sink) -> None:
        self._held.release_all(sink)

    def _rows(self, submitted: Sequence[Submitted]) -> Array:
        recorded = np.concatenate([each.commands.rows for each in submitted])
        counts = np.array([len(each.commands.rows) for each in submitted])
        facts = [(e.first, e.device, e.queue, e.submit, e.frame, e.time) for e in submitted]
        first, device, queue, submit, frame, time = np.repeat(facts, counts, axis=0).T
        rows = new_launches(len(recorded))
        for name in ("kernel", "x", "y", "z", "stack"):
            rows[name] = recorded[name]
        rows["process"], rows["device"], rows["queue"] = self._process, device, queue
        rows["submit"], rows["frame"], rows["submitted"] = submit, frame, time + self._clock_offset
        rows["launch"] = first + np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
        passes = recorded["render_pass"].astype(np.int64)
        rows["render_pass"] = np.where(passes != 0, first + passes - 1, 0)
        rows["label"] = _as_bytes(recorded["label"])
        commands, choice = np.unique(recorded["command"], return_inverse=True)
        names = [launch_command(each).encode() for each in commands.tolist()]
        rows["command"] = np.array(names, object)[choice]
        return rows
