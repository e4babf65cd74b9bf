"""Which part of an earlier write the barriers for single buffers and images have yet to order."""

from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from gpusonde.runtimes.vulkan.bindings.image_shapes import Interval
from gpusonde.runtimes.vulkan.hazards.accesses import Made, Way
from gpusonde.runtimes.vulkan.hazards.order import Clock, RangedBarrier
from gpusonde.runtimes.vulkan.hazards.runs import overlaps, without
from gpusonde.runtimes.vulkan.hazards.stages import READ_ROWS

POSITION = attrgetter("position")


class Rival(NamedTuple):
    """An access that is not known to be ordered before the next of some queue and way."""

    made: Made
    uncovered: tuple[Interval, ...]
    seen: int  # the position up to which barriers have been looked at
    # Those that have made it available in their range, but not yet ordered it there.
    unfinished: tuple[RangedBarrier, ...] = ()


def after_barriers(
    rival: Rival, barriers: Sequence[RangedBarrier], queue: int, way: Way, clock: Clock
) -> Rival:
    """`barriers` are those of the rival's space, and `clock` is the queue's for that way."""
    made, uncovered, unfinished = rival.made, rival.uncovered, list(rival.unfinished)
    for place in range(bisect_right(barriers, rival.seen, key=POSITION), len(barriers)):
        ranged = barriers[place]
        if not overlaps(ranged.barrier.reach, uncovered):
            continue
        is_available = made.column < len(ranged.clock) and ranged.clock[made.column] > made.position
        if ranged.queue == queue and _is_in_second_scope(ranged, way):
            reach = ranged.barrier.reach
            if not is_available:
                chained = (each for each in unfinished if each.is_before(ranged.clock))
                reach = tuple(e for each in chained for e in overlaps(each.barrier.reach, reach))
            uncovered = _without_all(uncovered, reach)
            if not uncovered:
                break
        elif is_available:
            unfinished.append(ranged)
    for ranged in unfinished:
        if uncovered and ranged.is_before(clock):
            uncovered = _without_all(uncovered, ranged.barrier.reach)
    left = tuple(each for each in unfinished if overlaps(each.barrier.reach, uncovered))
    return Rival(made, uncovered, barriers[-1].position if barriers else rival.seen, left)


def _is_in_second_scope(ranged: RangedBarrier, way: Way) -> bool:
    dependency = ranged.barrier.dependency
    if kind := way.read_kind:
        return READ_ROWS[way.stage, kind] in dependency.visible
    return way.stage in dependency.second


def _without_all(
    intervals: tuple[Interval, ...], removed: Sequence[Interval]
) -> tuple[Interval, ...]:
    for start, end in removed:
        intervals = without(intervals, start, end)
    return intervals
