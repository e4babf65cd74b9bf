"""Which site a result's error is blamed on.

An operation takes the blame if its own rounding is larger than the error that its operands bring.
Otherwise the blame is that of the operand which brings most. Operands compete by *keys*, words that
have the leading bits of an error above the blame, so that the greatest has the answer:

    30       23 22      20 19     0
    | exponent | fraction | blame |

Errors are compared by their bits, in which an overflow's infinity or NaN is the largest.
"""

from collections.abc import Iterable
from functools import reduce

from gpusonde.passes.checks.precision.marks import Reading
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.spec import Glsl, Op
from gpusonde.spirv.ir.values import Value
from gpusonde.wire.digests import BLAME_MASK

_MAGNITUDE = 0x7FFFFFFF


class Blame:
    """Its methods work on each of `size` components."""

    def __init__(self, code: Builder, size: int) -> None:
        self._code = code
        self._size = size
        self._words = code.editor.vector(code.editor.uint, size)

    def each(self, word: int) -> Value:
        editor, size = self._code.editor, self._size
        constant = editor.u32_vector(*[word] * size) if size > 1 else editor.u32(word)
        return self._code.value(constant, self._words)

    def key(self, error: Value, blame: Value) -> Value:
        leading = self._bits_of(error, _MAGNITUDE & ~BLAME_MASK)
        return self._code.op(Op.BitwiseOr, self._words, leading, blame)

    def absolute_key(self, operand: Reading, factor: Value | None = None) -> Value:
        error = self._difference(operand.narrow, operand.exact)
        if factor is not None:
            error = self._code.op(Op.FMul, error.type, error, factor)
        return self.key(error, operand.blame)

    def relative_key(self, operand: Reading) -> Value:
        """The distance between two floats' bits grows with their ratio, and takes no division."""
        code = self._code
        narrow, exact = (self._bits_of(e, _MAGNITUDE) for e in (operand.narrow, operand.exact))
        distance = code.op(Op.ISub, self._words, narrow, exact)
        return self.key(code.op(Op.ConvertSToF, operand.exact.type, distance), operand.blame)

    def greatest(self, keys: Iterable[Value]) -> Value:
        code = self._code

        def greater(left: Value, right: Value) -> Value:
            return code.op(Op.ExtInst, self._words, code.editor.glsl, Glsl.UMax, left, right)

        return reduce(greater, keys)

    def of_key(self, key: Value) -> Value:
        return self._code.op(Op.BitwiseAnd, self._words, key, self.each(BLAME_MASK))

    def spread(self, word: Value) -> Value:
        return self._code.vector([word] * self._size) if self._size > 1 else word

    def after_rounding(self, result: Reading, unrounded: Value, own: int) -> Value:
        """`result` has its operands' blame, and `unrounded` is it without its own rounding."""
        code = self._code
        added = self._bits_of(self._difference(result.narrow, unrounded), _MAGNITUDE)
        brought = self._bits_of(self._difference(unrounded, result.exact), _MAGNITUDE)
        tests = code.editor.vector(code.editor.bool, self._size)
        is_own = code.op(Op.UGreaterThan, tests, added, brought)
        return code.op(Op.Select, self._words, is_own, self.each(own), result.blame)

    def _difference(self, left: Value, right: Value) -> Value:
        return self._code.op(Op.FSub, left.type, left, right)

    def _bits_of(self, floats: Value, mask: int) -> Value:
        bits = self._code.op(Op.Bitcast, self._words, floats)
        return self._code.op(Op.BitwiseAnd, self._words, bits, self.each(mask))
