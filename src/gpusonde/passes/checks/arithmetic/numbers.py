"""One component of an operand, and tests of it that take no code if it is a constant.

Floats are tested by their bits, since a driver may assume that none is a NaN or an infinity.
"""

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import and_, or_

from gpusonde.passes.device.float_bits import SIGN, words_to_test
from gpusonde.passes.device.words import is_ieee, value_type
from gpusonde.printf.types import Scalar
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import WORD_BITS, Bool, Word

# A Python bool where the answer is known without running the shader.
Test = Bool | bool
ALL_BITS = 0xFFFFFFFF


def all_of(*tests: Test) -> Test:
    if any(each is False for each in tests):
        return False
    unknown = [each for each in tests if isinstance(each, Bool)]
    return reduce(and_, unknown) if unknown else True


def any_of(*tests: Test) -> Test:
    if any(each is True for each in tests):
        return True
    unknown = [each for each in tests if isinstance(each, Bool)]
    return reduce(or_, unknown) if unknown else False


def negated(test: Test) -> Test:
    return ~test if isinstance(test, Bool) else not test


def is_below(left: Sequence[Word], right: Sequence[Word]) -> Test:
    """Compares two unsigned numbers of as many words, low first."""
    below: Test = False
    for own, other in zip(left, right, strict=True):
        below = own < other if below is False else any_of(own < other, all_of(own == other, below))
    return below


def split(number: int, size: int) -> list[Word]:
    """Returns a number as that many words, low first."""
    return [number >> WORD_BITS * place & ALL_BITS for place in range(size)]


@dataclass(eq=False)
class Number:
    """Its words are those of a message: a small integer is zero-extended, and a half widened."""

    words: list[Word]
    scalar: Scalar

    @property
    def _sign(self) -> int:
        return SIGN if self.scalar.is_float else 1 << (self.scalar.bits - 1) % WORD_BITS

    @cached_property
    def has_sign(self) -> Test:
        return self.words[-1] & self._sign != 0

    @cached_property
    def is_zero(self) -> Test:
        return all_of(*(each == 0 for each in self._size))

    @cached_property
    def _size(self) -> list[Word]:
        """For a float, its magnitude's bits, which put infinity and then NaN at the top."""
        *low, high = self.words
        return [*low, high & SIGN - 1] if self.scalar.is_float else self.words

    # Of an integer, which the operation reads as signed or not, whatever its type says.

    def equals(self, number: int) -> Test:
        words = split(number % (1 << self.scalar.bits), len(self.words))
        return all_of(*(own == other for own, other in zip(self.words, words, strict=True)))

    def exceeds(self, number: int) -> Test:
        """As an unsigned number."""
        return is_below(split(number, len(self.words)), self.words)

    def is_signed_below(self, other: "Number") -> Test:
        left, right = ([*each.words[:-1], each.words[-1] ^ self._sign] for each in (self, other))
        return is_below(left, right)

    # Of a float.

    def reaches(self, magnitude: float) -> Test:
        """Whether its magnitude is at least that. A NaN's is."""
        return negated(is_below(self._size, self._least_float(magnitude)))

    def passes(self, magnitude: float) -> Test:
        """Whether its magnitude is greater than that float. A NaN's is."""
        return is_below(self._least_float(magnitude), self._size)

    @cached_property
    def is_nan(self) -> Test:
        return self.passes(math.inf)

    @cached_property
    def is_negative(self) -> Test:
        """Neither -0 nor a NaN is."""
        return all_of(self.has_sign, negated(self.is_zero), negated(self.is_nan))

    def is_less(self, other: "Number") -> Test:
        """It may be either for a NaN."""
        if_positive = all_of(negated(other.has_sign), is_below(self._size, other._size))
        if_negative = all_of(self.has_sign, is_below(other._size, self._size))
        across_zero = all_of(self.has_sign, negated(other.has_sign), negated(self.is_zero))
        return any_of(if_positive, if_negative, across_zero)

    @property
    def biased_exponent(self) -> tuple[Word, int]:
        """Its exponent's field, and the bias of that."""
        place, bias = (23, 127) if len(self.words) == 1 else (20, 1023)
        return self._size[-1] >> place, bias

    def _least_float(self, number: float) -> list[Word]:
        """Returns the words of the least float of its size that is not below the number."""
        layout = "<f" if len(self.words) == 1 else "<d"
        nearest = struct.pack(layout, number)
        is_too_small = struct.unpack(layout, nearest)[0] < number
        return split(int.from_bytes(nearest, "little") + is_too_small, len(self.words))


def numbers_of(code: Builder, value: int) -> list[Number]:
    """Returns the components of a scalar or a vector."""
    module = code.module
    kind = value_type(module, module.type_of(value))
    assert kind
    words = _constant_words(module, value) or list(words_to_test(code.value(value)))
    size = kind.scalar.words
    return [Number(words[at : at + size], kind.scalar) for at in range(0, len(words), size)]


def _constant_words(module: Module, value: int) -> list[Word]:
    """Empty if it is no constant, or if specialising decides."""
    definition, kind = module.values[value], module.declaration_of(value)
    if definition.opcode in (Op.ConstantComposite, Op.CompositeConstruct):
        parts = [_constant_words(module, each) for each in definition.inputs]
        return [word for each in parts for word in each] if all(parts) else []
    if definition.opcode == Op.ConstantNull and (zeros := value_type(module, kind.result)):
        return [0] * zeros.words
    if definition.opcode != Op.Constant or (kind.opcode == Op.TypeFloat and not is_ieee(kind)):
        return []
    if kind.width >= WORD_BITS:
        return list(definition.inputs)
    bits = definition.inputs[0] % (1 << kind.width)
    if kind.opcode == Op.TypeInt:
        return [bits]
    (half,) = struct.unpack("<e", bits.to_bytes(2, "little"))
    return [int.from_bytes(struct.pack("<f", half), "little")]
