"""Holds a report back until its invocation ends, when its value is known to be used or not.

Each site has a bit, at the place of its number. The values of two reports of each kind are kept:
the first, and the latest until something bad is used. So a value that was discarded earlier does
not cost the true origin its operands.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.device.emitter import Emitter, Report, SlotKey, Start
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Variable
from gpusonde.wire.ring import MAX_SITES, SITE_BITS

_Record = tuple[Bool, list[UInt]]  # whether it fired, and its head and words


@dataclass
class _Slots:
    """Each has a head, as a deferred report's, and then the report's words."""

    first: list[Variable[UInt]] = field(default_factory=list)
    latest: list[Variable[UInt]] = field(default_factory=list)


class HeldReports:
    def __init__(self, emitter: Emitter, may_have_used: Callable[[UInt, SiteKind], Bool]) -> None:
        """`may_have_used` takes the word that comes with a report, and the report's kind."""
        self._emitter = emitter
        self._code = emitter.code
        self._may_have_used = may_have_used
        # Word `n` begins with site `n * 32`.
        self.fired: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        self._slots: defaultdict[SlotKey, _Slots] = defaultdict(_Slots)
        emitter.at_start.append(self._clear)

    def remember(self, reports: Sequence[tuple[Report, UInt]]) -> None:
        """Adds code with no branch. The reports are in order, each with what had arrived before."""
        fired: dict[int, UInt] = {}
        records: defaultdict[SlotKey, list[_Record]] = defaultdict(list)
        early: defaultdict[SlotKey, list[_Record]] = defaultdict(list)
        is_early: dict[tuple[SiteKind, int], Bool] = {}
        for (condition, site, words), arrived in reports:
            number = self._emitter.number(site)
            word, bit = divmod(number, WORD_BITS)
            before = fired[word] if word in fired else self.fired[word].load()
            fired[word] = before | condition.select(1 << bit, 0)
            head = self._code.word((site.words + 1) << SITE_BITS | number)
            slot = self._emitter.slot_key(site)
            records[slot].append((condition, [head, *words]))
            if (key := (site.kind, arrived.id)) not in is_early:
                is_early[key] = ~self._may_have_used(arrived, site.kind)
            early[slot].append((condition & is_early[key], [head, *words]))
        for word, value in fired.items():
            self.fired[word].store(value)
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

    def release(
        self, used: dict[int, UInt], unused: dict[int, UInt], possible: dict[int, int]
    ) -> None:
        """Reports the used sites, and holds the others further. Each has words as `fired` has."""
        for word in used:
            self._emitter.defer_bits(word, used[word], possible[word])
            # An invocation goes on after it reports an intersection, and may use the rest.
            self.fired[word].store(unused[word])
        for key, slots in self._slots.items():
            self._hand_over(key, slots, used)

    def _clear(self, _: Start) -> None:
        heads = [e[0] for slots in self._slots.values() for e in (slots.first, slots.latest)]
        for variable in (*self.fired.values(), *heads):
            variable.store(0)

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
