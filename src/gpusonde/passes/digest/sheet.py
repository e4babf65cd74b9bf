"""Adds an invocation's accumulators to its launch's slots, where it ends. See `wire/digests.py`.

Every loop here has a bound of its own, since a helper invocation's atomics return anything.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.sites import Site
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.digest.accumulator import Accumulator, Sums, mixed
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import MemorySemantics, Op
from gpusonde.wire.digests import MOST_PROBES, SLOT_SIZE, SUM_WORDS, DigestSlot
from gpusonde.wire.ring import WORD_BYTES

_FRACTION_BITS = 23
_EXPONENT_MASK = 0xFF


class _Addend(NamedTuple):
    """Two words to add to a long number, at one of its words. Places count from the slot's."""

    place: int
    end: int
    low: int
    high: int


class _Launch(NamedTuple):
    marker: int
    sheet_start: int
    sheet_slots: int


def _place(field: str) -> int:
    offset: int = getattr(DigestSlot, field).offset
    return offset // WORD_BYTES


class Sheet:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._editor = emitter.editor
        self._workspace = emitter.helper(WorkspaceMemory)
        self._launch = _Launch(*(emitter.variable(self._editor.uint) for _ in _Launch._fields))
        self._is_kept = emitter.variable(self._editor.bool)
        self._accumulators: dict[int, Accumulator] = {}  # by the number of their site
        emitter.at_start.append(self._start)
        emitter.at_end.append(self._flush)

    def new_accumulator(self, site: Site) -> Accumulator:
        assert site.target
        accumulator = Accumulator(self._emitter, site.target.element)
        self._accumulators[self._emitter.number(site)] = accumulator
        return accumulator

    def _start(self, start: Start) -> None:
        code = start.prologue.code
        code.do(Op.Store, self._is_kept, code.test(Op.Load, start.keeps_traps))
        for variable, word in zip(self._launch, (start.marker, *start.sheet), strict=True):
            code.do(Op.Store, variable, word)
        for accumulator in self._accumulators.values():
            accumulator.clear(code)

    def _flush(self, code: Function) -> None:
        """In a loop, so that all targets share one copy of the atomics."""
        u32 = self._editor.u32
        rows = [
            [u32(site), *(code.uint(Op.Load, each) for each in accumulator.variables)]
            for site, accumulator in self._accumulators.items()
        ]
        for accumulator in self._accumulators.values():
            accumulator.clear(code)
        is_kept = code.test(Op.Load, self._is_kept)
        with code.count_up(self._new_word(code, u32(0)), u32(len(rows))) as index:
            site, *words = (code.choose(index, column) for column in zip(*rows, strict=True))
            sums = Sums(*words)
            with code.when(code.all([code.is_set(sums.count), is_kept])):
                slot = self._claim(code, site)
                with code.when(code.is_set(slot)):
                    self._add(code, slot, sums)
                with code.when(code.negated(code.is_set(slot))):
                    self._emitter.count(code, site)

    def _new_word(self, code: Code, value: int) -> int:
        variable = self._emitter.variable(self._editor.uint)
        code.do(Op.Store, variable, value)
        return variable

    def _claim(self, code: Function, site: int) -> int:
        """Returns the word of the workspace at which the slot begins, or 0 if there is none."""
        u32 = self._editor.u32
        marker, start, slots = (code.uint(Op.Load, each) for each in self._launch)
        home = mixed(code, code.uint(Op.IAdd, site, mixed(code, marker)))
        can_try = code.all([code.is_set(marker), code.is_set(slots)])
        left = self._new_word(code, code.uint(Op.Select, can_try, u32(MOST_PROBES), u32(0)))
        found = self._new_word(code, u32(0))
        with code.repeat(lambda: code.is_set(code.uint(Op.Load, left))):
            turn = code.uint(Op.Load, left)
            number = code.uint(Op.UMod, code.uint(Op.IAdd, home, turn), slots)
            slot = code.uint(Op.IAdd, start, code.by(Op.IMul, number, SLOT_SIZE // WORD_BYTES))
            code.do(Op.Store, left, code.by(Op.ISub, turn, 1))
            # Whoever has the first word's value competes for the second, so nobody ever waits.
            with code.when(self._takes(code, slot, "site_plus_one", code.by(Op.IAdd, site, 1))):  # noqa: SIM117
                with code.when(self._takes(code, slot, "marker", marker)):
                    code.do(Op.Store, found, slot)
                    code.do(Op.Store, left, u32(0))
        return code.uint(Op.Load, found)

    def _takes(self, code: Code, slot: int, field: str, value: int) -> int:
        """Whether the field holds the value now, which it gets if it was empty."""
        zero, relaxed = self._editor.u32(0), self._editor.u32(MemorySemantics.Relaxed)
        pointer = self._workspace.word(code, code.by(Op.IAdd, slot, _place(field)))
        before = self._emitter.atomic(code, Op.AtomicCompareExchange, pointer, relaxed, value, zero)
        return code.any([code.test(Op.IEqual, before, each) for each in (zero, value)])

    def _add(self, code: Function, slot: int, sums: Sums) -> None:
        for opcode, field, value in (
            (Op.AtomicIAdd, "hash", sums.hash),
            (Op.AtomicIAdd, "places", sums.places),
            (Op.AtomicUMax, "greatest", sums.greatest),
            (Op.AtomicUMax, "not_least", sums.not_least),
        ):
            pointer = self._workspace.word(code, code.by(Op.IAdd, slot, _place(field)))
            self._emitter.atomic(code, opcode, pointer, value)
        addends = [
            self._count("count", sums.count),
            self._count("nans", sums.nans),
            self._count("infinities", sums.infinities),
            self._float(code, "squares", sums.squares, is_signed=False),
            self._float(code, "total", sums.total, is_signed=True),
            self._float(code, "projection", sums.projection, is_signed=True),
        ]
        self._add_long(code, slot, addends)

    def _count(self, field: str, count: int) -> _Addend:
        u32 = self._editor.u32
        return _Addend(u32(_place(field)), u32(_place(field) + 2), count, u32(0))

    def _float(self, code: Code, field: str, bits: int, is_signed: bool) -> _Addend:
        """A float is its mantissa, shifted by its exponent. One that is too small counts as 0."""
        u32, start = self._editor.u32, self._editor.u32(_place(field))
        if is_signed:
            sign = code.by(Op.ShiftRightLogical, bits, 31)
            start = code.uint(Op.IAdd, start, code.by(Op.IMul, sign, SUM_WORDS))
        above_fraction = code.by(Op.ShiftRightLogical, bits, _FRACTION_BITS)
        exponent = code.by(Op.BitwiseAnd, above_fraction, _EXPONENT_MASK)
        fraction = code.by(Op.BitwiseAnd, bits, (1 << _FRACTION_BITS) - 1)
        normal = code.by(Op.BitwiseOr, fraction, 1 << _FRACTION_BITS)
        mantissa = code.uint(Op.Select, code.is_set(exponent), normal, u32(0))
        shift = code.by(Op.BitwiseAnd, exponent, 31)
        # In two steps, since a shift by 32 is undefined.
        halved = code.by(Op.ShiftRightLogical, mantissa, 1)
        return _Addend(
            place=code.uint(Op.IAdd, start, code.by(Op.ShiftRightLogical, exponent, 5)),
            end=code.by(Op.IAdd, start, SUM_WORDS),
            low=code.uint(Op.ShiftLeftLogical, mantissa, shift),
            high=code.uint(Op.ShiftRightLogical, halved, code.uint(Op.ISub, u32(31), shift)),
        )

    def _add_long(self, code: Function, slot: int, addends: Sequence[_Addend]) -> None:
        u32 = self._editor.u32
        with code.count_up(self._new_word(code, u32(0)), u32(len(addends))) as index:
            own = _Addend(*(code.choose(index, each) for each in zip(*addends, strict=True)))
            variables = [self._new_word(code, each) for each in (own.place, own.low, own.high)]

            def goes_on() -> int:
                place, low, high = (code.uint(Op.Load, each) for each in variables)
                has_more = code.is_set(code.uint(Op.BitwiseOr, low, high))
                return code.all([has_more, code.test(Op.ULessThan, place, own.end)])

            with code.repeat(goes_on):
                place, low, high = (code.uint(Op.Load, each) for each in variables)
                pointer = self._workspace.word(code, code.uint(Op.IAdd, slot, place))
                before = self._emitter.atomic(code, Op.AtomicIAdd, pointer, low)
                wraps = code.test(Op.ULessThan, code.uint(Op.IAdd, before, low), low)
                carry = code.uint(Op.Select, wraps, u32(1), u32(0))
                values = (code.by(Op.IAdd, place, 1), code.uint(Op.IAdd, high, carry), u32(0))
                for variable, value in zip(variables, values, strict=True):
                    code.do(Op.Store, variable, value)
