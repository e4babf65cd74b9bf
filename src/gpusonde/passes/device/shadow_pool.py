"""Takes and frees shadows in the workspace's two pools, which `wire/workspace.py` lays out.

A shadow is a run of units whose bits lie in one word of `taken_units`, so one atomic takes it.
Shaders with shadows of any sizes can share a pool, since the bits say what is in use.

Extra workgroups take only a pool's spare units, and required ones of the same run take only the
others. So no number of extra ones can leave a required one without a shadow.
"""

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.memory import Fields, SharedWord
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Word
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.workspace import (
    LARGE_SPARE_UNITS,
    LARGE_UNIT_WORDS,
    LARGE_UNITS,
    MOST_SHADOW_UNITS,
    SHADOWS_OFFSET,
    SMALL_SPARE_UNITS,
    SMALL_UNIT_WORDS,
    SMALL_UNITS,
    Workspace,
)

# A shadow's number is that of its first unit, from 1. The large pool's come after the small one's.
NUMBER_BITS = (SMALL_UNITS + LARGE_UNITS).bit_length()
# Places are tried in turn, so the next is the one that was taken longest ago. If so many of those
# are in use the pool is as good as full, and going through all would hold the device up.
_MOST_TRIES = 64
# On a GPU the spare units are full for most of a large launch.
_MOST_SPARE_TRIES = 4


class ShadowPool:
    """For the shadows of one size. A driver folds all that follows from that."""

    def __init__(self, emitter: Emitter, words: UInt) -> None:
        self._code = emitter.code
        self._workspace = emitter.helper(WorkspaceMemory)
        self._is_small = words <= MOST_SHADOW_UNITS * SMALL_UNIT_WORDS
        self._first_unit = self._is_small.select(0, SMALL_UNITS)
        self._unit_words = self._is_small.select(SMALL_UNIT_WORDS, LARGE_UNIT_WORDS)
        units = (words - 1) // self._unit_words + 1
        self._units = (units < MOST_SHADOW_UNITS).select(units, MOST_SHADOW_UNITS)

    def take(self, is_wanted: Bool, is_extra: Bool | None) -> UInt:
        """Returns the number of a shadow that was free, or 0.

        `is_extra` is None where no workgroup is, and then any unit will do.
        """
        code = self._code
        number, tries = code.local(0), code.local(0)
        in_word = code.word(MOST_SHADOW_UNITS) // self._units
        first, units = self._first_unit, self._is_small.select(SMALL_UNITS, LARGE_UNITS)
        cursor: Word = Workspace.next_place.offset // WORD_BYTES
        most_tries: Word = _MOST_TRIES
        if is_extra is not None:
            spare = self._is_small.select(SMALL_SPARE_UNITS, LARGE_SPARE_UNITS)
            first += is_extra.select(units - spare, 0)
            units = is_extra.select(spare, units - spare)
            cursor = is_extra.select(Workspace.next_spare_place.offset // WORD_BYTES, cursor)
            most_tries = is_extra.select(_MOST_SPARE_TRIES, _MOST_TRIES)
        words = units // MOST_SHADOW_UNITS
        with code.repeat(lambda: is_wanted & (tries.load() < most_tries) & (number.load() == 0)):
            place = self._workspace.word(cursor).atomic_add(1)
            unit = place // in_word % words * MOST_SHADOW_UNITS + place % in_word * self._units
            unit += first
            word, bits = self._bits(unit)
            in_use = word.atomic(Op.AtomicOr, bits) & bits
            with code.when(in_use != 0):
                # Some may have been free, if a shadow of another size has the others.
                word.atomic(Op.AtomicAnd, ~(bits ^ in_use))
            number.store((in_use == 0).select(unit + 1, 0))
            tries.store(tries.load() + 1)
        return number.load()

    def free(self, number: UInt) -> None:
        word, bits = self._bits(number - 1)
        word.atomic(Op.AtomicAnd, ~bits)

    def start_of(self, number: UInt) -> UInt:
        """Returns the word of the workspace at which a shadow begins."""
        small = SHADOWS_OFFSET // WORD_BYTES
        pool = self._is_small.select(small, small + SMALL_UNITS * SMALL_UNIT_WORDS)
        return pool + (number - 1 - self._first_unit) * self._unit_words

    def _bits(self, unit: UInt) -> tuple[SharedWord, UInt]:
        """Returns where the bits of the shadow that begins at this unit are, and which they are."""
        word = Fields(self._workspace, Workspace, words=unit // MOST_SHADOW_UNITS).taken_units
        bits = ~self._code.word(0) >> MOST_SHADOW_UNITS - self._units
        return word, bits << unit % MOST_SHADOW_UNITS
