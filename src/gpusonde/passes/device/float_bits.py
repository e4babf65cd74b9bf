"""Tests a float by its bits, since a driver may fold `isnan` away.

A float is given as its words, low first: one for a float or a widened half, and two for a double.
"""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from gpusonde.events.site_kinds import NAN, SiteKind
from gpusonde.passes.device.words import to_words
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op

SIGN = 0x80000000
_MAGNITUDE = 0x7FFFFFFF
_HALF_EXPONENT, _HALF_FRACTION = 0x7C00, 0x03FF
# The high word of infinity, by the number of words in the float.
_INFINITY = {1: 0x7F800000, 2: 0x7FF00000}

Words = Sequence[int]


def is_half(module: Module, type_id: int) -> bool:
    """Whether the type is an IEEE half, or a vector of them."""
    declaration = module.types.get(type_id)
    if declaration and declaration.opcode == Op.TypeVector:
        declaration = module.types[declaration.operands[1]]
    if not declaration or declaration.opcode != Op.TypeFloat:
        return False
    return declaration.operands[1:] == [16]


def words_to_test(code: Code, value: int, type_id: int) -> list[int]:
    """Returns the words of a scalar or a vector, as they are after rounding to its type.

    A driver may cancel the widening of a half against the narrowing that made it, and then an
    overflow is not seen. So whether a half is finite is taken from its own bits.
    """
    module, words = code.editor.module, to_words(code, value, type_id)
    if Capability.Float16 not in module.capabilities or not is_half(module, type_id):
        return words
    if len(words) == 1:
        return [_mended_half(code, value, type_id, words[0])]
    half_type = module.types[type_id].operands[1]
    return [
        _mended_half(
            code, code.value(Op.CompositeExtract, half_type, value, index), half_type, word
        )
        for index, word in enumerate(words)
    ]


def _mended_half(code: Code, half: int, half_type: int, widened: int) -> int:
    u32 = code.editor.u32
    # With a copy in each end of the word, the sign and the fraction lie within a float's.
    pair = code.value(
        Op.CompositeConstruct, code.editor.type(Op.TypeVector, half_type, 2), half, half
    )
    bits = code.uint(Op.Bitcast, pair)
    exponent = code.uint(Op.BitwiseAnd, bits, u32(_HALF_EXPONENT))
    is_special = code.test(Op.IEqual, exponent, u32(_HALF_EXPONENT))
    sign_and_fraction = code.uint(Op.BitwiseAnd, bits, u32(SIGN | _HALF_FRACTION))
    special = code.uint(Op.BitwiseOr, sign_and_fraction, u32(_INFINITY[1]))
    return code.uint(Op.Select, is_special, special, widened)


def magnitude(code: Code, words: Words) -> int:
    """Returns a word that orders floats by their size, with infinity and then NaN at the top."""
    u32 = code.editor.u32
    high = code.uint(Op.BitwiseAnd, words[-1], u32(_MAGNITUDE))
    if len(words) == 1:
        return high
    has_low_bits = code.test(Op.UGreaterThan, words[0], u32(0))
    return code.uint(Op.BitwiseOr, high, code.uint(Op.Select, has_low_bits, u32(1), u32(0)))


def is_not_finite(code: Code, words: Words) -> int:
    exponent = code.editor.u32(_INFINITY[len(words)])
    return code.test(Op.IEqual, code.uint(Op.BitwiseAnd, words[-1], exponent), exponent)


def is_of_kind(code: Code, kind: SiteKind, words: Words) -> int:
    comparison = Op.UGreaterThan if kind == NAN else Op.IEqual
    return code.test(comparison, magnitude(code, words), code.editor.u32(_INFINITY[len(words)]))


class FloatTests:
    """Tests in one block, each added once: a result is most often the next operation's input."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self._magnitude = cache(partial(magnitude, code))
        self._compare = cache(self._add_comparison)

    def is_new(self, kind: SiteKind, results: Iterable[Words], inputs: Iterable[Words]) -> int:
        """Whether a result is of the kind, and no input explains that.

        A NaN made from infinities is new. An infinity made from either is not.
        """
        found, unexplained = (
            (Op.UGreaterThan, Op.ULessThanEqual) if kind == NAN else (Op.IEqual, Op.ULessThan)
        )
        is_found = self.code.any([self._compare(found, tuple(each)) for each in results])
        return self.code.all([is_found, *(self._compare(unexplained, tuple(e)) for e in inputs)])

    def _add_comparison(self, opcode: int, words: tuple[int, ...]) -> int:
        infinity = self.code.editor.u32(_INFINITY[len(words)])
        return self.code.test(opcode, self._magnitude(words), infinity)
