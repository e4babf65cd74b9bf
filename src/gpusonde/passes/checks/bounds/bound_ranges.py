"""Tells whether an access lies within the range that is bound to its storage buffer.

A shader can ask only for the length of a runtime array. So each buffer gets a second variable on
the same binding, which sees all of it as an array of words.
"""

from gpusonde.passes.bindings import Bindings
from gpusonde.passes.checks.bounds.non_uniform import NonUniformDescriptors
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.offsets import Layout, Layouts
from gpusonde.spirv.analysis.accesses import Path
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.wire.ring import WORD_BYTES

_ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)


class BoundRanges:
    def __init__(self, emitter: Emitter, non_uniform: NonUniformDescriptors) -> None:
        self._non_uniform = non_uniform
        self._emitter = emitter
        module = self._module = emitter.editor.module
        self._layouts = Layouts(module)
        self._bindings = Bindings(module)
        self._old_style_blocks = {
            e.operands[0]
            for e in module.all(Op.Decorate)
            if e.operands[1] == Decoration.BufferBlock
        }
        self._aliases: dict[int, tuple[int, int]] = {}  # a variable and its block, by the original

    def covers(self, path: Path) -> bool:
        if path.root.opcode != Op.Variable or not self._bindings.behind(path.variable):
            return False
        containers = {step.container.operands[0] for step in path.steps} | {path.pointee}
        is_old_style = not containers.isdisjoint(self._old_style_blocks)
        return path.storage == StorageClass.StorageBuffer or is_old_style

    def has_padding(self, array: int) -> bool:
        """Then the range may hold an element that the array's length, rounded down, leaves out."""
        stride, part = self._layouts.element(Layout(array))
        return self._layouts.size(part.type_id) < stride

    def measure(self, code: Code, path: Path, descriptor: int) -> list[int]:
        """Returns whether the access fits, the byte at which it ends, and the range's size.

        `descriptor` is the path's first index, made safe, as a word.
        """
        editor = code.editor
        if path.variable not in self._aliases:
            self._aliases[path.variable] = self._add_alias(path)
        alias, block = self._aliases[path.variable]
        if self._declared(path).opcode in _ARRAYS:
            pointer_type = editor.pointer(path.storage, block)
            words = self._non_uniform.element_length(
                code, alias, pointer_type, descriptor, 0, path.pointer
            )
        else:
            words = code.uint(Op.ArrayLength, alias, 0)
        offset = self._layouts.follow(code, path.pointer).offset
        end = code.by(Op.IAdd, offset, self._layouts.size(path.pointee))
        # Bytes of a last word that is not whole cannot be seen, and get the benefit of the doubt.
        fits = code.test(Op.ULessThanEqual, code.by(Op.UDiv, end, WORD_BYTES), words)
        return [fits, end, code.by(Op.IMul, words, WORD_BYTES)]

    def _declared(self, path: Path) -> Instruction:
        return self._module.types[self._module.pointee(path.root.operands[0])]

    def _add_alias(self, path: Path) -> tuple[int, int]:
        emitter, editor, declared = self._emitter, self._emitter.editor, self._declared(path)
        is_old_style = path.storage == StorageClass.Uniform
        kind = Decoration.BufferBlock if is_old_style else Decoration.Block
        whole = block = emitter.array_block(editor.uint, WORD_BYTES, kind)
        editor.decorate_member(block, 0, Decoration.NonWritable)
        if declared.opcode in _ARRAYS:
            whole = editor.distinct_type(declared.opcode, block, *declared.operands[2:])
        alias, binding = emitter.variable(whole, path.storage), self._bindings.behind(path.variable)
        assert binding
        editor.decorate(alias, Decoration.DescriptorSet, binding[0])
        editor.decorate(alias, Decoration.Binding, binding[1])
        return alias, block
