"""A trace's launches in order, with only the columns that it takes to find and to pair them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpusonde.analysis.launches.table import launch_table
from gpusonde.events.launches import LAUNCH_ROW
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

_NAMES = ["process", "launch", "kernel", "frame", "submit", "render_pass", "submitted", "duration"]
_COLUMNS = np.dtype([(name, LAUNCH_ROW[name]) for name in _NAMES])
_LAUNCH_BITS = 40
NOWHERE = -1


def launch_keys(processes: Array, launches: Array) -> Array:
    """One number for each launch, which orders them by process and then by their own numbers."""
    keys: Array = processes.astype(np.int64) << _LAUNCH_BITS | launches.astype(np.int64)
    return keys


def find(wanted: Array, among: Array) -> Array:
    """The place of each number in a sorted array, or NOWHERE."""
    if not len(among):
        return np.full(len(wanted), NOWHERE)
    places = np.searchsorted(among, wanted)
    return np.where(among.take(places, mode="clip") == wanted, places, NOWHERE)


class LaunchIndex:
    def __init__(self, reader: TraceReader) -> None:
        self._reader = reader
        parts = [np.zeros(0, _COLUMNS)]
        parts += (rows[_NAMES].astype(_COLUMNS) for rows in reader.launches())
        rows = np.concatenate(parts)
        keys = launch_keys(rows["process"], rows["launch"])
        order = np.argsort(keys, kind="stable")
        self.rows, self.keys = rows[order], keys[order]

    def __len__(self) -> int:
        return len(self.rows)

    def launches_of(self, rows: Array) -> Array:
        """A run that was cut short may have a row whose launch it had yet to save."""
        places = self.places(rows)
        launches = np.zeros(len(rows), self.rows.dtype)
        launches[places != NOWHERE] = self.rows[places[places != NOWHERE]]
        launches["launch"] = rows["launch"]
        return launches

    def places(self, rows: Array) -> Array:
        """Of the launches that some other table's rows belong to."""
        return find(launch_keys(rows["process"], rows["launch"]), self.keys)

    def details(self, places: Sequence[int]) -> dict[int, dict[str, Any]]:
        """The rows of LAUNCH_SCHEMA at a few places. It reads the trace again."""
        found: dict[int, dict[str, Any]] = {}
        for rows in self._reader.launches() if places else ():
            wanted = rows[np.isin(launch_keys(rows["process"], rows["launch"]), self.keys[places])]
            if len(wanted):
                named = launch_table(wanted, self._reader.journal).to_pylist()
                found.update(zip(self.places(wanted).tolist(), named, strict=True))
            if found.keys() >= set(places):
                break
        return found
