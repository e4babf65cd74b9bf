"""Tells a binding that is wrong from one that an allocator merely placed otherwise.

What a launch reads shows in its digests, and where it writes does not. So the offset and the range
of an input are no difference by themselves, while those of an output may be.

An output at another offset, or in another buffer, is right if whoever reads it knows of the move.
For the host and for copies that cannot be seen. What can be seen is whether anything else has
moved: if an input lies elsewhere and its launch still stores the same, the program has an allocator
that chose otherwise. Without that evidence, an output that moved is taken for a bug. With it, only
those overlaps are which no allocator would make, not even one that reuses dead memory.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import is_kind
from gpusonde.analysis.comparison.bindings.overlaps import Fates, collisions, fates, overlap
from gpusonde.analysis.comparison.bindings.result import Reason
from gpusonde.analysis.comparison.bindings.window import Half, Window
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.bindings import Kind, State
from gpusonde.printf.cells import Array

# Vulkan lets no device ask for a coarser alignment of a buffer's offset.
_GREATEST_ALIGNMENT = 256


class Weight(Enum):
    DIFFERENCE = auto()
    # A difference, unless the run shows an allocator that chose otherwise. Then it is unconfirmed.
    DOUBTFUL = auto()
    # The same, but if it is no difference it is not worth a word, since a later launch reads it.
    DOUBTFUL_BUT_READ = auto()
    UNCONFIRMED = auto()  # no difference, but it is named
    SUSPECT = auto()  # no difference, but it may be why digests differ


class Found(NamedTuple):
    """Some of a window's bindings."""

    reason: Reason
    weight: Weight
    rows: Array
    # For each run, the binding that each one meets there, or NOWHERE.
    meets: tuple[Array, Array] | None = None


def _met_in(side: int, rows: Array) -> tuple[Array, Array]:
    nothing = np.full(len(rows), NOWHERE)
    return (nothing, rows) if side else (rows, nothing)


class Rules:
    def __init__(self, window: Window, is_one_device: bool) -> None:
        self._window = window
        self._is_one_device = is_one_device

    def found(self) -> Iterator[Found]:
        yield from self._descriptors()
        if not self._window.is_placed_otherwise.any():
            return
        yield self._ranges()
        for side in (0, 1):
            yield self._collisions(side)
            yield from self._overwrites(side)
        yield from self._misses
        yield from self._moves()

    def shows_other_allocation(self, stored_the_same: Array) -> bool:
        """`stored_the_same` has a row for each launch."""
        window, first = self._window, self._window.first
        if not window.is_relocated.any():
            return False
        is_input = window.is_relocated & ~self._is_output
        is_input &= first.rows["reads"] | is_kind(first.rows, Kind.ADDRESS)
        # Uniforms often come from a ring of their own, which says nothing of other buffers.
        is_written = np.isin(first.rows["resource"], first.rows["resource"][self._is_output])
        is_input &= is_written | ~is_kind(first.rows, Kind.UNIFORM_BUFFER)
        for found in self._misses:
            is_input[found.rows] = False
        is_harmless = stored_the_same[first.launches]
        own, other = (each.reader for each in self._fates)
        is_harmless[own[(own == other) & (own != NOWHERE) & window.is_relocated]] = True
        return bool((is_input & is_harmless).any())

    @cached_property
    def _is_output(self) -> Array:
        marks: Array = self._window.first.is_output | self._window.second.is_output
        return marks

    @cached_property
    def _fates(self) -> list[Fates]:
        return [fates(half, self._window.has_bytes) for half in self._window.halves]

    @cached_property
    def _misses(self) -> list[Found]:
        return [self._missed_outputs(side) for side in (0, 1)]

    def _sides(self, side: int) -> tuple[Half, Half]:
        return self._window.halves[side], self._window.halves[1 - side]

    def _descriptors(self) -> Iterator[Found]:
        window = self._window
        differs = window.differs("state") & ~window.either_is(State.UNKNOWN)
        # An array may keep unused elements, whose resources may end sooner or later.
        is_stale = window.either_is(State.DESTROYED) & (window.first.rows["descriptors"] > 1)
        is_bound = window.both_are(State.BOUND)
        is_wrong = (differs & ~is_stale) | (is_bound & window.differs("array_views"))
        yield Found(Reason.STATE, Weight.DIFFERENCE, np.flatnonzero(is_wrong))
        is_other_view = is_bound & window.differs("level", "layer")
        yield Found(Reason.VIEW, Weight.DIFFERENCE, np.flatnonzero(is_other_view))

    def _ranges(self) -> Found:
        """Outputs whose range differs, unless both are known or likely to hold all stores."""
        window, (first, second) = self._window, self._window.halves
        ranges = first.rows["range"], second.rows["range"]
        shorter, longer = np.minimum(*ranges), np.maximum(*ranges)
        stored = np.maximum(first.stores.size, second.stores.size)
        # Atomics store to one element many times.
        is_too_short = (shorter < stored) & (stored <= longer) & ~first.rows["reads"]
        is_too_short &= ~window.differs("offset")
        is_explained = window.is_open_ended | is_kind(first.rows, Kind.ADDRESS)
        if not self._is_one_device:
            is_explained |= longer - shorter < _GREATEST_ALIGNMENT
        is_known = (first.stores.leading > 0) & (second.stores.leading > 0)
        is_wrong = np.where(is_known, shorter < stored, is_too_short | ~is_explained)
        is_wrong &= window.has_bytes & self._is_output & (shorter != longer)
        return Found(Reason.RANGE, Weight.DIFFERENCE, np.flatnonzero(is_wrong))

    def _collisions(self, side: int) -> Found:
        """Two bindings of one launch overlap, and in the other run they lie clear of each other."""
        own, other = self._sides(side)
        # An address that is not stored through may be a mere base or limit.
        chosen = self._window.has_bytes & (self._is_output | ~is_kind(own.rows, Kind.ADDRESS))
        outputs, met = collisions(own, chosen)
        apart = other.starts[outputs] - other.starts[met]
        is_new = apart != own.starts[outputs] - own.starts[met]
        is_new &= ~np.isin(outputs, collisions(other, chosen)[0])
        is_new |= other.memory[outputs] != other.memory[met]
        return Found(Reason.OVERLAP, Weight.DIFFERENCE, outputs[is_new], _met_in(side, met[is_new]))

    def _in_one_submit(self, earlier: Array, later: Array) -> Array:
        """Whether both runs have the two launches in this order, with no time for the host."""
        marks = np.ones(len(earlier), bool)
        for half in self._window.halves:
            submits = half.of_launch("submit")
            marks &= submits[earlier] == submits[later]
            marks &= half.order[earlier] < half.order[later]
        return marks

    def _overwrites(self, side: int) -> Iterator[Found]:
        """An output lands on one that nothing has read, and in the other run it does not."""
        (own, other), overwriters = self._sides(side), self._fates[side].overwriter
        # What its own launch reads may be scratch memory.
        lost = np.flatnonzero((overwriters != NOWHERE) & ~own.rows["reads"])
        lost = lost[self._in_one_submit(lost, overwriters[lost])]
        lost = lost[~overlap(other, lost, overwriters[lost], other.extents)]
        # An output that is not needed is dead at once, but an allocator would reuse its start.
        is_inside = own.starts[overwriters[lost]] > own.starts[lost]
        for weight, chosen in ((Weight.DIFFERENCE, is_inside), (Weight.DOUBTFUL, ~is_inside)):
            meets = _met_in(side, lost[chosen])
            yield Found(Reason.OVERWRITE, weight, overwriters[lost[chosen]], meets)

    def _missed_outputs(self, side: int) -> Found:
        """The first reader of an output, which in the other run does not reach it.

        Under another allocator the output may be dead, and a copy may have filled its place.
        """
        (own, other), readers = self._sides(side), self._fates[side].reader
        outputs = np.flatnonzero(readers != NOWHERE)
        outputs = outputs[own.starts[outputs] == own.starts[readers[outputs]]]
        outputs = outputs[self._in_one_submit(outputs, readers[outputs])]
        lengths = np.where(other.rows["reads"], other.rows["range"], other.extents)
        outputs = outputs[~overlap(other, outputs, readers[outputs], lengths)]
        return Found(Reason.SOURCE, Weight.DOUBTFUL, readers[outputs], _met_in(side, outputs))

    def _moves(self) -> Iterator[Found]:
        window, (own, other) = self._window, self._fates
        is_reuse = (own.is_reuse | other.is_reuse) & ~window.first.rows["reads"]
        is_other = window.likeness.is_other | window.is_in_input_once
        yield from self._moved_outputs(Reason.BUFFER, is_other, is_reuse)
        may_be_other = (window.likeness.is_sibling | window.likeness.is_renamed) & ~is_other
        yield from self._moved_outputs(Reason.BUFFER, may_be_other, is_explained=may_be_other)
        is_moved = window.has_bytes & window.differs("offset")
        is_moved |= window.is_buffer_array & window.differs("array_ranges")
        # Another device has other alignments, and so other offsets.
        is_explained = is_reuse | (not self._is_one_device)
        yield from self._moved_outputs(Reason.OFFSET, is_moved, is_explained)

    def _moved_outputs(
        self, reason: Reason, is_moved: Array, is_explained: Array
    ) -> Iterator[Found]:
        own, other = self._fates
        is_read = (own.reader != NOWHERE) & (other.reader != NOWHERE)
        for weight, marks in (
            (Weight.DOUBTFUL, ~is_explained & ~is_read),
            (Weight.DOUBTFUL_BUT_READ, ~is_explained & is_read),
            (Weight.UNCONFIRMED, is_explained & ~is_read),
        ):
            yield Found(reason, weight, np.flatnonzero(is_moved & self._is_output & marks))
