"""Tells, where an invocation ends, which of its origins are findings and which are notes."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.checks.floats.arrivals import Arrivals, may_have_used
from gpusonde.passes.checks.floats.fates import Fate
from gpusonde.passes.checks.floats.sink_flow import UNTESTED
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.held_reports import HeldReports
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt

_Masks = defaultdict[int, int]  # bits by the number of their word


class Candidates:
    def __init__(self, emitter: Emitter, arrivals: Arrivals) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._arrivals = arrivals
        self._by_fate: defaultdict[Fate, _Masks] = defaultdict(lambda: defaultdict(int))
        self._by_note: defaultdict[Site, _Masks] = defaultdict(lambda: defaultdict(int))
        self._held = HeldReports(emitter, may_have_used)

    def admit(self, site: Site, fate: Fate, note: Site) -> None:
        """Call it for every origin before any code is added. `note` counts one that is unused."""
        if not self._by_fate:
            self._emitter.before_reports.append(self._settle)
        word, bit = divmod(self._emitter.number(site), WORD_BITS)
        self._by_fate[fate][word] |= 1 << bit
        self._by_note[note][word] |= 1 << bit

    def remember(self, reports: Sequence[tuple[Report, UInt]]) -> None:
        """Adds code with no branch. The reports are in order, each with what had arrived before."""
        self._held.remember(reports)

    def may_explain(self, kind: SiteKind, sinks: int) -> Bool:
        """Whether an origin has fired whose value may reach one of the sinks."""
        masks = self._masks([e for e in self._by_fate if e.kind == kind and e.sinks & sinks])
        return self._code.any(self._held.fired[n].load() & mask != 0 for n, mask in masks.items())

    def _masks(self, fates: Sequence[Fate] | frozenset[Fate]) -> dict[int, int]:
        masks: _Masks = defaultdict(int)
        for fate in fates:
            for word, mask in self._by_fate.get(fate, {}).items():
                masks[word] |= mask
        return dict(sorted(masks.items()))

    def _settle(self) -> None:
        fired = {word: variable.load() for word, variable in self._held.fired.items()}
        with self._code.when(reduce(or_, fired.values()) != 0):
            possible, sealed = self._masks(list(self._by_fate)), self._sealed()
            used = {word: fired[word] & sealed[word] for word in fired}
            unused = {word: fired[word] ^ used[word] for word in fired}
            self._held.release(used, unused, possible)
            notes = [
                Report(reduce(or_, [unused[word] & mask for word, mask in masks.items()]) != 0, e)
                for e, masks in self._by_note.items()
            ]
            self._emitter.defer(*notes)

    def _sealed(self) -> dict[int, UInt]:
        """Returns the bits of the origins that count as used if they have fired."""
        always = self._masks([each for each in self._by_fate if each.sinks & UNTESTED])
        sealed = {word: self._code.word(always.get(word, 0)) for word in self._held.fired}
        for has_arrived, fates in self._arrivals.each():
            for word, mask in self._masks(fates).items():
                sealed[word] |= has_arrived.select(mask, 0)
        return sealed
