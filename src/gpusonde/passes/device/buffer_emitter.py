"""Writes records to a buffer that the engine binds, in the layout of SPIRV-Tools 2023.1."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from gpusonde.events.sites import Site
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.entry import Prologue
from gpusonde.passes.device.memory import SharedWord
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Module, ModuleError
from gpusonde.spirv.ir.spec import Decoration, Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Word
from gpusonde.wire import bound_buffer
from gpusonde.wire.ring import WORD_BYTES

_LAYOUT = bound_buffer.LAYOUTS[bound_buffer.WRITTEN_LAYOUT]


@dataclass(frozen=True)
class BufferTarget:
    set: int = bound_buffer.DEFAULT_SET
    binding: int = bound_buffer.DEFAULT_BINDING
    shader_id: int = bound_buffer.DEFAULT_SHADER_ID


def record_key(module: Module, site: Site) -> tuple[int, int]:
    """The words by which a record names its site: its ordinal and its format's id."""
    return site.instruction, module.instructions[site.instruction].arguments[0]


class BufferEmitter(Emitter):
    def __init__(self, editor: Editor, target: BufferTarget) -> None:
        super().__init__(editor)
        _require_free(editor.module, target)
        self._target = target
        self._writers: dict[int, Function] = {}
        self._stage_words = [self.variable() for _ in range(4)]
        # The StorageBuffer class would need an extension before SPIR-V 1.3.
        is_modern = editor.module.version >= (1, 3)
        self._storage = StorageClass.StorageBuffer if is_modern else StorageClass.Uniform
        kind = Decoration.Block if is_modern else Decoration.BufferBlock
        block = self.memory.array_block(editor.uint, WORD_BYTES, kind)
        self._buffer = self.variable_of(block, self._storage)
        editor.decorate(self._buffer.id, Decoration.DescriptorSet, target.set)
        editor.decorate(self._buffer.id, Decoration.Binding, target.binding)

    def _call_writer(self, site: Site, words: Sequence[UInt]) -> None:
        if len(words) not in self._writers:
            self._writers[len(words)] = self._add_writer(len(words))
        self._writers[len(words)](*record_key(self.editor.module, site), *words)

    def _write_prologue(self, prologue: Prologue) -> None:
        words: list[Word] = [
            prologue.model,
            *prologue.identity(partial(self.code.uint, Op.Bitcast)),
        ]
        for variable, word in zip(self._stage_words, words, strict=True):
            variable.store(word)

    def _add_writer(self, value_words: int) -> Function:
        code, length = self.code, _LAYOUT.format_word + 1 + value_words
        with code.function() as writer:
            ordinal, *format_and_values = writer.words(2 + value_words)
            # The counter goes on growing when the buffer is full, so it tells how much was wanted.
            used = self._word(_LAYOUT.counter).atomic_add(length)
            start = used + (_LAYOUT.counter + 1)
            end, size = start + length, code.uint(Op.ArrayLength, self._buffer, 0)
            has_not_wrapped = used < end
            with code.when(has_not_wrapped & (end <= size)):
                stage = [each.load() for each in self._stage_words]
                words: list[Word] = [
                    length,
                    self._target.shader_id,
                    ordinal,
                    *stage,
                    *format_and_values,
                ]
                for index, word in enumerate(words):
                    self._word(start + index).store(word)
        return writer

    def _word(self, index: Word) -> SharedWord:
        code, pointer = self.code, self.editor.pointer(self._storage, self.editor.uint)
        chain = code.op(Op.AccessChain, pointer, self._buffer, code.word(0), code.word(index))
        return SharedWord(self.memory, chain)


def _require_free(module: Module, target: BufferTarget) -> None:
    decorations = Decorations.of(module)
    if (target.set, target.binding) in map(
        decorations.binding, decorations.targets(Decoration.Binding)
    ):
        raise ModuleError(
            f"it already uses set {target.set}, binding {target.binding}; "
            "choose another with --set or --binding"
        )
