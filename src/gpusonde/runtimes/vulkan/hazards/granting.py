"""Chooses which windows get exact footprints. The others only say whether they were touched.

A window that is contested when its batch is submitted needs one. A later batch may contest any
other, when it is too late to ask. So as far as a budget allows, each write gets one, and each read
that is likely to matter. Reads of weights do not: they are most of what a model's shaders do.
"""

import weakref
from collections import Counter
from collections.abc import Set

from gpusonde.events.memory_uses import MemoryUse
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.device_memory.records import Grant, MemoryPlan
from gpusonde.runtimes.vulkan.hazards.footprints import Footprints
from gpusonde.wire.device_memory import FOOTPRINT_PAGE, MOST_FOOTPRINT_BYTES
from gpusonde.wire.ring import WORD_BYTES

_MOST_WORDS = MOST_FOOTPRINT_BYTES // WORD_BYTES
_SPARE_WORDS = _MOST_WORDS // 4  # in a batch, for what is not contested
_HELD_WORDS = _MOST_WORDS * 4  # in all batches that may yet be judged; half may be spare
_SMALL_WINDOW = 1 << 16
_FIRST_LAUNCHES = 4


class Granting:
    """For one device."""

    def __init__(self) -> None:
        self.lacked: set[MemoryUse] = set()  # those that once were contested too late
        self._launches: Counter[int] = Counter()  # by kernel
        self._held = 0

    def grant(self, plan: MemoryPlan, exposed: Set[Grant]) -> Footprints | None:
        """`exposed` are the reads that no barrier of their batch follows."""
        needed: list[Grant] = []
        writes: list[Grant] = []
        reads: list[Grant] = []
        every: list[Grant] = []
        for records in plan.records.values():
            for record in filter(lambda each: each.memory.has_footprints, records):
                self._launches[record.kernel] += 1
                is_new = self._launches[record.kernel] <= _FIRST_LAUNCHES
                for grant in record.grants:
                    every.append(grant)
                    if grant.is_contested or grant.use in self.lacked:
                        needed.append(grant)
                    elif not grant.window.is_bound:
                        continue
                    elif grant.use.mode.writes:
                        grant.window.resource.is_written = True
                        writes.append(grant)
                    elif (is_new or grant in exposed) and _may_change(grant):
                        reads.append(grant)
        if not every:
            return None
        needed.sort(key=lambda each: (not each.window.is_bound, each.window.size))
        room = (
            min(_MOST_WORDS, _HELD_WORDS - self._held)
            - sum(len(each.use.patterns) for each in every)
            - 1
        )
        room = _give_pages(needed, room)
        _give_pages([*writes, *reads], min(room, _SPARE_WORDS, _HELD_WORDS // 2 - self._held))
        return self._lay_out(every)

    def _lay_out(self, grants: list[Grant]) -> Footprints:
        footprints = Footprints()
        for grant in grants:
            grant.footprints, grant.footprint = footprints, footprints.size
            footprints.size += grant.use.footprint_words(grant.pages)
        self._held += footprints.size
        weakref.finalize(footprints, self._release, footprints.size)
        return footprints

    def _release(self, size: int) -> None:
        self._held -= size


def _may_change(grant: Grant) -> bool:
    resource: Resource = grant.window.resource
    return resource.is_written or grant.window.size <= _SMALL_WINDOW


def _give_pages(grants: list[Grant], room: int) -> int:
    """Returns the words that are left."""
    for grant in grants:
        if grant.use.can_be_exact and grant.window.unit and not grant.is_mixed:
            pages = -(-grant.window.size // FOOTPRINT_PAGE)
            if (words := pages * grant.use.page_words_before[-1]) <= room:
                grant.pages, room = pages, room - words
    return room
