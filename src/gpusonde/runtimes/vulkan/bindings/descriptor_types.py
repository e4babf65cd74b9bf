"""Which types of descriptor a shader's variable may be given."""

from gpusonde.events.bindings import Kind
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

# VkDescriptorType
SAMPLER, COMBINED_IMAGE_SAMPLER, SAMPLED_IMAGE, STORAGE_IMAGE = 0, 1, 2, 3
UNIFORM_TEXEL_BUFFER, STORAGE_TEXEL_BUFFER, UNIFORM_BUFFER, STORAGE_BUFFER = 4, 5, 6, 7
UNIFORM_BUFFER_DYNAMIC, STORAGE_BUFFER_DYNAMIC, INPUT_ATTACHMENT = 8, 9, 10
INLINE_UNIFORM_BLOCK, STRUCTURE, MUTABLE = 1000138000, 1000150000, 1000351000
UNKNOWN_TYPE = -1

Types = frozenset[int]
# A type from any other extension is taken to suit every variable.
KNOWN_TYPES = frozenset((*range(INPUT_ATTACHMENT + 1), INLINE_UNIFORM_BLOCK, STRUCTURE))
_STORAGE = 2  # as the `sampled` of an image's type
_BY_KIND = {
    Kind.STORAGE_BUFFER: (STORAGE_BUFFER, STORAGE_BUFFER_DYNAMIC),
    Kind.UNIFORM_BUFFER: (UNIFORM_BUFFER, UNIFORM_BUFFER_DYNAMIC, INLINE_UNIFORM_BLOCK),
    Kind.STORAGE_IMAGE: (STORAGE_IMAGE,),
    Kind.SAMPLED_IMAGE: (SAMPLED_IMAGE, COMBINED_IMAGE_SAMPLER),
    Kind.INPUT_ATTACHMENT: (INPUT_ATTACHMENT,),
    Kind.SAMPLER: (SAMPLER, COMBINED_IMAGE_SAMPLER),
    Kind.STRUCTURE: (STRUCTURE,),
}


def suitable_types(module: Module, declared: Instruction, kind: str) -> Types:
    """`declared` is the type that the variable holds, and `kind` is its `Kind`."""
    while declared.opcode in ARRAYS:
        declared = module.types[declared.part_type]
    has_sampler = declared.opcode == Op.TypeSampledImage
    if kind == Kind.TEXEL_BUFFER:
        is_storage = not has_sampler and declared.sampled == _STORAGE
        return frozenset([STORAGE_TEXEL_BUFFER if is_storage else UNIFORM_TEXEL_BUFFER])
    if has_sampler:
        return frozenset([COMBINED_IMAGE_SAMPLER])
    return frozenset(_BY_KIND.get(kind, KNOWN_TYPES))


def suits(descriptor_type: int, suitable: Types) -> bool:
    return descriptor_type in suitable or descriptor_type not in KNOWN_TYPES
