"""Counts each site's reports on the device, and says how many of them may become records."""

import ctypes
from typing import NamedTuple

from gpusonde.passes.device.memory import Fields, Region
from gpusonde.passes.filters import Filters
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.values import Bool, UInt, Word
from gpusonde.wire.ring import KEPT_PER_TRAP, WORD_BYTES, Counters, SiteCounters

# Invocations that race for the last places overshoot the limit. From a limit below this, they
# cannot make the count wrap and let messages through again.
_SAFE_LIMIT = 1 << 31


class Admission(NamedTuple):
    admitted: UInt
    is_first: Bool  # whether the site had not fired before, or not in this round


class SiteLimits:
    """Sites are known here by their numbers in the run."""

    def __init__(
        self, code: Builder, counters: Region, host_counters: Fields, filters: Filters
    ) -> None:
        self._code = code
        self._counters = counters
        self._host_counters = host_counters
        self._limit = KEPT_PER_TRAP if filters.limit is None else filters.limit
        self._has_rounds = filters.has_rounds and filters.limit is None
        self.is_for_prints = filters.limit is not None

    def counters_of(self, site: UInt) -> Fields:
        row = site * (ctypes.sizeof(SiteCounters) // WORD_BYTES)
        return Fields(self._counters, SiteCounters, Counters.sites.offset, row)

    def admit(self, site: UInt, reports: UInt, has_values: Bool) -> Admission:
        """Counts those that it does not admit, which is all if they have no values.

        It reads first, so that a site that is past its limit costs one add.
        """
        code, counters = self._code, self.counters_of(site)
        taken = counters.admitted.atomic_load()
        admitted, is_first = code.local(0), code.local(code.boolean(False))
        limit: Word = self._limit
        admitted.store(0)
        is_first.store(False)
        if self._has_rounds:
            # Each round starts above the limit of the last, and the first above 0.
            start = (self._host_counters.trap_round.atomic_load() + 1) * (KEPT_PER_TRAP + 1)
            limit = start + KEPT_PER_TRAP
            with code.when(taken < start):
                is_first.store(counters.admitted.atomic_max(start) < start)
        with code.when(has_values & (taken < limit)):
            before = counters.admitted.atomic_add(reports)
            room = (before < limit).select(limit - before, 0)
            admitted.store((room < reports).select(room, reports))
            if self._has_rounds or self._limit >= _SAFE_LIMIT:
                with code.when(room < reports):
                    counters.admitted.atomic_subtract(reports - room)
        with code.when(admitted.load() < reports):
            counted = counters.over_limit.atomic_add(reports - admitted.load())
            if not self._has_rounds:
                is_first.store((counted | taken) == 0)
        return Admission(admitted.load(), is_first.load())
