"""Compares numbers of any two types exactly, with 32-bit integer instructions alone.

A driver may assume that no float is NaN, or flush a small one to zero, and a module that only
stores a type has no capability to compare it. So each number becomes a key: words, high first,
whose unsigned order is that of the numbers.

    unsigned integer    | value                                    |
    signed integer      | value, with the sign bit flipped         |
    float               | 1 | exponent | fraction                  |
    any of them         | 1 | scale    | significand, in two words |

The last is for two numbers of different types. It is the number as a float that holds all others
exactly: its significand is shifted up until the top bit is set, and zero has the scale 0. The last
two layouts order magnitudes, so every bit of the key is flipped for a number below zero.
"""

import math
import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from gpusonde.passes.device.float_bits import SIGN, is_half
from gpusonde.passes.device.words import to_words
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.spirv.ir.values import Bool, UInt, Value, Word

_ALL_BITS = 0xFFFFFFFF
_EXPONENT_BITS = {Scalar.FLOAT16: 5, Scalar.FLOAT32: 8, Scalar.FLOAT64: 11}
_PACKING = {Scalar.FLOAT16: ">e", Scalar.FLOAT32: ">f", Scalar.FLOAT64: ">d"}
# Biased powers of two for `_common_key`, with room for the smallest and the largest double.
_SCALE_OF_ONE, _SCALE_OF_INFINITY = 2048, 8192


class Number(NamedTuple):
    scalar: Scalar
    layout: Scalar  # what the words hold: a half may have been widened to a float
    words: Sequence[UInt]  # high first; a type of under 32 bits fills the top of its word


class Order(NamedTuple):
    """None of the three holds if either number is NaN."""

    less: Bool
    equal: Bool
    greater: Bool


def numbers_of(value: Value, kind: ValueType) -> list[Number]:
    """Returns the components of a scalar, a vector or a matrix."""
    module, scalar = value.code.module, kind.scalar
    if Capability.Float16 in module.capabilities and is_half(module, value.type):
        return [Number(scalar, scalar, [each]) for each in _half_bits(value, kind.components)]
    words = to_words(value)
    if scalar.bits < 32 and not scalar.is_float:
        words = [each << (32 - scalar.bits) for each in words]
    layout = Scalar.FLOAT32 if scalar is Scalar.FLOAT16 else scalar
    starts = range(0, len(words), scalar.words)
    return [Number(scalar, layout, words[start : start + scalar.words][::-1]) for start in starts]


def _half_bits(value: Value, count: int) -> list[UInt]:
    """Returns each half's own bits, since a driver may cancel a widening against a rounding."""
    code, halves = value.code, [value]
    if count > 1:
        half_type = code.module.types[value.type].part_type
        halves = [value.part(index, half_type) for index in range(count)]
    return [code.uint(Op.Bitcast, code.vector([each, each])) << 16 for each in halves]


def is_nan(number: Number) -> Bool:
    if not number.layout.is_float:
        return number.words[0].code.boolean(False)
    infinity = _as_words(_float_bits(math.inf, number.layout), len(number.words))
    return _order(_without_sign(number.words), infinity).greater


def compare(left: Number, right: Number) -> Order:
    key = _key if left.layout is right.layout else _common_key
    order = _order(key(left), key(right))
    return _unless(is_nan(left) | is_nan(right), order)


def compare_with_literal(number: Number, literal: Decimal) -> Order:
    code = number.words[0].code
    find_floor = _float_floor if number.layout.is_float else _integer_floor
    floor, is_exact = find_floor(number, literal)
    never = code.boolean(False)
    if floor < 0:
        return Order(never, never, code.boolean(True))
    order = _order(_key(number), _as_words(floor, len(number.words)))
    if not is_exact:
        order = Order(order.less | order.equal, never, order.greater)
    return _unless(is_nan(number), order)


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


def _as_words(value: int, size: int) -> list[int]:
    return [value >> 32 * place & _ALL_BITS for place in reversed(range(size))]


def _order(left: Sequence[UInt], right: Sequence[Word]) -> Order:
    less, equal = left[0] < right[0], left[0] == right[0]
    for one, other in zip(left[1:], right[1:], strict=True):
        less |= equal & (one < other)
        equal &= one == other
    return Order(less, equal, ~(less | equal))


def _unless(is_unordered: Bool, order: Order) -> Order:
    is_ordered = ~is_unordered
    return Order(*(is_ordered & each for each in order))


def _key(number: Number) -> Sequence[UInt]:
    """Returns a key that orders numbers of one layout."""
    high, *rest = number.words
    if number.layout.is_float:
        return _signed_key(high >= SIGN, _without_sign(number.words))
    return [high ^ SIGN, *rest] if number.layout.is_signed else number.words


def _signed_key(has_sign: Bool, magnitude: Sequence[UInt]) -> list[UInt]:
    # -0 has the key of 0.
    is_negative = has_sign & has_sign.code.any(each != 0 for each in magnitude)
    flip = is_negative.select(_ALL_BITS, 0)
    high, *rest = magnitude
    return [each ^ flip for each in (high | SIGN, *rest)]


def _common_key(number: Number) -> Sequence[UInt]:
    """Returns a key that orders numbers of all layouts."""
    split = _split_float if number.layout.is_float else _split_integer
    has_sign, scale, high, low = split(number)
    # A binary search for the leading bit, which ends at the top of `high`.
    for step in (32, 16, 8, 4, 2, 1):
        has_room = high < 1 << (32 - step)
        if step == 32:
            high, low = has_room.select(low, high), has_room.select(0, low)
        else:
            high = has_room.select((high << step) | (low >> (32 - step)), high)
            low = has_room.select(low << step, low)
        scale = has_room.select(scale - step, scale)
    return _signed_key(has_sign, [(high != 0).select(scale, 0), high, low])


def _split_integer(number: Number) -> tuple[Bool, UInt, UInt, UInt]:
    """Returns the sign, a biased power of two, and the two words of the integer that it scales."""
    code = number.words[0].code
    high, low = _two_words(number.words)
    scale = code.word(_SCALE_OF_ONE + number.layout.bits - 64)
    if not number.layout.is_signed:
        return code.boolean(False), scale, high, low
    has_sign, borrow = high >= SIGN, (low != 0).select(1, 0)
    return has_sign, scale, has_sign.select(0 - high - borrow, high), has_sign.select(0 - low, low)


def _split_float(number: Number) -> tuple[Bool, UInt, UInt, UInt]:
    """Like `_split_integer`."""
    exponent_bits = _EXPONENT_BITS[number.layout]
    fraction_bits, top_exponent = 31 - exponent_bits, (1 << exponent_bits) - 1
    high, low = _two_words(_without_sign(number.words))
    exponent, fraction = high >> fraction_bits, high & ((1 << fraction_bits) - 1)
    is_normal = exponent != 0
    leading_bit = is_normal.select(1 << fraction_bits, 0)
    offset = _SCALE_OF_ONE - top_exponent // 2 - fraction_bits - 32
    scale = is_normal.select(exponent, 1) + offset
    # Each type's infinity is a lone leading bit, which `_common_key` moves up by `exponent_bits`.
    scale = (exponent == top_exponent).select(_SCALE_OF_INFINITY + exponent_bits, scale)
    return number.words[0] >= SIGN, scale, leading_bit | fraction, low


def _two_words(words: Sequence[UInt]) -> tuple[UInt, UInt]:
    return words[0], words[1] if len(words) > 1 else words[0].code.word(0)


def _without_sign(words: Sequence[UInt]) -> list[UInt]:
    return [words[0] & (SIGN - 1), *words[1:]]
