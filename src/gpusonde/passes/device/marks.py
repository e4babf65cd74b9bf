"""Marks: values of the same shape as the shader's, with a word in place of each scalar.

A word is 0 if its scalar is set. Otherwise:

    high | origins | eighths | unsure | 0000 | low

It has a bit for each origin that the scalar came from. If only part of the scalar is unset,
`eighths` says which parts. `unsure` says that the check has lost track of whether the scalar is
set, which is a gap where it is used. Shared memory needs the lowest four bits for itself.

A cooperative matrix is a tile, whose mark `tile_marks.py` describes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import islice

from gpusonde.passes.device.emitter import Emitter
from gpusonde.spirv.analysis.accesses import declared_length
from gpusonde.spirv.ir.builder import Builder as Code
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass

COMPONENT_BITS = 0xF
UNSURE = 1 << 4
FIRST_EIGHTH = 5
FIRST_ORIGIN = FIRST_EIGHTH + 8
ALL_BITS = 0xFFFFFFFF
ORIGINS = ALL_BITS >> FIRST_ORIGIN << FIRST_ORIGIN

# A larger mark is gone through in a loop.
_MOST_WORDS = 64
_SHAPED = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeStruct)


class Marks:
    """Its methods take the types of the shader's values, and not those of their marks."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._editor = emitter.editor
        self._module = emitter.editor.module
        # For the loops that go through an array, by their depth.
        self._counters: defaultdict[int, int] = defaultdict(
            partial(emitter.variable, emitter.editor.uint)
        )
        self._scratch: dict[int, int] = {}

    def type(self, type_id: int) -> int:
        editor, declaration = self._editor, self._module.types[type_id]
        opcode, (_, *operands) = declaration.opcode, declaration.operands
        if opcode == Op.TypeVector:
            return editor.uvec(operands[1])
        if opcode == Op.TypeMatrix:
            return editor.type(Op.TypeArray, self.type(operands[0]), editor.u32(operands[1]))
        if opcode == Op.TypeArray:
            return editor.type(Op.TypeArray, self.type(operands[0]), operands[1])
        if opcode == Op.TypeStruct:
            return editor.type(Op.TypeStruct, *map(self.type, operands))
        return editor.uvec(4) if self.is_tile(type_id) else editor.uint

    def none(self, type_id: int) -> int:
        return self._editor.null(self.type(type_id))

    def is_tile(self, type_id: int) -> bool:
        return self._module.types[type_id].opcode == Op.TypeCooperativeMatrixKHR

    def has_parts(self, declaration: Instruction) -> bool:
        """Whether its mark has a part for each of its own. A tile's has not."""
        return declaration.opcode in _SHAPED

    def parts(self, type_id: int) -> list[int] | None:
        """The types of its parts. None if they are too many, or if specialising decides."""
        declaration = self._module.types[type_id]
        opcode, (_, *operands) = declaration.opcode, declaration.operands
        if opcode == Op.TypeStruct:
            return operands
        if opcode not in _SHAPED:
            return []
        count = self._module.known_constant(operands[1]) if opcode == Op.TypeArray else operands[1]
        return operands[:1] * count if count and count <= _MOST_WORDS else None

    def scratch(self, type_id: int) -> int:
        """Returns a variable for a mark, since only a variable can be indexed in a loop."""
        if type_id not in self._scratch:
            self._scratch[type_id] = self._emitter.variable(self.type(type_id))
        return self._scratch[type_id]

    def _word_paths(self, type_id: int, path: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
        if self.is_tile(type_id):
            yield (*path, 0)
        elif not self.has_parts(self._module.types[type_id]):
            yield path
        for index, part in enumerate(self.parts(type_id) or ()):
            yield from self._word_paths(part, (*path, index))

    def words(self, code: Code, mark: int, type_id: int) -> list[int]:
        """Of a small type, such as a vector or a matrix."""
        paths = self._word_paths(type_id)
        return [code.uint(Op.CompositeExtract, mark, *path) if path else mark for path in paths]

    def of_words(self, code: Code, words: Sequence[int]) -> int:
        """Returns the mark of a scalar or a vector."""
        if len(words) == 1:
            return words[0]
        return code.value(Op.CompositeConstruct, self._editor.uvec(len(words)), *words)

    def any(self, code: Code, mark: int, type_id: int) -> int:
        """Returns one word, with the origins of all its scalars."""
        if self._is_small(type_id):
            return joined(code, self.words(code, mark, type_id))
        editor, variable = self._editor, self.scratch(type_id)
        with Function(editor, returns=editor.uint) as search:
            found = search.local(editor.uint, editor.u32(0))
            for pointer, part in self._small_parts(search, variable, type_id):
                word = self.any(search, search.value(Op.Load, self.type(part), pointer), part)
                search.do(Op.Store, found, joined(search, [search.uint(Op.Load, found), word]))
            search.result = search.uint(Op.Load, found)
        code.do(Op.Store, variable, mark)
        return code.uint(Op.FunctionCall, search.id)

    def spread(self, code: Code, word: int, type_id: int) -> int:
        """Returns the mark in which each scalar has that word."""
        if not self._is_small(type_id):
            with Function(self._editor, [self._editor.uint]) as fill:
                for pointer, part in self._small_parts(fill, self.scratch(type_id), type_id):
                    fill.do(Op.Store, pointer, self.spread(fill, fill.parameters[0], part))
            code.call(fill.id, word)
            return code.value(Op.Load, self.type(type_id), self.scratch(type_id))

        def rows() -> int:
            return when_set(code, code.by(Op.BitwiseAnd, word, ORIGINS), self._editor.u32(ALL_BITS))

        return self._built(type_id, word, rows, partial(code.value, Op.CompositeConstruct))

    def constant(self, bits: int, type_id: int) -> int:
        """`bits` are origins. In a type that is too large for a constant, they are left out."""
        make, u32 = partial(self._editor.constant, Op.ConstantComposite), self._editor.u32
        return self._built(type_id, u32(bits), lambda: u32(ALL_BITS if bits else 0), make)

    def _built(
        self, type_id: int, word: int, rows: Callable[[], int], make: Callable[..., int]
    ) -> int:
        if self.is_tile(type_id):
            return make(self.type(type_id), word, rows(), *[self._editor.u32(0)] * 2)
        if not self.has_parts(self._module.types[type_id]):
            return word
        parts = self.parts(type_id)
        if not parts:
            return self.none(type_id)
        built = {each: self._built(each, word, rows, make) for each in set(parts)}
        return make(self.type(type_id), *(built[each] for each in parts))

    def pointer(self, code: Code, variable: int, indexes: Sequence[int], pointee: int) -> int:
        """Into a private variable that holds marks."""
        if not indexes:
            return variable
        pointer_type = self._editor.pointer(StorageClass.Private, self.type(pointee))
        return code.value(Op.AccessChain, pointer_type, variable, *indexes)

    def fill(self, code: Function, variable: int, type_id: int, bits: int) -> None:
        """Gives each scalar of a variable these origins."""
        if not bits:
            code.do(Op.Store, variable, self.none(type_id))
            return
        for pointer, part in self._small_parts(code, variable, type_id):
            code.do(Op.Store, pointer, self.constant(bits, part))

    def _small_parts(
        self, code: Function, variable: int, type_id: int, indexes: Sequence[int] = ()
    ) -> Iterator[tuple[int, int]]:
        """Yields a pointer to each, and its type. For an array, it yields from within a loop."""
        declaration, u32 = self._module.types[type_id], self._editor.u32
        if self._is_small(type_id):
            yield self.pointer(code, variable, indexes, type_id), type_id
        elif declaration.opcode == Op.TypeStruct:
            for index, member in enumerate(declaration.operands[1:]):
                yield from self._small_parts(code, variable, member, [*indexes, u32(index)])
        else:
            counter, element = self._counters[len(indexes)], declaration.operands[1]
            code.do(Op.Store, counter, u32(0))
            with code.count_up(counter, declared_length(code, declaration)) as index:
                yield from self._small_parts(code, variable, element, [*indexes, index])

    def _is_small(self, type_id: int) -> bool:
        parts = self.parts(type_id)
        if parts is None or not all(map(self._is_small, set(parts))):
            return False
        return not list(islice(self._word_paths(type_id), _MOST_WORDS, _MOST_WORDS + 1))


def joined(code: Code, words: Sequence[int]) -> int:
    return reduce(partial(code.uint, Op.BitwiseOr), words) if words else code.editor.u32(0)


def when_set(code: Code, word: int, value: int) -> int:
    """Returns the value if the word is not 0, and otherwise 0."""
    return code.uint(Op.Select, code.is_set(word), value, code.editor.u32(0))
