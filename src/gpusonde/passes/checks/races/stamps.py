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
from gpusonde.passes.device.memory import SharedWord
from gpusonde.passes.device.shadow import INVOCATION_BITS, Shadow
from gpusonde.spirv.analysis.accesses import Mode
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import Scope
from gpusonde.spirv.ir.values import Bool, UInt

MOST_ACCESSES = 1 << 12
_MODE_BITS = 2
CONFLICTS = {
    Mode.ATOMIC_READ: [Mode.WRITE],
    Mode.READ: [Mode.ATOMIC, Mode.WRITE],
    Mode.ATOMIC: [Mode.READ, Mode.WRITE],
    Mode.WRITE: list(Mode),
}
_SECOND_RANKS = {Mode.READ: Mode.ATOMIC, Mode.ATOMIC: Mode.READ}


def is_among(mode: UInt, modes: Sequence[Mode]) -> Bool:
    table = mode.code.word(sum(1 << each.value for each in modes))
    return (table >> mode) & 1 != 0


class Stamps:
    def __init__(
        self, emitter: Emitter, shadow: Shadow, matrices: range, orders: Sequence[Order]
    ) -> None:
        """`matrices` are the numbers of the accesses of cooperative matrices, which come last."""
        self._code = emitter.code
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
        self._functions: dict[Mode, Function] = {}
        self._rival_index = emitter.variable()

    def rival(self, mode: Mode, number: int, cell: UInt) -> UInt:
        """Stamps the cell. Returns the stamp of an access that this one races with, or 0."""
        if mode not in self._functions:
            self._functions[mode] = self._add_stamping(mode)
        rival: UInt = self._functions[mode](cell, number)
        return rival

    def is_of_matrix(self, stamp: UInt) -> Bool:
        return self.number.of(stamp) >= self._matrices.start

    def is_other_value(self, cell: UInt, value_hash: UInt) -> Bool:
        """Notes a write's value. Returns whether another was written in this epoch."""
        epoch = self.clock.start_of_epoch()
        own = epoch | value_hash >> self.clock.epoch.bits
        earlier = self._shadow.in_plane(self._planes[0], cell).atomic_max(own)
        return (earlier >= epoch) & (earlier != own)

    def local_index(self, stamp: UInt) -> UInt:
        """Returns that of the invocation which made a stamp."""
        who = self._who.of(stamp)
        if not self._subgroups:
            return who
        self._rival_index.store(who)
        with self._shadow.when_followed():
            self._rival_index.store(self._subgroups.local_index(who))
        return self._rival_index.load()

    def _own_who(self) -> UInt:
        return self._subgroups.slot.load() if self._subgroups else self._shadow.own_index()

    def _add_stamping(self, mode: Mode) -> Function:
        with self._code.function() as function:
            cell, number = function.words(2)
            stamp, rival = self._own_who() << self._who.shift | number, self._code.word(0)
            for place, plane in enumerate(self._planes[1:]):
                is_within, is_second = map(bool, divmod(place, 2))
                time = self.clock.time.load() if is_within else self.clock.start_of_epoch()
                word = self._shadow.in_plane(plane, cell)
                other = self._exchange(word, stamp | time, mode, is_second)
                is_simultaneous = (other ^ time) < (1 << self.mode.end)
                conflicts = is_simultaneous & self._is_among(other, CONFLICTS[mode])
                rival = (conflicts & self._is_rival(stamp, other, is_within)).select(other, rival)
            function.result = rival
        return function

    def _exchange(self, word: SharedWord, stamp: UInt, mode: Mode, is_second: bool) -> UInt:
        """Returns the stamp that the word had, in the form of a first word."""
        rank = _SECOND_RANKS.get(mode, mode) if is_second else mode
        flipped = self._who.mask if is_second else 0
        other = word.atomic_max(stamp ^ (rank.value << self.mode.shift | flipped))
        if not is_second:
            return other
        has_other_rank = self._is_among(other, list(_SECOND_RANKS))
        return other ^ has_other_rank.select(flipped | self.mode.mask, flipped)

    def _is_among(self, stamp: UInt, modes: Sequence[Mode]) -> Bool:
        return is_among(self.mode.of(stamp), modes)

    def _is_rival(self, own: UInt, other: UInt, is_within: bool) -> Bool:
        """Whether the other stamp may be of another invocation that this pair of words is for."""
        who = self._who.of(other)
        if self._subgroups and not is_within:
            return ~self._subgroups.is_in_own(who)
        is_other = who != self._own_who()
        if self._matrices:
            is_other = is_other | self.is_of_matrix(own) | self.is_of_matrix(other)
        if not self._subgroups:
            return is_other
        return is_other & self._subgroups.is_in_own(who) & ~self.clock.has_stopped()
