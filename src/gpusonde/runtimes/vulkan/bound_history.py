"""What one process's recent launches bound, kept for as long as a report may come from one."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter

from gpusonde.events.bindings import ArrayElement, Binding, BindingRows
from gpusonde.runtimes.launches.history import Submitted

_FIRST, _LAUNCH = attrgetter("first"), attrgetter("launch")
# A program may never be seen to wait for its launches. Older ones then have no names in findings.
_MOST_ROWS = 1 << 18
# No row tells of an array's end. So past this many elements, those that were longest unused go.
_MOST_ELEMENTS = 1 << 17
_LEAST_ARRAYS = 16


@dataclass(slots=True)
class BoundBatch:
    first: int
    submitted: list[Submitted]
    rows: list[Binding]
    # What elements held before a launch of this batch, by the array, the element and that launch.
    replaced: dict[tuple[int, int, int], ArrayElement] = field(default_factory=dict)

    @property
    def weight(self) -> int:
        return 1 + len(self.rows) + len(self.replaced)

    def rows_of(self, launch: int) -> list[Binding]:
        start = bisect_left(self.rows, launch, key=_LAUNCH)
        return self.rows[start : bisect_right(self.rows, launch, key=_LAUNCH)]


class BoundHistory:
    def __init__(self) -> None:
        self.batches: list[BoundBatch] = []
        self._weight = 0
        # The last row of each element. The array that was changed or seen in use last comes last.
        self._arrays: dict[int, dict[int, ArrayElement]] = {}
        self._elements = 0

    def add(self, submitted: list[Submitted], rows: BindingRows) -> BoundBatch:
        batch = BoundBatch(submitted[0].first, submitted, rows.bindings)
        for row in rows.array_elements:
            elements = self._arrays.setdefault(row.array, {})
            if before := elements.get(row.element):
                batch.replaced[row.array, row.element, row.launch] = before
            elements[row.element] = row
            self._elements += before is None
        if self._arrays:
            self._keep_arrays({each.array for each in rows.bindings} & self._arrays.keys())
        insort(self.batches, batch, key=_FIRST)
        self._weight += batch.weight
        if self._weight > _MOST_ROWS:
            self._forget(len(self.batches) // 2)
        return batch

    def _keep_arrays(self, used: set[int]) -> None:
        for array in used:
            self._arrays[array] = self._arrays.pop(array)
        while self._elements > _MOST_ELEMENTS and len(self._arrays) > len(used) + _LEAST_ARRAYS:
            self._elements -= len(self._arrays.pop(next(iter(self._arrays))))

    def forget_before(self, launch: int) -> None:
        self._forget(bisect_right(self.batches, launch, key=lambda e: e.submitted[-1].end))

    def _forget(self, count: int) -> None:
        self._weight -= sum(each.weight for each in self.batches[:count])
        del self.batches[:count]

    def batch_of(self, launch: int) -> BoundBatch | None:
        place = bisect_right(self.batches, launch, key=_FIRST) - 1
        is_known = place >= 0 and launch < self.batches[place].submitted[-1].end
        return self.batches[place] if is_known else None

    def rows_of(self, launch: int) -> list[Binding]:
        batch = self.batch_of(launch)
        return batch.rows_of(launch) if batch else []

    def element(self, array: int, element: int, launch: int) -> ArrayElement | None:
        """What it held for that launch. None if nothing, or if that has been forgotten."""
        row = self._arrays.get(array, {}).get(element)
        while row and row.launch > launch:
            batch = self.batch_of(row.launch)
            row = batch.replaced.get((array, element, row.launch)) if batch else None
        return row

    def elements_of(self, array: int, resource: int, launch: int) -> Iterator[ArrayElement]:
        """Those that held the resource for that launch."""
        for number, last in self._arrays.get(array, {}).items():
            row = last if last.launch <= launch else self.element(array, number, launch)
            if row and row.resource == resource:
                yield row
