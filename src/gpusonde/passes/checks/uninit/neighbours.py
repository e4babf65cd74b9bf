"""Adds code that compares the words in and around a loaded value with the pattern.

It must read nothing that could fault. A storage buffer is read through a second variable on its
binding, within its length. At a device address it stays in the aligned 16 bytes around the value,
which lie in the same page.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.passes.device.addresses import address_of, has_known_address
from gpusonde.passes.device.buffer_lengths import BufferLengths, is_in_bound_buffer
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks.marks import ALL_BITS, as_bits
from gpusonde.passes.device.memory import QUAD_BYTES, Region
from gpusonde.passes.device.offsets import position_of
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.positions import derive_position
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Decoration, MemoryAccess, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.unwritten import UNWRITTEN_WORD


class Place(NamedTuple):
    """Where a value lies."""

    low: UInt  # its offset in the bound range, or the low word of its address
    high: UInt  # its descriptor's index in an array, or the high word of its address


def has_neighbours(module: Module, read: Access, may_alias: bool) -> bool:
    """Whether it reads a scalar or a vector in one piece, whose surroundings can be read too."""
    path, kind = read.path, module.types[read.instruction.result_type]
    if kind.opcode not in (Op.TypeInt, Op.TypeFloat, Op.TypeVector):
        return False
    if derive_position(module, path.pointer).layout.component_stride:
        return False
    if path.storage == StorageClass.PhysicalStorageBuffer:
        return has_known_address(module, path.pointee)
    return may_alias and is_in_bound_buffer(module, path)


class Neighbours:
    def __init__(self, emitter: Emitter, lengths: BufferLengths) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.code.module
        self._lengths = lengths

    def place(self, path: Path) -> Place:
        code = self._code
        if path.storage == StorageClass.PhysicalStorageBuffer:
            return Place(*code.components(address_of(code.value(path.pointer)), 2))
        position = position_of(code, path.pointer)
        descriptor = code.word(0) if position.descriptor is None else position.descriptor
        return Place(position.offset, descriptor)

    def matches(self, path: Path, place: Place, count: int, wanted: Sequence[int]) -> UInt:
        """Returns a bit for each `wanted` word that holds the pattern.

        Word 0 is the one before the value, and word `count + 1` the one after it.
        """
        if path.storage == StorageClass.PhysicalStorageBuffer:
            return as_bits(zip(wanted, self._at_address(place, count, wanted), strict=True))
        code, (buffer, block) = self._code, self._lengths.alias(path, WORD_BYTES)
        if derive_position(self._module, path.pointer).descriptor:
            buffer = self._chain(path, block, buffer, place.high)
        length, matches = code.uint(Op.ArrayLength, buffer, 0), []
        for word in wanted:
            index = place.low // WORD_BYTES + word - 1
            is_inside = index < length
            # A branch would take far longer to compile. A range has at least a part of word 0.
            safe = is_inside.select(index, 0)
            pointer = self._chain(path, code.editor.uint, buffer, code.word(0), safe)
            is_pattern = code.uint(Op.Load, pointer) == UNWRITTEN_WORD
            # A range of one word has to be judged by that alone.
            matches.append(is_pattern & (is_inside | (length == 1)))
        return as_bits(zip(wanted, matches, strict=True))

    def _chain(self, path: Path, pointee: int, base: int, *indexes: UInt) -> int:
        code = self._code
        pointer = code.op(
            Op.AccessChain, code.editor.pointer(path.storage, pointee), base, *indexes
        )
        is_in_array = derive_position(self._module, path.pointer).descriptor
        if is_in_array and Capability.ShaderNonUniform in self._module.capabilities:
            code.editor.decorate(pointer.id, Decoration.NonUniform)
        return pointer.id

    def _at_address(self, place: Place, count: int, wanted: Sequence[int]) -> list[Bool]:
        code, start = self._code, place.low & ALL_BITS - (WORD_BYTES - 1)
        block = code.vector([start & ALL_BITS - (QUAD_BYTES - 1), place.high])
        region, first = (
            Region(self._emitter.memory, lambda: block),
            start % QUAD_BYTES // WORD_BYTES,
        )
        is_safe = {0: first != 0, count + 1: (first + count) % (QUAD_BYTES // WORD_BYTES) != 0}
        matches = []
        for word in wanted:
            is_inside = is_safe.get(word, code.boolean(True))
            pointer = region.word(is_inside.select(first + word - 1, first)).pointer
            loaded = code.uint(Op.Load, pointer, MemoryAccess.Aligned, WORD_BYTES)
            matches.append(is_inside & (loaded == UNWRITTEN_WORD))
        return matches
