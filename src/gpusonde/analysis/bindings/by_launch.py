"""Joins each launch with what it bound, while the three tables are read side by side."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.events.bindings import PUSHED, Binding, PushConstants
from gpusonde.events.launches import UNKNOWN
from gpusonde.events.origins import Origin
from gpusonde.events.push_values import PushValue, push_values
from gpusonde.printf.cells import Array
from gpusonde.trace.binding_tables import tuples_of

_Key = tuple[int, int]  # a process and a launch, with which each table's rows begin
_Row = tuple[Any, ...]
_LAUNCH_COLUMNS = ["process", "launch", "kernel", "frame", "label", "x", "y", "z"]


class Pushed(NamedTuple):
    value: PushValue
    addresses: tuple[Binding, ...]  # the rows of the device addresses that begin within it


class BoundLaunch(NamedTuple):
    process: int
    origin: Origin
    size: tuple[int, int, int] | None
    descriptors: list[Binding]
    pushed: list[Pushed]


class _Cursor:
    """Gives one table's rows by launch.

    With timing, launches are listed as they finished, and this table as they were submitted. So it
    keeps the rows that it has passed until they are asked for.
    """

    def __init__(self, saved: SavedBindings, table: str, batches: Iterable[pa.RecordBatch]) -> None:
        # To look for a launch that has no rows would be to keep all the rest of the table.
        self._has_rows = np.zeros(len(saved), bool)
        for batch in saved.stored(table):
            self._has_rows[saved.places(batch)] = True
        self._groups = groupby(chain.from_iterable(map(tuples_of, batches)), itemgetter(0, 1))
        self._passed: dict[_Key, list[_Row]] = {}

    def take(self, key: _Key, place: int) -> list[_Row]:
        if key in self._passed or not self._has_rows[place]:
            return self._passed.pop(key, [])
        for own_key, rows in self._groups:
            if own_key == key:
                return list(rows)
            self._passed.setdefault(own_key, []).extend(rows)
        return []


class BindingsJoin:
    """Call it with rows of the wanted launches, each of them once."""

    def __init__(self, saved: SavedBindings) -> None:
        self._saved = saved
        self._kernels = saved.reader.journal.kernels
        self._bindings = _Cursor(saved, "bindings", saved.descriptors())
        self._pushes = _Cursor(saved, "push_constants", saved.stored("push_constants"))

    def __call__(self, launches: Array) -> Iterator[BoundLaunch]:
        places = self._saved.places(launches).tolist()
        for row, place in zip(launches[_LAUNCH_COLUMNS].tolist(), places, strict=True):
            process, launch, kernel, frame, label, x, y, z = row
            bound = list(map(Binding._make, self._bindings.take((process, launch), place)))
            values = self._values(kernel, self._pushes.take((process, launch), place))
            yield BoundLaunch(
                process,
                Origin(kernel, launch, frame=frame, label=label.decode(errors="replace")),
                None if x == UNKNOWN else (x, y, z),
                [each for each in bound if each.set != PUSHED],
                _with_addresses(values, [each for each in bound if each.set == PUSHED]),
            )

    def _values(self, kernel: int, rows: list[_Row]) -> list[PushValue]:
        if not rows or kernel not in self._kernels:
            return []
        return push_values(self._kernels[kernel].push_members, PushConstants(*rows[0]).data)


def bound_launches(saved: SavedBindings) -> Iterator[BoundLaunch]:
    """In the order of the launches table."""
    return chain.from_iterable(map(BindingsJoin(saved), saved.launches()))


def _with_addresses(values: list[PushValue], addresses: list[Binding]) -> list[Pushed]:
    if not addresses:
        return [Pushed(each, ()) for each in values]
    pushed = []
    for value in values:
        start, end = value.member.offset, value.member.offset + value.member.size
        pushed.append(Pushed(value, tuple(e for e in addresses if start <= e.binding < end)))
    return pushed
