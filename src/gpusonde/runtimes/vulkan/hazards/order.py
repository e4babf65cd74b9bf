"""What is ordered before what, as vector clocks.

A device's commands have *positions*, in the order of their submits. A *clock* has two columns for
each queue and stage: the position before which that stage's work has been executed, and the one
before which its writes have been made available. A queue has a clock for each of its stages, which
holds for that stage of its next command; and one for each way to read, which says what is visible.

A barrier for one buffer or image orders execution as any other does. What it makes available and
visible is in no clock of the queue, so `cover.py` has it as a `RangedBarrier`.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpusonde.printf.cells import Array
from gpusonde.runtimes.vulkan.hazards.accesses import Step, Way
from gpusonde.runtimes.vulkan.hazards.commands import Barrier
from gpusonde.runtimes.vulkan.hazards.stages import (
    READ_ROWS,
    ROW_COUNT,
    STAGE_COUNT,
    second_stages,
)

Clock = Array
COLUMNS = 2 * STAGE_COUNT
_MOST_RECENT = 16
_ALL = slice(None)


class Passed(NamedTuple):
    """A barrier or a semaphore's wait that a queue has come to, for explanations."""

    step: Step
    barriers: Sequence[Barrier] = ()
    clock: Clock | None = None  # what the semaphore or the events were signalled after
    stages: int = 0  # that wait for the semaphore


class RangedBarrier(NamedTuple):
    position: int
    queue: int
    barrier: Barrier
    clock: Clock  # its first scope, with what it makes available in its range

    def is_before(self, clock: Clock) -> bool:
        """Whether a chain of dependencies leads from it to that clock."""
        start = self.queue * COLUMNS
        second = self.barrier.dependency.second
        return start < len(clock) and bool(clock[start + second].max() > self.position)


def latest(clocks: Iterable[Clock]) -> Clock:
    """An older clock lacks the columns of newer queues."""
    clocks = list(clocks)
    joined = np.zeros(max(map(len, clocks), default=0), np.int64)
    for each in clocks:
        np.maximum(joined[: len(each)], each, out=joined[: len(each)])
    return joined


def with_writes(clock: Clock, stages: Array | slice = _ALL) -> Clock:
    """Makes available what those stages have written in all that the clock is after."""
    halves = clock.copy().reshape(-1, 2, STAGE_COUNT)
    halves[:, 1, stages] = halves[:, 0, stages]
    return halves.ravel()


class Queue:
    def __init__(self, number: int) -> None:
        self.number = number
        self.version = 0  # changes whenever more may be ordered
        self.recent: deque[Passed] = deque(maxlen=_MOST_RECENT)
        self._clocks = np.zeros((ROW_COUNT, (number + 1) * COLUMNS), np.int64)

    def widen(self, queue_count: int) -> None:
        lacking = queue_count * COLUMNS - self._clocks.shape[1]
        self._clocks = np.pad(self._clocks, ((0, 0), (0, lacking)))
        self.version += 1

    def column(self, way: Way) -> int:
        """Which column says whether an earlier access of this queue is ordered."""
        return self.number * COLUMNS + way.writes * STAGE_COUNT + way.stage

    def executed_before(self, stage: int) -> Clock:
        return self._clocks[stage].copy()  # type: ignore[no-any-return]

    def writes_before(self, way: Way) -> Clock:
        """A write needs earlier ones only to be available, and a read needs them to be visible."""
        clock = self.executed_before(way.stage)
        if kind := way.read_kind:
            visible = self._clocks[READ_ROWS[way.stage, kind]].reshape(-1, 2, STAGE_COUNT)
            clock = np.minimum(visible, clock.reshape(-1, 2, STAGE_COUNT)[:, :1]).ravel()
        return clock

    def first_scope(self, stages: Array, position: int) -> Clock:
        clock: Clock = self._clocks[stages].max(axis=0)
        clock[self.number * COLUMNS + stages] = position
        return clock

    def pass_barriers(
        self, step: Step, barriers: Sequence[Barrier], events: Clock | None
    ) -> list[RangedBarrier]:
        """`events` is what it waits for, if it is no pipeline barrier."""
        # The barriers of one command do not form chains with each other.
        firsts = {
            id(each): self.first_scope(each.first, step.position) if events is None else events
            for each in {id(own.dependency): own.dependency for own in barriers}.values()
        }
        ranged, done = [], set()
        for barrier in barriers:
            dependency = barrier.dependency
            first = firsts[id(dependency)]
            clock = with_writes(first, _ALL if barrier.discards else dependency.available)
            if not barrier.space:
                self._advance(dependency.rows, clock)
                continue
            ranged.append(RangedBarrier(step.position, self.number, barrier, clock))
            if id(dependency) not in done:
                done.add(id(dependency))
                self._advance(dependency.second, first)
        self.recent.append(Passed(step, barriers, events))
        return ranged

    def wait(self, step: Step, clock: Clock, stages: int) -> None:
        """For a semaphore, which makes all that is available visible."""
        self._advance(second_stages(stages), clock)
        self._advance(slice(STAGE_COUNT, None), clock)
        self.recent.append(Passed(step, (), clock, stages))

    def follow_host(self, clock: Clock) -> None:
        """A submit comes after all that the host has waited for, and makes that visible."""
        self._advance(_ALL, clock)

    def _advance(self, rows: Array | slice, clock: Clock) -> None:
        width = len(clock)
        self._clocks[rows, :width] = np.maximum(self._clocks[rows, :width], clock)
        self.version += 1
