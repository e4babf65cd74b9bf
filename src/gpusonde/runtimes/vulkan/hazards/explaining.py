"""Says why the nearest barrier does not order a hazard, and what would."""

from collections.abc import Iterator, Sequence

from gpusonde.runtimes.vulkan.hazards.accesses import Made, Way
from gpusonde.runtimes.vulkan.hazards.commands import SEMAPHORE_WAIT, Barrier
from gpusonde.runtimes.vulkan.hazards.order import COLUMNS, Clock, Passed
from gpusonde.runtimes.vulkan.hazards.runs import Runs
from gpusonde.runtimes.vulkan.hazards.stages import TRANSFERS, Kind, Stage, named_stages


def stage_flag(stage: Stage) -> str:
    """The name that a barrier of either version takes."""
    return Stage.TRANSFER.name if stage in TRANSFERS else stage.name


def needed_masks(earlier: Way, later: Way) -> dict[str, str]:
    """A write after a read needs only an execution dependency."""
    made = earlier.kind.flag if earlier.writes else ""
    seen = f"{Kind.STORAGE.flag} | " * later.also_reads + later.kind.flag
    return {
        "srcStageMask": stage_flag(earlier.stage),
        "srcAccessMask": made,
        "dstStageMask": stage_flag(later.stage),
        "dstAccessMask": made and seen,
    }


def nearest(
    passed: Sequence[Passed], earlier: Made, later: Made, common: Runs
) -> tuple[Passed, list[str]] | None:
    """Returns the barrier or the wait between the two that lacks the least, and what it lacks."""
    candidates: list[tuple[Passed, list[str]]] = []
    for each in reversed(passed):
        if each.step.kind == SEMAPHORE_WAIT:
            if _is_after(each.clock, earlier):
                candidates.append(
                    (each, [f"its stage mask lacks {stage_flag(later.access.way.stage)}"])
                )
        elif each.step.position > earlier.position and earlier.step.queue == later.step.queue:
            # One for another resource is most likely right for that.
            for barrier in (e for e in each.barriers if e.space in (0, earlier.access.space)):
                if (
                    barrier.space
                    and earlier.access.space > 0
                    and not _is_of_buffer(barrier, earlier)
                ):
                    continue
                candidates.append((each, list(_faults(each, barrier, earlier, later, common))))
    return min(candidates, key=lambda each: len(each[1]), default=None)


def _is_after(clock: Clock | None, made: Made) -> bool:
    column = made.step.queue * COLUMNS + made.access.way.stage
    return clock is not None and column < len(clock) and bool(clock[column] > made.position)


def _faults(
    passed: Passed, barrier: Barrier, earlier: Made, later: Made, common: Runs
) -> Iterator[str]:
    dependency, masks = barrier.dependency, barrier.dependency.masks
    first, second = earlier.access.way, later.access.way
    # A barrier's access masks hold only for the stages that it names, and not for their neighbours.
    has_source = named_stages(masks.source_stages) >> first.stage & 1
    has_target = named_stages(masks.target_stages) >> second.stage & 1
    if not (has_source or (not first.writes and first.stage in dependency.first)):
        yield f"its srcStageMask lacks {stage_flag(first.stage)}"
    elif passed.clock is not None and not _is_after(passed.clock, earlier):
        yield "its event is not set after the first of the two"
    if first.writes and not masks.source_accesses & first.kind.flags:
        yield f"its srcAccessMask lacks {first.kind.flag}"
    reading = second.read_kind if first.writes else None
    if not (has_target or (not reading and second.stage in dependency.second)):
        yield f"its dstStageMask lacks {stage_flag(second.stage)}"
    if reading and not masks.target_accesses & reading.flags:
        yield f"its dstAccessMask lacks {reading.flag}"
    if first.writes and barrier.space and (Runs.of(barrier.reach) & common).size < common.size:
        if later.access.resource.shape:
            yield "it is for other levels or layers"
        else:
            (start, end), (_, origin) = barrier.reach[0], later.access.resource.place
            yield f"it is only for bytes {start - origin} to {end - origin}"


def _is_of_buffer(barrier: Barrier, made: Made) -> bool:
    """Buffers in one block of memory have one space."""
    buffer, (start, end) = made.access.resource, barrier.reach[0]
    return start < buffer.place[1] + buffer.size and buffer.place[1] < end
