"""Rows of the launches table, held back until each launch's time is known or will not come."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array

# A driver may never deliver the times that it promised, and memory must not grow with a run.
MOST_AWAITED = 1 << 16


@dataclass(eq=False)
class _Block:
    first: int
    last: int
    make_rows: Callable[[], Array]

    @cached_property
    def rows(self) -> Array:
        return self.make_rows()


class HeldLaunches:
    """Launches are known by their numbers. One that is not held is ignored."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []
        self._awaited = np.zeros(0, np.uint64)
        self._sent_untimed = 0

    @property
    def untimed(self) -> int:
        """How many launches were awaited, and have no time."""
        return self._sent_untimed + len(self._awaited)

    def hold(self, first: int, last: int, make_rows: Callable[[], Array]) -> None:
        """`make_rows` returns rows sorted by their numbers, which lie from `first` to `last`.

        It is called only when one of them is needed, since a program may queue millions.
        """
        self._blocks.append(_Block(first, last, make_rows))

    def await_times(self, launches: Array) -> None:
        self._awaited = np.concatenate([self._awaited, launches])

    def set_times(self, launches: Array, starts: Array, durations: Array) -> None:
        self._stop_awaiting(launches)
        for block, found, places in self._find(launches):
            block.rows["start"][places] = starts[found]
            block.rows["duration"][places] = durations[found]

    def release(self, launches: Array, sink: Sink) -> None:
        self._sent_untimed += self._stop_awaiting(launches)
        for block, _, places in list(self._find(launches)):
            is_released = np.zeros(len(block.rows), bool)
            is_released[places] = True
            if is_released.all():
                sink.launches(block.rows)
                self._blocks.remove(block)
            else:
                sink.launches(block.rows[is_released])
                block.rows = block.rows[~is_released]

    def release_overdue(self, sink: Sink) -> Array:
        """Gives up on the oldest if too many are awaited, and returns their numbers."""
        count = len(self._awaited) - MOST_AWAITED // 2 if len(self._awaited) > MOST_AWAITED else 0
        overdue = self._awaited[:count]
        self.release(overdue, sink)
        return overdue

    def release_all(self, sink: Sink) -> None:
        self._sent_untimed += self._stop_awaiting(self._awaited)
        while self._blocks:
            sink.launches(self._blocks.pop(0).rows)

    def _stop_awaiting(self, launches: Array) -> int:
        """Returns how many of them were awaited."""
        before = len(self._awaited)
        if before and len(launches):
            self._awaited = self._awaited[~np.isin(self._awaited, launches)]
        return before - len(self._awaited)

    def _find(self, launches: Array) -> Iterator[tuple[_Block, Array, Array]]:
        """Each block that has any of them, with their places in `launches` and in the block."""
        if not len(launches):
            return
        lowest, highest = int(launches.min()), int(launches.max())
        for block in self._blocks:
            if block.last < lowest or highest < block.first:
                continue
            near = np.flatnonzero((block.first <= launches) & (launches <= block.last))
            if len(near):
                numbers = block.rows["launch"]
                places = np.searchsorted(numbers, launches[near])
                is_held = numbers.take(places, mode="clip") == launches[near]
                if is_held.any():
                    yield block, near[is_held], places[is_held]
