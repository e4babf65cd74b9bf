"""For which operands each operation of SPIR-V and GLSL.std.450 has no defined result.

`log(0)` and `inversesqrt(0)` are not here: GLSL.std.450 now defines them as infinities.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from gpusonde.events.arithmetic_problems import NAN_OPERAND
from gpusonde.passes.checks.arithmetic.numbers import (
    Number,
    Test,
    all_of,
    any_of,
    is_below,
    negated,
)
from gpusonde.spirv.ir.spec import Glsl, Op


class Rule(NamedTuple):
    problem: str  # `{bits}` is the width of the result
    # Takes that width, and one component of each operand.
    is_broken: Callable[..., Test]
    in_wgsl: str = ""  # what follows the message, where a compiler's guard defines the result
    lifted_by: str = ""  # a feature of the device that defines it
    makes_nan: bool = False  # on most drivers, so that the NaN trap shows the same operands


class Form(NamedTuple):
    text: str  # with `{}` for each operand
    rules: Sequence[Rule]
    # Whether its rules take all components of its one operand at once, and hold for all the result.
    is_whole: bool = False


def _is_by_zero(_: int, _left: Number, right: Number) -> Test:
    return right.is_zero


def _overflows_division(bits: int, left: Number, right: Number) -> Test:
    return all_of(right.equals(-1), left.equals(1 << bits - 1))


def _has_negative_operand(bits: int, left: Number, right: Number) -> Test:
    others = any_of(right.is_zero, _overflows_division(bits, left, right))
    return all_of(any_of(left.has_sign, right.has_sign), negated(others))


def _shifts_too_far(bits: int, _: Number, count: Number) -> Test:
    return count.exceeds(bits - 1)


def _passes_word(bits: int, *operands: Number) -> Test:
    offset, count = operands[-2:]
    # The sum could wrap.
    return any_of(
        offset.exceeds(bits), count.exceeds(bits), offset.words[0] + count.words[0] > bits
    )


def _is_outside(x: Number, below: int, above: int) -> Test:
    """Takes the least magnitudes that do not fit. A conversion rounds towards zero."""
    return any_of(
        all_of(x.has_sign, x.reaches(below)), all_of(negated(x.has_sign), x.reaches(above))
    )


def _misfits_unsigned(bits: int, x: Number) -> Test:
    return _is_outside(x, 1, 1 << bits)


def _misfits_signed(bits: int, x: Number) -> Test:
    return _is_outside(x, (1 << bits - 1) + 1, 1 << bits - 1)


def _is_negative(_: int, x: Number, *_others: Number) -> Test:
    return x.is_negative


def _is_zero_to_no_power(_: int, x: Number, y: Number) -> Test:
    return all_of(x.is_zero, any_of(y.is_zero, y.is_negative))


def _are_zero(_: int, *operands: Number) -> Test:
    return all_of(*(each.is_zero for each in operands))


def _is_past_one(_: int, x: Number) -> Test:
    return all_of(x.passes(1), negated(x.is_nan))


def _reaches_one(_: int, x: Number) -> Test:
    return all_of(x.reaches(1), negated(x.is_nan))


def _is_below_one(_: int, x: Number) -> Test:
    return any_of(x.is_negative, negated(x.reaches(1)))


def _has_nan(_: int, *operands: Number) -> Test:
    return any_of(*(each.is_nan for each in operands))


def _is_not_finite(_: int, x: Number) -> Test:
    return x.reaches(math.inf)


def _packs_no_number(_: int, _low: Number, high: Number) -> Test:
    exponent = 0x7FF00000
    return high.words[0] & exponent == exponent


def _crosses_floats(bits: int, _: Number, low: Number, high: Number) -> Test:
    return all_of(high.is_less(low), negated(_has_nan(bits, low, high)))


def _crosses_signed(_: int, _x: Number, low: Number, high: Number) -> Test:
    return high.is_signed_below(low)


def _crosses_unsigned(_: int, _x: Number, low: Number, high: Number) -> Test:
    return is_below(high.words, low.words)


def _has_no_step(bits: int, low: Number, high: Number, _: Number) -> Test:
    return negated(any_of(low.is_less(high), _has_nan(bits, low, high)))


def _scales_too_far(bits: int, x: Number, power: Number) -> Test:
    limit = {16: 16, 32: 128, 64: 1024}[bits]
    exponent, bias = x.biased_exponent
    overflows = all_of(exponent + power.words[0] >= limit + bias, negated(x.reaches(math.inf)))
    return all_of(negated(power.has_sign), any_of(power.exceeds(limit), overflows))


_BY_ZERO = "division by zero"
_OVERFLOW = "division overflows"
_GIVES_DIVIDEND = ", for which WGSL gives the dividend"
_GIVES_ZERO = ", for which WGSL gives 0"
_QUOTIENT = Rule(_BY_ZERO, _is_by_zero, _GIVES_DIVIDEND)
_REMAINDER = Rule(_BY_ZERO, _is_by_zero, _GIVES_ZERO)
_FLOAT_REMAINDER = Rule(_BY_ZERO, _is_by_zero, makes_nan=True)
NEGATIVE_REMAINDER = Rule(
    "remainder with a negative operand, which needs maintenance8",
    _has_negative_operand,
    lifted_by="maintenance8",
)
_SIGNED_REMAINDER = Form(
    "{} % {}", [_REMAINDER, Rule(_OVERFLOW, _overflows_division, _GIVES_ZERO), NEGATIVE_REMAINDER]
)
_SHIFT = Rule(
    "shift of {bits} bits by too many",
    _shifts_too_far,
    ", for which WGSL takes the count modulo {bits}",
)
_FIELD = Rule("bit field passes the end of {bits} bits", _passes_word)
_OUT_OF_RANGE = "conversion out of range"
_CLAMPS = ", so WGSL clamps it unless it is a NaN"

CORE: dict[int, Form] = {
    Op.UDiv: Form("{} / {}", [_QUOTIENT]),
    Op.SDiv: Form("{} / {}", [_QUOTIENT, Rule(_OVERFLOW, _overflows_division, _GIVES_DIVIDEND)]),
    Op.UMod: Form("{} % {}", [_REMAINDER]),
    Op.SRem: _SIGNED_REMAINDER,
    Op.SMod: _SIGNED_REMAINDER,
    Op.FRem: Form("{} % {}", [_FLOAT_REMAINDER]),
    Op.FMod: Form("mod({}, {})", [_FLOAT_REMAINDER]),
    Op.ShiftLeftLogical: Form("{} << {}", [_SHIFT]),
    Op.ShiftRightLogical: Form("{} >> {}", [_SHIFT]),
    Op.ShiftRightArithmetic: Form("{} >> {}", [_SHIFT]),
    Op.BitFieldInsert: Form("bitfieldInsert({}, {}, {}, {})", [_FIELD]),
    Op.BitFieldSExtract: Form("bitfieldExtract({}, {}, {})", [_FIELD]),
    Op.BitFieldUExtract: Form("bitfieldExtract({}, {}, {})", [_FIELD]),
    Op.ConvertFToU: Form(
        "{} does not fit uint{bits}", [Rule(_OUT_OF_RANGE, _misfits_unsigned, _CLAMPS)]
    ),
    Op.ConvertFToS: Form(
        "{} does not fit int{bits}", [Rule(_OUT_OF_RANGE, _misfits_signed, _CLAMPS)]
    ),
}

_NEGATIVE = Rule("operand is negative", _is_negative, makes_nan=True)
_PAST_ONE = Rule("operand is outside [-1, 1]", _is_past_one, makes_nan=True)
OF_NAN = Rule(NAN_OPERAND, _has_nan)
_CROSSED = "lower bound is above the upper"
_CLAMP = "clamp({}, {}, {})"
_FREXP = Form("frexp({})", [Rule("operand is not finite", _is_not_finite)])

GLSL: dict[int, Form] = {
    Glsl.Pow: Form(
        "pow({}, {})",
        [
            Rule("base is negative", _is_negative, makes_nan=True),
            Rule("zero to a power that is not positive", _is_zero_to_no_power),
        ],
    ),
    Glsl.Sqrt: Form("sqrt({})", [_NEGATIVE]),
    Glsl.InverseSqrt: Form("inversesqrt({})", [_NEGATIVE]),
    Glsl.Log: Form("log({})", [_NEGATIVE]),
    Glsl.Log2: Form("log2({})", [_NEGATIVE]),
    Glsl.Asin: Form("asin({})", [_PAST_ONE]),
    Glsl.Acos: Form("acos({})", [_PAST_ONE]),
    Glsl.Atan2: Form("atan({}, {})", [Rule("both operands are zero", _are_zero)]),
    Glsl.Acosh: Form("acosh({})", [Rule("operand is below 1", _is_below_one, makes_nan=True)]),
    Glsl.Atanh: Form(
        "atanh({})", [Rule("operand is outside (-1, 1)", _reaches_one, makes_nan=True)]
    ),
    Glsl.Normalize: Form(
        "normalize({})", [Rule("vector is zero", _are_zero, makes_nan=True)], is_whole=True
    ),
    Glsl.MatrixInverse: Form(
        "inverse() of a matrix whose determinant is {}", [Rule("matrix is singular", _are_zero)]
    ),
    Glsl.FSign: Form("sign({})", [OF_NAN]),
    Glsl.FMin: Form("min({}, {})", [OF_NAN]),
    Glsl.FMax: Form("max({}, {})", [OF_NAN]),
    Glsl.FClamp: Form(_CLAMP, [Rule(_CROSSED, _crosses_floats), OF_NAN]),
    Glsl.NClamp: Form(_CLAMP, [Rule(_CROSSED, _crosses_floats)]),
    Glsl.SClamp: Form(_CLAMP, [Rule(_CROSSED, _crosses_signed)]),
    Glsl.UClamp: Form(_CLAMP, [Rule(_CROSSED, _crosses_unsigned)]),
    # It clamps, as do the functions that pack.
    Glsl.SmoothStep: Form(
        "smoothstep({}, {}, {})", [Rule("first edge is not below the second", _has_no_step), OF_NAN]
    ),
    Glsl.PackSnorm4x8: Form("packSnorm4x8({})", [OF_NAN], is_whole=True),
    Glsl.PackUnorm4x8: Form("packUnorm4x8({})", [OF_NAN], is_whole=True),
    Glsl.PackSnorm2x16: Form("packSnorm2x16({})", [OF_NAN], is_whole=True),
    Glsl.PackUnorm2x16: Form("packUnorm2x16({})", [OF_NAN], is_whole=True),
    Glsl.PackDouble2x32: Form(
        "packDouble2x32({})", [Rule("result is not finite", _packs_no_number)], is_whole=True
    ),
    Glsl.Ldexp: Form("ldexp({}, {})", [Rule("exponent is too large", _scales_too_far)]),
    Glsl.Frexp: _FREXP,
    Glsl.FrexpStruct: _FREXP,
}
