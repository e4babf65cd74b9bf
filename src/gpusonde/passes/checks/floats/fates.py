"""Finds the sinks at which an origin's NaN or infinity would count as used."""

from functools import reduce
from operator import or_
from typing import NamedTuple

from gpusonde.events.site_kinds import INF, SiteKind
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.overflows import Overflow, is_exponential, is_sum_or_product
from gpusonde.passes.checks.floats.sink_flow import UNTESTED, SinkFlow
from gpusonde.passes.checks.floats.sinks import Sink, Use, is_glsl
from gpusonde.passes.checks.floats.suspect import Derived, Suspect
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import Glsl, Op

_HALF_WIDTH = 16
# These overflow before they take their root.
_LENGTHS = (Glsl.Length, Glsl.Distance)


class Fate(NamedTuple):
    """What makes an origin's value used."""

    sinks: int
    kind: SiteKind
    overflow: Overflow | None = None


class Fates:
    def __init__(self, shader: Shader, types: FloatTypes, flow: SinkFlow) -> None:
        self._shader = shader
        self._module = shader.module
        self._types = types
        self._flow = flow
        self._roots = {bit: sink for sink, bit in flow.sinks.items() if sink.use is Use.ROOT}
        self._root_bits = reduce(or_, self._roots, 0)
        self._past_roots: dict[int, int] = {}

    def of(self, kind: SiteKind, origin: Suspect) -> Fate:
        """A fate with no sinks is always a note."""
        if kind == INF and origin.is_given:
            return Fate(0, kind)
        reached = reduce(or_, self._reached_by_cell(origin), 0)
        if reached & UNTESTED:
            return Fate(UNTESTED, kind)
        overflow = self._overflow(origin, reached) if kind == INF else None
        return Fate(reached & ~self._root_bits, kind, overflow)

    def _overflow(self, origin: Suspect, reached: int) -> Overflow | None:
        shader, instruction = self._shader, origin.instruction
        grows = is_exponential(shader, instruction)
        if not grows and not is_sum_or_product(shader, instruction):
            return None
        is_derived = isinstance(origin.value, Derived) and origin.value.opcode == Op.QuantizeToF16
        is_quantised = is_derived or instruction.opcode == Op.QuantizeToF16
        width = _HALF_WIDTH if is_quantised else self._types.range_width(origin.type_id)
        is_length = is_glsl(self._module, instruction) and instruction.extended_opcode in _LENGTHS
        return Overflow(width, grows, reached if is_length else self._past(reached))

    def _past(self, reached: int) -> int:
        """Returns the sinks that lie past the square roots among these."""
        roots = reached & self._root_bits
        if roots not in self._past_roots:
            calls = (sink.instruction for bit, sink in self._roots.items() if bit & roots)
            cells = (e for c in calls for e in self._flow.of_value(c.result, (), c.result_type))
            self._past_roots[roots] = reduce(or_, cells, 0)
        return self._past_roots[roots]

    def sinks_by_cell(self, origin: Suspect) -> list[int]:
        return [each & ~self._root_bits for each in self._reached_by_cell(origin)]

    def _reached_by_cell(self, origin: Suspect) -> list[int]:
        instruction, value = origin.instruction, origin.value
        if origin.intermediate:
            return [self._flow.sinks[Sink(instruction, instruction.result, Use.INSIDE)]]
        if instruction.opcode == Op.CopyMemory:
            return self._flow.of_copy(instruction, origin.part, origin.type_id)
        is_derived = isinstance(value, Derived) and value.opcode != Op.QuantizeToF16
        if is_derived or instruction.opcode == Op.AtomicFAddEXT:
            # It is in memory already, or packed in an integer.
            return [UNTESTED]
        return self._flow.of_value(instruction.result, origin.part, origin.type_id)

    def sinks_of_fallback(self, fallback: Suspect) -> int:
        """Returns sinks of which every origin reaches one, if it reaches the fallback's value."""
        value = fallback.source or fallback.instruction.operand
        if own := self._flow.sinks.get(Sink(fallback.instruction, value, Use.LEAVES)):
            return own | UNTESTED
        sinks = self._flow.of_value(value, (), self._module.type_of(value))
        return reduce(or_, sinks, UNTESTED)
