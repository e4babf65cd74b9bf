"""Tells whether an access lies within the range that is bound to its storage buffer.

A shader can ask only for the length of a runtime array. So each buffer gets a second variable on
the same binding, which sees all of it as an array of words.
"""

from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.buffer_lengths import BufferLengths, declared_type, is_in_bound_buffer
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.saturating import LARGEST
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, Path
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Value
from gpusonde.wire.ring import WORD_BYTES


class BoundRanges:
    def __init__(
        self, emitter: Emitter, non_uniform: NonUniformDescriptors, lengths: BufferLengths
    ) -> None:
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

    def measure(self, path: Path, indexes: list[Value]) -> tuple[Bool, UInt, UInt]:
        """Returns whether the access fits, the byte at which it ends, and the range's size.

        `indexes` are the path's. One that chooses a descriptor must have been made safe.
        """
        code = self._emitter.code
        alias, block = self._lengths.alias(path, WORD_BYTES)
        if declared_type(self._module, path).opcode in ARRAYS:
            pointer_type = code.editor.pointer(path.storage, block)
            descriptor = index_word(indexes[0]) if indexes else code.word(0)
            words = self._non_uniform.element_length(
                alias, pointer_type, descriptor, 0, path.pointer
            )
        else:
            words = code.uint(Op.ArrayLength, alias, 0)
        end = position_of(code, path.pointer).offset + self._layouts.size(path.pointee)
        # Bytes of a last word that is not whole cannot be seen, and get the benefit of the doubt.
        fits, size = end // WORD_BYTES <= words, words * WORD_BYTES
        if self._lengths.may_be_large:
            is_large = self._lengths.overflows(path, next(iter(indexes), None), 1)
            return fits | is_large, end, is_large.select(LARGEST, size)
        return fits, end, size
