"""Adds the code that does an operation again in 32 bits, and so gives its result a mark."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from gpusonde.passes.checks.precision.blame import Blame
from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks, Reading
from gpusonde.passes.checks.precision.operations import (
    REDUCTIONS,
    glsl_opcode,
    operand_places,
    operands_of,
)
from gpusonde.spirv.ir.builder import Builder, Operand
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Glsl, Op
from gpusonde.spirv.ir.values import Value

# A matrix has a reading for each column, a scalar or a vector has one, and an integer none.
_Columns = list[Reading]
_Choice = Callable[[Reading], Value]
_ACTUAL, _NARROW, _EXACT = map(attrgetter, ("actual", "narrow", "exact"))
# An operand's error reaches the result as it is. Through any other, it does as a share.
_ADDITIVE = (Op.FAdd, Op.FSub, Op.FRem, Op.FMod, *REDUCTIONS)
_ADDITIVE_GLSL = (
    *(Glsl.FMin, Glsl.FMax, Glsl.FClamp, Glsl.NMin, Glsl.NMax, Glsl.NClamp),
    *(Glsl.FMix, Glsl.Distance),
)
# A component of the result depends on other components of the operands, though all are alike.
_MIXING_GLSL = (Glsl.Cross, Glsl.Normalize, Glsl.Reflect, Glsl.Refract)


class Repetition:
    """For one instruction, whose result is a scalar, a vector or a matrix. It goes after that."""

    def __init__(self, code: Builder, marks: Marks, instruction: Instruction) -> None:
        self._code = code
        self._marks = marks
        self._module = code.module
        self._types = FloatTypes.of(code.module)
        self._instruction = instruction
        self._glsl = glsl_opcode(code.module, instruction)
        self._is_relaxed = self._types.is_relaxed(instruction)
        self._results = self._columns(instruction.result, None)
        self._size = self._types.size(self._leaf_of(instruction.result))
        self._blame = Blame(code, self._size)

    def of_operation(self, own_blame: int) -> Mark:
        """`own_blame` is 0 if the operation adds no error of its own."""
        ids, known = operands_of(self._instruction), self._marks.known
        self._operands = [self._columns(each, known.get(each)) for each in ids]
        brought = self._blame_of_operands([at for at, each in enumerate(ids) if each in known])
        exacts = self._again(_EXACT)
        has_any_mark = any(each in known for each in ids)
        unrounded = self._again(_NARROW) if has_any_mark else exacts
        narrows = self._narrow_results(unrounded)
        readings = []
        for result, narrow, exact, before in zip(
            self._results, narrows, exacts, unrounded, strict=True
        ):
            reading = Reading(result.actual, narrow, exact, brought)
            if own_blame:
                blame = self._blame.after_rounding(reading, before, own_blame)
                reading = reading._replace(blame=blame)
            readings.append(reading)
        return self._mark_of(readings)

    def of_relaxed_read(self, mark: Mark | None, own_blame: int) -> Mark:
        """A driver may keep a relaxed variable, or give a relaxed texel, in 16 bits."""
        readings = []
        for each in self._columns(self._instruction.result, mark):
            rounded = each._replace(narrow=self._quantised(each.narrow))
            blame = self._blame.after_rounding(rounded, each.narrow, own_blame)
            readings.append(rounded._replace(blame=blame))
        return self._mark_of(readings)

    def _leaf_of(self, value: int) -> int:
        kind = self._module.declaration_of(value)
        return kind.part_type if kind.opcode == Op.TypeMatrix else kind.result

    def _columns(self, value: int, mark: Mark | None) -> _Columns:
        whole, kind = self._code.value(value), self._module.declaration_of(value)
        if kind.result not in self._types.bits:
            return []
        if kind.opcode != Op.TypeMatrix:
            return [self._marks.read(whole, mark)]
        marks, column = self._marks, kind.part_type
        return [
            marks.read(whole.part(at, column), mark and marks.part(mark, [at], column))
            for at in range(kind.part_count)
        ]

    def _mark_of(self, readings: _Columns) -> Mark:
        marks, type_id = self._marks, self._instruction.result_type
        columns = list(map(marks.mark_of, readings))
        if len(columns) == 1:
            return columns[0]
        return tuple(
            self._code.op(
                Op.CompositeConstruct, marks.type(type_id, lane), *(e[lane] for e in columns)
            )
            for lane in marks.lanes
        )

    def _narrow_results(self, unrounded: Sequence[Value]) -> list[Value]:
        """Returns what 16-bit arithmetic gives. Only for relaxed floats is that not at hand."""
        actuals = [each.actual for each in self._results]
        if Lane.NARROW not in self._marks.lanes:
            return actuals
        if self._is_relaxed or self._instruction.opcode == Op.QuantizeToF16:
            results = self._again(lambda operand: self._quantised(operand.narrow))
            return list(map(self._quantised, results))
        if not self._types.is_narrow(self._instruction.result_type):
            return list(unrounded)
        # The device has rounded it, and relaxed operands would have moved it by so much more.
        code, plain = self._code, self._again(_ACTUAL)
        return [
            code.op(Op.FAdd, actual.type, actual, code.op(Op.FSub, actual.type, moved, before))
            for actual, moved, before in zip(actuals, unrounded, plain, strict=True)
        ]

    def _quantised(self, floats: Value) -> Value:
        return self._code.op(Op.QuantizeToF16, floats.type, floats)

    def _again(self, choose: _Choice) -> list[Value]:
        """Returns the columns of the result, from one version of each operand."""
        code, instruction, column = self._code, self._instruction, self._results[0].actual.type
        operands = [list(map(choose, each)) for each in self._operands]
        if instruction.opcode in (Op.FConvert, Op.QuantizeToF16) and operands[0]:
            return operands[0]
        if instruction.opcode in (Op.FRem, Op.FMod) or self._glsl == Glsl.Fract:
            return [self._remainder(*(each[0] for each in operands))]
        inputs: list[Operand] = list(instruction.inputs)
        for place, columns in zip(operand_places(instruction), operands, strict=True):
            if columns:
                inputs[place] = self._joined(columns)
        count = len(self._results)
        if count == 1:
            return [code.op(instruction.opcode, column, *inputs)]
        matrix = code.op(instruction.opcode, self._matrix_type(column, count), *inputs)
        return [matrix.part(at, column) for at in range(count)]

    def _matrix_type(self, column: int, count: int) -> int:
        """SPIR-V forbids a second declaration."""
        for each in self._module.all(Op.TypeMatrix):
            if each.inputs == [column, count]:
                return each.result
        return self._code.editor.type(Op.TypeMatrix, column, count)

    def _joined(self, columns: Sequence[Value]) -> Value:
        if len(columns) == 1:
            return columns[0]
        matrix = self._matrix_type(columns[0].type, len(columns))
        return self._code.op(Op.CompositeConstruct, matrix, *columns)

    def _remainder(self, dividend: Value, divisor: Value | None = None) -> Value:
        """Ends as near the program's result as it can. A jump of whole periods is no error."""
        code, floats = self._code, dividend.type
        taken = code.op(Op.FSub, floats, dividend, self._results[0].actual)
        if divisor is not None:
            taken = code.op(Op.FDiv, floats, taken, divisor)
        taken = code.op(Op.ExtInst, floats, code.editor.glsl, Glsl.Round, taken)
        if divisor is not None:
            taken = code.op(Op.FMul, floats, taken, divisor)
        return code.op(Op.FSub, floats, dividend, taken)

    def _blame_of_operands(self, marked: list[int]) -> Value:
        """Takes the places of the operands that have marks."""
        code, blame, instruction = self._code, self._blame, self._instruction
        if not marked:
            return blame.each(0)
        words = blame.each(0).type
        columns = [(at, each) for at in marked for each in self._operands[at]]
        is_alike = len(self._results) == 1 and self._glsl not in _MIXING_GLSL
        is_alike &= len(columns) == len(marked) and all(e.blame.type == words for _, e in columns)
        if instruction.opcode in REDUCTIONS:
            scope, operation, _, *cluster = instruction.inputs
            key = self._key(*columns[0])
            return blame.of_key(
                code.op(Op.GroupNonUniformUMax, words, scope, operation, key, *cluster)
            )
        if is_alike and len(columns) == 1:
            return columns[0][1].blame
        if is_alike:
            return blame.of_key(blame.greatest(self._key(*each) for each in columns))
        one = Blame(code, 1)
        keys: list[Value] = []
        for at, column in columns:
            key, size = self._key(at, column), self._size_of(at)
            keys += code.components(key, size) if size > 1 else [key]
        return blame.spread(one.of_key(one.greatest(keys)))

    def _size_of(self, place: int) -> int:
        return self._types.size(self._leaf_of(operands_of(self._instruction)[place]))

    def _key(self, place: int, operand: Reading) -> Value:
        blame = Blame(self._code, self._size_of(place))
        if self._instruction.opcode == Op.FmaKHR or self._glsl == Glsl.Fma:
            is_factor = place < 2
            other = self._operands[1 - place][0].exact if is_factor else None
            return blame.absolute_key(operand, other)
        if self._instruction.opcode in _ADDITIVE or self._glsl in _ADDITIVE_GLSL:
            return blame.absolute_key(operand)
        return blame.relative_key(operand)
