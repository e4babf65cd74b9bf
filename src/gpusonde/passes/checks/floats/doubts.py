"""When a sink that gives an infinity its limit may be wrong to, since a number overflowed.

All that is known of that number is a lower bound: it did not fit its type. A square root halves
the bound's exponent. So the result is in doubt if the sink's other operand is large enough:

    a / inf       if `a` over the bound is at least the type's epsilon
    a < inf       if `a` is at least the bound, or has overflowed as well
    min(a, inf)   if `a` is at least the bound of a root
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gpusonde.passes.checks.floats.fates import Fate
from gpusonde.passes.checks.floats.float_types import FRACTION_BITS, FloatTypes
from gpusonde.passes.checks.floats.overflows import (
    Overflow,
    constant_floats,
    is_logistic,
    quotient_of,
)
from gpusonde.passes.checks.floats.sink_flow import SinkFlow
from gpusonde.passes.checks.floats.sinks import Sink, Use, other_operands
from gpusonde.passes.device.float_bits import SIGN, Words, magnitude, power_of_two
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.values import Bool

# By a float's width, the least power of two that does not fit it.
_TOO_LARGE = {16: 16, 32: 128, 64: 1024}
# A number within this many powers of two of the largest is a shader's own stand-in for infinity.
_STAND_INS = 2
# A dividend below this power of two, as in `2 / sqrt(exp(x) + 1)`, is meant to give the limit.
_SMALL_DIVIDENDS = 2


class Doubt(NamedTuple):
    """An infinity counts if another operand's magnitude is in a range of powers of two."""

    other: int
    exponents: range | None  # None if the operand must be infinite
    has_same_sign: bool = True

    def holds(self, infinity: Words, other: Words) -> Bool:
        if self.exponents is None:
            return infinity[-1].code.all(a == b for a, b in zip(infinity, other, strict=True))
        low, high = (power_of_two(e, other) for e in (self.exponents.start, self.exponents.stop))
        is_in_range = magnitude(other) - low < high - low
        if self.has_same_sign:
            return is_in_range & ((infinity[-1] ^ other[-1]) < SIGN)
        return is_in_range


class Doubts:
    def __init__(
        self, shader: Shader, types: FloatTypes, flow: SinkFlow, fates: Collection[Fate]
    ) -> None:
        self._shader = shader
        self._types = types
        self._flow = flow
        self._overflows_reach = 0
        for each in fates:
            self._overflows_reach |= each.sinks if each.overflow else 0

    def at(self, sink: Sink, reaching: list[Fate]) -> dict[Doubt | None, list[Fate]]:
        """Returns the overflows that count under each doubt. Those under None always count."""
        found: defaultdict[Doubt | None, list[Fate]] = defaultdict(list)
        known: dict[tuple[Overflow, bool], list[Doubt | None]] = {}
        for fate in reaching:
            if fate.overflow:
                is_root = bool(fate.overflow.past_root & self._flow.sinks[sink])
                key = fate.overflow._replace(past_root=0), is_root
                if key not in known:
                    known[key] = list(filter(self._may_hold, self._doubts(sink, *key)))
                for doubt in known[key]:
                    found[doubt].append(fate)
        return found

    def _doubts(self, sink: Sink, overflow: Overflow, is_root: bool) -> Iterator[Doubt | None]:
        bound = _TOO_LARGE[overflow.width] // (2 if is_root else 1)
        if sink.use in (Use.DIVIDES, Use.SCALES):
            yield from self._in_quotient(sink, overflow, bound)
            return
        for other in other_operands(self._shader.module, sink):
            if sink.use is Use.COMPARED or is_root:
                yield Doubt(other, range(bound, self._too_large(other) - _STAND_INS))
            own = self._flow.sinks.get(sink._replace(value=other), 0)
            if sink.use is Use.COMPARED and own & self._overflows_reach:
                yield Doubt(other, None)

    def _in_quotient(self, sink: Sink, overflow: Overflow, bound: int) -> Iterator[Doubt | None]:
        quotient = quotient_of(self._shader, sink.instruction)
        if quotient and is_logistic(self._shader, *quotient):
            return
        if sink.use is Use.DIVIDES and not overflow.is_exponential:
            # A normalisation may multiply by the quotient later, so a small dividend is no excuse.
            yield None
        elif quotient and overflow.is_exponential:
            least = max(bound - FRACTION_BITS[overflow.width], _SMALL_DIVIDENDS)
            exponents = range(least, self._too_large(quotient.dividend))
            yield Doubt(quotient.dividend, exponents, has_same_sign=False)

    def _too_large(self, value: int) -> int:
        return _TOO_LARGE[self._types.range_width(self._shader.module.type_of(value))]

    def _may_hold(self, doubt: Doubt | None) -> bool:
        """Most other operands are small constants, and then the shader needs no test."""
        if doubt is None or doubt.exponents is None:
            return True
        if not doubt.exponents:
            return False
        constants = constant_floats(self._shader, doubt.other)
        return not constants or any(math.frexp(e)[1] - 1 in doubt.exponents for e in constants)
