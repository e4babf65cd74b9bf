"""What a large array of descriptors held at any launch. The trace has only its changes."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.events.bindings import Binding, State
from gpusonde.events.message_origins import run_starts
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

_STATES = (State.UNWRITTEN, State.BOUND, State.NULL, State.DESTROYED, State.UNKNOWN)
_UNWRITTEN, _UNKNOWN = _STATES.index(State.UNWRITTEN), _STATES.index(State.UNKNOWN)
_CHANGE = np.dtype(
    [("array", np.uint64), ("launch", np.uint64), ("element", np.int64), ("state", np.uint8)]
)
_ARRAY_BITS = 32


def _changes_in(batch: pa.RecordBatch) -> Array:
    changes = np.zeros(len(batch), _CHANGE)
    processes = batch["process"].to_numpy().astype(np.uint64)
    changes["array"] = processes << _ARRAY_BITS | batch["array"].to_numpy()
    changes["launch"], changes["element"] = batch["launch"], batch["element"]
    changes["state"] = pc.index_in(batch["state"], pa.array(_STATES)).fill_null(_UNKNOWN)
    return changes


def _states_before(changes: Array) -> Array:
    """The state that each change replaces. The changes of an element must be in their order."""
    order = np.lexsort((changes["element"], changes["array"]))
    is_first = run_starts(changes["array"][order]) | run_starts(changes["element"][order])
    before = np.empty(len(changes), np.uint8)
    before[order] = np.where(is_first, _UNWRITTEN, np.roll(changes["state"][order], 1))
    return before


class ArrayHistory:
    """Its methods take the row that stands for a whole array in some launch."""

    def __init__(self, reader: TraceReader) -> None:
        self._reader = reader
        parts = map(_changes_in, reader.batches("array_elements"))
        changes = np.concatenate([np.zeros(0, _CHANGE), *parts])
        self._positions = np.lexsort((changes["launch"], changes["array"]))
        changes = changes[self._positions]
        self._arrays, self._launches, self._elements = (
            np.ascontiguousarray(changes[name]) for name in ("array", "launch", "element")
        )
        # For each state, by how many elements it has grown before each change.
        self._growth: dict[str, Array] = {}
        before = _states_before(changes)
        for code in np.setdiff1d(changes["state"], [_UNWRITTEN]).tolist():
            steps = (changes["state"] == code).astype(np.int8) - (before == code)
            self._growth[_STATES[code]] = np.concatenate([[0], steps.cumsum()])

    def counts(self, row: Binding) -> dict[str, int]:
        """How many of its elements are in each state that any is in."""
        start, end = self._span(row)
        counts = {state: int(each[end] - each[start]) for state, each in self._growth.items()}
        counts[State.UNWRITTEN] = row.descriptors - sum(counts.values())
        return {state: count for state, count in counts.items() if count > 0}

    def elements(self, row: Binding) -> pa.Table:
        """The latest stored row of each element that has one, in the order of the elements."""
        start, end = self._span(row)
        _, from_the_end = np.unique(self._elements[start:end][::-1], return_index=True)
        return self._table.take(self._positions[end - 1 - from_the_end])

    @cached_property
    def _table(self) -> pa.Table:
        return self._reader.table("array_elements").combine_chunks()

    def _span(self, row: Binding) -> tuple[int, int]:
        """That of the array's changes up to the row's launch."""
        array = np.uint64(row.process << _ARRAY_BITS | row.array)
        start, end = self._arrays.searchsorted(array), self._arrays.searchsorted(array, "right")
        known = self._launches[start:end].searchsorted(np.uint64(row.launch), "right")
        return int(start), int(start + known)
