"""Adds an invocation's accumulators to its launch's slots, where it ends. See `wire/digests.py`.

Floats that are added in another order give another sum. So a slot holds each sum as a long integer,
in which a float is its mantissa, shifted by its exponent:

    word:      9    ...    e / 32 + 1        e / 32       ...    0
            |     | ... |  0 0 0 high  |  low  0 0 0   | ... |     |
                                               '-----' e % 32 bits

An invocation adds one word at a time, and then carries on whatever its own addition overflowed.

Every loop here has a bound of its own, since a helper invocation's atomics return anything.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from gpusonde.events.sites import Site
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.memory import Fields, SharedWord
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.spirv.ir.values import Bool, UInt, Variable, Word
from gpusonde.wire.digests import MOST_PROBES, SLOT_SIZE, SUM_WORDS, DigestSlot
from gpusonde.wire.ring import WORD_BYTES

_FRACTION_BITS = 23
_EXPONENT_MASK = 0xFF
# Traces hold hashes that were made with these, so they must never change.
_MIX_FACTORS = (0x7FEB352D, 0x846CA68B)
_MIX_SHIFTS = (16, 15, 16)


class Sums(NamedTuple):
    """The last three are the bits of floats."""

    hash: UInt
    places: UInt
    greatest: UInt
    not_least: UInt
    count: UInt  # type: ignore[assignment]
    nans: UInt
    infinities: UInt
    squares: UInt
    total: UInt
    projection: UInt


def mixed(word: UInt) -> UInt:
    """Spreads each bit over the word. No two words give the same result."""
    for shift, factor in zip(_MIX_SHIFTS, _MIX_FACTORS, strict=False):
        word = (word ^ (word >> shift)) * factor
    return word ^ (word >> _MIX_SHIFTS[-1])


class Accumulator(Protocol):
    """What one invocation has stored in one target so far."""

    def load(self) -> Sums: ...

    def clear(self) -> None: ...


class _Addend(NamedTuple):
    """Two words to add to a long integer, at one of its words. Places count from the slot's."""

    place: Word
    end: Word
    low: Word
    high: Word


class Sheet:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._workspace = emitter.helper(WorkspaceMemory)
        # The launch's marker, where its slots begin in the workspace, and how many there are.
        self._launch = [emitter.variable() for _ in range(3)]
        self._is_kept = emitter.flag()
        self._accumulators: dict[int, Accumulator] = {}  # by their site's number in the shader
        emitter.at_start.append(self._start)
        emitter.at_end.append(self._flush)

    def add_target(self, site: Site, accumulator: Accumulator) -> None:
        self._accumulators[self._emitter.number(site)] = accumulator

    def _start(self, start: Start) -> None:
        self._is_kept.store(start.keeps_traps.load())
        for variable, word in zip(self._launch, (start.marker, *start.sheet), strict=True):
            variable.store(word)
        for accumulator in self._accumulators.values():
            accumulator.clear()

    def _flush(self) -> None:
        """It is a loop, so that all targets share one copy of the atomics."""
        code = self._code
        rows = [[code.word(site), *each.load()] for site, each in self._accumulators.items()]
        for accumulator in self._accumulators.values():
            accumulator.clear()
        is_kept = self._is_kept.load()
        with code.count_up(self._variable(0), len(rows)) as index:
            site, *words = (code.choose(index, column) for column in zip(*rows, strict=True))
            sums = Sums(*words)
            with code.when((sums.count != 0) & is_kept):
                slot = self._claim(self._emitter.number_in_run(site))
                with code.when(has_slot := slot != 0):
                    self._add(slot, sums)
                with code.when(~has_slot):
                    self._emitter.count(site)

    def _variable(self, first: Word) -> Variable[UInt]:
        variable = self._emitter.variable()
        variable.store(first)
        return variable

    def _claim(self, site_in_run: UInt) -> UInt:
        """Returns the word of the workspace at which the slot begins, or 0 if there is none."""
        code = self._code
        marker, start, slots = (each.load() for each in self._launch)
        home = mixed(site_in_run + mixed(marker))
        probes_left = self._variable(((marker != 0) & (slots != 0)).select(MOST_PROBES, 0))
        found = self._variable(0)
        with code.repeat(lambda: probes_left.load() != 0):
            probe = probes_left.load()
            slot = start + (home + probe) % slots * (SLOT_SIZE // WORD_BYTES)
            probes_left.store(probe - 1)
            fields = Fields(self._workspace, DigestSlot, words=slot)
            # Whoever has the first word's value competes for the second, so nobody ever waits.
            with (
                code.when(_takes(fields.site_plus_one, site_in_run + 1)),
                code.when(_takes(fields.marker, marker)),
            ):
                found.store(slot)
                probes_left.store(0)
        return found.load()

    def _add(self, slot: UInt, sums: Sums) -> None:
        fields = Fields(self._workspace, DigestSlot, words=slot)
        fields.hash.atomic_add(sums.hash)
        fields.places.atomic_add(sums.places)
        fields.greatest.atomic_max(sums.greatest)
        fields.not_least.atomic_max(sums.not_least)
        addends = [
            _count_addend("count", sums.count),
            _count_addend("nans", sums.nans),
            _count_addend("infinities", sums.infinities),
            _float_addend("squares", sums.squares, is_signed=False),
            _float_addend("total", sums.total, is_signed=True),
            _float_addend("projection", sums.projection, is_signed=True),
        ]
        self._add_with_carry(slot, addends)

    def _add_with_carry(self, slot: UInt, addends: Sequence[_Addend]) -> None:
        code = self._code
        with code.count_up(self._variable(0), len(addends)) as index:
            own = _Addend(*(code.choose(index, each) for each in zip(*addends, strict=True)))
            place, low, high = map(self._variable, (own.place, own.low, own.high))
            with code.repeat(lambda: (low.load() | high.load() != 0) & (place.load() < own.end)):
                at, added, next_added = place.load(), low.load(), high.load()
                before = self._workspace.word(slot + at).atomic_add(added)
                place.store(at + 1)
                low.store(next_added + (before + added < added).select(1, 0))
                high.store(0)


def _takes(field: SharedWord, value: UInt) -> Bool:
    """Whether the field holds the value now, which it gets if it was empty."""
    before = field.compare_exchange(0, value)
    return (before == 0) | (before == value)


def _place(field: str) -> int:
    offset: int = getattr(DigestSlot, field).offset
    return offset // WORD_BYTES


def _count_addend(field: str, count: UInt) -> _Addend:
    return _Addend(place=_place(field), end=_place(field) + 2, low=count, high=0)


def _float_addend(field: str, bits: UInt, is_signed: bool) -> _Addend:
    """A float that is too small to be normal counts as 0."""
    start: Word = _place(field)
    if is_signed:
        start += (bits >> 31) * SUM_WORDS
    exponent = (bits >> _FRACTION_BITS) & _EXPONENT_MASK
    fraction = bits & ((1 << _FRACTION_BITS) - 1)
    mantissa = (exponent != 0).select(fraction | (1 << _FRACTION_BITS), 0)
    shift = exponent & 31
    return _Addend(
        place=start + (exponent >> 5),
        end=start + SUM_WORDS,
        low=mantissa << shift,
        # In two steps, since a shift by 32 is undefined.
        high=(mantissa >> 1) >> (31 - shift),
    )
