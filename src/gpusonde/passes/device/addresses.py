"""Turns a device address from a pointer into a vector of two words, and back."""

from gpusonde.passes.device.guards import is_only_stored
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op

_WITH_PARTS = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeRuntimeArray)


def has_known_address(module: Module, pointee: int) -> bool:
    """The validator allows no bitcast of a pointer to a type that may only be stored."""
    return Capability.Int64 in module.capabilities or not _has_only_stored(module, pointee)


def _has_only_stored(module: Module, type_id: int) -> bool:
    declaration = module.types[type_id]
    if declaration.opcode == Op.TypeStruct:
        return any(_has_only_stored(module, each) for each in declaration.operands[1:])
    if declaration.opcode in _WITH_PARTS:
        return _has_only_stored(module, declaration.operands[1])
    return is_only_stored(module, declaration)


def address_of(code: Code, pointer: int) -> int:
    editor = code.editor
    if Capability.Int64 in editor.module.capabilities:
        pointer = code.value(Op.ConvertPtrToU, editor.type(Op.TypeInt, 64, 0), pointer)
    return code.value(Op.Bitcast, editor.uvec(2), pointer)


def pointer_to(code: Code, address: int, pointer_type: int) -> int:
    editor = code.editor
    if Capability.Int64 not in editor.module.capabilities:
        return code.value(Op.Bitcast, pointer_type, address)
    whole = code.value(Op.Bitcast, editor.type(Op.TypeInt, 64, 0), address)
    return code.value(Op.ConvertUToPtr, pointer_type, whole)
