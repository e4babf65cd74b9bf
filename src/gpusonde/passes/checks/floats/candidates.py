"""Holds an origin's report back until its invocation ends, when it is known to be used or not.

Each origin has a bit, at the place of its site's number. The values of two reports of each kind are
kept: the first, and the latest until something bad arrives at a sink. So a value that was discarded
earlier does not cost the true origin its operands.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.checks.floats.arrivals import Arrivals, may_have_used
from gpusonde.passes.checks.floats.fates import Fate
from gpusonde.passes.checks.floats.sink_flow import UNTESTED
from gpusonde.passes.device.emitter import Emitter, Report, SlotKey, Start
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Variable
from gpusonde.wire.ring import MAX_SITES, SITE_BITS

_Masks = defaultdict[int, int]  # bits by the number of their word
_Record = tuple[Bool, list[UInt]]  # whether it fired, and its head and words


@dataclass
class _Slots:
    """Each has a head, as a deferred report's, and then the report's words."""

    first: list[Variable[UInt]] = field(default_factory=list)
    latest: list[Variable[UInt]] = field(default_factory=list)


class Candidates:
    def __init__(self, emitter: Emitter, arrivals: Arrivals) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._arrivals = arrivals
        self._fired: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        self._slots: defaultdict[SlotKey, _Slots] = defaultdict(_Slots)
        self._by_fate: defaultdict[Fate, _Masks] = defaultdict(lambda: defaultdict(int))
        self._by_note: defaultdict[Site, _Masks] = defaultdict(lambda: defaultdict(int))
        emitter.at_start.append(self._clear)

    def admit(self, site: Site, fate: Fate, note: Site) -> None:
        """Call it for every origin before any code is added. `note` counts one that is unused."""
        if not self._by_fate:
            self._emitter.before_reports.append(self._settle)
        word, bit = divmod(self._emitter.number(site), WORD_BITS)
        self._by_fate[fate][word] |= 1 << bit
        self._by_note[note][word] |= 1 << bit

    def remember(self, reports: Sequence[tuple[Report, UInt]]) -> None:
        """Adds code with no branch. The reports are in order, each with what had arrived before."""
        fired: dict[int, UInt] = {}
        records: defaultdict[SlotKey, list[_Record]] = defaultdict(list)
        early: defaultdict[SlotKey, list[_Record]] = defaultdict(list)
        is_early: dict[tuple[SiteKind, int], Bool] = {}
        for (condition, site, words), arrived in reports:
            number = self._emitter.number(site)
            word, bit = divmod(number, WORD_BITS)
            before = fired[word] if word in fired else self._fired[word].load()
            fired[word] = before | condition.select(1 << bit, 0)
            head = self._code.word((site.words + 1) << SITE_BITS | number)
            slot = self._emitter.slot_key(site)
            records[slot].append((condition, [head, *words]))
            if (key := (site.kind, arrived.id)) not in is_early:
                is_early[key] = ~may_have_used(arrived, site.kind)
            early[slot].append((condition & is_early[key], [head, *words]))
        for word, value in fired.items():
            self._fired[word].store(value)
        for slot, own in records.items():
            slots = self._slots[slot]
            for _ in range(max(len(words) for _, words in own) - len(slots.first)):
                slots.first.append(self._emitter.variable())
                slots.latest.append(self._emitter.variable())
            is_first = self._any(own) & (slots.first[0].load() == 0)
            _store(slots.first, is_first, _last_of(own[::-1]))
            _store(slots.latest, self._any(early[slot]), _last_of(early[slot]))

    def _any(self, records: list[_Record]) -> Bool:
        return self._code.any(condition for condition, _ in records)

    def may_explain(self, kind: SiteKind, sinks: int) -> Bool:
        """Whether an origin has fired whose value may reach one of the sinks."""
        masks = self._masks([e for e in self._by_fate if e.kind == kind and e.sinks & sinks])
        return self._code.any(self._fired[n].load() & mask != 0 for n, mask in masks.items())

    def _clear(self, _: Start) -> None:
        heads = [e[0] for slots in self._slots.values() for e in (slots.first, slots.latest)]
        for variable in (*self._fired.values(), *heads):
            variable.store(0)

    def _masks(self, fates: Sequence[Fate] | frozenset[Fate]) -> dict[int, int]:
        masks: _Masks = defaultdict(int)
        for fate in fates:
            for word, mask in self._by_fate.get(fate, {}).items():
                masks[word] |= mask
        return dict(sorted(masks.items()))

    def _settle(self) -> None:
        fired = {word: variable.load() for word, variable in self._fired.items()}
        with self._code.when(reduce(or_, fired.values()) != 0):
            possible, sealed = self._masks(list(self._by_fate)), self._sealed()
            used = {word: fired[word] & sealed[word] for word in fired}
            unused = {word: fired[word] ^ used[word] for word in fired}
            for word in fired:
                self._emitter.defer_bits(word, used[word], possible[word])
                # An invocation goes on after it reports an intersection, and may use the rest.
                self._fired[word].store(unused[word])
            for key, slots in self._slots.items():
                self._hand_over(key, slots, used)
            notes = [
                Report(reduce(or_, [unused[word] & mask for word, mask in masks.items()]) != 0, e)
                for e, masks in self._by_note.items()
            ]
            self._emitter.defer(*notes)

    def _sealed(self) -> dict[int, UInt]:
        """Returns the bits of the origins that count as used if they have fired."""
        always = self._masks([each for each in self._by_fate if each.sinks & UNTESTED])
        sealed = {word: self._code.word(always.get(word, 0)) for word in self._fired}
        for has_arrived, fates in self._arrivals.each():
            for word, mask in self._masks(fates).items():
                sealed[word] |= has_arrived.select(mask, 0)
        return sealed

    def _hand_over(self, key: SlotKey, slots: _Slots, used: dict[int, UInt]) -> None:
        for slot in (slots.latest, slots.first):
            head, *words = (each.load() for each in slot)
            site = head & (MAX_SITES - 1)
            number = site // WORD_BITS
            bits = reduce(or_, [(number == word).select(own, 0) for word, own in used.items()])
            is_used = (head != 0) & ((bits >> site % WORD_BITS) & 1 != 0)
            self._emitter.defer_values(key, is_used, head, words)


def _last_of(records: list[_Record]) -> list[UInt]:
    """Returns the words of the last record whose condition holds, if any does."""
    chosen: list[UInt] = []
    for condition, words in records:
        for place, word in enumerate(words[: len(chosen)]):
            if chosen[place].id != word.id:
                chosen[place] = condition.select(word, chosen[place])
        chosen += words[len(chosen) :]
    return chosen


def _store(slot: list[Variable[UInt]], condition: Bool, words: list[UInt]) -> None:
    for variable, word in zip(slot, words, strict=False):
        variable.store(condition.select(word, variable.load()))
