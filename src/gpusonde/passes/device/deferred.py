"""Reports that an invocation remembers in its registers, and writes once, where it ends.

Drivers inline everything, so a ring writer at each of a thousand operations takes minutes to
compile. Here an operation costs a few selects, and one flush has the only writer.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import zip_longest
from typing import NamedTuple

from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.sites import Site
from gpusonde.passes.device.emitter import Expansion
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.spec import Op
from gpusonde.wire.ring import MAX_SITES, SITE_BITS

# An invocation may not come back from these, or may come back unable to store.
ENDINGS = (
    *(Op.Kill, Op.TerminateInvocation, Op.DemoteToHelperInvocation, Op.EmitMeshTasksEXT),
    *(Op.IgnoreIntersectionKHR, Op.TerminateRayKHR, Op.IgnoreIntersectionNV, Op.TerminateRayNV),
    Op.ReportIntersectionKHR,
)
_BITS = 32


class Remembered(NamedTuple):
    condition: int
    site: Site
    number: int  # the site's
    words: Sequence[int]


@dataclass
class _Slot:
    """An invocation's first report of one kind."""

    head: int  # 0 if it is empty; otherwise the site, and above that the number of words
    words: list[int] = field(default_factory=list)


class Fired(NamedTuple):
    """A site that has found something in this invocation. Each field is a value on the device."""

    site: int
    has_values: int  # only the first of each kind has, and only then is the rest of use
    size: int
    words: list[int]  # at least `size` of them


Write = Callable[[Function, Fired], None]
# Counts a report that has no record.
Count = Callable[[Function, int], None]


class DeferredReports:
    def __init__(
        self,
        editor: Editor,
        new_variable: Callable[[], int],
        expansions: Mapping[SiteKind, Expansion],
    ) -> None:
        self._expansions = expansions
        self._editor = editor
        self._new_variable = new_variable
        self._slots: dict[SiteKind, _Slot] = {}
        # A bit for each site that has fired. Word `n` begins with site `n * 32`.
        self._seen: defaultdict[int, int] = defaultdict(new_variable)
        # Which of those bits are of findings. The other sites are only counted.
        self._finding_bits: defaultdict[int, int] = defaultdict(int)

    def __bool__(self) -> bool:
        return bool(self._seen)

    def remember(self, code: Code, reports: Sequence[Remembered]) -> None:
        """Adds code with no branch. The reports are in the order of the program."""
        u32 = self._editor.u32
        seen: dict[int, int] = {}
        for report in reports:
            word, bit = divmod(report.number, _BITS)
            if report.site.kind.finding:
                self._finding_bits[word] |= 1 << bit
            before = seen.get(word) or code.uint(Op.Load, self._seen[word])
            own = code.uint(Op.Select, report.condition, u32(1 << bit), u32(0))
            seen[word] = code.uint(Op.BitwiseOr, before, own)
        for word, value in seen.items():
            code.do(Op.Store, self._seen[word], value)
        for kind in dict.fromkeys(report.site.kind for report in reports):
            if kind.finding:
                self._fill_slot(code, kind, [each for each in reports if each.site.kind == kind])

    def _fill_slot(self, code: Code, kind: SiteKind, reports: Sequence[Remembered]) -> None:
        u32 = self._editor.u32
        if kind not in self._slots:
            self._slots[kind] = _Slot(self._new_variable())
        slot, width = self._slots[kind], max(len(report.words) for report in reports)
        slot.words += [self._new_variable() for _ in range(width - len(slot.words))]
        variables = [slot.head, *slot.words[:width]]
        values = [code.uint(Op.Load, each) for each in variables]
        latest: dict[int, int] = {}
        for report in reports:
            # Until one fires, each report replaces the one before, so a word may be there already.
            is_empty = code.test(Op.IEqual, values[0], u32(0))
            own_head = u32((report.site.words + 1) << SITE_BITS | report.number)
            head = code.uint(Op.Select, report.condition, own_head, u32(0))
            for place, word in enumerate((head, *report.words)):
                if latest.get(place) != word:
                    values[place] = code.uint(Op.Select, is_empty, word, values[place])
                    latest[place] = word
        for variable, value in zip(variables, values, strict=True):
            code.do(Op.Store, variable, value)

    def clear(self, code: Code) -> None:
        for variable in (*(slot.head for slot in self._slots.values()), *self._seen.values()):
            code.do(Op.Store, variable, self._editor.u32(0))

    def add_flush(self, is_kept: int, write: Write, count: Count) -> int:
        """Returns a function that reports all that is remembered, if the variable `is_kept`."""
        editor, u32 = self._editor, self._editor.u32
        # Which came first is not remembered. By name, an infinity precedes the NaN that it causes.
        self._slots = dict(sorted(self._slots.items(), key=lambda item: item[0].name))
        with Function(editor) as code:
            counters = [code.local(editor.uint, u32(0)) for _ in range(2)]
            seen = [code.uint(Op.Load, each) for each in self._seen.values()]
            has_fired = code.is_set(reduce(partial(code.uint, Op.BitwiseOr), seen))
            with code.when(code.all([has_fired, code.test(Op.Load, is_kept)])):
                self._report_each(code, counters, write, count)
                self.clear(code)
        return code.id

    def _report_each(self, code: Function, counters: list[int], write: Write, count: Count) -> None:
        """One loop visits each filled slot and then each bit that is set, so all share one writer.

        A slot takes a turn of the outer loop, as a word of one bit.
        """
        u32, (counter, bits) = self._editor.u32, counters
        heads = [code.uint(Op.Load, slot.head) for slot in self._slots.values()]
        columns = self._slot_columns(code)
        numbers = range(min(self._seen), max(self._seen) + 1)
        turns = [code.uint(Op.Select, code.is_set(head), u32(1), u32(0)) for head in heads]
        turns += [code.uint(Op.Load, self._seen[n]) if n in self._seen else u32(0) for n in numbers]
        finding_bits = [u32(1) for _ in heads] + [u32(self._finding_bits[n]) for n in numbers]
        with code.count_up(counter, u32(len(turns))) as turn:
            code.do(Op.Store, bits, code.choose(turn, turns))
            word = code.by(Op.ISub, code.by(Op.IAdd, turn, numbers.start), len(heads))
            with code.each_set_bit(bits) as bit:
                site = code.uint(Op.IAdd, code.by(Op.IMul, word, _BITS), bit)
                from_bit = code.uint(Op.ShiftRightLogical, code.choose(turn, finding_bits), bit)
                is_finding = code.is_set(code.by(Op.BitwiseAnd, from_bit, 1))
                with code.when(code.negated(is_finding)):
                    count(code, site)
                if heads:
                    is_slot = code.test(Op.ULessThan, turn, u32(len(heads)))
                    was_in_slot = code.any([_holds(code, head, site) for head in heads])
                    is_due = code.any([is_slot, code.negated(was_in_slot)])
                    with code.when(code.all([is_finding, is_due])):
                        head = code.choose(turn, heads)
                        site = code.uint(Op.Select, is_slot, _site_of(code, head), site)
                        size = code.by(Op.ISub, code.by(Op.ShiftRightLogical, head, SITE_BITS), 1)
                        words = [code.choose(turn, column) for column in columns]
                        write(code, Fired(site, is_slot, size, words))

    def _slot_columns(self, code: Function) -> list[tuple[int, ...]]:
        """For each word of a record, what each slot has for it."""
        rows = []
        for kind, slot in self._slots.items():
            words = [code.uint(Op.Load, each) for each in slot.words]
            rows.append(self._expansions[kind](code, words) if kind in self._expansions else words)
        return list(zip_longest(*rows, fillvalue=self._editor.u32(0)))


def _site_of(code: Code, head: int) -> int:
    return code.uint(Op.BitwiseAnd, head, code.editor.u32(MAX_SITES - 1))


def _holds(code: Code, head: int, site: int) -> int:
    is_filled = code.test(Op.INotEqual, head, code.editor.u32(0))
    return code.all([is_filled, code.test(Op.IEqual, _site_of(code, head), site)])
