"""Reads what the table of `wire/descriptor_tables.py` says of this launch's descriptors.

Only the elements of arrays are looked up after the invocation has started.
"""

from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.launch_table import LaunchTable
from gpusonde.passes.device.memory import QUAD_WORDS
from gpusonde.passes.device.saturating import least
from gpusonde.spirv.analysis.descriptor_slots import DescriptorSlots, Slot
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.values import Bool, UInt
from gpusonde.wire.descriptor_tables import (
    NIBBLE_BITS,
    NIBBLES_PER_WORD,
    Status,
)

_NIBBLE_MASK = (1 << NIBBLE_BITS) - 1
# In each nibble of a word, the bits of a status that is in doubt or must not be used.
_FAULT_BITS = (Status.IN_DOUBT | Status.PAST_THE_END) * 0x1111_1111


class Limits(NamedTuple):
    """Of the launches that share this one's number."""

    least: UInt
    most: UInt


class Entry(NamedTuple):
    status: UInt
    range: Limits | None = None  # in bytes, of a uniform buffer


class DescriptorTable:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter) -> None:
        self._code = emitter.code
        self._layout = DescriptorSlots.of(emitter.editor.module).record
        self._table = emitter.helper(LaunchTable)
        self._words = self._table.record(self._layout.key, self._layout.size)

    def exists(self) -> Bool:
        return self._table.exists()

    def single(self, slot: Slot) -> Entry:
        word, nibble = divmod(self._layout.nibbles[slot], NIBBLES_PER_WORD)
        status = (self._words[word].load() >> nibble * NIBBLE_BITS) & _NIBBLE_MASK
        return Entry(status, _limits(*self._words_of(slot)) if slot.uniform_bytes else None)

    def length(self, array: Slot) -> Limits:
        return _limits(*self._words_of(array)[:2])

    def stand_in(self, array: Slot) -> UInt:
        return self._words_of(array)[2]

    def element(self, array: Slot, index: UInt) -> Entry:
        listing = self._words_of(array)[3:]
        if not array.uniform_bytes:
            return Entry(self._find_nibble(index, *listing))
        status, *limits = self._code.components(self._find_quad(index, *listing), 3)
        return Entry(status, _limits(*limits))

    def has_any_fault(self) -> Bool:
        """Whether some descriptor of the shader may be one that it must not use."""
        layout = self._layout
        words = [self._words[place].load() & _FAULT_BITS for place in layout.nibble_words]
        for slot in layout.slots:
            if slot.length:
                not_least, _, _, place, _, _ = self._words_of(slot)
                words += [not_least, place]
        return reduce(or_, words) != 0

    def _words_of(self, slot: Slot) -> list[UInt]:
        return [self._words[place].load() for place in self._layout.words[slot]]

    @cached_property
    def _find_nibble(self) -> Function:
        code = self._code
        with code.function() as find:
            index, place, first, last_entry = find.words(4)
            status = code.local(0)
            with code.when((place != 0) & (index >= first)):
                entry = least(index - first, last_entry)
                word = self._table.word(place + entry // NIBBLES_PER_WORD)
                status.store((word >> entry % NIBBLES_PER_WORD * NIBBLE_BITS) & _NIBBLE_MASK)
            find.result = status.load()
        return find

    @cached_property
    def _find_quad(self) -> Function:
        code = self._code
        with code.function() as find:
            index, place, _, last_entry = find.words(4)
            found = code.local(code.null(code.editor.uvec(3)))
            with code.when(place != 0):
                quad = self._table.quad(place + least(index, last_entry) * QUAD_WORDS)
                found.store(code.vector(quad[:3]))
            find.result = found.load()
        return find


def _limits(not_least: UInt, not_most: UInt) -> Limits:
    return Limits(~not_least, ~not_most)
