"""Submitted command buffers as rows of the launches table, each once its time is known."""

from collections.abc import Iterator, Sequence

import numpy as np

from gpusonde.events.launches import new_launches
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launch_history import Submitted
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan.names import launch_command

_BATCH_ROWS = 1 << 13
_TIME = np.dtype([("launch", np.uint64), ("start", np.int64), ("duration", np.int64)])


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
        self._ready: list[Submitted] = []
        # By the first launch of their batch.
        self._untimed: dict[int, Sequence[Submitted]] = {}
        self._times = np.zeros(0, _TIME)

    def add(self, batch: Sequence[Submitted], will_be_timed: bool) -> None:
        if will_be_timed:
            self._untimed[batch[0].first] = batch
        else:
            self._ready += batch

    def note_times(self, times: Group | None, timed_batches: Group | None) -> None:
        if times:
            new = np.zeros(len(times), _TIME)
            new["launch"], new["duration"] = times["launch"], times["duration"]
            new["start"] = times["start"].astype(np.int64) + self._clock_offset
            merged = np.concatenate([self._times, new])
            self._times = merged[np.argsort(merged["launch"], kind="stable")]
        for first in timed_batches["first"].tolist() if timed_batches else ():
            self._ready += self._untimed.pop(first, ())

    def stop_waiting(self) -> None:
        for batch in self._untimed.values():
            self._ready += batch
        self._untimed.clear()

    def send(self, sink: Sink) -> None:
        is_used = np.zeros(len(self._times), bool)
        for submitted in _in_batches(self._ready):
            rows = self._rows(submitted)
            if len(self._times):
                places = np.searchsorted(self._times["launch"], rows["launch"])
                times = self._times.take(places, mode="clip")
                is_timed = times["launch"] == rows["launch"]
                for name in ("start", "duration"):
                    rows[name][is_timed] = times[name][is_timed]
                is_used[places[is_timed]] = True
            sink.launches(rows)
        self._ready, self._times = [], self._times[~is_used]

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
