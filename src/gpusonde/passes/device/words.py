"""A value's type from the SPIR-V, and the code that turns the value into 32-bit words."""

from collections.abc import Iterable

from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Value

WORD = ValueType(Scalar.UINT32)
_COMPOSITES = (Op.TypeVector, Op.TypeMatrix)
# A 4x4 matrix, or the longest vector of core SPIR-V.
_MAX_COMPONENTS = 16


def value_type(module: Module, type_id: int) -> ValueType | None:
    """Describes a scalar, a vector, or a matrix as its columns end to end. None for the rest."""
    kind = module.declarations[type_id]
    if kind.opcode in _COMPOSITES:
        part = value_type(module, kind.part_type)
        if part is None or not 1 < part.components * kind.part_count <= _MAX_COMPONENTS:
            return None
        return ValueType(part.scalar, part.components * kind.part_count)
    if kind.opcode == Op.TypeBool:
        return ValueType(Scalar.BOOL)
    if kind.opcode == Op.TypeInt:
        return ValueType(Scalar(f"{'int' if kind.is_signed else 'uint'}{kind.width}"))
    if kind.opcode == Op.TypeFloat:
        # A float holds every value of another encoding, such as bfloat16, exactly.
        return ValueType(Scalar(f"float{kind.width}") if is_ieee(kind) else Scalar.FLOAT32)
    if kind.opcode == Op.TypePointer and kind.storage_class == StorageClass.PhysicalStorageBuffer:
        return ValueType(Scalar.POINTER)
    return None


def is_ieee(float_type: Instruction) -> bool:
    """Whether its declaration has a width, and names no other encoding."""
    return len(float_type.inputs) == 1


def to_words(value: Value) -> list[UInt]:
    """Returns the words of a value whose type `value_type` describes. It needs no capability."""
    if isinstance(value, UInt):
        return [value]
    if isinstance(value, Bool):
        return [value.select(1, 0)]
    code = value.code
    kind = code.module.declarations[value.type]
    is_vector = kind.opcode == Op.TypeVector
    part = code.module.declarations[kind.part_type] if is_vector else kind
    if part.opcode in (Op.TypeInt, Op.TypeFloat) and part.width <= 32:
        # Widened whole: a shader that only stores small types may not take their vectors apart.
        return _widened(value, part, kind.part_count if is_vector else 1)
    if kind.opcode in _COMPOSITES:
        return all_words(value.part(index, kind.part_type) for index in range(kind.part_count))
    return code.components(code.op(Op.Bitcast, code.editor.uvec(2), value), 2)


def all_words(values: Iterable[Value]) -> list[UInt]:
    return [word for value in values for word in to_words(value)]


def _widened(value: Value, scalar: Instruction, size: int) -> list[UInt]:
    code, editor, is_small = value.code, value.code.editor, scalar.width < 32
    if is_small and scalar.opcode == Op.TypeFloat:
        value = code.op(Op.FConvert, editor.vector(editor.float32(), size), value)
    if scalar.result != editor.uint:
        opcode = Op.UConvert if is_small and scalar.opcode == Op.TypeInt else Op.Bitcast
        value = code.op(opcode, editor.vector(editor.uint, size), value)
    return [value] if isinstance(value, UInt) else code.components(value, size)


def index_word(index: Value) -> UInt:
    """Returns an integer as one word. One that does not fit becomes the largest."""
    if isinstance(index, UInt):
        return index
    kind = index.code.module.types[index.type]
    if kind.width < 32 and kind.is_signed:
        return index.code.uint(Op.SConvert, index)
    low, *high = to_words(index)
    return (high[0] != 0).select(0xFFFFFFFF, low) if high else low


def declared_length(code: Builder, container: Instruction) -> UInt:
    """Returns the length of an array, a vector or a matrix."""
    if container.opcode == Op.TypeArray:
        return index_word(code.value(container.length))
    return code.word(container.part_count)
