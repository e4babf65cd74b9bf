"""Adds code that stamps an access on a cell of a buffer or an image, and finds its rival.

A stamp is 64 bits, of which a cell keeps the greatest, by an atomic that returns the one before:

    high word | tag | epoch | mode | is paired | extra |      low word | invocation | pattern |

The tag is the launch's, so what earlier launches left counts for nothing. The epoch counts the
workgroup's barriers. So a cell holds an access of the present if there was one, and among those one
of the highest mode. A write's `extra` is a hash of its value.

One stamp could hide another that a later access would conflict with, as an invocation's own read
hides its neighbour's. Whoever sees that happen stamps the cell again, *paired*, with the distance
between the two low words as its `extra`, or 0 if that is too far:

- two invocations in one mode keep that mode, and then any invocation has a rival in one of them;
- a read and an atomic change of one invocation count as a write, since any mode conflicts.

An epoch hides the earlier ones, which other workgroups may still race with. So where a shader has
barriers and reads the memory, a second plane of stamps has no epoch, and looks across workgroups.
"""

from typing import NamedTuple

from gpusonde.passes.checks.races.clock import Field
from gpusonde.passes.checks.races.invocations import Invocations
from gpusonde.passes.checks.races.stamps import CONFLICTS, is_among
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.saturating import least
from gpusonde.passes.device.windows import Windows
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt
from gpusonde.wire.device_memory import TAG_BITS

_EPOCH_BITS, _MODE_BITS = 7, 2
MOST_EPOCHS = (1 << _EPOCH_BITS) - 1
_COUNTERPARTS = {Mode.READ: Mode.ATOMIC, Mode.ATOMIC: Mode.READ}
_NONE, _SAME_VALUE, _UNNAMED, _NAMED = range(4)


class Rival(NamedTuple):
    outcome: UInt
    low: UInt  # of its stamp

    @property
    def exists(self) -> Bool:
        return self.outcome != _NONE

    @property
    def wrote_same_value(self) -> Bool:
        return self.outcome == _SAME_VALUE

    @property
    def is_unnamed(self) -> Bool:
        """Then `low` is that of the invocation's own earlier access."""
        return self.outcome == _UNNAMED

    @property
    def is_named(self) -> Bool:
        return self.outcome == _NAMED


class LongStamps:
    def __init__(
        self, emitter: Emitter, windows: Windows, pattern_count: int, has_barriers: bool
    ) -> None:
        self._code = emitter.code
        self._windows = windows
        self.pattern = Field(0, max((pattern_count - 1).bit_length(), 1))
        self.invocation = Field(self.pattern.end, WORD_BITS - self.pattern.end)
        self.invocations = Invocations(emitter, self.invocation.bits)
        self._tag = Field(WORD_BITS - TAG_BITS, TAG_BITS)
        epoch_bits = _EPOCH_BITS if has_barriers else 0
        self._epoch = Field(self._tag.shift - epoch_bits, epoch_bits)
        self._mode = Field(self._epoch.shift - _MODE_BITS, _MODE_BITS)
        self._paired = 1 << self._mode.shift - 1
        self._extra = Field(0, self._mode.shift - 1)
        self.epoch = emitter.variable()
        self._functions: dict[Mode, Function] = {}
        emitter.at_start.append(self._start)

    def _start(self, _: Start) -> None:
        self.epoch.store(0)

    def pass_barrier(self) -> None:
        self.epoch.store(least(self.epoch.load() + 1, MOST_EPOCHS))

    def rival(
        self, mode: Mode, pattern: UInt, cell: UInt, epoch: UInt, value_hash: UInt, is_second: Bool
    ) -> Rival:
        """Stamps the cell of the first or of the second plane."""
        if mode not in self._functions:
            self._functions[mode] = self._add_stamping(mode)
        found = self._functions[mode](pattern, cell, epoch, value_hash, is_second)
        return Rival(*self._code.components(found, 2))

    def _add_stamping(self, mode: Mode) -> Function:
        code, invocations = self._code, self.invocations
        with code.function() as function:
            pattern, cell, epoch, value_hash = function.words(4)
            is_second = function.parameter(Bool)
            own_low = invocations.own() << self.invocation.shift | pattern
            time = self._windows.tag.load() << self._tag.shift
            if self._epoch.bits:
                time |= is_second.select(0, epoch << self._epoch.shift)
            own_high = time | mode.value << self._mode.shift
            if mode is Mode.WRITE:
                own_high |= value_hash >> WORD_BITS - self._extra.bits
            low, high = self._windows.stamps.atomic_max_of_long(cell, own_low, own_high)

            who = self.invocation.of(low)
            is_near = invocations.is_in_own_group(who)
            is_other = is_second.select(~is_near, who != invocations.own())
            age = high ^ time
            is_unordered = age < is_near.select(1 << self._epoch.shift, 1 << self._tag.shift)
            if mode is not Mode.WRITE:
                self._pair(mode, cell, [own_low, own_high], [low, high], is_unordered, is_other)
            found = self._judge(mode, own_high, [low, high], is_other)
            function.result = code.vector([is_unordered.select(found.outcome, _NONE), found.low])
        return function

    def _pair(
        self,
        mode: Mode,
        cell: UInt,
        own: list[UInt],
        other: list[UInt],
        is_unordered: Bool,
        is_other: Bool,
    ) -> None:
        other_mode, is_single = self._mode.of(other[1]), other[1] & self._paired == 0
        is_pair, high = is_other & is_single & (other_mode == mode.value), own[1]
        first, second = own[0], other[0]
        if mode in _COUNTERPARTS:
            is_both = ~is_other & (other_mode == _COUNTERPARTS[mode].value)
            is_both &= self.invocation.of(other[0]) == self.invocations.own()
            is_pair |= is_both
            high = is_both.select(high | Mode.WRITE.value << self._mode.shift, high)
            if mode is Mode.ATOMIC:
                # The read comes first.
                first, second = second, first
        with self._code.when(is_unordered & is_pair):
            distance = second - first + (1 << self._extra.bits - 1)
            extra = (distance <= self._extra.mask).select(distance, 0)
            self._windows.stamps.atomic_max_of_long(cell, first, high | self._paired | extra)

    def _judge(self, mode: Mode, own_high: UInt, other: list[UInt], is_other: Bool) -> Rival:
        low, high = other
        other_mode, extra = self._mode.of(high), self._extra.of(high)
        is_paired, is_write = high & self._paired != 0, other_mode == Mode.WRITE.value
        conflicts = is_among(other_mode, CONFLICTS[mode]) & (is_other | is_paired & ~is_write)
        needs_second = is_paired & ~is_other
        if mode is Mode.READ:
            needs_second |= is_paired & is_write
        elif mode is Mode.ATOMIC_READ:
            conflicts &= ~is_paired
        outcome = (needs_second & (extra == 0)).select(_UNNAMED, _NAMED)
        if mode is Mode.WRITE:
            is_same = (high ^ own_high) & (1 << self._epoch.shift) - 1 == 0
            outcome = is_same.select(_SAME_VALUE, outcome)
        second = low + extra - (1 << self._extra.bits - 1)
        return Rival(
            conflicts.select(outcome, _NONE), (needs_second & (extra != 0)).select(second, low)
        )
