"""Reports the use of a descriptor that is bad, and records a gap for one that may be."""

from collections.abc import Sequence
from dataclasses import replace

from gpusonde.events.site_kinds import BAD_DESCRIPTOR, BOUNDS
from gpusonde.events.sites import Site
from gpusonde.passes.checks.bounds.descriptors import Descriptor, Descriptors, Used
from gpusonde.passes.checks.bounds.earlier import EarlierTests
from gpusonde.passes.checks.bounds.limits import Limit
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.locating import with_locator
from gpusonde.passes.device.shadow import gap_at
from gpusonde.passes.device.words import to_words, value_type
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import choice_of
from gpusonde.spirv.analysis.arguments import passed_binding
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool
from gpusonde.spirv.source.places import variable_name
from gpusonde.wire.descriptor_tables import Status

# In the order of `Status`, from UNWRITTEN on.
_STATES = choice_of(
    "it was never written",
    "its resource or its set was destroyed",
    "no set with that binding is bound",
    "a later command disturbed the binding of its set",
    "no draw of the render pass has a valid one",
)
_IN_DOUBT = (
    "a descriptor was used whose state is unknown or could change after the submit, or that suits "
    "only some of the draws that this shader has in a render pass"
)
_NOT_FOLLOWED = "the shader has a bad descriptor, and gpusonde cannot tell which one is used here"


class DescriptorReports:
    """Call its methods in the order of the module, with the code before the instruction."""

    def __init__(
        self, shader: Shader, inspection: Inspection, emitter: Emitter, descriptors: Descriptors
    ) -> None:
        self._shader = shader
        self._emitter = emitter
        self._descriptors = descriptors
        self._has_nulls = "nullDescriptor" in inspection.features
        self._earlier = EarlierTests(shader.module)
        self._gaps: dict[object, Site] = {}

    def add(self, at: Instruction, used: Used, verb: str) -> None:
        """A use that surely follows another is not reported, which keeps the code small."""
        for each in used.descriptors:
            indexes = (step.index for step in each.path.steps)
            if not self._earlier.find_or_add((each.path.variable, *indexes), at):
                self._report(at, each, verb)
        if used.is_partial:
            site = gap_at(self._shader, BOUNDS, at, _NOT_FOLLOWED)
            self._emitter.defer(Report(self._descriptors.table.has_any_fault(), site))

    def excused(self, at: Instruction, used: Used, limits: Sequence[Limit]) -> list[Limit]:
        """Returns limits that also hold for a descriptor that is null, or is reported as bad."""
        code = self._emitter.code
        if not (used.descriptors and limits):
            return list(limits)
        for each in used.descriptors if self._has_nulls else ():
            is_outside = ~code.all(limit.holds for limit in limits)
            self.add_doubt(at, each, is_outside & (each.status == Status.SOMETIMES_NULL))
        is_excused = code.any(used.excuses())
        return [each._replace(holds=each.holds | is_excused) for each in limits]

    def add_doubt(self, at: Instruction, descriptor: Descriptor, condition: Bool) -> None:
        key = self._shader.lines.line_of(at), descriptor.path.variable
        if key not in self._gaps:
            self._gaps[key] = gap_at(self._shader, BOUNDS, at, _IN_DOUBT)
        self._emitter.defer(Report(condition, self._gaps[key]))

    def _report(self, at: Instruction, descriptor: Descriptor, verb: str) -> None:
        shader, (path, status, _) = self._shader, descriptor
        indexes = [self._emitter.code.value(step.index) for step in path.steps]
        types = [kind for each in indexes if (kind := value_type(shader.module, each.type))]
        text = f"{BAD_DESCRIPTOR}{verb} {self._name(descriptor)}, but %_"
        site = shader.site(BOUNDS, at, text, (*types, _STATES))
        site = replace(site, binding=passed_binding(shader.module, path.variable))
        words = [*(word for each in indexes for word in to_words(each)), status - Status.UNWRITTEN]
        if indexes:
            site, words = with_locator(self._emitter.code, site, words, None, path.pointer)
        self._emitter.defer(Report(status >= Status.UNWRITTEN, site, words))
        is_doubtful = status & (Status.IN_DOUBT | Status.PAST_THE_END) == Status.IN_DOUBT
        self.add_doubt(at, descriptor, is_doubtful)

    def _name(self, descriptor: Descriptor) -> str:
        path = descriptor.path
        if path.root.opcode == Op.FunctionParameter and not path.steps:
            return self._shader.names.name(path.variable).replace("%", "%%") or "an argument"
        if not path.steps:
            return variable_name(self._shader.module, path.variable).replace("%", "%%") or "it"
        return self._shader.place_format(path, [0])
