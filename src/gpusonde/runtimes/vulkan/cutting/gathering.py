"""The descriptors that a dispatch has when it is recorded."""

from dataclasses import dataclass
from typing import NamedTuple

from gpusonde.events.bindings import Kind, State
from gpusonde.runtimes.vulkan.bindings import descriptor_types as types
from gpusonde.runtimes.vulkan.bindings.descriptors import OPAQUE, Descriptor
from gpusonde.runtimes.vulkan.bindings.layouts import LayoutBinding
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.resources import Object
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSet
from gpusonde.runtimes.vulkan.bindings.uses import BindingUse, Uses
from gpusonde.runtimes.vulkan.cutting.refusal import RefusalError

# A case has no dynamic offsets, and an inline block is a buffer like any other.
_PLAIN_TYPES = {
    types.UNIFORM_BUFFER_DYNAMIC: types.UNIFORM_BUFFER,
    types.STORAGE_BUFFER_DYNAMIC: types.STORAGE_BUFFER,
    types.INLINE_UNIFORM_BLOCK: types.UNIFORM_BUFFER,
}


class Element(NamedTuple):
    number: int
    descriptor: Descriptor
    offset: int  # in its buffer, with any dynamic one
    sampler: Object | None


@dataclass
class Gathered:
    """One binding. Its elements are the valid ones."""

    use: BindingUse
    type: int
    count: int
    elements: list[Element]
    inline: bytes
    _owner: DescriptorSet
    _declared: LayoutBinding
    _written: dict[int, Descriptor]

    @property
    def is_loose(self) -> bool:
        """Whether the program may change a descriptor, or destroy what it has, meanwhile."""
        return bool(self._declared.flags)

    @property
    def why_unsure(self) -> str:
        """Why the dispatch may not use what a descriptor has now, if so."""
        if self._declared.is_partially_bound:
            return "is partially bound"
        return "may be updated after it is bound" if self._declared.allows_late_writes else ""

    @property
    def has_changed(self) -> bool:
        if self.inline:
            return self.inline != _inline_bytes(self._owner, self._declared)
        return self.is_loose and self._written != _written(self._owner, self._declared)


def gather(launch: RecordedLaunch, uses: Uses) -> list[Gathered]:
    if not launch.is_followed:
        raise RefusalError("it is bound through a vendor's extension that gpusonde does not follow")
    if launch.mapped:
        raise RefusalError("it uses a descriptor heap, which a case cannot hold")
    return [_gather(launch, use, uses.suitable[use.set, use.binding]) for use in uses.bindings]


def _gather(launch: RecordedLaunch, use: BindingUse, suitable: types.Types) -> Gathered:
    place, bound = f"set {use.set}, binding {use.binding}", launch.sets.get(use.set)
    if use.kind in (Kind.STRUCTURE, Kind.OTHER, Kind.INPUT_ATTACHMENT):
        noun = "an acceleration structure" if use.kind == Kind.STRUCTURE else "of a kind"
        raise RefusalError(f"its {place} is {noun} that a case cannot hold")
    if bound and bound.address:
        raise RefusalError("it uses a descriptor buffer, which a case cannot hold")
    owner = bound.set if bound else None
    declared = owner.layout.bindings.get(use.binding) if owner else None
    if not (bound and owner and declared and owner.is_known) or owner.is_freed:
        raise RefusalError(f"nothing is bound at its {place}, which its shader uses")
    if not types.suits(declared.type, suitable):
        raise RefusalError(f"its {place} has another type of descriptor than its shader needs")
    written, elements = _written(owner, declared), []
    for number, descriptor in written.items():
        sampler = owner.layout.samplers.get((use.binding, number), descriptor.sampler)
        offset = descriptor.offset + bound.dynamic_offset(declared, number)
        if descriptor.used_as(suitable).contents()[0] in (State.BOUND, State.NULL):
            elements.append(Element(number, descriptor, offset, sampler))
    kind = _type_of(declared, elements, suitable, place)
    inline = _inline_bytes(owner, declared)
    count = max(owner.count_of(declared), 1)
    return Gathered(use, kind, count, elements, inline, owner, declared, written)


def _written(owner: DescriptorSet, declared: LayoutBinding) -> dict[int, Descriptor]:
    """By element."""
    own = range(declared.start, declared.start + owner.count_of(declared))
    if declared.is_immutable:
        return dict.fromkeys(range(len(own)), OPAQUE)
    numbers = own if len(own) < len(owner.written) else sorted(owner.written)
    return {e - own.start: owner.written[e] for e in numbers if e in own and e in owner.written}


def _inline_bytes(owner: DescriptorSet, declared: LayoutBinding) -> bytes:
    size = (
        owner.variable_count
        if declared.is_variable and declared.inline_bytes
        else declared.inline_bytes
    )
    return (owner.inline or {}).get(declared.start, b"")[:size].ljust(size, b"\0")


def _type_of(
    declared: LayoutBinding, elements: list[Element], suitable: types.Types, place: str
) -> int:
    if declared.type != types.MUTABLE:
        return _PLAIN_TYPES.get(declared.type, declared.type)
    held = {each.descriptor.type for each in elements} & suitable or {min(suitable)}
    if len(held) > 1:
        raise RefusalError(f"its {place} has descriptors of several types")
    return held.pop()
