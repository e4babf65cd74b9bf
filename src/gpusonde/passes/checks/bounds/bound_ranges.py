"""Tells whether an access lies within the range that is bound to its storage buffer.

A shader can ask only for the length of a runtime array. So each buffer gets a second variable on
the same binding, which sees all of it as an array of words.
"""

from gpusonde.passes.checks.bounds.length_queries import LengthQueries
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.buffer_lengths import BufferLengths, declared_type, is_in_bound_buffer
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.saturating import LARGEST
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.values import Bool, UInt, Value
from gpusonde.wire.ring import WORD_BYTES


class BoundRanges:
    def __init__(
        self,
        emitter: Emitter,
        non_uniform: NonUniformDescriptors,
        lengths: BufferLengths,
        queries: LengthQueries,
    ) -> None:
        self._queries = queries
        self._non_uniform = non_uniform
        self._emitter = emitter
        self._lengths = lengths
        module = self._module = emitter.editor.module
        self._layouts = Layouts.of(module)

    def covers(self, path: Path) -> bool:
        return is_in_bound_buffer(self._module, path)

    def has_padding(self, array: int) -> bool:
        """Then the range may hold an element that the array's length, rounded down, leaves out."""
        stride, part = self._layouts.element(Layout(array))
        return self._layouts.size(part.type_id) < stride

    def measure(self, at: Instruction, path: Path, indexes: list[Value]) -> tuple[Bool, UInt, UInt]:
        """Returns whether the access fits, the byte at which it ends, and the range's size.

        `indexes` are the path's. One that chooses a descriptor must have been made safe.
        """
        code = self._emitter.code
        alias, block = self._lengths.alias(path, WORD_BYTES)
        if declared_type(self._module, path).opcode in ARRAYS:
            pointer_type = code.editor.pointer(path.storage, block)
            descriptor = index_word(indexes[0]) if indexes else code.word(0)
            element = (alias, pointer_type, descriptor, 0, path.pointer)
            words = self._queries.ask(at, path, lambda: self._non_uniform.element_length(*element))
        else:
            words = self._queries.of_single(path, alias, 0)
        end = position_of(code, path.pointer).offset + self._layouts.size(path.pointee)
        # Bytes of a last word that is not whole cannot be seen, and get the benefit of the doubt.
        fits, size = end // WORD_BYTES <= words, words * WORD_BYTES
        if self._lengths.may_be_large:
            first = next(iter(indexes), None)
            is_large = self._queries.ask(at, path, lambda: self._lengths.overflows(path, first, 1))
            return fits | is_large, end, is_large.select(LARGEST, size)
        return fits, end, size
