"""Keeps each site's report until its invocation ends, and writes those whose result was used."""

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from operator import or_

from gpusonde.passes.checks.arithmetic.marks import Marks
from gpusonde.passes.checks.arithmetic.origins import Fault, Origin
from gpusonde.passes.checks.arithmetic.rules import OF_NAN
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.held_reports import HeldReports
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt


class _Group:
    """Sites that compete for one report's values. Its masks are by the number of their word."""

    def __init__(self, emitter: Emitter) -> None:
        self.held = HeldReports(emitter, lambda used, _: used != 0)
        self.sites: defaultdict[int, int] = defaultdict(int)
        self.used_if_lost: defaultdict[int, int] = defaultdict(int)


class Reports:
    def __init__(
        self, emitter: Emitter, marks: Marks, origins: Iterable[Origin], has_nan_trap: bool
    ) -> None:
        self._emitter = emitter
        self._marks = marks
        self._has_nan_trap = has_nan_trap
        # An invocation reports the values of one site, which had better not repeat the trap's.
        self._like_trap, self._own = _Group(emitter), _Group(emitter)
        for fault in (each for origin in origins for each in origin.faults):
            group, word = self._group(fault), emitter.number(fault.site) // WORD_BITS
            group.sites[word] |= self.bit_of(fault)
            if fault.rule is not OF_NAN:
                group.used_if_lost[word] |= self.bit_of(fault)
        emitter.before_reports.append(self._release)

    def bit_of(self, fault: Fault) -> int:
        """Returns the mark that it gives its result."""
        return 1 << self._emitter.number(fault.site) % WORD_BITS

    def hold(self, fault: Fault, condition: Bool, words: list[UInt]) -> None:
        group = self._group(fault)
        used = self._used(
            reduce(or_, group.sites.values()), reduce(or_, group.used_if_lost.values(), 0)
        )
        group.held.remember([(Report(condition, fault.site, words), used)])

    def _group(self, fault: Fault) -> _Group:
        return self._like_trap if self._has_nan_trap and fault.rule.makes_nan else self._own

    def _used(self, sites: int, used_if_lost: int) -> UInt:
        return self._marks.used.load() & sites | self._marks.lost.load() & used_if_lost

    def _release(self) -> None:
        """Sites that share a mark are told apart only by which of them fired."""
        with self._emitter.code.when(self._marks.used.load() | self._marks.lost.load() != 0):
            # The values of the last take the place of the others'.
            for group in (self._like_trap, self._own):
                used, unused = {}, {}
                for word, variable in group.held.fired.items():
                    fired = variable.load()
                    used[word] = fired & self._used(group.sites[word], group.used_if_lost[word])
                    unused[word] = fired ^ used[word]
                group.held.release(used, unused, group.sites)
