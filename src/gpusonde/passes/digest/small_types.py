"""Types of 8 and 16 bits in a module that lacks Float16, Int16 or Int8.

Such a module may load, store and convert their values, and do nothing else with them. It may have
no private variable or constant of them, and may not take a vector or a matrix of them apart.
"""

from gpusonde.passes.device.guards import is_only_stored
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, MemoryAccess, Op

_CONTAINERS = (Op.TypeVector, Op.TypeMatrix, Op.TypeArray, Op.TypeCooperativeMatrixKHR)


def scalar_of(module: Module, type_id: int) -> Instruction:
    declaration = module.types[type_id]
    while declaration.opcode in _CONTAINERS:
        declaration = module.types[declaration.operands[1]]
    return declaration


def is_limited(module: Module, type_id: int) -> bool:
    return is_only_stored(module, scalar_of(module, type_id))


def wide_type(editor: Editor, type_id: int) -> int:
    """Returns the type with 32 bits in place of each limited scalar. That may be the same type."""
    module, declaration = editor.module, editor.module.types[type_id]
    opcode, (_, *operands) = declaration.opcode, declaration.operands
    if is_only_stored(module, declaration):
        return editor.float32() if opcode == Op.TypeFloat else editor.uint
    wide = operands
    if opcode == Op.TypeStruct:
        wide = [wide_type(editor, each) for each in operands]
    elif opcode in (Op.TypeVector, Op.TypeArray):
        wide = [wide_type(editor, operands[0]), operands[1]]
    return type_id if wide == operands else editor.type(opcode, *wide)


def converted(code: Code, value: int, limited_type: int, result_type: int) -> int:
    """Converts a scalar or a vector from a limited type to its wide type, or back."""
    is_float = scalar_of(code.editor.module, limited_type).opcode == Op.TypeFloat
    return code.value(Op.FConvert if is_float else Op.SConvert, result_type, value)


def matrix_columns(code: Code, matrix: int) -> list[int]:
    """Returns the columns of a limited matrix, which are loaded again where it was loaded."""
    editor, module = code.editor, code.editor.module
    load = module.values[matrix]
    while load.opcode == Op.CopyObject:
        load = module.values[load.operands[2]]
    if load.opcode != Op.Load:
        raise UncoveredError("gpusonde cannot take their matrix of 16-bit floats apart")
    matrix_type, _, pointer, *access = load.operands
    if not module.pointee(module.type_of(pointer)):
        raise UncoveredError("their matrix of 16-bit floats comes through an untyped pointer")
    if access and access[0] & MemoryAccess.Aligned:
        # A column is only sure to be aligned as its components are.
        access[1] = 2
    _, column_type, count = module.types[matrix_type].operands
    column_pointer = editor.pointer(module.types[module.type_of(pointer)].operands[1], column_type)
    loads, columns = Code(editor), []
    for index in range(count):
        chain = loads.value(Op.AccessChain, column_pointer, pointer, editor.u32(index))
        if _is_non_uniform(module, pointer):
            editor.decorate(chain, Decoration.NonUniform)
        columns.append(loads.value(Op.Load, column_type, chain, *access))
    editor.insert_before(load, loads.words)
    return columns


def _is_non_uniform(module: Module, pointer: int) -> bool:
    return any(e.operands == [pointer, Decoration.NonUniform] for e in module.all(Op.Decorate))
