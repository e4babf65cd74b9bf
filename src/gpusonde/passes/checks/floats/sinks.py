"""The places at which a NaN or an infinity counts as used."""

from enum import Enum, auto
from typing import NamedTuple

from gpusonde.spirv.analysis.mixing import MIXING, has_same_operands
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op


class Use(Enum):
    # It leaves the invocation, or becomes an integer. Any value that is not finite counts.
    LEAVES = auto()
    # An operation may turn a NaN into a number. It gives an infinity its limit, which is right.
    HIDES_NAN = auto()
    # At these four, doubts.py tells when an overflow counts. The first two hide a NaN as well.
    COMPARED = auto()
    BOUNDED = auto()  # by `min` and its like
    DIVIDES = auto()  # an infinity gives 0
    SCALES = auto()  # its reciprocal is a factor
    # It is a function's own intermediate value, and the function's result would be wrong.
    INSIDE = auto()
    # This is no use, and nothing is tested here. Past it an overflow may stand for much less.
    ROOT = auto()


class Sink(NamedTuple):
    instruction: Instruction
    value: int
    use: Use


_COMPARISONS = range(Op.FOrdEqual, Op.FUnordGreaterThanEqual + 1)
PRODUCTS = (Op.FMul, Op.VectorTimesScalar, Op.MatrixTimesScalar)
ROUNDING = (Op.FAdd, Op.FSub, Op.FNegate, Op.FConvert, Op.QuantizeToF16, Op.FmaKHR)
_COPIES = (Op.CopyObject, Op.CopyLogical, Op.ExpectKHR, Op.FreezeKHR, Op.ArithmeticFenceEXT)
# Each component of the result depends on that component of the operands, and on any scalar.
COMPONENTWISE = frozenset([*ROUNDING, *_COPIES, *PRODUCTS, Op.FDiv, Op.FRem, Op.FMod])
# A driver's approximation of any other function may give a number for a NaN.
_KEEP_NAN = (Glsl.FAbs, Glsl.Fma, Glsl.Cross, Glsl.Length, Glsl.Distance)
# These have no limit at infinity, or put it out of sight.
_TAKE_INFINITY = (
    *(Glsl.Sin, Glsl.Cos, Glsl.Tan, Glsl.Fract, Glsl.Modf, Glsl.ModfStruct, Glsl.Frexp),
    *(Glsl.FrexpStruct, Glsl.PackHalf2x16, Glsl.UnpackDouble2x32),
)
_BOUNDING = (Glsl.FMin, Glsl.FMax, Glsl.FClamp, Glsl.NMin, Glsl.NMax, Glsl.NClamp)


def is_glsl(module: Module, instruction: Instruction) -> bool:
    return instruction.opcode == Op.ExtInst and module.is_glsl(instruction)


def other_operands(module: Module, sink: Sink) -> list[int]:
    """Returns what the value is compared with."""
    operation = sink.instruction
    operands = operation.arguments if is_glsl(module, operation) else operation.inputs
    return [each for each in operands if each != sink.value]


def uses_of(module: Module, instruction: Instruction, value: int) -> list[Use]:
    """Returns how an operation uses a float. There is no use if it only hands the value on."""
    opcode = instruction.opcode
    if is_glsl(module, instruction):
        function = instruction.extended_opcode
        if function == Glsl.InverseSqrt:
            return [Use.HIDES_NAN, Use.DIVIDES]
        if function in _TAKE_INFINITY:
            return [Use.LEAVES]
        if function == Glsl.Sqrt:
            return [Use.ROOT]
        if function == Glsl.Step:
            return [Use.COMPARED]
        if function in _BOUNDING:
            return [Use.BOUNDED]
        return [] if function in _KEEP_NAN else [Use.HIDES_NAN]
    if opcode in (Op.IsNan, Op.IsInf):
        return []
    if opcode in _COMPARISONS:
        # `x != x` asks whether it is a NaN.
        return [] if has_same_operands(module, instruction) else [Use.COMPARED]
    if opcode == Op.FDiv:
        uses = [Use.DIVIDES] if value == instruction.inputs[1] else []
        return [*uses, Use.HIDES_NAN] if _may_be_folded(module, instruction) else uses
    if opcode in (Op.FRem, Op.FMod):
        return [Use.HIDES_NAN]
    if opcode in COMPONENTWISE or opcode in MIXING:
        return [Use.LEAVES] if _may_be_folded(module, instruction) else []
    return [Use.LEAVES]


def _may_be_folded(module: Module, instruction: Instruction) -> bool:
    """One driver folds `x - x` and `x * 0` to a number, where the next gives a NaN."""
    if instruction.opcode in (Op.FSub, Op.FDiv):
        return has_same_operands(module, instruction)
    return instruction.opcode in PRODUCTS and any(_is_zero(module, e) for e in instruction.inputs)


def _is_zero(module: Module, value: int) -> bool:
    definition = module.values[value]
    if definition.opcode == Op.ConstantComposite:
        return any(_is_zero(module, each) for each in definition.inputs)
    is_number = definition.opcode == Op.Constant
    return definition.opcode == Op.ConstantNull or (is_number and not any(definition.inputs))
