"""Which launches could write which memory, from the first NaN or infinity of a process on."""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from gpusonde.events.bindings import ArrayElement, Binding
from gpusonde.events.sightings import Span, Writer
from gpusonde.runtimes.vulkan.bound_history import BoundBatch, BoundHistory

# Past either, nothing more is noted, and a later load counts as an origin of its own.
_MOST_WRITES = 1 << 21
_MOST_RANGES = 1 << 16


def span_of(row: Binding | ArrayElement) -> Span:
    """An image has no range, and counts as one byte."""
    if row.block and row.range:
        start = row.block_offset + row.offset
        return Span(row.block, start, start + row.range)
    return Span(-row.resource, row.offset, row.offset + max(row.range, 1))


class WriteLog:
    """It costs nothing until `note_bad_value`."""

    def __init__(self, history: BoundHistory) -> None:
        self._history = history
        self._bad_launches: set[int] = set()
        # Launches, by their kernel and by a range or the number of an array of descriptors.
        self._launches: dict[tuple[int, Span | int], array[int]] = {}
        self._count = 0

    def note_bad_value(self, launch: int) -> None:
        is_first = not self._bad_launches
        self._bad_launches.add(launch)
        for batch in self._history.batches if is_first else ():
            self.add(batch)

    def add(self, batch: BoundBatch) -> None:
        is_full = self._count > _MOST_WRITES or len(self._launches) > _MOST_RANGES
        if is_full or not self._bad_launches:
            return
        kernels = [n for each in batch.submitted for n in each.commands.rows["kernel"].tolist()]
        for row in batch.rows:
            if row.writes and (row.resource or row.array):
                key = kernels[row.launch - batch.first], row.array or span_of(row)
                if key not in self._launches:
                    self._launches[key] = array("Q")
                self._launches[key].append(row.launch)
                self._count += 1

    def writers(self, spot: Span, resource: int, launch: int) -> tuple[Writer, ...]:
        """Of the launches before this one. The spot lies in that resource."""
        by_kernel: defaultdict[int, set[int]] = defaultdict(set)
        for (kernel, target), launches in self._launches.items():
            if isinstance(target, Span) and not target.overlaps(spot):
                continue
            for each in self._worth_telling(launches, launch):
                if isinstance(target, Span) or self._holds(target, each, resource, spot):
                    by_kernel[kernel].add(each)
        return tuple(Writer(kernel, tuple(sorted(own))) for kernel, own in by_kernel.items())

    def _worth_telling(self, launches: "array[int]", before: int) -> Iterator[int]:
        end = bisect_left(launches, before)
        yield from launches[max(end - 1, 0) : end]
        for bad in self._bad_launches:
            place = bisect_left(launches, bad, hi=end)
            if place < end and launches[place] == bad:
                yield bad

    def _holds(self, descriptors: int, launch: int, resource: int, spot: Span) -> bool:
        elements = self._history.elements_of(descriptors, resource, launch)
        return any(span_of(each).overlaps(spot) for each in elements)
