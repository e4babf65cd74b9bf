"""Adds code that picks one element to show, out of a value that is too large for a message.

Of a cooperative matrix, each invocation searches the share that it holds. That needs no subgroup
operation, and so no feature that the program may lack.
"""

from collections.abc import Iterator, Sequence

from gpusonde.events.site_kinds import NAN, SiteKind
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.float_bits import SIGN, FloatTests, is_of_kind, magnitude, words_to_test
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value, Variable

_NAN_BITS, _INFINITY_BITS = 0x7FC00000, 0x7F800000


class ElementSearch:
    def __init__(self, emitter: Emitter, types: FloatTypes) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.code.module
        self._types = types
        # An index that is not a constant needs a variable. These are by type and operand.
        self._copies: dict[tuple[int, int], Variable[Value]] = {}
        self._searches: dict[tuple[SiteKind | None, int, int], Function] = {}

    def largest(self, matrix: Value) -> Value:
        """Returns a NaN of a cooperative matrix or vector, or else its largest element."""
        return self._pick(None, [matrix])[0]

    def new_element(self, kind: SiteKind, result: Value, inputs: Sequence[Value]) -> list[Value]:
        """Returns the result's element and each input's, at a place where `kind` is new, if any."""
        return self._pick(kind, [result, *inputs])

    def float_of_kind(self, kind: SiteKind, composite: Value) -> UInt:
        """Returns the bits of a 32-bit float of the kind if a struct or array has one, else 0."""
        found = self._code.word(0)
        for path, float_type in self._float_paths(composite.type, ()):
            words = words_to_test(self._code.op(Op.CompositeExtract, float_type, composite, *path))
            bits = (words[-1] & SIGN) | (_NAN_BITS if kind == NAN else _INFINITY_BITS)
            found = is_of_kind(kind, words).select(bits, found)
        return found

    def _float_paths(
        self, type_id: int, path: tuple[int, ...]
    ) -> Iterator[tuple[tuple[int, ...], int]]:
        if self._module.types[type_id].opcode == Op.TypeFloat:
            yield path, type_id
        elif self._types.holds_floats(type_id):
            for index, part in enumerate(self._types.parts(type_id)):
                yield from self._float_paths(part, (*path, index))

    def _pick(self, kind: SiteKind | None, matrices: Sequence[Value]) -> list[Value]:
        copies = [self._copy(each.type, number) for number, each in enumerate(matrices)]
        key = (kind, matrices[0].type, len(copies))
        if key not in self._searches:
            self._searches[key] = self._add_search(kind, copies)
        for copy, matrix in zip(copies, matrices, strict=True):
            copy.store(matrix)
        index = self._searches[key]()
        return [self._element(copy, index) for copy in copies]

    def _copy(self, type_id: int, number: int) -> Variable[Value]:
        if (type_id, number) not in self._copies:
            self._copies[type_id, number] = self._emitter.variable_of(type_id)
        return self._copies[type_id, number]

    def _add_search(self, kind: SiteKind | None, copies: list[Variable[Value]]) -> Function:
        """Adds a function that returns the first index with the best score."""
        code = self._code
        with code.function() as search:
            counter, best_score, best_index = code.local(0), code.local(0), code.local(0)
            with code.count_up(counter, self._length(copies[0].pointee)) as index:
                result, *inputs = map(words_to_test, [self._element(e, index) for e in copies])
                if kind is None:
                    score = magnitude(result)
                else:
                    score = FloatTests(code).is_new(kind, [result], inputs).select(1, 0)
                is_better = score > best_score.load()
                best_score.store(is_better.select(score, best_score.load()))
                best_index.store(is_better.select(index, best_index.load()))
            search.result = best_index.load()
        return search

    def _length(self, type_id: int) -> UInt:
        declaration = self._module.types[type_id]
        if declaration.opcode == Op.TypeCooperativeMatrixKHR:
            return self._code.uint(Op.CooperativeMatrixLengthKHR, type_id)
        if declaration.opcode == Op.TypeCooperativeMatrixNV:
            return self._code.uint(Op.CooperativeMatrixLengthNV, type_id)
        return index_word(self._code.value(declaration.part_count))

    def _element(self, copy: Variable[Value], index: UInt) -> Value:
        code, element_type = self._code, self._types.innermost(copy.pointee)
        pointer_type = code.editor.pointer(StorageClass.Private, element_type)
        return code.op(Op.Load, element_type, code.op(Op.AccessChain, pointer_type, copy, index))
