"""Compares numbers of any two types exactly, with 32-bit integer instructions alone.

A driver may assume that no float is NaN, or flush a small one to zero, and a module that only
stores a type has no capability to compare it. So each number becomes a key: words, high first,
whose unsigned order is that of the numbers.
"""

import math
import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from gpusonde.passes.device.float_bits import SIGN, is_half
from gpusonde.passes.device.words import to_words
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import Capability, Op

_ALL_BITS = 0xFFFFFFFF
_EXPONENT_BITS = {Scalar.FLOAT16: 5, Scalar.FLOAT32: 8, Scalar.FLOAT64: 11}
_PACKING = {Scalar.FLOAT16: ">e", Scalar.FLOAT32: ">f", Scalar.FLOAT64: ">d"}
# Biased powers of two for `_common_key`, with room for the smallest and the largest double.
_SCALE_OF_ONE, _SCALE_OF_INFINITY = 2048, 8192


class Number(NamedTuple):
    scalar: Scalar
    layout: Scalar  # what the words hold: a half may have been widened to a float
    words: Sequence[int]  # high first; a type of under 32 bits fills the top of its word


class Order(NamedTuple):
    """The ids of three bools. None of them holds if either number is NaN."""

    less: int
    equal: int
    greater: int


def numbers_of(code: Code, value: int, type_id: int, kind: ValueType) -> list[Number]:
    """Returns the components of a scalar, a vector or a matrix."""
    module, scalar = code.editor.module, kind.scalar
    if Capability.Float16 in module.capabilities and is_half(module, type_id):
        return [Number(scalar, scalar, [each]) for each in _half_bits(code, value, type_id, kind)]
    words = to_words(code, value, type_id)
    if scalar.bits < 32 and not scalar.is_float:
        shift = code.editor.u32(32 - scalar.bits)
        words = [code.uint(Op.ShiftLeftLogical, each, shift) for each in words]
    layout = Scalar.FLOAT32 if scalar is Scalar.FLOAT16 else scalar
    starts = range(0, len(words), scalar.words)
    return [Number(scalar, layout, words[start : start + scalar.words][::-1]) for start in starts]


def _half_bits(code: Code, value: int, type_id: int, kind: ValueType) -> list[int]:
    """A driver may cancel a half's widening against the rounding that made it, so none is done."""
    editor, halves = code.editor, [value]
    half = editor.type(Op.TypeFloat, 16)
    if kind.components > 1:
        halves = [code.value(Op.CompositeExtract, half, value, n) for n in range(kind.components)]
    pair = editor.type(Op.TypeVector, half, 2)
    pairs = [code.value(Op.CompositeConstruct, pair, each, each) for each in halves]
    words = [code.uint(Op.Bitcast, each) for each in pairs]
    return [code.uint(Op.ShiftLeftLogical, each, editor.u32(16)) for each in words]


def is_nan(code: Code, number: Number) -> int:
    if not number.layout.is_float:
        return code.editor.boolean(False)
    infinity = _constant(code, _float_bits(math.inf, number.layout), len(number.words))
    return _order(code, _without_sign(code, number.words), infinity).greater


def compare(code: Code, left: Number, right: Number) -> Order:
    key = _key if left.layout is right.layout else _common_key
    order = _order(code, key(code, left), key(code, right))
    return _unless(code, code.any([is_nan(code, left), is_nan(code, right)]), order)


def compare_with_literal(code: Code, number: Number, literal: Decimal) -> Order:
    find_floor = _float_floor if number.layout.is_float else _integer_floor
    floor, is_exact = find_floor(number, literal)
    never = code.editor.boolean(False)
    if floor < 0:
        return Order(never, never, code.editor.boolean(True))
    order = _order(code, _key(code, number), _constant(code, floor, len(number.words)))
    if not is_exact:
        order = Order(code.any([order.less, order.equal]), never, order.greater)
    return _unless(code, is_nan(code, number), order)


def _integer_floor(number: Number, literal: Decimal) -> tuple[int, bool]:
    """Returns the highest key that is not above the literal, and whether it is the literal's."""
    bits = number.layout.bits
    lowest = -(1 << bits - 1) if number.layout.is_signed else 0
    if literal < lowest:
        return -1, False
    floor = math.floor(min(literal, Decimal(lowest + (1 << bits) - 1)))
    return (floor - lowest) << (-bits % 32), floor == literal


def _float_floor(number: Number, literal: Decimal) -> tuple[int, bool]:
    """Like `_integer_floor`. The literal is rounded to the type, so a printed value is equal."""
    packing = _PACKING[number.scalar]
    try:
        (rounded,) = struct.unpack(packing, struct.pack(packing, float(literal)))
    except OverflowError:
        rounded = math.copysign(math.inf, literal)
    sign = 1 << 32 * len(number.words) - 1
    magnitude = _float_bits(abs(rounded), number.layout)
    key = sign - 1 - magnitude if rounded < 0 else sign + magnitude
    # One that is too large or too small for the type is still neither infinity nor zero.
    if (math.isinf(rounded) or not rounded) and literal != Decimal(rounded):
        return (key - 1 if literal < Decimal(rounded) else key), False
    return key, True


def _float_bits(value: float, layout: Scalar) -> int:
    return int.from_bytes(struct.pack(_PACKING[layout], value).ljust(4, b"\0"), "big")


def _constant(code: Code, value: int, size: int) -> list[int]:
    return [code.editor.u32(value >> 32 * place & _ALL_BITS) for place in reversed(range(size))]


def _order(code: Code, left: Sequence[int], right: Sequence[int]) -> Order:
    less, equal = (
        code.test(Op.ULessThan, left[0], right[0]),
        code.test(Op.IEqual, left[0], right[0]),
    )
    for one, other in zip(left[1:], right[1:], strict=True):
        less = code.any([less, code.all([equal, code.test(Op.ULessThan, one, other)])])
        equal = code.all([equal, code.test(Op.IEqual, one, other)])
    return Order(less, equal, code.test(Op.LogicalNot, code.any([less, equal])))


def _unless(code: Code, is_unordered: int, order: Order) -> Order:
    is_ordered = code.test(Op.LogicalNot, is_unordered)
    return Order(*(code.all([is_ordered, each]) for each in order))


def _key(code: Code, number: Number) -> Sequence[int]:
    """Returns a key that orders numbers of one layout."""
    high, *rest = number.words
    if number.layout.is_float:
        return _signed_key(code, _has_sign(code, high), _without_sign(code, number.words))
    if number.layout.is_signed:
        return [code.uint(Op.BitwiseXor, high, code.editor.u32(SIGN)), *rest]
    return number.words


def _signed_key(code: Code, has_sign: int, magnitude: Sequence[int]) -> list[int]:
    u32 = code.editor.u32
    # -0 has the key of 0.
    is_negative = code.all([has_sign, _is_not_zero(code, magnitude)])
    flip = code.uint(Op.Select, is_negative, u32(_ALL_BITS), u32(0))
    words = [code.uint(Op.BitwiseOr, magnitude[0], u32(SIGN)), *magnitude[1:]]
    return [code.uint(Op.BitwiseXor, each, flip) for each in words]


def _common_key(code: Code, number: Number) -> Sequence[int]:
    """Returns a key that orders all numbers: that of a float with a 64-bit significand."""
    u32 = code.editor.u32
    split = _split_float if number.layout.is_float else _split_integer
    has_sign, scale, high, low = split(code, number)
    for step in (32, 16, 8, 4, 2, 1):
        has_room = code.test(Op.ULessThan, high, u32(1 << 32 - step))
        moved_high, moved_low = low, u32(0)
        if step < 32:
            carried = code.uint(Op.ShiftRightLogical, low, u32(32 - step))
            moved_high = code.uint(Op.ShiftLeftLogical, high, u32(step))
            moved_high = code.uint(Op.BitwiseOr, moved_high, carried)
            moved_low = code.uint(Op.ShiftLeftLogical, low, u32(step))
        high = code.uint(Op.Select, has_room, moved_high, high)
        low = code.uint(Op.Select, has_room, moved_low, low)
        scale = code.uint(Op.Select, has_room, code.uint(Op.ISub, scale, u32(step)), scale)
    scale = code.uint(Op.Select, _is_not_zero(code, [high]), scale, u32(0))
    return _signed_key(code, has_sign, [scale, high, low])


def _split_integer(code: Code, number: Number) -> tuple[int, int, int, int]:
    """Returns the sign, a biased power of two, and the two words of the integer that it scales."""
    u32 = code.editor.u32
    high, low = [*number.words, u32(0)][:2]
    scale = u32(_SCALE_OF_ONE + number.layout.bits - 64)
    if not number.layout.is_signed:
        return code.editor.boolean(False), scale, high, low
    has_sign = _has_sign(code, high)
    borrow = code.uint(Op.Select, _is_not_zero(code, [low]), u32(1), u32(0))
    negated_high = code.uint(Op.ISub, code.uint(Op.ISub, u32(0), high), borrow)
    high = code.uint(Op.Select, has_sign, negated_high, high)
    low = code.uint(Op.Select, has_sign, code.uint(Op.ISub, u32(0), low), low)
    return has_sign, scale, high, low


def _split_float(code: Code, number: Number) -> tuple[int, int, int, int]:
    """Like `_split_integer`."""
    u32, exponent_bits = code.editor.u32, _EXPONENT_BITS[number.layout]
    fraction_bits, top_exponent = 31 - exponent_bits, (1 << exponent_bits) - 1
    high, low = [*_without_sign(code, number.words), u32(0)][:2]
    exponent = code.uint(Op.ShiftRightLogical, high, u32(fraction_bits))
    is_normal = _is_not_zero(code, [exponent])
    leading_bit = code.uint(Op.Select, is_normal, u32(1 << fraction_bits), u32(0))
    fraction = code.uint(Op.BitwiseAnd, high, u32((1 << fraction_bits) - 1))
    offset = u32(_SCALE_OF_ONE - top_exponent // 2 - fraction_bits - 32)
    scale = code.uint(Op.IAdd, code.uint(Op.Select, is_normal, exponent, u32(1)), offset)
    # Each type's infinity is a lone leading bit, which `_common_key` moves up by `exponent_bits`.
    is_infinite = code.test(Op.IEqual, exponent, u32(top_exponent))
    scale = code.uint(Op.Select, is_infinite, u32(_SCALE_OF_INFINITY + exponent_bits), scale)
    high = code.uint(Op.BitwiseOr, leading_bit, fraction)
    return _has_sign(code, number.words[0]), scale, high, low


def _has_sign(code: Code, high: int) -> int:
    return code.test(Op.UGreaterThanEqual, high, code.editor.u32(SIGN))


def _without_sign(code: Code, words: Sequence[int]) -> list[int]:
    return [code.uint(Op.BitwiseAnd, words[0], code.editor.u32(SIGN - 1)), *words[1:]]


def _is_not_zero(code: Code, words: Sequence[int]) -> int:
    return code.any([code.test(Op.INotEqual, each, code.editor.u32(0)) for each in words])
