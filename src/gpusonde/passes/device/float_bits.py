"""Tests a float by its bits, since a driver may fold `isnan` away.

A float is given as its words, low first: one for a float or a widened half, and two for a double.
"""

from collections.abc import Iterable, Sequence

from gpusonde.events.site_kinds import NAN, SiteKind
from gpusonde.passes.device.words import is_ieee, to_words
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.spirv.ir.values import Bool, UInt, Value

SIGN = 0x80000000
_MAGNITUDE = 0x7FFFFFFF
_HALF_EXPONENT, _HALF_FRACTION = 0x7C00, 0x03FF
# The high word of infinity, by the number of words in the float.
_INFINITY = {1: 0x7F800000, 2: 0x7FF00000}
# Likewise the high word of 1, and the place of the exponent in it.
_ONE = {1: (0x3F800000, 23), 2: (0x3FF00000, 20)}

Words = Sequence[UInt]


def is_half(module: Module, type_id: int) -> bool:
    """Whether the type is an IEEE half, or a vector of them."""
    kind = module.types.get(type_id)
    if kind and kind.opcode == Op.TypeVector:
        kind = module.types[kind.part_type]
    return bool(kind and kind.opcode == Op.TypeFloat and is_ieee(kind) and kind.width == 16)


def words_to_test(value: Value) -> list[UInt]:
    """Returns the words of a scalar or a vector, as they are after rounding to its type.

    A driver may cancel the widening of a half against the narrowing that made it, and then an
    overflow is not seen. So whether a half is finite is taken from its own bits.
    """
    module, words = value.code.module, to_words(value)
    if Capability.Float16 not in module.capabilities or not is_half(module, value.type):
        return words
    if len(words) == 1:
        return [_mended_half(value, words[0])]
    half_type = module.types[value.type].part_type
    return [_mended_half(value.part(index, half_type), word) for index, word in enumerate(words)]


def _mended_half(half: Value, widened: UInt) -> UInt:
    # With a copy in each end of the word, the sign and the fraction lie within a float's.
    bits = half.code.uint(Op.Bitcast, half.code.vector([half, half]))
    is_special = bits & _HALF_EXPONENT == _HALF_EXPONENT
    return is_special.select(bits & (SIGN | _HALF_FRACTION) | _INFINITY[1], widened)


def magnitude(words: Words) -> UInt:
    """Returns a word that orders floats by their size, with infinity and then NaN at the top."""
    high = words[-1] & _MAGNITUDE
    return high if len(words) == 1 else high | (words[0] > 0).select(1, 0)


def power_of_two(exponent: int, like: Words) -> int:
    """Returns the `magnitude` of that power, in a float of as many words."""
    one, place = _ONE[len(like)]
    return one + (exponent << place)


def is_not_finite(words: Words) -> Bool:
    exponent = _INFINITY[len(words)]
    return words[-1] & exponent == exponent


def is_of_kind(kind: SiteKind, words: Words) -> Bool:
    infinity = _INFINITY[len(words)]
    return magnitude(words) > infinity if kind == NAN else magnitude(words) == infinity


class FloatTests:
    """Tests in one block, each added once: a result is most often the next operation's input."""

    def __init__(self, code: Builder) -> None:
        self._code = code
        # By the id of a float's last word.
        self._magnitudes: dict[int, UInt] = {}
        self._comparisons: dict[tuple[int, int], Bool] = {}

    def is_new(self, kind: SiteKind, results: Iterable[Words], inputs: Iterable[Words]) -> Bool:
        """Whether a result is of the kind, and no input explains that.

        A NaN made from infinities is new. An infinity made from either is not.
        """
        found, unexplained = (
            (Op.UGreaterThan, Op.ULessThanEqual) if kind == NAN else (Op.IEqual, Op.ULessThan)
        )
        is_found = self._code.any(self._compare(found, each) for each in results)
        return self._code.all([is_found, *(self._compare(unexplained, each) for each in inputs)])

    def _compare(self, opcode: int, words: Words) -> Bool:
        """Compares a float's magnitude with infinity's."""
        key = words[-1].id
        if key not in self._magnitudes:
            self._magnitudes[key] = magnitude(words)
        if (opcode, key) not in self._comparisons:
            infinity = self._code.word(_INFINITY[len(words)])
            self._comparisons[opcode, key] = self._code.test(
                opcode, self._magnitudes[key], infinity
            )
        return self._comparisons[opcode, key]
