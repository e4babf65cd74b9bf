"""Adds code that stamps an access on a cell of shared memory, and returns one that it races with.

A stamp is one word:

    high | epoch | step | mode | who | number of the access | low

A cell has two words that keep the greatest stamp, by an atomic that returns the one before. Time is
in the highest bits, so a word holds an access of the present time if there was one. Among those it
holds one of the highest mode. The first word ranks atomic changes over plain reads and keeps the
greatest `who`. The second ranks plain reads over atomic changes and keeps the least. So if an
earlier access of another invocation conflicts with this one, either a word shows it, or it has
already been found to race. The order of the invocations does not matter.

With subgroup barriers, one pair of words ignores the step and looks across subgroups, and another
pair looks within each.

Any lanes of a subgroup may make a cooperative matrix's access. One of them stamps each cell, and
that stamp is a rival even for the lane that made it. Such accesses have the highest numbers, so
that a plain access of that lane does not replace it.
"""

from collections.abc import Sequence

from gpusonde.passes.checks.races.clock import Clock, Field
from gpusonde.passes.checks.races.fences import Order
from gpusonde.passes.checks.races.subgroups import Subgroups
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.shadow import INVOCATION_BITS, Shadow
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op, Scope

MOST_ACCESSES = 1 << 12
_MODE_BITS = 2
_CONFLICTS = {
    Mode.ATOMIC_READ: [Mode.WRITE],
    Mode.READ: [Mode.ATOMIC, Mode.WRITE],
    Mode.ATOMIC: [Mode.READ, Mode.WRITE],
    Mode.WRITE: list(Mode),
}
_SECOND_RANKS = {Mode.READ: Mode.ATOMIC, Mode.ATOMIC: Mode.READ}


class Stamps:
    def __init__(
        self, emitter: Emitter, shadow: Shadow, matrices: range, orders: Sequence[Order]
    ) -> None:
        """`matrices` are the numbers of the accesses of cooperative matrices, which come last."""
        self._editor = emitter.editor
        self._emitter = emitter
        self._shadow = shadow
        self._matrices = matrices
        has_subgroups = any(each.scope == Scope.Subgroup for each in orders)
        self._subgroups = Subgroups(emitter, shadow) if has_subgroups else None
        self.number = Field(0, matrices.stop.bit_length())
        self._who = Field(self.number.end, INVOCATION_BITS)
        self.mode = Field(self._who.end, _MODE_BITS)
        # The first plane keeps a hash of the value that was written.
        self._planes = shadow.new_planes(5 if has_subgroups else 3)
        self.clock = Clock(emitter, shadow, self._subgroups, self.mode.end, self._planes)
        self.clock.advance_at(orders)
        self._functions: dict[Mode, int] = {}

    def rival(self, code: Code, mode: Mode, number: int, cell: int) -> int:
        """Stamps the cell. Returns the stamp of an access that this one races with, or 0."""
        if mode not in self._functions:
            self._functions[mode] = self._add_stamping(mode)
        return code.uint(Op.FunctionCall, self._functions[mode], cell, self._editor.u32(number))

    def is_of_matrix(self, code: Code, stamp: int) -> int:
        first = self._editor.u32(self._matrices.start)
        return code.test(Op.UGreaterThanEqual, self.number.of(code, stamp), first)

    def is_other_value(self, code: Code, cell: int, value_hash: int) -> int:
        """Notes a write's value. Returns whether another was written in this epoch."""
        epoch = self.clock.start_of_epoch(code)
        short_hash = code.by(Op.ShiftRightLogical, value_hash, self.clock.epoch.bits)
        own = code.uint(Op.BitwiseOr, epoch, short_hash)
        pointer = self._shadow.in_plane(code, self._planes[0], cell)
        earlier = self._emitter.atomic(code, Op.AtomicUMax, pointer, own)
        is_now = code.test(Op.UGreaterThanEqual, earlier, epoch)
        return code.all([is_now, code.test(Op.INotEqual, earlier, own)])

    def local_index(self, code: Function, stamp: int, variable: int) -> int:
        """Of the invocation that made a stamp. `variable` is any that can hold a word."""
        who = self._who.of(code, stamp)
        if not self._subgroups:
            return who
        code.do(Op.Store, variable, who)
        with self._shadow.when_followed(code):
            code.do(Op.Store, variable, self._subgroups.local_index(code, who))
        return code.uint(Op.Load, variable)

    def _own_who(self, code: Code) -> int:
        return self._subgroups.slot(code) if self._subgroups else self._shadow.own_index(code)

    def _add_stamping(self, mode: Mode) -> int:
        editor = self._editor
        with Function(editor, [editor.uint] * 2, returns=editor.uint) as code:
            cell, number = code.parameters
            who = code.by(Op.ShiftLeftLogical, self._own_who(code), self._who.shift)
            stamp = code.uint(Op.BitwiseOr, who, number)
            code.result = editor.u32(0)
            for place, plane in enumerate(self._planes[1:]):
                is_within, is_second = divmod(place, 2)
                time = self.clock.now(code) if is_within else self.clock.start_of_epoch(code)
                pointer = self._shadow.in_plane(code, plane, cell)
                timed = code.uint(Op.BitwiseOr, stamp, time)
                other = self._exchange(code, pointer, timed, mode, bool(is_second))
                difference = code.uint(Op.BitwiseXor, other, time)
                conditions = [
                    code.test(Op.ULessThan, difference, editor.u32(1 << self.mode.end)),
                    self._is_among(code, other, _CONFLICTS[mode]),
                    self._is_rival(code, stamp, other, bool(is_within)),
                ]
                code.result = code.uint(Op.Select, code.all(conditions), other, code.result)
        return code.id

    def _exchange(self, code: Code, pointer: int, stamp: int, mode: Mode, is_second: bool) -> int:
        """Returns the stamp that the word had, in the form of a first word."""
        rank = _SECOND_RANKS.get(mode, mode) if is_second else mode
        flipped = self._who.mask if is_second else 0
        own = code.by(Op.BitwiseXor, stamp, rank.value << self.mode.shift | flipped)
        other = self._emitter.atomic(code, Op.AtomicUMax, pointer, own)
        if not is_second:
            return other
        is_swapped = self._is_among(code, other, list(_SECOND_RANKS))
        both = self._editor.u32(flipped | self.mode.mask)
        return code.uint(
            Op.BitwiseXor, other, code.uint(Op.Select, is_swapped, both, self._editor.u32(flipped))
        )

    def _is_among(self, code: Code, stamp: int, modes: Sequence[Mode]) -> int:
        table = self._editor.u32(sum(1 << each.value for each in modes))
        shifted = code.uint(Op.ShiftRightLogical, table, self.mode.of(code, stamp))
        return code.is_set(code.by(Op.BitwiseAnd, shifted, 1))

    def _is_rival(self, code: Code, own: int, other: int, is_within: bool) -> int:
        """Whether the other stamp may be of another invocation that this pair of words is for."""
        who = self._who.of(code, other)
        if self._subgroups and not is_within:
            return code.negated(self._subgroups.is_in_own(code, who))
        is_other = code.test(Op.INotEqual, who, self._own_who(code))
        if self._matrices:
            is_other = code.any([is_other, *(self.is_of_matrix(code, e) for e in (own, other))])
        if not self._subgroups:
            return is_other
        is_near = self._subgroups.is_in_own(code, who)
        return code.all([is_other, is_near, code.negated(self.clock.has_stopped(code))])
