"""The marks of cooperative matrices, or *tiles*.

A device offers only some types of tile, and which elements an invocation holds may differ from type
to type. So a tile's mark is a tile of its own type, which holds each element's error as a float,
and one blame for all its elements. An error needs few digits, and sums find theirs without wider
arithmetic, as in compensated summation:

    R = A * B + C        has the error        A * B + (C - R)

`C - R` is exact while the two are near each other, which is when an accumulator loses its addends.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import cast

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks
from gpusonde.passes.checks.precision.operations import operands_of
from gpusonde.passes.checks.precision.variables import part_of
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.float_bits import is_not_finite
from gpusonde.spirv.analysis.modes import modes_of
from gpusonde.spirv.ir.builder import Operand
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Decoration, ExecutionMode, Op
from gpusonde.spirv.ir.values import UInt, Value, Variable

_FAST_MATH_NONE = 0


class Tiles:
    def __init__(self, emitter: Emitter, marks: Marks) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = module = emitter.code.module
        self._types = FloatTypes.of(module)
        self._marks = marks
        self._copies: dict[tuple[int, str], Variable[Value]] = {}
        self._has_fast_math = any(
            ExecutionMode.FPFastMathDefault in modes_of(module, e) for e in module.entry_points
        )

    # Elements.

    def copy(self, tile_type: int, purpose: str) -> Variable[Value]:
        """Returns a variable, since only through one can a loop index a tile."""
        if (tile_type, purpose) not in self._copies:
            self._copies[tile_type, purpose] = self._emitter.variable_of(tile_type)
        return self._copies[tile_type, purpose]

    @contextmanager
    def each_index(self, tile_type: int) -> Iterator[UInt]:
        """Repeats what the block adds for each of the invocation's own elements."""
        code = self._code
        with code.count_up(
            code.local(0), code.uint(Op.CooperativeMatrixLengthKHR, tile_type)
        ) as at:
            yield at

    def element(self, copy: Variable[Value], index: UInt) -> Variable[Value]:
        return part_of(copy, [index], self._module.types[copy.pointee].part_type)

    def mark_of_element(self, value: Value, error: Value, blame: Value) -> Mark:
        """Returns the mark of a scalar that is taken out of a tile."""
        plain = self._marks.read(value, None)
        exact = self._exactly(Op.FAdd, plain.actual, self._marks.widening.widened(error))
        return self._marks.mark_of(plain._replace(exact=exact, blame=blame))

    def error_of(self, scalar: Value, mark: Mark | None) -> Value:
        """Returns that of a scalar that goes into a tile. An infinity, as in a mask, has none."""
        code, reading = self._code, self._marks.read(scalar, mark)
        error = self._exactly(Op.FSub, reading.exact, reading.narrow)
        is_lost = is_not_finite([code.uint(Op.Bitcast, error)])
        error = is_lost.select(code.null(error.type), error)
        return error if error.type == scalar.type else code.op(Op.FConvert, scalar.type, error)

    def mark(self, errors: Value, blame: Value) -> Mark:
        return (errors, blame, self._code.word(0))[: len(self._marks.lanes)]

    def first_blame(self, blames: Sequence[Value]) -> Value:
        """Returns the first that names a site."""

        def either(first: Value, second: Value) -> Value:
            return (cast(UInt, first) != 0).select(first, second)

        return reduce(either, blames) if blames else self._code.word(0)

    # Operations.

    def filled(self, tile_type: int, scalar: int) -> Mark:
        code, mark = self._code, self._marks.of(scalar)
        error = self.error_of(code.value(scalar), mark)
        return self.mark(code.op(Op.CompositeConstruct, tile_type, error), mark[Lane.BLAME])

    def of_operation(self, instruction: Instruction, own_blame: int) -> Mark:
        """`own_blame` is 0 if the operation adds no error of its own."""
        code, ids = self._code, operands_of(instruction)
        # The addend of a product comes first.
        marked = [each for each in reversed(ids) if each in self._marks.known]
        blames = [self._marks.of(each)[Lane.BLAME] for each in marked]
        if own_blame and instruction.opcode == Op.CooperativeMatrixMulAddKHR:
            blames = []
        blame = self.first_blame([*blames, code.word(own_blame)])
        return self.mark(self._errors(instruction, bool(own_blame)), blame)

    def _errors(self, instruction: Instruction, rounds: bool) -> Value:
        """The rounding of an element's product or quotient is left out, since it cannot add up."""
        code, opcode, do = self._code, instruction.opcode, self._exactly
        result = code.value(instruction.result)
        if opcode == Op.CooperativeMatrixMulAddKHR:
            return self._of_product(instruction, rounds)
        left = code.value(instruction.inputs[0])
        left_error = self._marks.of(left.id)[Lane.EXACT]
        if opcode == Op.FNegate:
            return do(opcode, left_error)
        if opcode == Op.FConvert:
            if rounds:
                one = self._marks.widening.one(self._module.types[result.type].part_type)
                kept = code.op(Op.FConvert, left.type, do(Op.MatrixTimesScalar, result, one))
                dropped = do(Op.FSub, left, kept)
                left_error = do(Op.FAdd, left_error, dropped)
            return code.op(Op.FConvert, result.type, left_error)
        right = code.value(instruction.inputs[1])
        if opcode == Op.MatrixTimesScalar:
            right_error = self.error_of(right, self._marks.known.get(right.id))
        else:
            right_error = self._marks.of(right.id)[Lane.EXACT]
        if opcode in (Op.FMul, Op.MatrixTimesScalar):
            return do(Op.FAdd, do(opcode, left_error, right), do(opcode, left, right_error))
        if opcode == Op.FDiv:
            return do(opcode, do(Op.FSub, left_error, do(Op.FMul, result, right_error)), right)
        errors = do(opcode, left_error, right_error)
        if rounds:
            addend = do(Op.FNegate, right) if opcode == Op.FSub else right
            errors = do(Op.FAdd, errors, self._dropped_by_sum(left, addend, result))
        return errors

    def _dropped_by_sum(self, left: Value, right: Value, total: Value) -> Value:
        """Knuth's two-sum, which is exact whichever addend is the larger."""
        do = self._exactly
        right_kept = do(Op.FSub, total, left)
        left_kept = do(Op.FSub, total, right_kept)
        return do(Op.FAdd, do(Op.FSub, left, left_kept), do(Op.FSub, right, right_kept))

    def _of_product(self, instruction: Instruction, rounds: bool) -> Value:
        code, known = self._code, self._marks.known
        left, right, addend, *flags = instruction.inputs
        result = code.value(instruction.result)

        def product(*operands: Operand) -> Value:
            return code.op(instruction.opcode, result.type, *operands, *flags)

        # Each product has the types of the program's own, which the device is known to offer.
        errors = self._marks.of(addend)[Lane.EXACT]
        if rounds:
            dropped = product(left, right, self._exactly(Op.FSub, code.value(addend), result))
            errors = self._exactly(Op.FAdd, errors, dropped)
        if left in known:
            errors = product(known[left][Lane.EXACT], right, errors)
        if right in known:
            errors = product(left, known[right][Lane.EXACT], errors)
        return errors

    def _exactly(self, opcode: int, first: Value, *others: Value) -> Value:
        """A driver that rearranged these sums would find that every error is zero."""
        result, editor = self._code.op(opcode, first.type, first, *others), self._code.editor
        if self._has_fast_math:
            editor.decorate(result.id, Decoration.FPFastMathMode, _FAST_MATH_NONE)
        else:
            editor.decorate(result.id, Decoration.NoContraction)
        return result
