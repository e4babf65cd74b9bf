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
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import Scope
from gpusonde.spirv.ir.values import Bool, UInt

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

    def of(self, stamp: UInt) -> UInt:
        return (stamp & self.mask) >> self.shift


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
        self._code = emitter.code
        self._emitter = emitter
        self._shadow = shadow
        self._subgroups = subgroups
        self._planes = planes
        epoch_bits = _EPOCH_BITS_BESIDE_STEPS if subgroups else _MOST_EPOCH_BITS
        epoch_bits = min(epoch_bits, 32 - lowest_bit)
        self.epoch = Field(32 - epoch_bits, epoch_bits)
        self._step = Field(lowest_bit, self.epoch.shift - lowest_bit)
        self.time = emitter.variable()
        # Whether a barrier of this epoch has ordered some accesses, but left the clock alone.
        self.has_doubt = emitter.flag()
        self._latest_row = shadow.new_rows(1).start if subgroups else 0  # each subgroup's time
        emitter.at_start.append(self._start)

    def start_of_epoch(self) -> UInt:
        return self.time.load() & self.epoch.mask

    def has_stopped(self) -> Bool:
        """Whether the step is at its greatest. Races within a subgroup are then a gap."""
        return self.time.load() & self._step.mask == self._step.mask

    def advance_at(self, orders: Sequence[Order]) -> None:
        next_epoch = self._add_next_epoch()
        if self._subgroups:
            arrive = self._add_arrival(self._subgroups)
            next_step = self._add_next_step(self._subgroups)
        for order in orders:
            if order.scope == Scope.Subgroup:
                with self._code.before(order.barrier):
                    arrive()
            with self._code.after(order.barrier):
                if order.scope == Scope.Workgroup:
                    next_epoch()
                elif order.scope == Scope.Subgroup:
                    next_step()
                if order.is_in_doubt:
                    self.has_doubt.store(True)

    def _start(self, _: Start) -> None:
        self.time.store(1 << self.epoch.shift)
        self.has_doubt.store(False)

    def _add_next_epoch(self) -> Function:
        shadow, first = self._shadow, 1 << self.epoch.shift
        with self._code.function() as function:
            later = self.start_of_epoch() + first
            has_wrapped = later == 0
            self.time.store(has_wrapped.select(first, later))
            self.has_doubt.store(False)
            with self._code.when(has_wrapped & shadow.is_followed()):
                shadow.clear(self._planes)
                if self._subgroups:
                    self._subgroups.own_word(self._latest_row).atomic_store(0)
                shadow.wait()
        return function

    def _add_arrival(self, subgroups: Subgroups) -> Function:
        with self._code.function() as function, self._shadow.when_followed():
            now = self.time.load()
            later = self.has_stopped().select(now, now + (1 << self._step.shift))
            subgroups.own_word(self._latest_row).atomic_max(later)
            subgroups.arrive()
        return function

    def _add_next_step(self, subgroups: Subgroups) -> Function:
        shadow, most = self._shadow, (1 << self._step.bits) - 2
        too_many = f"they pass over {most:,} subgroup barriers between two of the workgroup's"
        skipped = "only part of a subgroup passes a subgroup barrier"
        with self._code.function() as function, shadow.when_followed():
            self.time.store(subgroups.own_word(self._latest_row).atomic_load())
            self._emitter.defer(
                Report(self.has_stopped() & subgroups.is_first_lane(), shadow.gap(RACES, too_many)),
                Report(subgroups.is_lane_missing(), shadow.gap(RACES, skipped)),
            )
            # No lane may arrive at the next barrier before all have read these two words.
            subgroups.wait()
        return function
