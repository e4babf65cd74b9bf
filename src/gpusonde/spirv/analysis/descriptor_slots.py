"""What a shader must be told about its descriptors, and where its record in a table has that."""

import zlib
from ctypes import sizeof
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.wire.descriptor_tables import NIBBLES_PER_WORD, NO_LIMIT, ArrayWords, RangeWords
from gpusonde.wire.ring import WORD_BYTES

DESCRIPTOR_CLASSES = (
    StorageClass.Uniform,
    StorageClass.StorageBuffer,
    StorageClass.UniformConstant,
)


class Slot(NamedTuple):
    """A binding, as one variable sees it. A size that the module does not fix is `NO_LIMIT`."""

    set: int
    binding: int
    length: int  # of its array, or 0 for a single descriptor
    uniform_bytes: int  # of its block, or 0 if it is no uniform buffer


@dataclass(frozen=True)
class RecordLayout:
    """One shader's record; see `wire/descriptor_tables.py`."""

    key: int  # never 0
    slots: tuple[Slot, ...]

    @cached_property
    def nibbles(self) -> dict[Slot, int]:
        """The place of each single descriptor's, in nibbles from the record's start."""
        single = (each for each in self.slots if not each.length)
        return {each: place for place, each in enumerate(single, NIBBLES_PER_WORD)}

    @cached_property
    def words(self) -> dict[Slot, range]:
        """The places of the words of each array and of each uniform buffer."""
        places, start = {}, self.nibble_words.stop
        for each in self.slots:
            if each.length or each.uniform_bytes:
                end = start + sizeof(ArrayWords if each.length else RangeWords) // WORD_BYTES
                places[each], start = range(start, end), end
        return places

    @property
    def nibble_words(self) -> range:
        return range(1, 1 + -(-len(self.nibbles) // NIBBLES_PER_WORD))

    @cached_property
    def size(self) -> int:
        return max((each.stop for each in self.words.values()), default=self.nibble_words.stop)


class DescriptorSlots(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._decorations = Decorations.of(module)
        self.by_variable = {
            each.result: self._slot(each, place)
            for each in module.all(Op.Variable)
            if each.storage_class in DESCRIPTOR_CLASSES
            and (place := self._decorations.binding(each.result))
        }
        slots = tuple(sorted(set(self.by_variable.values())))
        self.record = RecordLayout(zlib.crc32(module.words) or 1, slots)

    def _slot(self, variable: Instruction, place: tuple[int, int]) -> Slot:
        module, length = self.module, 0
        kind = module.types[module.pointee(variable.result_type)]
        if kind.opcode in ARRAYS:
            length = self._length(kind.length) if kind.opcode == Op.TypeArray else NO_LIMIT
            kind = module.types[kind.part_type]
        is_block = Decoration.Block in self._decorations.on(kind.result)
        is_uniform = is_block and variable.storage_class == StorageClass.Uniform
        return Slot(*place, length, self._block_bytes(kind) if is_uniform else 0)

    def _block_bytes(self, block: Instruction) -> int:
        if any(self.module.types[e].opcode == Op.TypeRuntimeArray for e in block.member_types):
            return NO_LIMIT
        return min(Layouts.of(self.module).size(block.result, self._length), NO_LIMIT)

    def _length(self, constant: int) -> int:
        return self.module.known_constant(constant) or NO_LIMIT
