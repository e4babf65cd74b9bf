"""What shaders and kernels use of what is bound."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from gpusonde.events.bindings import Kind
from gpusonde.runtimes.vulkan.bindings.descriptor_types import Types, suitable_types
from gpusonde.runtimes.vulkan.bindings.in_memory.variables import HeapUses, heap_uses
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.descriptor_access import DescriptorAccess
from gpusonde.spirv.analysis.descriptor_slots import DescriptorSlots, RecordLayout
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import EntryPoint, Instruction, Module
from gpusonde.spirv.ir.spec import Capability, Decoration, Dim, Op, StorageClass
from gpusonde.spirv.source.places import variable_name
from gpusonde.spirv.source.push_constants import PushMember, push_members
from gpusonde.text import one_line

ADDRESS_BYTES = 8
_STORAGE_IMAGE = 2
_KINDS = {Op.TypeSampler: Kind.SAMPLER, Op.TypeAccelerationStructureKHR: Kind.STRUCTURE}
_IMAGE_KINDS = {Dim.Buffer: Kind.TEXEL_BUFFER, Dim.SubpassData: Kind.INPUT_ATTACHMENT}


class BindingUse(NamedTuple):
    """Its fields are those of a `Binding`, in their order."""

    set: int
    binding: int
    variable: str
    kind: str
    reads: bool
    writes: bool


@dataclass(frozen=True)
class Uses:
    bindings: tuple[BindingUse, ...] = ()
    members: tuple[PushMember, ...] = ()
    has_addresses: bool = False
    is_known: bool = True  # not for a shader whose code gpusonde lacks or cannot read
    records: tuple[RecordLayout, ...] = ()  # of its shaders, in a table of descriptors
    heap: HeapUses = field(default_factory=HeapUses)  # of one stage, and lost in a join
    # By set and binding, the types of descriptor that suit any of the variables there.
    suitable: dict[tuple[int, int], Types] = field(default_factory=dict, hash=False)

    @cached_property
    def push_size(self) -> int:
        return max((each.offset + each.size for each in self.members), default=0)

    @cached_property
    def push_padding(self) -> list[slice]:
        """The bytes between the members, which may hold whatever was in the program's memory."""
        gaps, end = [], 0
        for each in sorted(self.members, key=lambda member: member.offset):
            if each.offset > end:
                gaps.append(slice(end, each.offset))
            end = max(end, each.offset + each.size)
        return gaps

    @cached_property
    def address_places(self) -> list[tuple[int, str]]:
        """The offset and the name of each push constant that may begin a device address."""
        places = {}
        for each in self.members if self.has_addresses else ():
            if each.is_used and not each.type.startswith("float"):
                for offset in range(each.offset, each.offset + each.size):
                    if offset % ADDRESS_BYTES == 0 and offset + ADDRESS_BYTES <= self.push_size:
                        places[offset] = one_line(each.name)
        return sorted(places.items())


UNKNOWN_USES = Uses(is_known=False)


def uses_of(module: Module, entry: EntryPoint) -> Uses:
    interface, decorations = Interface(module, entry), Decorations.of(module)
    access, bindings = DescriptorAccess(interface), []
    suitable = []
    for variable in interface.used_variables:
        if place := decorations.binding(variable.result):
            name = one_line(variable_name(module, variable.result))
            kind = _kind(interface, variable)
            bindings.append(BindingUse(*place, name, kind, *access.of(variable)))
            suitable.append((place, suitable_types(module, interface.type_in(variable), kind)))
    has_addresses = Capability.PhysicalStorageBufferAddresses in module.capabilities
    members, records = tuple(push_members(interface)), (DescriptorSlots.of(module).record,)
    uses = joined([Uses(tuple(bindings), members, has_addresses, records=records)])
    return replace(uses, heap=heap_uses(interface), suitable=_united(suitable))


def joined(parts: Iterable[Uses]) -> Uses:
    """One use for each binding, though several stages or variables may share it."""
    parts, bindings = list(parts), dict[tuple[int, int], BindingUse]()
    for use in (each for part in parts for each in part.bindings):
        first = bindings.get((use.set, use.binding), use)
        # A texture and a sampler may stand for one combined descriptor.
        main = use if first.kind == Kind.SAMPLER else first
        bindings[use.set, use.binding] = main._replace(
            variable=main.variable or use.variable,
            reads=first.reads or use.reads,
            writes=first.writes or use.writes,
        )
    return Uses(
        tuple(sorted(bindings.values())),
        tuple(dict.fromkeys(each for part in parts for each in part.members)),
        any(part.has_addresses for part in parts),
        all(part.is_known for part in parts),
        records=tuple(dict.fromkeys(each for part in parts for each in part.records)),
        suitable=_united(each for part in parts for each in part.suitable.items()),
    )


def _united(suitable: Iterable[tuple[tuple[int, int], Types]]) -> dict[tuple[int, int], Types]:
    by_place: dict[tuple[int, int], Types] = {}
    for place, types in suitable:
        by_place[place] = by_place.get(place, types) | types
    return by_place


def _kind(interface: Interface, variable: Instruction) -> str:
    module, kind = interface.module, interface.type_in(variable)
    while kind.opcode in (*ARRAYS, Op.TypeSampledImage):
        kind = module.types[kind.part_type]
    if kind.opcode == Op.TypeImage:
        own = Kind.STORAGE_IMAGE if kind.sampled == _STORAGE_IMAGE else Kind.SAMPLED_IMAGE
        return _IMAGE_KINDS.get(kind.dimension, own)
    if variable.storage_class == StorageClass.UniformConstant:
        return _KINDS.get(kind.opcode, Kind.OTHER)
    is_storage = Decoration.BufferBlock in Decorations.of(module).on(kind.result)
    if is_storage or variable.storage_class == StorageClass.StorageBuffer:
        return Kind.STORAGE_BUFFER
    return Kind.UNIFORM_BUFFER
