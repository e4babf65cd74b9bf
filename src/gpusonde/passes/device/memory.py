"""Device memory of gpusonde's own, which other invocations and the host use at the same time.

All atomics are relaxed. Inside a divergent loop, an acquire or a release stops invocations early on
lavapipe 22.3, which changes the program's results.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.spec import (
    Capability,
    Decoration,
    MemoryAccess,
    MemorySemantics,
    Op,
    Scope,
    StorageClass,
)
from gpusonde.spirv.ir.values import UInt, Value, Word
from gpusonde.wire.ring import WORD_BYTES

QUAD_WORDS = 4
QUAD_BYTES = QUAD_WORDS * WORD_BYTES
_PHYSICAL = StorageClass.PhysicalStorageBuffer


class Memory:
    """What the accesses of one module have in common."""

    def __init__(self, code: Builder) -> None:
        self.code = code
        self._is_explicit = code.module.has_vulkan_memory_model
        # Under the Vulkan memory model, Device scope would need one more feature.
        self.scope = code.word(Scope.QueueFamily if self._is_explicit else Scope.Device)

    def array_block(self, element: int, stride: int, kind: int = Decoration.Block) -> int:
        """Returns the type of a buffer that holds one array, whose writes other agents can see."""
        editor = self.code.editor
        array = editor.distinct_type(Op.TypeRuntimeArray, element)
        block = editor.distinct_type(Op.TypeStruct, array)
        editor.decorate(array, Decoration.ArrayStride, stride)
        editor.decorate(block, kind)
        editor.decorate_member(block, 0, Decoration.Offset, 0)
        if not self._is_explicit:
            editor.decorate_member(block, 0, Decoration.Coherent)
        return block

    @cached_property
    def words_block(self) -> int:
        return self.array_block(self.code.editor.uint, WORD_BYTES)

    @cached_property
    def long_type(self) -> int:
        return self.code.editor.type(Op.TypeInt, 64, 0)

    @cached_property
    def longs_block(self) -> int:
        return self.array_block(self.long_type, 2 * WORD_BYTES)

    @cached_property
    def quads_block(self) -> int:
        return self.array_block(self.code.editor.uvec(QUAD_WORDS), QUAD_BYTES)

    def store(self, pointer: Value, value: Value, alignment: int) -> None:
        if self._is_explicit:
            available = MemoryAccess.MakePointerAvailable | MemoryAccess.NonPrivatePointer
            access = (MemoryAccess.Aligned | available, alignment, self.scope)
            self.code.do(Op.Store, pointer, value, *access)
        else:
            self.code.do(Op.Store, pointer, value, MemoryAccess.Aligned, alignment)


class SharedWord:
    """A pointer to one word. An atomic that changes the word returns what it held before."""

    def __init__(self, memory: Memory, pointer: Value) -> None:
        self._memory = memory
        self._code = memory.code
        self.pointer = pointer

    def store(self, word: Word) -> None:
        self._memory.store(self.pointer, self._code.word(word), WORD_BYTES)

    def atomic(self, opcode: int, *words: Word) -> UInt:
        return self._code.uint(opcode, *self._operands(*words))

    def atomic_load(self) -> UInt:
        return self.atomic(Op.AtomicLoad)

    def atomic_store(self, word: Word) -> None:
        self._code.do(Op.AtomicStore, *self._operands(word))

    def atomic_add(self, word: Word) -> UInt:
        return self.atomic(Op.AtomicIAdd, word)

    def atomic_subtract(self, word: Word) -> UInt:
        return self.atomic(Op.AtomicISub, word)

    def atomic_max(self, word: Word) -> UInt:
        return self.atomic(Op.AtomicUMax, word)

    def compare_exchange(self, expected: Word, word: Word) -> UInt:
        return self.atomic(Op.AtomicCompareExchange, MemorySemantics.Relaxed, word, expected)

    def _operands(self, *words: Word) -> list[Value]:
        rest = map(self._code.word, (MemorySemantics.Relaxed, *words))
        return [self.pointer, self._memory.scope, *rest]


class Region:
    """The memory at a device address."""

    def __init__(self, memory: Memory, address: Callable[[], Value]) -> None:
        """An address is a pair of words, because 64 bits would need the shaderInt64 feature."""
        self.address = address
        self._memory = memory
        self._code = memory.code

    def word(self, index: Word) -> SharedWord:
        pointer = self._element(self._memory.words_block, self._code.editor.uint, index)
        return SharedWord(self._memory, pointer)

    def atomic_max_of_long(self, index: Word, low: UInt, high: UInt) -> list[UInt]:
        """Returns the two words of what the 64-bit element held before."""
        code, memory = self._code, self._memory
        code.editor.require_capability(Capability.Int64)
        code.editor.require_capability(Capability.Int64Atomics)
        pointer = self._element(memory.longs_block, memory.long_type, index)
        value = code.op(Op.Bitcast, memory.long_type, code.vector([low, high]))
        relaxed = code.word(MemorySemantics.Relaxed)
        before = code.op(Op.AtomicUMax, memory.long_type, pointer, memory.scope, relaxed, value)
        return code.components(code.op(Op.Bitcast, code.editor.uvec(2), before), 2)

    def load_quad(self, index: Word) -> list[UInt]:
        """For what was written before the launch, which a barrier has made visible."""
        quad = self._code.editor.uvec(QUAD_WORDS)
        pointer = self._element(self._memory.quads_block, quad, index)
        loaded = self._code.op(Op.Load, quad, pointer, MemoryAccess.Aligned, QUAD_BYTES)
        return self._code.components(loaded, QUAD_WORDS)

    def store_quad(self, index: Word, words: list[UInt]) -> None:
        quad = self._code.vector(words)
        pointer = self._element(self._memory.quads_block, quad.type, index)
        self._memory.store(pointer, quad, QUAD_BYTES)

    def _element(self, block: int, element: int, index: Word) -> Value:
        code, pointer_to = self._code, self._code.editor.pointer
        base = code.of_ids(Op.Bitcast, pointer_to(_PHYSICAL, block), self.address().id)
        pointer = pointer_to(_PHYSICAL, element)
        return code.of_ids(Op.AccessChain, pointer, base.id, code.word(0).id, code.word(index).id)


class Fields:
    """The words of a structure of `wire`, by name, so many bytes and words into a region."""

    def __init__(self, region: Region, structure: Any, offset: int = 0, words: Word = 0) -> None:
        self._region = region
        self._structure = structure
        self._offset = offset
        self._words = words

    def __getattr__(self, name: str) -> SharedWord:
        offset = self._offset + getattr(self._structure, name).offset
        return self._region.word(self._words + offset // WORD_BYTES)
