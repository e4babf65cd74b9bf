"""The errors of what one invocation has stored in one target so far, in private variables.

They go to a slot of the digests' sheet, whose fields `wire/digests.py` lists for this use.
"""

from typing import NamedTuple

from gpusonde.passes.checks.precision.blame import Blame
from gpusonde.passes.device import float_bits
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.sheet import Sums
from gpusonde.passes.device.words import to_words
from gpusonde.spirv.ir.spec import Glsl, Op
from gpusonde.spirv.ir.values import Bool, UInt, Value, Variable
from gpusonde.wire.digests import BLAME_MASK

# The bits of 2^40. A value as large is a mask or a sentinel, and would drown the others.
_HUGE = (127 + 40) << 23
# The bits of negative floats grow with their size.
_MINUS_INFINITY = 0xFF800000
_LOWEST_HALF = 0xC77FE000  # -65504
_MASK = 0xC5FA0000  # -8000, since the mildest mask in use is -1e4, and a score is added to it
_SCALED_MASK = 0xC4800000  # -1024
# Floats whose bits are nearer than this differ by about 1% at most.
_NEAR = 1 << 17
# Below these bits a float is not normal, and a driver may take it for zero.
_LEAST_NORMAL = 1 << 23


class Invocation(NamedTuple):
    """What is stored where an invocation starts."""

    is_measured: Variable[Bool]
    stage: Variable[UInt]


class _Totals(NamedTuple):
    values: UInt
    flushed: UInt
    overflowed: UInt
    worst: UInt  # a key, as `blame.py` describes
    # The bits of floats.
    squares: UInt
    error_squares: UInt


def _is_mask(narrow: UInt, exact: UInt) -> Bool:
    """A large negative value that is far from its shadow is no mask, but a sum gone wrong."""
    is_kept = (exact >= _MASK) & (narrow - exact + _NEAR < 2 * _NEAR)
    # A mask may overflow or saturate as a half, and be scaled down with its score afterwards.
    is_at_end = (narrow == _MINUS_INFINITY) | (narrow == _LOWEST_HALF)
    return is_kept | (is_at_end & (exact >= _SCALED_MASK))


class ErrorSums:
    def __init__(self, emitter: Emitter, invocation: Invocation) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._invocation = invocation
        self._variables = [emitter.variable() for _ in _Totals._fields]
        # It takes the bits of a narrow float, those of its exact one, and its blame.
        with self._code.function() as self.add:
            after = self._with(self._totals(), *self.add.words(3))
            for variable, value in zip(self._variables, after, strict=True):
                variable.store(value)

    def clear(self) -> None:
        for variable in self._variables:
            variable.store(0)

    def load(self) -> Sums:
        totals, zero = self._totals(), self._code.word(0)
        blame = totals.worst & BLAME_MASK
        in_run = totals.worst - blame | self._emitter.number_in_run(blame) & BLAME_MASK
        return Sums(
            hash=zero,
            places=zero,
            greatest=(blame != 0).select(in_run, 0),
            not_least=self._invocation.stage.load(),
            count=self._invocation.is_measured.load().select(totals.values, 0),
            nans=totals.flushed,
            infinities=totals.overflowed,
            squares=totals.squares,
            total=totals.error_squares,
            projection=zero,
        )

    def _totals(self) -> _Totals:
        return _Totals(*(each.load() for each in self._variables))

    def _with(self, totals: _Totals, narrow: UInt, exact: UInt, blame: UInt) -> _Totals:
        """A value that has overflowed is lost whole, as if it were zero."""
        code, size = self._code, float_bits.magnitude([exact])
        # Where 32 bits give no number either, rounding is not at fault.
        counts = (size < _HUGE) & ~_is_mask(narrow, exact)
        has_overflowed = counts & (float_bits.magnitude([narrow]) >= _HUGE)
        is_flushed = counts & (float_bits.magnitude([narrow]) == 0) & (size >= _LEAST_NORMAL)
        value = self._as_float(counts.select(exact, 0))
        kept = self._as_float((counts & ~has_overflowed).select(narrow, 0))
        error = code.op(Op.FSub, value.type, kept, value)
        (key,) = to_words(Blame(code, 1).key(error, blame))
        key = (blame != 0).select(key, 0)
        return _Totals(
            values=totals.values + counts.select(1, 0),
            flushed=totals.flushed + is_flushed.select(1, 0),
            overflowed=totals.overflowed + has_overflowed.select(1, 0),
            worst=code.uint(Op.ExtInst, code.editor.glsl, Glsl.UMax, totals.worst, key),
            squares=self._plus_square(totals.squares, value),
            error_squares=self._plus_square(totals.error_squares, error),
        )

    def _as_float(self, bits: UInt) -> Value:
        return self._code.op(Op.Bitcast, self._code.editor.float32(), bits)

    def _plus_square(self, total: UInt, value: Value) -> UInt:
        code = self._code
        square = code.op(Op.FMul, value.type, value, value)
        return code.uint(Op.Bitcast, code.op(Op.FAdd, value.type, self._as_float(total), square))
