"""Plans one device's batches for the checks of races and hazards."""

from collections import defaultdict
from functools import partial

from gpusonde.events.memory_uses import MemoryUse, ShaderMemory
from gpusonde.events.site_kinds import HAZARDS, RACES
from gpusonde.runtimes.vulkan.bindings.resolved_batch import ResolvedBatch
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.device_memory.records import Grant, MemoryPlan, MemoryRecord
from gpusonde.runtimes.vulkan.device_memory.shadows import Shadows
from gpusonde.runtimes.vulkan.device_memory.windows import WindowFinder, Windows
from gpusonde.runtimes.vulkan.hazards.accesses import Access, shader_accesses
from gpusonde.runtimes.vulkan.hazards.check import HazardCheck
from gpusonde.runtimes.vulkan.table_gaps import NO_ROOM, OVERLAP, SHARED_SHADER
from gpusonde.wire.descriptor_tables import TABLE_WORDS, TableRequest

# The rest is for the directory, the indexes and the records of descriptors.
_MOST_WORDS = TABLE_WORDS * 7 // 8
_SHARED_SHADER = f"hazards between {SHARED_SHADER}"


class MemoryChecks:
    def __init__(self, resources: Resources, outlets: Outlets) -> None:
        self.windows = WindowFinder(resources, outlets)
        self.hazards = HazardCheck(resources, outlets) if HAZARDS in outlets.checks else None
        self._outlets = outlets
        self._shadows: defaultdict[int, Shadows] = defaultdict(partial(Shadows, outlets))

    def plan(self, batch: ResolvedBatch, request: TableRequest) -> MemoryPlan:
        plan, room = MemoryPlan(), 0 if request.may_overlap else _MOST_WORDS
        accesses: defaultdict[int, list[Access]] = defaultdict(list)
        for group in batch.groups:
            records = self._records(batch, group, accesses)
            room -= sum(each.size for each in records)
            if records and room >= 0:
                plan.records[group.start] = records
            elif any(each.memory.has_stamps for each in records):
                self._outlets.gap(RACES, OVERLAP if request.may_overlap else NO_ROOM)
        if self.hazards:
            self.hazards.submit(batch, accesses, plan)
        if RACES in self._outlets.checks:
            self._shadows[request.bank].grant(plan, request.most_stamp_bytes)
        return plan

    def give_up(self, first: int, plan: MemoryPlan, request: TableRequest) -> None:
        """The plan has not fitted into the table."""
        if plan.head.stamp_bytes:
            self._outlets.gap(RACES, NO_ROOM)
            self._shadows[request.bank].note_uncleared(plan.head.cleared_stamp_bytes)
        if self.hazards:
            self.hazards.take_footprints(first, None)

    def _records(
        self, batch: ResolvedBatch, group: range, accesses: defaultdict[int, list[Access]]
    ) -> list[MemoryRecord]:
        """Also adds the accesses of each of its launches."""
        records: dict[ShaderMemory, MemoryRecord] = {}
        # Launches that the device cannot tell apart share the accesses that they have in common.
        seen: dict[tuple[MemoryUse, Windows], list[Access]] = {}
        for number in group:
            launch, rows = batch.launches.get(number), batch.rows.get(number, ())
            if launch is None or launch.is_generated:
                continue
            for key in dict.fromkeys(each.module_key for each in launch.uses.entries):
                if not (memory := self._outlets.shaders.get(key)):
                    continue
                if record := records.get(memory):
                    self._note_another_draw(record)
                else:
                    record = records[memory] = MemoryRecord(memory, number, launch.kernel, [])
                for place, use in enumerate(memory.uses):
                    windows = self.windows.of(use, launch, rows, batch.is_held_back)
                    own = seen.get((use, windows)) if len(group) > 1 else None
                    if own is None:
                        pairs = zip(windows, _grants(record, place, windows), strict=True)
                        own = list(shader_accesses(memory, use, launch.uses.entries, pairs))
                        seen[use, windows if len(group) > 1 else ()] = own
                    accesses[number] += own
        return list(records.values())

    def _note_another_draw(self, record: MemoryRecord) -> None:
        record.launch_count += 1
        if any(each.mode.writes for each in record.memory.uses):
            self._outlets.out_of_scope(_SHARED_SHADER, HAZARDS)


def _grants(record: MemoryRecord, place: int, windows: Windows) -> list[Grant | None]:
    """Returns one for each window. A later draw has only those of the first to go by."""
    use = record.memory.uses[place]
    if place == len(record.by_use):
        record.by_use.append([each and Grant(use, each) for each in windows])
        return record.by_use[place]
    first = record.by_use[place]
    for each in filter(None, first):
        each.is_mixed = True
    if use.binding is None:
        by_resource = {each.window.resource: each for each in filter(None, first)}
        return [each and by_resource.get(each.resource) for each in windows]
    return [*first, *[None] * len(windows)][: len(windows)]
