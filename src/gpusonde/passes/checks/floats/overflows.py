"""Tells an infinity that stands for a finite number, which was too large, from a pole's."""

from itertools import permutations
from typing import NamedTuple

from gpusonde.passes.checks.floats.sinks import PRODUCTS, ROUNDING, is_glsl
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.mixing import MIXING
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Glsl, Op
from gpusonde.spirv.source.constants import constant_text

_SUMS_AND_PRODUCTS = frozenset(
    [
        *(*ROUNDING, *PRODUCTS, *MIXING, Op.ConvertSToF, Op.ConvertUToF),
        *(Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul),
    ]
)
_SUMS_AND_PRODUCTS_GLSL = (
    *(Glsl.Fma, Glsl.Length, Glsl.Distance, Glsl.Cross, Glsl.Determinant),
    *(Glsl.Degrees, Glsl.FMix, Glsl.Reflect, Glsl.Refract),
)
_EXPONENTIALS = (Glsl.Exp, Glsl.Exp2, Glsl.Sinh, Glsl.Cosh, Glsl.Ldexp)
_COMPOSITES = (Op.ConstantComposite, Op.CompositeConstruct)


class Overflow(NamedTuple):
    width: int  # of the type that was too small
    is_exponential: bool  # otherwise a sum, a product or a conversion
    past_root: int  # the sinks that its square root may reach


class Quotient(NamedTuple):
    dividend: int
    divisor: int


def is_sum_or_product(shader: Shader, origin: Instruction) -> bool:
    if not is_glsl(shader.module, origin):
        return origin.opcode in _SUMS_AND_PRODUCTS
    if origin.extended_opcode == Glsl.Pow:
        # With a negative exponent it is a quotient, and has a pole.
        exponents = constant_floats(shader, origin.arguments[1]) or [0]
        return not is_exponential(shader, origin) and max(exponents) >= 0
    return origin.extended_opcode in _SUMS_AND_PRODUCTS_GLSL


def is_exponential(shader: Shader, origin: Instruction) -> bool:
    if not is_glsl(shader.module, origin):
        return False
    if origin.extended_opcode == Glsl.Pow:
        return bool(constant_floats(shader, origin.arguments[0]))
    return origin.extended_opcode in _EXPONENTIALS


def is_logistic(shader: Shader, dividend: int, divisor: int) -> bool:
    """Whether it is `x / (1 + exp(y))`, which is meant to shut `x` off, however large that is."""
    total = _definition(shader, divisor)
    is_fused = is_glsl(shader.module, total) and total.extended_opcode == Glsl.Fma
    if _grows_exponentially(shader, dividend) or not (is_fused or total.opcode == Op.FAdd):
        return False
    if is_fused:
        *factors, addend = total.arguments
        return _is_one(shader, addend) and _is_scaled_exponential(shader, factors)
    terms = permutations(total.inputs)
    return any(_is_one(shader, one) and _grows_exponentially(shader, e) for one, e in terms)


def _is_one(shader: Shader, value: int) -> bool:
    return set(constant_floats(shader, value)) == {1}


def _grows_exponentially(shader: Shader, value: int) -> bool:
    term = _definition(shader, value)
    if term.opcode in PRODUCTS:
        return _is_scaled_exponential(shader, term.inputs)
    if is_glsl(shader.module, term) and term.extended_opcode == Glsl.Pow:
        return not constant_floats(shader, term.arguments[1])
    return is_exponential(shader, term)


def _is_scaled_exponential(shader: Shader, factors: list[int]) -> bool:
    return any(
        constant_floats(shader, scale) and is_exponential(shader, _definition(shader, other))
        for scale, other in permutations(factors)
    )


def quotient_of(shader: Shader, operation: Instruction) -> Quotient | None:
    """Returns the operands of `a / b`, or of `a * (1 / b)`."""
    if operation.opcode == Op.FDiv:
        return Quotient(*operation.inputs)
    if operation.opcode not in (Op.FMul, Op.VectorTimesScalar):
        return None
    for factor, other in permutations(operation.inputs):
        reciprocal = _definition(shader, other)
        if reciprocal.opcode == Op.FDiv and constant_floats(shader, reciprocal.inputs[0]):
            return Quotient(factor, reciprocal.inputs[1])
    return None


def constant_floats(shader: Shader, value: int) -> list[float]:
    """Returns the components of a constant scalar or vector, and nothing for any other value."""
    definition = _definition(shader, value)
    if definition.opcode == Op.ConstantNull:
        return [0.0]
    if definition.opcode == Op.Constant:
        return [float(constant_text(shader.module, definition))]
    if definition.opcode in _COMPOSITES:
        parts = [constant_floats(shader, each) for each in definition.inputs]
        return [each for part in parts for each in part] if all(parts) else []
    return []


def _definition(shader: Shader, value: int) -> Instruction:
    """Looks through conversions, and through variables that are written once."""
    definition = shader.module.values[value]
    if definition.opcode == Op.FConvert:
        return _definition(shader, definition.operand)
    store = shader.accesses.only_store(definition.pointer) if definition.opcode == Op.Load else None
    if store and store.index < definition.index:
        return _definition(shader, store.object)
    return definition
