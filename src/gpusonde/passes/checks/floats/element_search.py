"""Adds code that picks one element to show, out of a value that is too large for a message.

Of a cooperative matrix, each invocation searches the share that it holds. That needs no subgroup
operation, and so no feature that the program may lack.
"""

from collections.abc import Iterator, Sequence

from gpusonde.events.site_kinds import NAN, SiteKind
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.device import float_bits
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.float_bits import SIGN, words_to_test
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op, StorageClass

_NAN_BITS, _INFINITY_BITS = 0x7FC00000, 0x7F800000


class ElementSearch:
    def __init__(self, emitter: Emitter, types: FloatTypes) -> None:
        self._emitter = emitter
        self._editor = emitter.editor
        self._module = emitter.editor.module
        self._types = types
        # An index that is not a constant needs a variable. These are by type and operand.
        self._copies: dict[tuple[int, int], int] = {}
        self._searches: dict[tuple[SiteKind | None, int, int], int] = {}

    def largest(self, code: Code, matrix: int, type_id: int) -> int:
        """Returns a NaN of a cooperative matrix or vector, or else its largest element."""
        return self._pick(code, None, [matrix], type_id)[0]

    def new_element(
        self, code: Code, kind: SiteKind, result: int, inputs: Sequence[int], type_id: int
    ) -> list[int]:
        """Returns the result's element and each input's, at a place where `kind` is new, if any."""
        return self._pick(code, kind, [result, *inputs], type_id)

    def float_of_kind(self, code: Code, kind: SiteKind, composite: int, type_id: int) -> int:
        """Returns the bits of a 32-bit float of the kind if a struct or array has one, else 0."""
        u32 = self._editor.u32
        found = u32(0)
        for path, float_type in self._float_paths(type_id, ()):
            element = code.value(Op.CompositeExtract, float_type, composite, *path)
            words = words_to_test(code, element, float_type)
            sign = code.uint(Op.BitwiseAnd, words[-1], u32(SIGN))
            bits = code.uint(Op.BitwiseOr, sign, u32(_NAN_BITS if kind == NAN else _INFINITY_BITS))
            found = code.uint(Op.Select, float_bits.is_of_kind(code, kind, words), bits, found)
        return found

    def _float_paths(
        self, type_id: int, path: tuple[int, ...]
    ) -> Iterator[tuple[tuple[int, ...], int]]:
        if self._module.types[type_id].opcode == Op.TypeFloat:
            yield path, type_id
        elif self._types.holds_floats(type_id):
            for index, part in enumerate(self._types.parts(type_id)):
                yield from self._float_paths(part, (*path, index))

    def _pick(
        self, code: Code, kind: SiteKind | None, matrices: Sequence[int], type_id: int
    ) -> list[int]:
        copies = [self._copy(type_id, number) for number in range(len(matrices))]
        key = (kind, type_id, len(copies))
        if key not in self._searches:
            self._searches[key] = self._add_search(kind, copies, type_id)
        for copy, matrix in zip(copies, matrices, strict=True):
            code.do(Op.Store, copy, matrix)
        index = code.uint(Op.FunctionCall, self._searches[key])
        return [self._element(code, copy, type_id, index) for copy in copies]

    def _copy(self, type_id: int, number: int) -> int:
        if (type_id, number) not in self._copies:
            self._copies[type_id, number] = self._emitter.variable(type_id)
        return self._copies[type_id, number]

    def _add_search(self, kind: SiteKind | None, copies: list[int], type_id: int) -> int:
        """Adds a function that returns the first index with the best score."""
        editor, u32 = self._editor, self._editor.u32
        element_type = self._types.innermost(type_id)
        with Function(editor, returns=editor.uint) as code:
            counter, best_score, best_index = (code.local(editor.uint, u32(0)) for _ in range(3))
            with code.count_up(counter, self._length(code, type_id)) as index:
                elements = [self._element(code, copy, type_id, index) for copy in copies]
                result, *inputs = (words_to_test(code, each, element_type) for each in elements)
                if kind is None:
                    score = float_bits.magnitude(code, result)
                else:
                    is_new = float_bits.FloatTests(code).is_new(kind, [result], inputs)
                    score = code.uint(Op.Select, is_new, u32(1), u32(0))
                is_better = code.test(Op.UGreaterThan, score, code.uint(Op.Load, best_score))
                for variable, value in ((best_score, score), (best_index, index)):
                    kept = code.uint(Op.Select, is_better, value, code.uint(Op.Load, variable))
                    code.do(Op.Store, variable, kept)
            code.result = code.uint(Op.Load, best_index)
        return code.id

    def _length(self, code: Code, type_id: int) -> int:
        declaration = self._module.types[type_id]
        if declaration.opcode == Op.TypeCooperativeMatrixKHR:
            return code.uint(Op.CooperativeMatrixLengthKHR, type_id)
        if declaration.opcode == Op.TypeCooperativeMatrixNV:
            return code.uint(Op.CooperativeMatrixLengthNV, type_id)
        return declaration.operands[2]

    def _element(self, code: Code, copy: int, type_id: int, index: int) -> int:
        element_type = self._types.innermost(type_id)
        pointer_type = self._editor.pointer(StorageClass.Private, element_type)
        return code.value(
            Op.Load, element_type, code.value(Op.AccessChain, pointer_type, copy, index)
        )
