"""Turns a device address from a pointer into a vector of two words, and back."""

from gpusonde.passes.device.small_types import is_only_stored
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.spirv.ir.values import Value

# The reason of a gap where `has_known_address` fails.
UNKNOWN_ADDRESS = "an address of 8- or 16-bit values needs a shader with 64-bit integers"


def has_known_address(module: Module, pointee: int) -> bool:
    """The validator allows no bitcast of a pointer to a type that may only be stored."""
    return Capability.Int64 in module.capabilities or not is_only_stored(module, pointee)


def address_of(pointer: Value) -> Value:
    code = pointer.code
    if Capability.Int64 in code.module.capabilities:
        pointer = code.op(Op.ConvertPtrToU, code.editor.type(Op.TypeInt, 64, 0), pointer)
    return code.op(Op.Bitcast, code.editor.uvec(2), pointer)


def pointer_to(address: Value, pointer_type: int) -> Value:
    code = address.code
    if Capability.Int64 not in code.module.capabilities:
        return code.op(Op.Bitcast, pointer_type, address)
    whole = code.op(Op.Bitcast, code.editor.type(Op.TypeInt, 64, 0), address)
    return code.op(Op.ConvertUToPtr, pointer_type, whole)
