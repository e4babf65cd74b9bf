"""Writes records to a buffer that the engine binds, in the layout of SPIRV-Tools 2023.1."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gpusonde.events.sites import Site
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.entry import Prologue
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Module, ModuleError
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.wire import bound_buffer
from gpusonde.wire.ring import WORD_BYTES

_LAYOUT = bound_buffer.LAYOUTS[bound_buffer.WRITTEN_LAYOUT]
_FORMAT_OPERAND = 4


@dataclass(frozen=True)
class BufferTarget:
    set: int = bound_buffer.DEFAULT_SET
    binding: int = bound_buffer.DEFAULT_BINDING
    shader_id: int = bound_buffer.DEFAULT_SHADER_ID


def record_key(module: Module, site: Site) -> tuple[int, int]:
    """The words by which a record names its site: its ordinal and its format's id."""
    format_id = module.instructions[site.instruction].operands[_FORMAT_OPERAND]
    return site.instruction, format_id


class BufferEmitter(Emitter):
    def __init__(self, editor: Editor, target: BufferTarget) -> None:
        super().__init__(editor)
        _require_free(editor.module, target)
        self._target = target
        self._writers: dict[int, int] = {}
        self._stage_words = [self.variable(editor.uint) for _ in range(4)]
        # The StorageBuffer class would need an extension before SPIR-V 1.3.
        is_modern = editor.module.version >= (1, 3)
        self._storage = StorageClass.StorageBuffer if is_modern else StorageClass.Uniform
        kind = Decoration.Block if is_modern else Decoration.BufferBlock
        self._buffer = self.variable(self.array_block(editor.uint, WORD_BYTES, kind), self._storage)
        editor.decorate(self._buffer, Decoration.DescriptorSet, target.set)
        editor.decorate(self._buffer, Decoration.Binding, target.binding)

    def _call_writer(self, code: Code, site: Site, words: Sequence[int]) -> None:
        if len(words) not in self._writers:
            self._writers[len(words)] = self._add_writer(len(words))
        names = map(self.editor.u32, record_key(self.editor.module, site))
        code.call(self._writers[len(words)], *names, *words)

    def _write_prologue(self, prologue: Prologue) -> None:
        code = prologue.code
        words = [
            self.editor.u32(prologue.model),
            *prologue.identity(partial(code.uint, Op.Bitcast)),
        ]
        for variable, word in zip(self._stage_words, words, strict=True):
            code.do(Op.Store, variable, word)

    def _add_writer(self, value_words: int) -> int:
        editor, u32 = self.editor, self.editor.u32
        length = _LAYOUT.format_word + 1 + value_words
        with Function(editor, [editor.uint] * (2 + value_words)) as code:
            ordinal, *format_and_values = code.parameters
            # The counter goes on growing when the buffer is full, so it tells how much was wanted.
            used = self.atomic(
                code, Op.AtomicIAdd, self._word(code, u32(_LAYOUT.counter)), u32(length)
            )
            start = code.uint(Op.IAdd, used, u32(_LAYOUT.counter + 1))
            end, size = (
                code.uint(Op.IAdd, start, u32(length)),
                code.uint(Op.ArrayLength, self._buffer, 0),
            )
            has_not_wrapped = code.test(Op.ULessThan, used, end)
            with code.when(
                code.test(Op.LogicalAnd, has_not_wrapped, code.test(Op.ULessThanEqual, end, size))
            ):
                stage = [code.uint(Op.Load, variable) for variable in self._stage_words]
                words = [
                    u32(length),
                    u32(self._target.shader_id),
                    ordinal,
                    *stage,
                    *format_and_values,
                ]
                for index, word in enumerate(words):
                    self._store(code, self._word(code, code.uint(Op.IAdd, start, u32(index))), word)
        return code.id

    def _word(self, code: Code, index: int) -> int:
        pointer = self.editor.pointer(self._storage, self.editor.uint)
        return code.value(Op.AccessChain, pointer, self._buffer, self.editor.u32(0), index)


def _require_free(module: Module, target: BufferTarget) -> None:
    in_set, at_binding = (
        {each.operands[0] for each in module.all(Op.Decorate) if each.operands[1:] == wanted}
        for wanted in ([Decoration.DescriptorSet, target.set], [Decoration.Binding, target.binding])
    )
    if in_set & at_binding:
        raise ModuleError(
            f"it already uses set {target.set}, binding {target.binding}; "
            "choose another with --set or --binding"
        )
