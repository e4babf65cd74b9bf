"""Each invocation's clock, which barriers advance. Accesses at one time are not in any order.

The epoch counts the barriers that order the workgroup. When it wraps, the stamps are cleared.
The step counts the barriers that order a subgroup, from the start of the epoch.

Some lanes may skip a subgroup barrier, so lanes do not count steps each for itself. Those that meet
all go one step past the latest of them, as Lamport's clocks do. Then an access that barriers put
after another always has a later step, and no race is false. A race with a lane that skipped the
barrier may be missed, so that is a gap.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.site_kinds import RACES
from gpusonde.passes.checks.races.fences import Order
from gpusonde.passes.checks.races.subgroups import Subgroups
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.shadow import Shadow
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op, Scope

_MOST_EPOCH_BITS, _EPOCH_BITS_BESIDE_STEPS = 10, 3


class Field(NamedTuple):
    shift: int
    bits: int

    @property
    def end(self) -> int:
        return self.shift + self.bits

    @property
    def mask(self) -> int:
        return (1 << self.end) - (1 << self.shift)

    def of(self, code: Code, stamp: int) -> int:
        return code.by(Op.ShiftRightLogical, code.by(Op.BitwiseAnd, stamp, self.mask), self.shift)


class Clock:
    def __init__(
        self,
        emitter: Emitter,
        shadow: Shadow,
        subgroups: Subgroups | None,
        lowest_bit: int,
        planes: range,
    ) -> None:
        """It has the bits of a word from `lowest_bit` up. `planes` are those that hold times."""
        self._editor = emitter.editor
        self._emitter = emitter
        self._shadow = shadow
        self._subgroups = subgroups
        self._planes = planes
        epoch_bits = _EPOCH_BITS_BESIDE_STEPS if subgroups else _MOST_EPOCH_BITS
        epoch_bits = min(epoch_bits, 32 - lowest_bit)
        self.epoch = Field(32 - epoch_bits, epoch_bits)
        self._step = Field(lowest_bit, self.epoch.shift - lowest_bit)
        self._time = emitter.variable(self._editor.uint)
        self._has_doubt = emitter.variable(self._editor.bool)
        self._latest_row = shadow.new_row() if subgroups else 0  # each subgroup's latest time
        emitter.at_start.append(self._start)

    def now(self, code: Code) -> int:
        return code.uint(Op.Load, self._time)

    def start_of_epoch(self, code: Code) -> int:
        return code.by(Op.BitwiseAnd, self.now(code), self.epoch.mask)

    def has_doubt(self, code: Code) -> int:
        """Whether a barrier of this epoch has ordered some accesses, but left the clock alone."""
        return code.test(Op.Load, self._has_doubt)

    def has_stopped(self, code: Code) -> int:
        """Whether the step is at its greatest. Races within a subgroup are then a gap."""
        step = code.by(Op.BitwiseAnd, self.now(code), self._step.mask)
        return code.test(Op.IEqual, step, self._editor.u32(self._step.mask))

    def advance_at(self, orders: Sequence[Order]) -> None:
        editor, next_epoch = self._editor, self._add_next_epoch()
        if self._subgroups:
            arrival = self._add_arrival(self._subgroups)
            next_step = self._add_next_step(self._subgroups)
        for order in orders:
            before, after = Code(editor), Code(editor)
            if order.scope == Scope.Workgroup:
                after.call(next_epoch)
            elif order.scope == Scope.Subgroup:
                before.call(arrival)
                after.call(next_step)
            if order.is_in_doubt:
                after.do(Op.Store, self._has_doubt, editor.boolean(True))
            editor.insert_before(order.barrier, before.words)
            editor.insert_after(order.barrier, after.words)

    def _start(self, start: Start) -> None:
        code = start.prologue.code
        code.do(Op.Store, self._time, self._editor.u32(1 << self.epoch.shift))
        code.do(Op.Store, self._has_doubt, self._editor.boolean(False))

    def _add_next_epoch(self) -> int:
        shadow, u32, first = self._shadow, self._editor.u32, 1 << self.epoch.shift
        with Function(self._editor) as code:
            later = code.by(Op.IAdd, self.start_of_epoch(code), first)
            has_wrapped = code.negated(code.is_set(later))
            code.do(Op.Store, self._time, code.uint(Op.Select, has_wrapped, u32(first), later))
            code.do(Op.Store, self._has_doubt, self._editor.boolean(False))
            with code.when(code.all([has_wrapped, shadow.is_followed(code)])):
                shadow.clear(code, self._planes)
                if self._subgroups:
                    shadow.store(code, self._subgroups.own_word(code, self._latest_row), u32(0))
                shadow.wait(code)
        return code.id

    def _add_arrival(self, subgroups: Subgroups) -> int:
        with Function(self._editor) as code, self._shadow.when_followed(code):
            later = code.by(Op.IAdd, self.now(code), 1 << self._step.shift)
            later = code.uint(Op.Select, self.has_stopped(code), self.now(code), later)
            latest = subgroups.own_word(code, self._latest_row)
            self._emitter.atomic(code, Op.AtomicUMax, latest, later)
            subgroups.arrive(code)
        return code.id

    def _add_next_step(self, subgroups: Subgroups) -> int:
        shadow, most = self._shadow, (1 << self._step.bits) - 2
        too_many = f"they pass over {most:,} subgroup barriers between two of the workgroup's"
        skipped = "only part of a subgroup passes a subgroup barrier"
        with Function(self._editor) as code, shadow.when_followed(code):
            latest = shadow.load(code, subgroups.own_word(code, self._latest_row))
            code.do(Op.Store, self._time, latest)
            has_stopped = code.all([self.has_stopped(code), subgroups.is_first_lane(code)])
            gaps = {too_many: has_stopped, skipped: subgroups.is_lane_missing(code)}
            reports = [Report(is_gap, shadow.gap(RACES, why), []) for why, is_gap in gaps.items()]
            self._emitter.defer(code, reports)
            # No lane may arrive at the next barrier before all have read these two words.
            subgroups.wait(code)
        return code.id
