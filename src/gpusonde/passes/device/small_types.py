"""Types of 8 and 16 bits in a module that lacks Float16, Int16 or Int8.

Such a module may load, store and convert their values, and do nothing else with them. It may have
no private variable or constant of them, and may not take a vector or a matrix of them apart.
"""

from gpusonde.spirv.analysis.pointers import INDEXED_TYPES
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Capability, Op

_CAPABILITIES = {
    (Op.TypeFloat, 16): Capability.Float16,
    (Op.TypeInt, 16): Capability.Int16,
    (Op.TypeInt, 8): Capability.Int8,
}
_SCALARS = (Op.TypeInt, Op.TypeFloat)


def scalar_of(module: Module, type_id: int) -> Instruction:
    """Returns the innermost part of a vector, a matrix or an array, or else the type itself."""
    kind = module.types[type_id]
    while kind.opcode in INDEXED_TYPES or kind.opcode == Op.TypeCooperativeMatrixKHR:
        kind = module.types[kind.part_type]
    return kind


def is_only_stored(module: Module, type_id: int) -> bool:
    """Whether the type is such a type, or holds one."""
    kind = scalar_of(module, type_id)
    if kind.opcode == Op.TypeStruct:
        return any(is_only_stored(module, each) for each in kind.member_types)
    capability = _CAPABILITIES.get((kind.opcode, kind.width)) if kind.opcode in _SCALARS else None
    return capability is not None and capability not in module.capabilities


def wide_type(editor: Editor, type_id: int) -> int:
    """Returns the type with 32 bits in place of each such scalar. That may be the same type."""
    kind = editor.module.types[type_id]
    if not is_only_stored(editor.module, type_id):
        return type_id
    if kind.opcode == Op.TypeStruct:
        return editor.type(kind.opcode, *(wide_type(editor, each) for each in kind.member_types))
    if kind.opcode in _SCALARS:
        return editor.float32() if kind.opcode == Op.TypeFloat else editor.uint
    part, *length = kind.inputs
    return editor.type(kind.opcode, wide_type(editor, part), *length)


def conversion(module: Module, small_type: int) -> int:
    """Returns the opcode that converts a scalar or a vector to its wide type, or back."""
    return Op.FConvert if scalar_of(module, small_type).opcode == Op.TypeFloat else Op.SConvert
