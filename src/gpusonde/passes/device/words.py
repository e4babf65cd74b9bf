"""A value's type from the SPIR-V, and the code that turns the value into 32-bit words."""

from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, StorageClass

_COMPOSITES = (Op.TypeVector, Op.TypeMatrix)
# A 4x4 matrix, or the longest vector of core SPIR-V.
_MAX_COMPONENTS = 16


def value_type(module: Module, type_id: int) -> ValueType | None:
    """Describes a scalar, a vector, or a matrix as its columns end to end. None for the rest."""
    declaration = module.declarations[type_id]
    opcode, operands = declaration.opcode, declaration.operands
    if opcode in _COMPOSITES:
        part = value_type(module, operands[1])
        if part is None or not 1 < part.components * operands[2] <= _MAX_COMPONENTS:
            return None
        return ValueType(part.scalar, part.components * operands[2])
    if opcode == Op.TypeBool:
        return ValueType(Scalar.BOOL)
    if opcode == Op.TypeInt:
        return ValueType(Scalar(f"{'int' if operands[2] else 'uint'}{operands[1]}"))
    if opcode == Op.TypeFloat:
        # A third operand names another encoding, such as bfloat16. A float holds each exactly.
        return ValueType(Scalar.FLOAT32 if len(operands) > 2 else Scalar(f"float{operands[1]}"))
    if opcode == Op.TypePointer and operands[1] == StorageClass.PhysicalStorageBuffer:
        return ValueType(Scalar.POINTER)
    return None


def to_words(code: Code, value: int, type_id: int) -> list[int]:
    """Returns the words of a value whose type `value_type` describes. It needs no capability."""
    editor = code.editor
    if type_id == editor.uint:
        return [value]
    declaration = editor.module.declarations[type_id]
    opcode, operands = declaration.opcode, declaration.operands
    part = editor.module.declarations[operands[1]] if opcode == Op.TypeVector else declaration
    if part.opcode in (Op.TypeInt, Op.TypeFloat) and part.operands[1] <= 32:
        # Widened whole: a shader that only stores small types may not take their vectors apart.
        return _widened(code, value, part, operands[2] if opcode == Op.TypeVector else 1)
    if opcode in _COMPOSITES:
        words = []
        for index in range(operands[2]):
            piece = code.value(Op.CompositeExtract, operands[1], value, index)
            words += to_words(code, piece, operands[1])
        return words
    if opcode == Op.TypeBool:
        return [code.uint(Op.Select, value, editor.u32(1), editor.u32(0))]
    halves = code.value(Op.Bitcast, editor.uvec(2), value)
    return [code.uint(Op.CompositeExtract, halves, index) for index in range(2)]


def _widened(code: Code, value: int, scalar: Instruction, size: int) -> list[int]:
    editor, is_small = code.editor, scalar.operands[1] < 32
    words = editor.uvec(size) if size > 1 else editor.uint
    if is_small and scalar.opcode == Op.TypeFloat:
        floats = (
            editor.type(Op.TypeVector, editor.float32(), size) if size > 1 else editor.float32()
        )
        value = code.value(Op.FConvert, floats, value)
    if scalar.operands[0] != editor.uint:
        value = code.value(
            Op.UConvert if is_small and scalar.opcode == Op.TypeInt else Op.Bitcast, words, value
        )
    if size == 1:
        return [value]
    return [code.uint(Op.CompositeExtract, value, index) for index in range(size)]
