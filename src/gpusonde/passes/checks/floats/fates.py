"""Finds the sinks at which an origin's NaN or infinity would count as used."""

from functools import reduce
from operator import or_

from gpusonde.events.site_kinds import INF, SiteKind
from gpusonde.passes.checks.floats.arrivals import Fate
from gpusonde.passes.checks.floats.sink_flow import UNTESTED, SinkFlow
from gpusonde.passes.checks.floats.sinks import Sink, Use, is_overflow
from gpusonde.passes.checks.floats.suspect import Derived, Suspect
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import Op


class Fates:
    def __init__(self, shader: Shader, flow: SinkFlow) -> None:
        self._module = shader.module
        self._flow = flow

    def of(self, kind: SiteKind, origin: Suspect) -> Fate:
        """A fate with no sinks is always a note."""
        if kind == INF and origin.is_given:
            return Fate(0, kind)
        sinks = reduce(or_, self.sinks_by_cell(origin), 0)
        if sinks & UNTESTED:
            return Fate(UNTESTED, kind)
        return Fate(sinks, kind, kind == INF and is_overflow(self._module, origin.instruction))

    def sinks_by_cell(self, origin: Suspect) -> list[int]:
        instruction, value = origin.instruction, origin.value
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
