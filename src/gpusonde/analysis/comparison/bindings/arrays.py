"""What each large array of descriptors holds at each launch, as three hashes.

A bindless program gives out an array's elements as an allocator gives out memory. So two of the
hashes do not depend on which element holds what:

- `array_views`: how many elements are bound, and their levels and layers;
- `array_ranges`: their offsets and ranges;
- `array_order`: all of that, with the element that holds it.
"""

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import ARRAY_HASHES, STATES, codes, column
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.events.bindings import State
from gpusonde.events.message_origins import run_starts
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

_LAUNCH_BITS = 36


def _array_keys(processes: Array, arrays: Array) -> Array:
    keys: Array = processes.astype(np.int64) << 32 | arrays.astype(np.int64)
    return keys


class ArrayHashes:
    def __init__(self, reader: TraceReader) -> None:
        arrays, launches, elements, hashes = _changes(reader)
        self._arrays, numbers = np.unique(arrays, return_inverse=True)
        # A change takes out what its element held before.
        order = np.lexsort((elements, numbers))
        is_again = ~(run_starts(numbers[order]) | run_starts(elements[order]))
        hashes[order[is_again]] -= hashes[order[np.flatnonzero(is_again) - 1]]
        moments = numbers.astype(np.int64) << _LAUNCH_BITS | launches
        order = np.argsort(moments, kind="stable")
        self._moments = moments[order]
        self._sums = np.zeros((len(order) + 1, len(ARRAY_HASHES)), np.uint32)
        np.cumsum(hashes[order], axis=0, dtype=np.uint32, out=self._sums[1:])

    def at(self, processes: Array, arrays: Array, launches: Array) -> Array:
        """A row of ARRAY_HASHES for each. An array that holds nothing has zeros."""
        keys = _array_keys(processes, arrays)
        first, last = (np.searchsorted(self._arrays, keys, side) for side in ("left", "right"))
        starts = np.searchsorted(self._moments, first << _LAUNCH_BITS)
        moments = first << _LAUNCH_BITS | launches.astype(np.int64)
        ends = np.where(first == last, starts, np.searchsorted(self._moments, moments, "right"))
        hashes: Array = self._sums[ends] - self._sums[starts]
        return hashes


def _changes(reader: TraceReader) -> list[Array]:
    """The array, the launch, the element and the hashes of each row of `array_elements`."""
    nothing = np.zeros(0, np.int64)
    parts = [(nothing, nothing, nothing, np.zeros((0, len(ARRAY_HASHES)), np.uint32))]
    for batch in reader.batches("array_elements"):
        elements = column(batch, "element")
        views = scrambled(column(batch, "level"), column(batch, "layer"))
        ranges = scrambled(column(batch, "offset"), column(batch, "range"))
        hashes = np.stack([views, ranges, scrambled(elements, views, ranges)], 1).astype(np.uint32)
        hashes[codes(batch, "state", STATES) != STATES.index(State.BOUND)] = 0
        arrays = _array_keys(column(batch, "process"), column(batch, "array"))
        parts.append((arrays, column(batch, "launch").astype(np.int64), elements, hashes))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]
