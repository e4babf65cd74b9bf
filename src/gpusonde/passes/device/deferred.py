"""Reports that an invocation remembers in its registers, and writes once, where it ends.

Drivers inline everything, so a ring writer at each of a thousand operations takes minutes to
compile. Here an operation costs a few selects, and one flush has the only writer.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest
from operator import or_
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter, Report, SlotKey
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Variable, Word
from gpusonde.wire.ring import MAX_SITES, SITE_BITS

# An invocation may not come back from these, or may come back unable to store.
ENDINGS = (
    *(Op.Kill, Op.TerminateInvocation, Op.DemoteToHelperInvocation, Op.EmitMeshTasksEXT),
    *(Op.IgnoreIntersectionKHR, Op.TerminateRayKHR, Op.IgnoreIntersectionNV, Op.TerminateRayNV),
    *(Op.ReportIntersectionKHR, Op.AbortKHR),
)
_SITE_MASK = MAX_SITES - 1


@dataclass
class _Slot:
    """An invocation's first report of one kind, or its first suppressed one."""

    head: Variable[UInt]  # 0 if it is empty; otherwise the site, and above that 1 + its words
    words: list[Variable[UInt]] = field(default_factory=list)


class Fired(NamedTuple):
    """A site that has found something in this invocation."""

    site: UInt  # its number in the run
    is_finding: Bool  # any other site is only counted
    has_values: Bool  # only the first of each kind has, and only then is the rest of use
    size: UInt
    words: list[UInt]  # at least `size` of them


class DeferredReports:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._slots: dict[SlotKey, _Slot] = {}
        # A bit for each site that has fired. Word `n` begins with site `n * 32`.
        self._seen: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        # Which of those bits are of findings. The other sites are only counted.
        self._finding_bits: defaultdict[int, int] = defaultdict(int)

    def __bool__(self) -> bool:
        return bool(self._seen)

    def remember(self, reports: Sequence[Report]) -> None:
        """Adds code with no branch. The reports are in the order of the program."""
        seen: dict[int, UInt] = {}
        findings: defaultdict[SlotKey, list[tuple[int, Report]]] = defaultdict(list)
        for report in reports:
            number = self._emitter.number(report.site)
            word, bit = divmod(number, WORD_BITS)
            if report.site.kind.finding:
                self._finding_bits[word] |= 1 << bit
                findings[self._emitter.slot_key(report.site)].append((number, report))
            before = seen[word] if word in seen else self._seen[word].load()
            seen[word] = before | report.condition.select(1 << bit, 0)
        for word, value in seen.items():
            self._seen[word].store(value)
        for key, numbered in findings.items():
            self._fill_slot(key, numbered)

    def _slot(self, key: SlotKey, width: int) -> _Slot:
        """Returns the slot, with room for so many words."""
        if key not in self._slots:
            self._slots[key] = _Slot(self._emitter.variable())
        slot = self._slots[key]
        slot.words += [self._emitter.variable() for _ in range(width - len(slot.words))]
        return slot

    def _fill_slot(self, key: SlotKey, numbered: list[tuple[int, Report]]) -> None:
        width = max(len(report.words) for _, report in numbered)
        slot = self._slot(key, width)
        variables = [slot.head, *slot.words[:width]]
        values = [each.load() for each in variables]
        latest: dict[int, int] = {}
        for number, report in numbered:
            # Until one fires, each report replaces the one before, so a word may be there already.
            is_empty = values[0] == 0
            head = report.condition.select((report.site.words + 1) << SITE_BITS | number, 0)
            for place, word in enumerate((head, *report.words)):
                if latest.get(place) != word.id:
                    values[place] = is_empty.select(word, values[place])
                    latest[place] = word.id
        for variable, value in zip(variables, values, strict=True):
            variable.store(value)

    def remember_bits(self, word: int, bits: UInt, possible: int) -> None:
        self._finding_bits[word] |= possible
        self._seen[word].store(self._seen[word].load() | bits)

    def replace_slot(self, key: SlotKey, condition: Bool, head: UInt, words: list[UInt]) -> None:
        slot = self._slot(key, len(words))
        for variable, word in zip((slot.head, *slot.words), (head, *words), strict=False):
            variable.store(condition.select(word, variable.load()))

    def clear(self) -> None:
        for variable in (*(slot.head for slot in self._slots.values()), *self._seen.values()):
            variable.store(0)

    def add_flush(self, is_kept: Variable[Bool], write: Callable[[Fired], None]) -> Function:
        """Returns a function that reports all that is remembered, if `is_kept`."""
        # Which came first is not remembered. By name, an infinity precedes the NaN that it causes.
        self._slots = dict(sorted(self._slots.items(), key=lambda item: item[0].kind.name))
        with self._code.function() as flush:
            has_fired = reduce(or_, [each.load() for each in self._seen.values()]) != 0
            with self._code.when(has_fired & is_kept.load()):
                self._report_each(write)
                self.clear()
        return flush

    def _report_each(self, write: Callable[[Fired], None]) -> None:
        """One loop visits each filled slot and then each bit that is set, so all share one writer.

        A slot takes an iteration of the outer loop, as a word of one bit.
        """
        code, bits = self._code, self._code.local(0)
        heads = [slot.head.load() for slot in self._slots.values()]
        columns = self._slot_columns()
        numbers = range(min(self._seen), max(self._seen) + 1)
        all_bits: list[Word] = [(head != 0).select(1, 0) for head in heads]
        all_bits += [self._seen[n].load() if n in self._seen else 0 for n in numbers]
        finding_bits = [1] * len(heads) + [self._finding_bits[n] for n in numbers]
        with code.count_up(code.local(0), len(all_bits)) as index:
            bits.store(code.choose(index, all_bits))
            word = index + numbers.start - len(heads)
            with code.each_set_bit(bits) as bit:
                site = word * WORD_BITS + bit
                if not heads:
                    self._emitter.count(site)
                    return
                is_finding = (code.choose(index, finding_bits) >> bit) & 1 != 0
                is_slot = index < len(heads)
                was_in_slot = code.any((e != 0) & (e & _SITE_MASK == site) for e in heads)
                with code.when(is_slot | ~was_in_slot):
                    head = code.choose(index, heads)
                    site = self._emitter.number_in_run(is_slot.select(head & _SITE_MASK, site))
                    words = [code.choose(index, column) for column in columns]
                    write(Fired(site, is_finding, is_slot, (head >> SITE_BITS) - 1, words))

    def _slot_columns(self) -> list[tuple[Word, ...]]:
        """Returns, for each word of a record, what each slot has for it."""
        rows, expansions = [], self._emitter.expansions
        for (kind, _, memory), slot in self._slots.items():
            words, expand = [each.load() for each in slot.words], expansions.get((kind, memory))
            rows.append(expand(words) if expand else words)
        return list(zip_longest(*rows, fillvalue=0))
