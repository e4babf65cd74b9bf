"""Pairs the making of each block or resource in a segment with its end."""

from collections.abc import Sequence
from copy import copy

import numpy as np
import pyarrow as pa

from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.analysis.lookups import PLACE_FIELDS, look_up
from gpusonde.analysis.memory.call_sites import own_places
from gpusonde.analysis.memory.segments import NEVER, Segment
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import MemoryEvent
from gpusonde.printf.cells import Array
from gpusonde.text import one_line
from gpusonde.trace.journal import Journal

# The last columns of both tables of lives that users get.
LIFE_FIELDS = (
    dict.fromkeys(("at_peak", "leaked", "within_frame"), pa.bool_())
    | PLACE_FIELDS
    | {"stack": pa.uint32()}
)
# Tables of lives have these beside the columns that users get.
SPAN_COLUMNS = {"position": pa.int64(), "end": pa.int64()}
BLOCKS = "block", MemoryEvent.ALLOCATE, MemoryEvent.FREE
IMPORTS = "block", MemoryEvent.IMPORT, MemoryEvent.RELEASE
RESOURCES = "resource", MemoryEvent.CREATE, MemoryEvent.DESTROY


class Lives:
    """Those that end in the segment, and in the last one also those that never do.

    So over a trace each comes once. Indexing by a column's name gives that of their first rows.
    """

    def __init__(self, segment: Segment, kind: tuple[str, MemoryEvent, MemoryEvent]) -> None:
        self.rows = segment.rows
        self._key, birth, death = kind
        self._births = np.flatnonzero(is_event(self.rows, birth))
        self._deaths = np.full(len(self._births), NOWHERE)
        rows, own = self.rows_of(death)
        self._deaths[own] = rows
        if not segment.is_last:
            has_ended = self._deaths != NOWHERE
            self._births, self._deaths = self._births[has_ended], self._deaths[has_ended]

    def __len__(self) -> int:
        return len(self._births)

    def __getitem__(self, column: str) -> Array:
        values: Array = self.rows[column][self._births]
        return values

    def only(self, marks: Array) -> "Lives":
        chosen = copy(self)
        chosen._births, chosen._deaths = self._births[marks], self._deaths[marks]
        return chosen

    @property
    def is_endless(self) -> Array:
        marks: Array = self._deaths == NOWHERE
        return marks

    @property
    def ends(self) -> Array:
        return np.where(self.is_endless, NEVER, self.rows["position"][self._deaths])

    def end_times(self) -> pa.Array:
        return pa.array(self.rows["time_ns"][self._deaths], mask=self.is_endless)

    def is_live_at_any(self, positions: Sequence[int]) -> Array:
        """What is made at a position is live there, and what ends there is not."""
        moments = np.sort(np.array(positions, np.int64))
        marks: Array = moments.searchsorted(self["position"]) < moments.searchsorted(self.ends)
        return marks

    def rows_of(self, *events: MemoryEvent) -> tuple[Array, Array]:
        """The places of these events where they are about one of them, and which one that is."""
        serials = self[self._key]
        order = np.argsort(serials, kind="stable")
        rows = np.flatnonzero(is_event(self.rows, *events))
        places = find(self.rows[self._key][rows], serials[order])
        return rows[places != NOWHERE], order[places[places != NOWHERE]]

    def names(self) -> pa.Array:
        """The last debug name of each. Empty if it had none."""
        names = np.full(len(self), b"", object)
        rows, own = self.rows_of(MemoryEvent.NAME)
        names[own] = self.rows["name"][rows]
        return pa.array(names, pa.string())

    def place_columns(self, journal: Journal) -> dict[str, pa.Array]:
        """Returns the function, file and line of the program's own frame in each stack."""

        def values_of(stack: int) -> tuple[str, str, int | None]:
            function, file, line = next(iter(own_places(journal, stack)), ("", "", 0))
            return one_line(function), one_line(file), line or None

        return look_up(self["stack"], PLACE_FIELDS, values_of)

    def table(self, schema: pa.Schema, columns: dict[str, object]) -> pa.Table:
        """What `columns` lacks comes from their first rows. SPAN_COLUMNS are added."""
        schema = pa.unify_schemas([schema, pa.schema(SPAN_COLUMNS)])
        columns = columns | {"end": self.ends}
        return pa.table([columns[e] if e in columns else self[e] for e in schema.names], schema)


def covered_bytes(block: Array, offsets: Array, sizes: Array, block_sizes: Array) -> Array:
    """How many bytes of each block some range covers. `block` has places in `block_sizes`.

    With all blocks laid end to end, one sweep merges the ranges that overlap.
    """
    base = (np.cumsum(block_sizes) - block_sizes)[block]
    starts = base + np.minimum(offsets, block_sizes[block])
    ends = base + np.minimum(offsets + sizes, block_sizes[block])
    order = np.argsort(starts)
    reach = np.maximum.accumulate(ends[order])
    covered = np.maximum(starts[order], np.append(np.uint64(0), reach)[:-1])
    result = np.zeros(len(block_sizes), np.uint64)
    np.add.at(result, block[order], reach - covered)
    return result
