"""Marks: values of the same shape as the shader's, with a word in place of each scalar.

A word is 0 if its scalar is set. Otherwise:

    31      13 12      5    4     3    0
    | origins | eighths | unsure | 0000 |

It has a bit for each origin that the scalar came from, so an OR gives the mark of a result. If only
part of the scalar is unset, `eighths` says which parts. `unsure` says that the check has lost track
of whether the scalar is set, which is a gap where it is used. Shared memory needs the lowest four
bits for itself.

A cooperative matrix is a tile, whose mark `tile_marks.py` describes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from operator import or_
from typing import cast

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.words import declared_length
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value, Variable, Word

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
        self._code = emitter.code
        self._module = emitter.code.module
        # For the loops that go through an array, by their depth.
        self._counters: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        self._scratch: dict[int, Variable[Value]] = {}

    def type(self, type_id: int) -> int:
        editor, kind = self._code.editor, self._module.types[type_id]
        if kind.opcode == Op.TypeVector:
            return editor.uvec(kind.part_count)
        if kind.opcode == Op.TypeMatrix:
            return editor.type(Op.TypeArray, self.type(kind.part_type), editor.u32(kind.part_count))
        if kind.opcode == Op.TypeArray:
            return editor.type(Op.TypeArray, self.type(kind.part_type), kind.length)
        if kind.opcode == Op.TypeStruct:
            return editor.type(Op.TypeStruct, *map(self.type, kind.member_types))
        return editor.uvec(4) if self.is_tile(type_id) else editor.uint

    def none(self, type_id: int) -> Value:
        return self._code.null(self.type(type_id))

    def is_tile(self, type_id: int) -> bool:
        return self._module.types[type_id].opcode == Op.TypeCooperativeMatrixKHR

    def has_parts(self, kind: Instruction) -> bool:
        """Whether the type's mark has a part for each of its own. A tile's has not."""
        return kind.opcode in _SHAPED

    def parts(self, type_id: int) -> list[int] | None:
        """Returns the types of its parts. None if they are too many, or if specialising decides."""
        kind = self._module.types[type_id]
        if kind.opcode == Op.TypeStruct:
            return kind.member_types
        if kind.opcode not in _SHAPED:
            return []
        is_array = kind.opcode == Op.TypeArray
        count = self._module.known_constant(kind.length) if is_array else kind.part_count
        return [kind.part_type] * count if count and count <= _MOST_WORDS else None

    def scalars(self, type_id: int) -> list[int]:
        """Returns the type of each component of a vector, or that of a scalar."""
        return self.parts(type_id) or [type_id]

    def scratch(self, type_id: int) -> Variable[Value]:
        """Returns a variable for a mark, since only a variable can be indexed in a loop."""
        if type_id not in self._scratch:
            self._scratch[type_id] = self._emitter.variable_of(self.type(type_id))
        return self._scratch[type_id]

    def _word_paths(self, type_id: int, path: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
        if self.is_tile(type_id):
            yield (*path, 0)
        elif not self.has_parts(self._module.types[type_id]):
            yield path
        for index, part in enumerate(self.parts(type_id) or ()):
            yield from self._word_paths(part, (*path, index))

    def words(self, mark: Value, type_id: int) -> list[UInt]:
        """Returns the words of the mark of a small type, such as a vector or a matrix."""
        return [
            self._code.uint(Op.CompositeExtract, mark, *path) if path else as_word(mark)
            for path in self._word_paths(type_id)
        ]

    def of_words(self, words: Sequence[UInt]) -> Value:
        """Returns the mark of a scalar or a vector."""
        return words[0] if len(words) == 1 else self._code.vector(words)

    def any(self, mark: Value, type_id: int) -> UInt:
        """Returns one word, with the origins of all its scalars."""
        if self._is_small(type_id):
            return joined(self.words(mark, type_id) or [self._code.word(0)])
        variable = self.scratch(type_id)
        with self._code.function() as search:
            found = self._code.local(0)
            for pointer, part in self._small_parts(variable, type_id):
                word = self.any(pointer.load(), part)
                found.store(found.load() | word)
            search.result = found.load()
        variable.store(mark)
        return as_word(search())

    def spread(self, word: UInt, type_id: int) -> Value:
        """Returns the mark in which each scalar has that word."""
        if self._is_small(type_id):
            return self._built(
                type_id, word, lambda: if_nonzero(word & ORIGINS, ALL_BITS), self._constructed
            )
        variable = self.scratch(type_id)
        with self._code.function() as fill:
            given = fill.parameter(UInt)
            for pointer, part in self._small_parts(variable, type_id):
                pointer.store(self.spread(given, part))
        fill(word)
        return variable.load()

    def constant(self, origins: int, type_id: int) -> Value:
        """In a type that is too large for a constant, the origins are left out."""
        word, rows = self._code.word(origins), ALL_BITS if origins else 0
        return self._built(type_id, word, lambda: self._code.word(rows), self.constant_of_parts)

    def constant_of_parts(self, type_id: int, parts: Sequence[Value]) -> Value:
        mark_type, ids = self.type(type_id), (each.id for each in parts)
        result = self._code.editor.constant(Op.ConstantComposite, mark_type, *ids)
        return self._code.value(result, mark_type)

    def _constructed(self, type_id: int, parts: Sequence[Value]) -> Value:
        return self._code.op(Op.CompositeConstruct, self.type(type_id), *parts)

    def _built(
        self,
        type_id: int,
        word: UInt,
        tile_rows: Callable[[], UInt],
        compose: Callable[[int, Sequence[Value]], Value],
    ) -> Value:
        if self.is_tile(type_id):
            zero = self._code.word(0)
            return compose(type_id, [word, tile_rows(), zero, zero])
        if not self.has_parts(self._module.types[type_id]):
            return word
        parts = self.parts(type_id)
        if not parts:
            return self.none(type_id)
        built = {each: self._built(each, word, tile_rows, compose) for each in set(parts)}
        return compose(type_id, [built[each] for each in parts])

    def pointer(
        self, variable: Variable[Value], indexes: Sequence[Value], type_id: int
    ) -> Variable[Value]:
        """Returns a pointer to a part, of this type, of a private variable that holds marks."""
        if not indexes:
            return variable
        code, pointee = self._code, self.type(type_id)
        pointer_type = code.editor.pointer(StorageClass.Private, pointee)
        chain = code.op(Op.AccessChain, pointer_type, variable, *indexes)
        return Variable(code, chain.id, pointer_type, pointee)

    def fill(self, variable: Variable[Value], type_id: int, origins: int) -> None:
        """Gives each scalar of a variable these origins. It may add a loop."""
        if not origins:
            variable.store(self.none(type_id))
            return
        for pointer, part in self._small_parts(variable, type_id):
            pointer.store(self.constant(origins, part))

    def _small_parts(
        self, variable: Variable[Value], type_id: int, indexes: Sequence[UInt] = ()
    ) -> Iterator[tuple[Variable[Value], int]]:
        """Yields a pointer to each, and its type. For an array, it yields from within a loop."""
        code, kind = self._code, self._module.types[type_id]
        if self._is_small(type_id):
            yield self.pointer(variable, indexes, type_id), type_id
        elif kind.opcode == Op.TypeStruct:
            for place, member in enumerate(kind.member_types):
                yield from self._small_parts(variable, member, [*indexes, code.word(place)])
        else:
            counter = self._counters[len(indexes)]
            counter.store(0)
            with code.count_up(counter, declared_length(code, kind)) as index:
                yield from self._small_parts(variable, kind.part_type, [*indexes, index])

    def _is_small(self, type_id: int) -> bool:
        parts = self.parts(type_id)
        if parts is None or not all(map(self._is_small, set(parts))):
            return False
        return not list(islice(self._word_paths(type_id), _MOST_WORDS, _MOST_WORDS + 1))


def as_word(mark: Value) -> UInt:
    """Takes the mark of a scalar."""
    return cast(UInt, mark)


def joined(words: Iterable[UInt]) -> UInt:
    return reduce(or_, words)


def as_bits(conditions: Iterable[tuple[int, Bool]]) -> UInt:
    """Takes each condition with the place of its bit."""
    return joined(each.select(1 << at, 0) for at, each in conditions)


def if_nonzero(word: UInt, value: Word) -> UInt:
    """Returns the value if the word is not 0, and otherwise 0."""
    return (word != 0).select(value, 0)
