"""Tells whether an access lies within the range that is bound to its storage buffer.

A shader can ask only for the length of a runtime array. So each buffer gets a second variable on
the same binding, which sees all of it as an array of words.
"""

from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, Path
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value
from gpusonde.wire.ring import WORD_BYTES


def is_in_block(module: Module, path: Path, decoration: int) -> bool:
    """Before SPIR-V 1.3, only this decoration tells a storage buffer from a uniform buffer."""
    blocks = Decorations.of(module).targets(decoration)
    return path.pointee in blocks or any(step.container.result in blocks for step in path.steps)


class BoundRanges:
    def __init__(self, emitter: Emitter, non_uniform: NonUniformDescriptors) -> None:
        self._non_uniform = non_uniform
        self._emitter = emitter
        module = self._module = emitter.editor.module
        self._layouts = Layouts.of(module)
        self._binding_of = Decorations.of(module).binding
        self._aliases: dict[int, tuple[int, int]] = {}  # a variable and its block, by the original

    def covers(self, path: Path) -> bool:
        if path.root.opcode != Op.Variable or not self._binding_of(path.variable):
            return False
        is_new_style = path.storage == StorageClass.StorageBuffer
        return is_new_style or is_in_block(self._module, path, Decoration.BufferBlock)

    def has_padding(self, array: int) -> bool:
        """Then the range may hold an element that the array's length, rounded down, leaves out."""
        stride, part = self._layouts.element(Layout(array))
        return self._layouts.size(part.type_id) < stride

    def measure(self, path: Path, indexes: list[Value]) -> tuple[Bool, UInt, UInt]:
        """Returns whether the access fits, the byte at which it ends, and the range's size.

        `indexes` are the path's. One that chooses a descriptor must have been made safe.
        """
        code = self._emitter.code
        if path.variable not in self._aliases:
            self._aliases[path.variable] = self._add_alias(path)
        alias, block = self._aliases[path.variable]
        if self._declared(path).opcode in ARRAYS:
            pointer_type = code.editor.pointer(path.storage, block)
            descriptor = index_word(indexes[0]) if indexes else code.word(0)
            words = self._non_uniform.element_length(
                alias, pointer_type, descriptor, 0, path.pointer
            )
        else:
            words = code.uint(Op.ArrayLength, alias, 0)
        end = position_of(code, path.pointer).offset + self._layouts.size(path.pointee)
        # Bytes of a last word that is not whole cannot be seen, and get the benefit of the doubt.
        return end // WORD_BYTES <= words, end, words * WORD_BYTES

    def _declared(self, path: Path) -> Instruction:
        return self._module.types[self._module.pointee(path.root.result_type)]

    def _add_alias(self, path: Path) -> tuple[int, int]:
        emitter, editor, declared = self._emitter, self._emitter.editor, self._declared(path)
        is_old_style = path.storage == StorageClass.Uniform
        kind = Decoration.BufferBlock if is_old_style else Decoration.Block
        whole = block = emitter.memory.array_block(editor.uint, WORD_BYTES, kind)
        editor.decorate_member(block, 0, Decoration.NonWritable)
        if declared.opcode in ARRAYS:
            _, *length = declared.inputs
            whole = editor.distinct_type(declared.opcode, block, *length)
        alias = emitter.variable_of(whole, path.storage).id
        binding = self._binding_of(path.variable)
        assert binding
        editor.decorate(alias, Decoration.DescriptorSet, binding[0])
        editor.decorate(alias, Decoration.Binding, binding[1])
        return alias, block
