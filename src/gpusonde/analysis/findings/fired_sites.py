"""All that a run's record has on each site that found something."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache

import msgspec

from gpusonde.analysis.excerpts import Excerpts
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.samples import Sample
from gpusonde.errors import Error
from gpusonde.events.firings import Firing
from gpusonde.events.hazards import Hazard
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.origins import Kernel
from gpusonde.events.sightings import AccessedResource, Sighting
from gpusonde.events.suppressions import CodePlace
from gpusonde.spirv.analysis.slices import Slices
from gpusonde.spirv.ir.module import Instruction, Module, malformed_as_error
from gpusonde.spirv.source.expressions import Expressions

# Sites are visited launch by launch, and a launch has few shaders.
_parse = lru_cache(maxsize=8)(Module)


class FiredSite:
    def __init__(self, record: RunRecord, notice: Notice, excerpts: Excerpts) -> None:
        self.number: int = notice.fields["site"]
        self.site = record.sites[self.number]
        self.samples = list(record.samples.by_site.get(self.number, ()))
        self.count: int = notice.fields.get("count") or len(self.samples)
        if firing := notice.fields.get("firing"):
            with suppress(msgspec.ValidationError):
                text = msgspec.convert(notice.fields.get("text", ""), str)
                self.samples.append(Sample(msgspec.convert(firing, Firing), text))
        self.sightings: list[Sighting] = []
        with suppress(msgspec.ValidationError):
            self.sightings = msgspec.convert(notice.fields.get("sightings", []), list[Sighting])
        self.hazard: Hazard | None = None
        with suppress(msgspec.ValidationError):
            self.hazard = msgspec.convert(notice.fields.get("hazard"), Hazard)
        self._record = record
        self._excerpts = excerpts

    @cached_property
    def first(self) -> Firing | None:
        """None if the ring was too full even for that."""
        first = None
        for each in self.samples:
            if first is None or each.firing.is_before(first):
                first = each.firing
        return first

    @cached_property
    def shown(self) -> Sample | None:
        """The earliest report that has values, or else the first firing."""
        with_values = [each for each in self.samples if each.text] or self.samples
        return min(with_values, key=lambda each: each.firing.order, default=None)

    @cached_property
    def resource(self) -> AccessedResource | None:
        """That of the report that is shown."""
        own = (e for e in self.sightings if self.shown and e.firing == self.shown.firing)
        return next((each.resource for each in own), None)

    @property
    def is_sampled_whole(self) -> bool:
        return len(self.samples) >= self.count

    def may_have_fired_in(self, kernel: int, launch: int) -> bool:
        known = self._record.kernels.get(kernel)
        if not (known and self.first and self.site.shader in known.shaders):
            return False
        # A report of a render pass may be of any of its draws.
        if self.is_sampled_whole and all(each.firing.origin.launch for each in self.samples):
            return any(each.firing.origin.launch == launch for each in self.samples)
        return launch >= self.first.order

    @cached_property
    def kernels(self) -> list[Kernel]:
        """Those in which it may have fired. The device counts for a shader, not for a kernel."""
        known = self._record.kernels
        sampled = {each.firing.origin.kernel for each in self.samples}
        if self.is_sampled_whole and sampled <= known.keys():
            return [known[number] for number in sorted(sampled)]
        return self._record.kernels_with(self.site.shader)

    @cached_property
    def expression(self) -> str:
        """Empty if the record lacks the module."""
        with suppress(Error), malformed_as_error():
            module = self._module()
            return Expressions.of(module).text(module.instructions[self.site.instruction])
        return ""

    @cached_property
    def opcode(self) -> int | None:
        """None if the record lacks the module."""
        with suppress(Error), malformed_as_error():
            instruction: Instruction = self._module().instructions[self.site.instruction]
            return instruction.opcode
        return None

    @property
    def stable_code(self) -> str:
        """What names it however the rest of its shader is edited."""
        return self.site.source or self.expression

    def may_come_from(self, other: "FiredSite") -> bool:
        """Whether the other's value can flow into it within one shader. False if not known."""
        with suppress(Error), malformed_as_error():
            module = self._module()
            sources = Slices.of(module).sources(module.instructions[self.site.instruction])
            is_beside = other.site.shader == self.site.shader
            return is_beside and module.instructions[other.site.instruction] in sources
        return False

    def may_read_memory_of(self, access: "FiredSite") -> bool:
        """Whether its value can come from the variable that another site of its shader accesses."""
        with suppress(Error), malformed_as_error():
            module = self._module()
            slices, instructions = Slices.of(module), module.instructions
            places = slices.places_of(instructions[access.site.instruction])
            sources = slices.sources(instructions[self.site.instruction])
            return any(places & slices.places_of(each) for each in sources)
        return False

    def places(self) -> Iterator[CodePlace]:
        """Each way in which a view shows it."""
        site = self.site
        yield CodePlace(site.file_name, site.line, site.source)
        yield CodePlace(site.file_name, site.line, self.expression)
        if site.lacks_source and (excerpt := self._excerpts.around(site.shader, site.instruction)):
            yield CodePlace(excerpt.file, excerpt.line, excerpt.lines[excerpt.line])

    def _module(self) -> Module:
        return _parse(self._record.module_of(self.site.shader))


def is_of_site(record: RunRecord, notice: Notice) -> bool:
    """False for a finding in a trace of the first release whose site cannot be told."""
    return notice.fields.get("site") in range(len(record.sites))


def fired_sites(record: RunRecord, excerpts: Excerpts) -> list[FiredSite]:
    notices = (each for each in record.notices if each.weight is Weight.FINDING)
    return [FiredSite(record, each, excerpts) for each in notices if is_of_site(record, each)]
