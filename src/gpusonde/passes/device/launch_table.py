"""Reads the table of `wire/descriptor_tables.py`, which the collector makes for each batch.

An invocation loads its shader's records once, as it starts. With no table, or no such record in it,
all their words stay zero.
"""

from functools import partial

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.memory import QUAD_WORDS
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.spirv.ir.spec import MemoryAccess, Op
from gpusonde.spirv.ir.values import Bool, UInt, Variable, Word
from gpusonde.wire.descriptor_tables import TABLE_PLACE_BITS, TABLE_WORDS
from gpusonde.wire.ring import LAST_NUMBER, WORD_BYTES

Record = dict[int, Variable[UInt]]  # by each word's place


class LaunchTable:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._workspace = emitter.helper(WorkspaceMemory)
        self._start = emitter.variable()
        emitter.at_start.append(lambda start: self._start.store(start.table[0]))

    def exists(self) -> Bool:
        return self._start.load() != 0

    def record(self, key: int, size: int) -> Record:
        """Returns the words after the key."""
        words = {place: self._emitter.variable() for place in range(1, size)}
        self._emitter.at_start.append(partial(self._load_record, key, size, words))
        return words

    def word(self, place: UInt) -> UInt:
        pointer = self._workspace.word(self._in_workspace(place)).pointer
        return self._code.uint(Op.Load, pointer, MemoryAccess.Aligned, WORD_BYTES)

    def quad(self, place: Word) -> list[UInt]:
        return self._workspace.load_quad(self._in_workspace(place) // QUAD_WORDS)

    def _load_record(self, key: int, size: int, variables: Record, start: Start) -> None:
        code, (table_start, directory_base) = self._code, start.table
        for each in variables.values():
            each.store(0)
        with code.when(table_start != 0):
            index = self.word(directory_base + (start.marker & LAST_NUMBER))
            length = (index >> TABLE_PLACE_BITS) + 1
            record = self.word(index + code.word(key) % length)
            places = range(0, size, QUAD_WORDS)
            words = [word for place in places for word in self.quad(record + place)]
            is_own = words[0] == key
            for place, each in variables.items():
                each.store(is_own.select(words[place], 0))

    def _in_workspace(self, place: Word) -> UInt:
        """No place leaves the table, even while another queue writes that."""
        return self._start.load() + (place & TABLE_WORDS - 1)
