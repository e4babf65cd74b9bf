"""Computes the marks of an operation's result from those of its operands."""

from collections.abc import Callable

from gpusonde.passes.checks.arithmetic.marks import DEFINED, Mark, Marks, joined
from gpusonde.passes.checks.arithmetic.reach import Shapes
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.mixing import MIXING, MIXING_GLSL, has_same_operands
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool

# One operand can decide the result alone.
_DECIDED_BY = (Op.LogicalAnd, Op.LogicalOr, Op.BitwiseAnd, Op.IMul)
_NAN_TESTS = (Op.IsNan, Op.IsInf)
_EQUALITIES = (Op.FOrdEqual, Op.FUnordEqual, Op.FOrdNotEqual, Op.FUnordNotEqual)


class Results:
    def __init__(
        self, code: Builder, shapes: Shapes, marks: Marks, marks_of: Callable[[int], list[Mark]]
    ) -> None:
        self._code = code
        self._module = code.module
        self._shapes = shapes
        self._marks = marks
        self._of = marks_of

    def of(self, operation: Instruction) -> list[Mark]:
        opcode, inputs = operation.opcode, operation.inputs
        size = self._shapes.size(operation.result_type)
        if opcode == Op.CompositeConstruct:
            return [mark for each in inputs for mark in self._of(each)]
        if opcode == Op.CompositeExtract:
            whole = self._of(operation.composite)
            return whole[self._start(operation) :][:size] if whole else [DEFINED] * size
        if opcode == Op.CompositeInsert:
            marks, part = list(self._of(operation.composite)), self._of(operation.object)
            start = self._start(operation)
            marks[start : start + len(part)] = part
            return marks
        if opcode == Op.VectorShuffle:
            both = self._of(inputs[0]) + self._of(inputs[1])
            return [both[each] if each < len(both) else DEFINED for each in inputs[2:]]
        if opcode == Op.VectorExtractDynamic:
            return [self._extracted(*inputs)]
        if opcode == Op.Select:
            return self._selected(*inputs)
        if opcode in _DECIDED_BY:
            return [self._unless_decided(operation, each) for each in range(size)]
        if opcode in _NAN_TESTS or (
            opcode in _EQUALITIES and has_same_operands(self._module, operation)
        ):
            # It is a guard. If the driver made no NaN, the value gets past it with its mark.
            return [DEFINED] * size
        return self._computed(operation, size)

    def _start(self, access: Instruction) -> int:
        return self._shapes.start(self._module.type_of(access.composite), access.indexes)

    def _computed(self, operation: Instruction, size: int) -> list[Mark]:
        operands = list(filter(None, map(self._of, used_values(self._module, operation))))
        is_mixing = operation.opcode in MIXING or (
            operation.opcode == Op.ExtInst and operation.extended_opcode in MIXING_GLSL
        )
        if is_mixing or any(len(each) not in (1, size) for each in operands):
            return [self._marks.shortened(joined(map(joined, operands)))] * size
        rows = (joined(each[cell % len(each)] for each in operands) for cell in range(size))
        return list(map(self._marks.shortened, rows))

    def _extracted(self, vector: int, index: int) -> Mark:
        word, (mark, *others) = index_word(self._code.value(index)), self._of(vector)
        for place, other in enumerate(others, 1):
            mark = self._marks.chosen(word == place, other, mark)
        return mark | self._of(index)[0]

    def _selected(self, condition: int, if_true: int, if_false: int) -> list[Mark]:
        own, marks = self._of(condition), []
        for cell, (first, second) in enumerate(
            zip(self._of(if_true), self._of(if_false), strict=True)
        ):
            chosen = self._marks.chosen(self._component(condition, cell), first, second)
            marks.append(chosen | own[cell % len(own)])
        return marks

    def _unless_decided(self, operation: Instruction, cell: int) -> Mark:
        """A defined operand that decides the result discards the other."""
        mark = joined(self._of(each)[cell] for each in operation.inputs)
        for operand in operation.inputs:
            own = self._of(operand)[cell]
            is_factor = operation.opcode in (Op.BitwiseAnd, Op.IMul)
            if own == mark or (is_factor and self._module.known_constant(operand)):
                continue
            decides = self._is_zero(operand, cell) if is_factor else self._component(operand, cell)
            if operation.opcode == Op.LogicalAnd:
                decides = ~decides
            if own:
                decides &= self._marks.word(own) == 0
            mark = self._marks.chosen(decides, DEFINED, mark)
        return self._marks.shortened(mark)

    def _is_zero(self, integer: int, cell: int) -> Bool:
        code, value = self._code, self._code.value(integer)
        kind = self._module.declaration_of(integer)
        if kind.opcode == Op.TypeVector:
            value = code.op(Op.CompositeExtract, kind.part_type, value, cell)
        return code.test(Op.IEqual, value, code.null(value.type))

    def _component(self, condition: int, cell: int) -> Bool:
        value = self._code.value(condition)
        return (
            value if isinstance(value, Bool) else self._code.test(Op.CompositeExtract, value, cell)
        )
