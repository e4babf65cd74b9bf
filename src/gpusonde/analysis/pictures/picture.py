"""The values of one site or one dump. It sees each twice: `measure`, and then `add`."""

import math
from collections.abc import Collection
from typing import Literal

import numpy as np

from gpusonde.analysis.pictures.chunks import AXES, Chunk, ValueKey
from gpusonde.analysis.pictures.histogram import Histogram
from gpusonde.analysis.pictures.tiles import Tiles, Tiling
from gpusonde.analysis.pictures.value import Columns, Value, concatenated, selected
from gpusonde.events.message_origins import run_starts
from gpusonde.printf.cells import Array

# What tells apart the values of one place: the launch; or else the place's first, second and
# later message; or where the rows were not kept, each round of as many messages as places.
Step = Literal["launch", "turn", "round"]
_WHO = (*AXES, "process")


class Picture:
    def __init__(self, wanted: Collection[ValueKey], most_rows: int) -> None:
        """It keeps each row, until there are over `most_rows` or it is told to forget them."""
        self.count = self.kept_bytes = self._added = 0
        self.has_places = True
        self.processes: set[int] = set()
        self.bounds: dict[str, tuple[int, int]] = {}
        self.values: dict[ValueKey, Value] = {}
        self.histograms: dict[ValueKey, Histogram] = {}
        self.tiles: dict[ValueKey, Tiles] = {}
        # Each launch once and in order, with its frame.
        self.launches, self.frames = np.zeros(0, np.uint64), np.zeros(0, np.uint32)
        self._wanted, self._most_rows = wanted, most_rows
        self._kept: list[tuple[Columns, dict[ValueKey, Array]]] | None = []

    @property
    def is_numbered(self) -> bool:
        return bool(self.launches.any())

    @property
    def volume(self) -> int:
        return math.prod(high - low + 1 for low, high in self.bounds.values())

    def step(self, is_exact: bool) -> Step:
        if self.is_numbered:
            return "launch"
        return "turn" if is_exact else "round"

    def _places(self, chunk: Chunk, earlier: int) -> Columns:
        """Without invocations, a value's place is its number in the order of arrival."""
        arrival = np.arange(earlier, earlier + len(chunk.launches))
        zeros = np.zeros(len(arrival), np.uint8)
        places = chunk.places or {"x": arrival, "y": zeros, "z": zeros}
        return places | {"launch": chunk.launches, "process": chunk.processes, "arrival": arrival}

    def measure(self, chunk: Chunk) -> None:
        places = self._places(chunk, self.count)
        self.count += len(chunk.launches)
        self.has_places = bool(chunk.places)
        for axis in AXES:
            ends = (int(places[axis].min()), int(places[axis].max()), *self.bounds.get(axis, ()))
            self.bounds[axis] = min(ends), max(ends)
        self._note_launches(chunk)
        self.processes.update(chunk.processes[run_starts(chunk.processes)].tolist())
        values = {key: chunk.values[key] for key in self._wanted}
        for key, column in values.items():
            self.values.setdefault(key, Value(column.dtype)).measure(places, column)
        if self.count > self._most_rows:
            self.forget_rows()
        if self._kept is not None:
            # Copies, since a view would hold on to its whole batch.
            places = {name: places[name].copy() for name in (*_WHO, "launch")}
            self._kept.append((places, {key: column.copy() for key, column in values.items()}))
            self.kept_bytes += sum(e.nbytes for e in (*places.values(), *values.values()))

    def _note_launches(self, chunk: Chunk) -> None:
        changes = np.flatnonzero(run_starts(chunk.launches))
        launches = np.append(self.launches, chunk.launches[changes].astype(np.uint64))
        self.launches, firsts = np.unique(launches, return_index=True)
        self.frames = np.append(self.frames, chunk.frames[changes])[firsts]

    def forget_rows(self) -> None:
        self._kept, self.kept_bytes = None, 0

    def exact_rows(self) -> tuple[Columns, dict[ValueKey, Array]] | None:
        """Each row's x, y, z, process and step `number`, and its values. None if forgotten."""
        if not self._kept:
            return None
        places = concatenated([each for each, _ in self._kept])
        launches = places.pop("launch")
        order = np.lexsort([places[name] for name in _WHO])
        places = selected(places, order)
        places["number"] = launches[order] if self.is_numbered else _turns(places)
        by_step = np.argsort(places["number"], kind="stable")
        values = {
            key: np.concatenate([each[key] for _, each in self._kept])[order[by_step]]
            for key in self.values
        }
        return selected(places, by_step), values

    def notable_rows(self, key: ValueKey) -> Columns:
        rows = self.values[key].notable_rows()
        launches, arrival = rows.pop("launch"), rows.pop("arrival")
        return rows | {"number": launches if self.is_numbered else self._rounds(arrival) + 1}

    def _rounds(self, arrival: Array) -> Array:
        return arrival // min(self.volume, self.count)

    def lay_out(self, summarised: Collection[ValueKey], most_tiles: int) -> None:
        """Call it between the two readings."""
        self.forget_rows()
        steps = len(self.launches) if self.is_numbered else math.ceil(self.count / self.volume)
        self.tiling = Tiling(self.bounds | {"step": (0, steps - 1)}, most_tiles)
        self._steps = max(steps, 1)
        self._tile_counts = np.zeros(self.tiling.size if summarised else 0, np.int64)
        self.tiles = {key: Tiles(self.tiling.size, self.values[key].dtype) for key in summarised}
        self.histograms = {key: Histogram(value.finite) for key, value in self.values.items()}

    def add(self, chunk: Chunk) -> None:
        if self.tiles:
            places = self._places(chunk, self._added)
            self._added += len(chunk.launches)
            if self.is_numbered:
                places["step"] = self.launches.searchsorted(chunk.launches)
            else:
                places["step"] = self._rounds(places["arrival"])
            tiles = self.tiling.tiles_of(places)
            np.add.at(self._tile_counts, tiles, 1)
        for key, value in self.values.items():
            column = chunk.values[key]
            is_finite = np.isfinite(column) if value.has_non_finite else None
            self.histograms[key].add(column if is_finite is None else column[is_finite])
            if key in self.tiles:
                self.tiles[key].add(tiles, column, is_finite)

    def tile_rows(self) -> tuple[Columns, dict[ValueKey, Columns]]:
        """For each tile that has anything: its corner, its count, and its `first` and `last` step.

        And for each summarised value, the tiles' `low`, `high` and `kinds`.
        """
        used = np.flatnonzero(self._tile_counts)
        places = self.tiling.corners_of(used)
        first = places.pop("step")
        last = np.minimum(first + (1 << self.tiling.shifts["step"]), self._steps) - 1
        for name, steps in (("first", first), ("last", last)):
            places[name] = self.launches[steps] if self.is_numbered else steps + 1
        values = {key: selected(vars(tiles), used) for key, tiles in self.tiles.items()}
        return places | {"count": self._tile_counts[used]}, values


def _turns(places: Columns) -> Array:
    """For rows in the order of their places, which of its place's each is, from 1."""
    rows = np.arange(len(places["x"]))
    is_new = np.any([run_starts(places[name]) for name in _WHO], axis=0)
    turns: Array = rows - np.maximum.accumulate(rows * is_new) + 1
    return turns
