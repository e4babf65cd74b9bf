"""Gives each launch stamps for what it may write, and for what it reads of that."""

from collections.abc import Iterator, Sequence
from math import gcd

from gpusonde.events.memory_uses import WHOLE_VALUES, Medium
from gpusonde.events.site_kinds import RACES
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.device_memory.records import Grant, MemoryPlan, MemoryRecord
from gpusonde.runtimes.vulkan.device_memory.windows import Window
from gpusonde.runtimes.vulkan.hazards.runs import overlaps
from gpusonde.runtimes.vulkan.table_gaps import SHARED_SHADER
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.text import readable_size
from gpusonde.wire.device_memory import STAMP_BYTES, TAG_BITS

_LAST_TAG = (1 << TAG_BITS) - 1
# A shader that has addresses may reach any buffer. Those that are not pushed get this many stamps.
_MOST_FOR_UNBOUND = 1 << 24
_UNBOUND = (
    "races in buffers that only an address in memory leads to, past "
    f"{readable_size(_MOST_FOR_UNBOUND * STAMP_BYTES)} of shadows"
)
_SHARED_SHADER = f"races in {SHARED_SHADER}"
_STAGES = "races between the stages of a draw"
_OTHER_LEVELS = "races with the sampling of a view that has other levels or layers too"
_ATOMICS = (Mode.ATOMIC, Mode.ATOMIC_READ)


class Shadows:
    """The block of stamps of one bank."""

    def __init__(self, outlets: Outlets) -> None:
        self._outlets = outlets
        self._tag = 0
        self._base = 1  # where the launches of this round of tags begin
        self._end = 1  # no stamp from here on has been used since the block was cleared

    def grant(self, plan: MemoryPlan, most_bytes: int) -> None:
        for records in plan.records.values():
            self._note_unstamped(records)
        groups = [[e for e in own if e.memory.has_stamps] for own in plan.records.values()]
        groups = [each for each in groups if each]
        cleared = 0
        if groups and (self._base > 1 or self._tag + len(groups) > _LAST_TAG):
            cleared, self._tag, self._base, self._end = self._end, 0, 1, 1
        needed = 0
        for records in groups:
            if self._tag == _LAST_TAG:
                self._tag, self._base = 0, self._end
            self._tag += 1
            place = self._base
            for record in records:
                record.tag = self._tag
                place = self._grant_record(record, place, most_bytes // STAMP_BYTES)
            if place > self._base:
                needed, self._end = max(needed, place), max(self._end, place)
        if needed:
            plan.head.stamp_bytes = needed * STAMP_BYTES
            plan.head.cleared_stamp_bytes = cleared * STAMP_BYTES
        elif cleared:
            self.note_uncleared(cleared * STAMP_BYTES)

    def note_uncleared(self, size: int) -> None:
        """A batch did not clear what it was to, so the next must."""
        self._tag, self._end = _LAST_TAG, max(self._end, size // STAMP_BYTES)

    def _note_unstamped(self, records: list[MemoryRecord]) -> None:
        """Tells of the overlaps with what is written that no stamp can show."""
        for record in records:
            if not record.memory.has_stamps:
                continue
            written = [e.window for e in record.grants if e.use.mode.writes and e.window.is_bound]
            for other in (each for each in records if each.launch == record.launch):
                unseen = (e for e in other.grants if other is not record or not e.use.can_be_exact)
                for grant in unseen:
                    for window in (each for each in written if _overlap(each, grant.window)):
                        self._note_overlap(record, other, window, grant)

    def _note_overlap(
        self, writer: MemoryRecord, other: MemoryRecord, written: Window, grant: Grant
    ) -> None:
        if other is not writer:
            self._outlets.out_of_scope(_STAGES, RACES)
        elif grant.use.medium is not Medium.SAMPLED_TEXELS:
            self._outlets.out_of_scope(WHOLE_VALUES, RACES)
        elif grant.window.reach == written.reach:
            self._gap(writer, "may sample an image that it writes, and which texels is not known")
        else:
            self._outlets.out_of_scope(_OTHER_LEVELS, RACES)

    def _grant_record(self, record: MemoryRecord, place: int, most: int) -> int:
        """Returns where its stamps end."""
        regions = [each for each in _regions(record.grants) if _may_race(each)]
        if regions and record.launch_count > 1:
            self._outlets.out_of_scope(_SHARED_SHADER, RACES)
            return place
        regions.sort(key=lambda region: not _is_bound(region))
        for region in regions:
            limit = most if _is_bound(region) else min(most, self._base + _MOST_FOR_UNBOUND)
            place = self._grant_region(record, region, place, limit)
        return place

    def _grant_region(
        self, record: MemoryRecord, region: list[Grant], place: int, most: int
    ) -> int:
        first, unit = region[0].window.reach[0][0], region[0].window.unit
        sorts = {(each.window.unit, each.use.medium.has_texels) for each in region}
        if not unit or len(sorts) > 1 or any(_start(each, first) % unit for each in region):
            self._gap(record, "binds one range as texels and otherwise, or as unknown texels")
            return place
        starts = [_start(each, first) // unit for each in region]
        cell = gcd(*(each.use.cell for each in region), *starts)
        if cell < record.memory.least_cell(region[0].use):
            self._gap(record, "binds one range twice, with elements that do not line up")
        size = max(start + each.window.size for start, each in zip(starts, region, strict=True))
        cells = -(-size // cell)
        is_read = any(each.use.mode is Mode.READ for each in region)
        planes = 2 if record.memory.has_barriers and is_read else 1
        if place + planes * cells > most:
            self._refuse(record, region, planes * cells)
            return place
        for start, each in zip(starts, region, strict=True):
            each.shadow, each.cell_shift = place + start // cell, cell.bit_length() - 1
            each.second_plane = cells * (planes - 1)
        return place + planes * cells

    def _refuse(self, record: MemoryRecord, region: list[Grant], stamps: int) -> None:
        if _is_bound(region):
            size = readable_size(stamps * STAMP_BYTES)
            self._gap(record, f"may write a range that needs a shadow of {size}; bind less of it")
        else:
            self._outlets.out_of_scope(_UNBOUND, RACES)

    def _gap(self, record: MemoryRecord, reason: str) -> None:
        self._outlets.gap(RACES, f"{self._outlets.kernel_name(record.kernel)} {reason}")


def _start(grant: Grant, first: int) -> int:
    return grant.window.reach[0][0] - first


def _overlap(one: Window, other: Window) -> bool:
    return one.space == other.space and bool(overlaps(one.reach, other.reach))


def _is_bound(region: list[Grant]) -> bool:
    return any(each.window.is_bound for each in region)


def _may_race(region: list[Grant]) -> bool:
    modes = [each.use.mode for each in region]
    return any(each.writes for each in modes) and not all(each in _ATOMICS for each in modes)


def _regions(grants: Sequence[Grant]) -> Iterator[list[Grant]]:
    """Yields the windows that overlap, and so must share their stamps, the lowest first."""
    exact = (each for each in grants if each.use.can_be_exact)
    region: list[Grant] = []
    space = end = 0
    for grant in sorted(exact, key=lambda each: (each.window.space, each.window.reach)):
        own_start, own_end = grant.window.reach[0]
        if region and (grant.window.space != space or own_start >= end):
            yield region
            region, end = [], 0
        region.append(grant)
        space, end = grant.window.space, max(end, own_end)
    if region:
        yield region
