"""Works out a module's integer constants as a pipeline's specialisation makes them."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from gpusonde.errors import Error
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op, opcode_name
from gpusonde.spirv.ir.values import WORD_BITS

_WIDEST_SHIFT = 64
# An integer without its sign, a bool as 0 or 1, or a list of a composite's parts.
_Value = Any


def _quotient(left: int, right: int) -> int:
    """Rounded towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_UNSIGNED: dict[int, Callable[..., int]] = {
    Op.UConvert: operator.pos,
    Op.IAdd: operator.add,
    Op.ISub: operator.sub,
    Op.IMul: operator.mul,
    Op.UDiv: operator.floordiv,
    Op.UMod: operator.mod,
    Op.Not: operator.invert,
    Op.BitwiseAnd: operator.and_,
    Op.BitwiseOr: operator.or_,
    Op.BitwiseXor: operator.xor,
    Op.ShiftLeftLogical: lambda value, shift: value << min(shift, _WIDEST_SHIFT),
    Op.ShiftRightLogical: operator.rshift,
    Op.LogicalAnd: operator.and_,
    Op.LogicalOr: operator.or_,
    Op.LogicalNot: operator.not_,
    Op.LogicalEqual: operator.eq,
    Op.LogicalNotEqual: operator.ne,
    Op.IEqual: operator.eq,
    Op.INotEqual: operator.ne,
    Op.ULessThan: operator.lt,
    Op.ULessThanEqual: operator.le,
    Op.UGreaterThan: operator.gt,
    Op.UGreaterThanEqual: operator.ge,
}
_SIGNED: dict[int, Callable[..., int]] = {
    Op.SConvert: operator.pos,
    Op.SNegate: operator.neg,
    Op.SDiv: _quotient,
    Op.SRem: lambda left, right: left - right * _quotient(left, right),
    Op.SMod: operator.mod,
    Op.ShiftRightArithmetic: operator.rshift,
    Op.SLessThan: operator.lt,
    Op.SLessThanEqual: operator.le,
    Op.SGreaterThan: operator.gt,
    Op.SGreaterThanEqual: operator.ge,
}


class Specialisation:
    def __init__(self, module: Module, given: Mapping[int, int]) -> None:
        """`given` has the bits that the pipeline gives each constant, by its SpecId."""
        self._module = module
        numbers = Decorations.of(module).targets(Decoration.SpecId)
        self._given = {each: given[number] for each, number in numbers.items() if number in given}
        self._known: dict[int, _Value] = {}

    def integer(self, constant: int) -> int:
        """Raises Error if it cannot be worked out."""
        return int(self._value(constant))

    def signed_integers(self, constant: int) -> list[int]:
        """All that a scalar, a vector or an array of vectors holds."""
        width = self._width(self._module.type_of(constant))
        return [_signed(each, width) for each in _flattened(self._value(constant))]

    def _value(self, constant: int) -> _Value:
        if constant not in self._known:
            self._known[constant] = self._evaluate(self._module.values[constant])
        return self._known[constant]

    def _evaluate(self, definition: Instruction) -> _Value:
        opcode, (type_id, result, *operands) = definition.opcode, definition.operands
        if opcode in (Op.Constant, Op.SpecConstant):
            default = sum(word << place * WORD_BITS for place, word in enumerate(operands))
            return self._given.get(result, default) % (1 << self._width(type_id))
        if opcode in (Op.ConstantTrue, Op.SpecConstantTrue, Op.ConstantFalse, Op.SpecConstantFalse):
            is_true = opcode in (Op.ConstantTrue, Op.SpecConstantTrue)
            return int(bool(self._given.get(result, is_true)))
        if opcode in (Op.ConstantComposite, Op.SpecConstantComposite):
            return [self._value(each) for each in operands]
        if opcode in (Op.ConstantNull, Op.Undef):
            declaration = self._module.types[type_id]
            is_vector = declaration.opcode == Op.TypeVector
            return [0] * min(declaration.part_count, WORD_BITS) if is_vector else 0
        if opcode == Op.SpecConstantOp:
            operation, *inputs = operands
            try:
                return self._operate(operation, inputs, self._width(type_id))
            except (ZeroDivisionError, TypeError) as error:
                raise Error(f"a size in it has no defined value ({error})") from error
        raise _unknown(opcode)

    def _operate(self, opcode: int, operands: list[int], width: int) -> _Value:
        if opcode == Op.CompositeExtract:
            composite, *indexes = operands
            return reduce(operator.getitem, indexes, self._value(composite))
        if opcode == Op.CompositeInsert:
            part, composite, *indexes = operands
            return _inserted(self._value(part), self._value(composite), indexes)
        if opcode == Op.VectorShuffle:
            first, second, *indexes = operands
            both = self._value(first) + self._value(second)
            return [both[index] if index < len(both) else 0 for index in indexes]
        values = [self._value(each) for each in operands]
        if opcode == Op.Select and not isinstance(values[0], list):
            return values[1] if values[0] else values[2]
        widths = [self._width(self._module.type_of(each)) for each in operands]
        if isinstance(values[0], list):
            return [
                _scalar(opcode, each, widths) % (1 << width) for each in zip(*values, strict=True)
            ]
        return _scalar(opcode, tuple(values), widths) % (1 << width)

    def _width(self, type_id: int) -> int:
        """Of a scalar, or of the scalars in a vector or an array. A bool has one bit."""
        declaration = self._module.types[type_id]
        if declaration.opcode in (Op.TypeVector, Op.TypeArray):
            return self._width(declaration.part_type)
        is_number = declaration.opcode in (Op.TypeInt, Op.TypeFloat)
        return min(declaration.width, _WIDEST_SHIFT) if is_number else 1


def _scalar(opcode: int, values: tuple[int, ...], widths: list[int]) -> int:
    if opcode == Op.Select:
        return values[1] if values[0] else values[2]
    if opcode in _SIGNED:
        return _SIGNED[opcode](*map(_signed, values, widths))
    if opcode in _UNSIGNED:
        return _UNSIGNED[opcode](*values)
    raise _unknown(opcode)


def _signed(value: int, width: int) -> int:
    return value - (1 << width) if value >> width - 1 else value


def _inserted(part: _Value, composite: _Value, indexes: list[int]) -> _Value:
    if not indexes:
        return part
    parts = list(composite)
    parts[indexes[0]] = _inserted(part, parts[indexes[0]], indexes[1:])
    return parts


def _flattened(value: _Value) -> list[int]:
    if isinstance(value, list):
        return [scalar for part in value for scalar in _flattened(part)]
    return [value]


def _unknown(opcode: int) -> Error:
    return Error(f"a size in it comes from {opcode_name(opcode)}, which cannot be worked out")
