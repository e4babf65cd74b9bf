"""What a heap's mappings need to know of a shader's variables, since there is no layout."""

from enum import IntFlag
from typing import NamedTuple

from gpusonde.runtimes.vulkan.bindings.in_memory.places import DescriptorType
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, Dim, Op, StorageClass

_STORAGE_IMAGE = 2
_HEAPS = (BuiltIn.ResourceHeapEXT, BuiltIn.SamplerHeapEXT)


class ResourceType(IntFlag):
    """VkSpirvResourceTypeFlagBitsEXT"""

    NONE = 0
    SAMPLER = 0x1
    SAMPLED_IMAGE = 0x2
    READ_ONLY_IMAGE = 0x4
    READ_WRITE_IMAGE = 0x8
    COMBINED = 0x10
    UNIFORM_BUFFER = 0x20
    READ_ONLY_BUFFER = 0x40
    READ_WRITE_BUFFER = 0x80
    STRUCTURE = 0x100


class HeapVariable(NamedTuple):
    set: int
    binding: int
    resource_types: ResourceType  # each that a driver may take it for
    descriptor_type: int
    descriptors: int  # 0 if the code does not say


class HeapUses(NamedTuple):
    """Those of one stage."""

    variables: tuple[HeapVariable, ...] = ()
    indexes_heap: bool = False


def heap_uses(interface: Interface) -> HeapUses:
    decorations, used = Decorations.of(interface.module), interface.used_variables
    variables = tuple(
        HeapVariable(*place, *_types(interface, each), _count(interface, each))
        for each in used
        if (place := decorations.binding(each.result))
    )
    built_ins = (decorations.on(each.result).get(Decoration.BuiltIn) for each in used)
    return HeapUses(variables, any(each in _HEAPS for each in built_ins))


def _count(interface: Interface, variable: Instruction) -> int:
    module, kind, count = interface.module, interface.type_in(variable), 1
    while kind.opcode in ARRAYS:
        if kind.opcode != Op.TypeArray or module.values[kind.length].opcode != Op.Constant:
            return 0
        count *= interface.length(kind)
        kind = module.types[kind.part_type]
    return count


def _types(interface: Interface, variable: Instruction) -> tuple[ResourceType, int]:
    module, kind = interface.module, interface.type_in(variable)
    while kind.opcode in ARRAYS:
        kind = module.types[kind.part_type]
    if kind.opcode == Op.TypeSampler:
        return ResourceType.SAMPLER, DescriptorType.SAMPLER
    if kind.opcode == Op.TypeAccelerationStructureKHR:
        return ResourceType.STRUCTURE, DescriptorType.STRUCTURE
    if kind.opcode == Op.TypeSampledImage:
        return ResourceType.COMBINED, _image_type(module.types[kind.part_type])
    if kind.opcode == Op.TypeImage:
        if kind.sampled != _STORAGE_IMAGE:
            return ResourceType.SAMPLED_IMAGE, _image_type(kind)
        choices = ResourceType.READ_ONLY_IMAGE, ResourceType.READ_WRITE_IMAGE
        return _by_access(interface, variable, *choices), _image_type(kind)
    if kind.opcode != Op.TypeStruct:
        return ResourceType.NONE, DescriptorType.MUTABLE
    is_storage = Decoration.BufferBlock in Decorations.of(module).on(kind.result)
    if is_storage or variable.storage_class == StorageClass.StorageBuffer:
        choices = ResourceType.READ_ONLY_BUFFER, ResourceType.READ_WRITE_BUFFER
        return _by_access(interface, variable, *choices), DescriptorType.STORAGE_BUFFER
    return ResourceType.UNIFORM_BUFFER, DescriptorType.UNIFORM_BUFFER


def _by_access(
    interface: Interface, variable: Instruction, read_only: ResourceType, writable: ResourceType
) -> ResourceType:
    if Decoration.NonWritable in Decorations.of(interface.module).on(variable.result):
        return read_only
    # Vulkan does not say how a block counts whose members alone are NonWritable.
    return writable if interface.is_writable(variable) else read_only | writable


def _image_type(image: Instruction) -> DescriptorType:
    is_storage = image.sampled == _STORAGE_IMAGE
    if image.dimension == Dim.SubpassData:
        return DescriptorType.INPUT_ATTACHMENT
    if image.dimension != Dim.Buffer:
        return DescriptorType.STORAGE_IMAGE if is_storage else DescriptorType.SAMPLED_IMAGE
    if is_storage:
        return DescriptorType.STORAGE_TEXEL_BUFFER
    return DescriptorType.UNIFORM_TEXEL_BUFFER
