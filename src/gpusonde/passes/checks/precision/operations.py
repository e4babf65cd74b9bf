"""Sorts the instructions that take or give floats by what becomes of an operand's error."""

from enum import Enum, auto

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.device.marks import mark_flow
from gpusonde.spirv.analysis.calls import CALLING_BACK
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op, OpClass


class Role(Enum):
    MOVES = auto()  # its result is made of its operands, as they are
    COMPUTES = auto()  # it can be done again in 32 bits
    PACKS = auto()  # the floats leave as bits or as doubles, so they are measured here
    DECIDES = auto()  # it makes a choice or a whole number, and the shadow takes the program's
    IS_OPAQUE = auto()  # an extension's operation on cooperative matrices or vectors
    IS_UNKNOWN = auto()


# The same instruction moves the marks of the inputs at these places.
MOVED_INPUTS = {
    Op.CopyObject: (0,),
    Op.CopyLogical: (0,),
    Op.CompositeExtract: (0,),
    Op.CompositeInsert: (0, 1),
    **mark_flow.MOVED_INPUTS,
}
REDUCTIONS = (
    *(Op.GroupNonUniformFAdd, Op.GroupNonUniformFMul),
    *(Op.GroupNonUniformFMin, Op.GroupNonUniformFMax),
)
# Their result is one of their operands, or its negative.
_NEVER_ROUNDING = (Op.FNegate, Op.Transpose, Op.GroupNonUniformFMin, Op.GroupNonUniformFMax)
_NEVER_ROUNDING_GLSL = (
    *(Glsl.FAbs, Glsl.FMin, Glsl.FMax, Glsl.FClamp, Glsl.NMin, Glsl.NMax, Glsl.NClamp),
)
_COMPUTING = {
    *(*_NEVER_ROUNDING, *REDUCTIONS, *OpClass.Derivative),
    *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FRem, Op.FMod, Op.Dot, Op.OuterProduct),
    *(Op.VectorTimesScalar, Op.MatrixTimesScalar, Op.VectorTimesMatrix, Op.MatrixTimesVector),
    *(Op.MatrixTimesMatrix, Op.FConvert, Op.ConvertSToF, Op.ConvertUToF, Op.QuantizeToF16),
    *(Op.CooperativeMatrixMulAddKHR, Op.FmaKHR),
}
_COMPUTING_GLSL = {
    *_NEVER_ROUNDING_GLSL,
    *range(Glsl.Fract, Glsl.MatrixInverse + 1),
    *(Glsl.FMix, Glsl.SmoothStep, Glsl.Fma, Glsl.Ldexp),
    *(Glsl.Length, Glsl.Distance, Glsl.Cross, Glsl.Normalize, Glsl.Reflect, Glsl.Refract),
}
_PACKING_GLSL = range(Glsl.PackSnorm4x8, Glsl.PackHalf2x16 + 1)
_DECIDING = {
    *(*OpClass.RelationalAndLogical, *OpClass.Image, *OpClass.Conversion),
    *(Op.GroupNonUniformAllEqual, Op.TraceRayKHR, Op.RayQueryInitializeKHR),
    *(Op.ReportIntersectionKHR, Op.RayQueryGenerateIntersectionKHR),
}
_TILE_ARITHMETIC = (
    *(Op.FAdd, Op.FSub, Op.FMul, Op.FDiv, Op.FNegate, Op.MatrixTimesScalar, Op.FConvert),
    Op.CooperativeMatrixMulAddKHR,
)
_OPAQUE_TYPES = (Op.TypeCooperativeMatrixKHR, Op.TypeCooperativeMatrixNV, Op.TypeVectorIdEXT)


def glsl_opcode(module: Module, instruction: Instruction) -> int:
    """Returns 0 if it is not of GLSL.std.450."""
    is_glsl = instruction.opcode == Op.ExtInst and module.is_glsl(instruction)
    return instruction.extended_opcode if is_glsl else 0


def operand_places(instruction: Instruction) -> range:
    """Returns where, among its inputs, one that computes has its operands."""
    if instruction.opcode in REDUCTIONS:
        return range(2, 3)
    if instruction.opcode == Op.CooperativeMatrixMulAddKHR:
        return range(3)
    return range(2 if instruction.opcode == Op.ExtInst else 0, len(instruction.inputs))


def operands_of(instruction: Instruction) -> list[int]:
    return [instruction.inputs[place] for place in operand_places(instruction)]


def role_of(module: Module, instruction: Instruction) -> Role:
    opcode, types = instruction.opcode, FloatTypes.of(module)
    gives_floats = module.has_result(instruction) and instruction.result_type in types.bits
    if opcode in MOVED_INPUTS or opcode in (Op.CompositeConstruct, Op.Phi):
        return Role.MOVES
    if glsl := glsl_opcode(module, instruction):
        if glsl in _COMPUTING_GLSL and gives_floats:
            return Role.COMPUTES
        return Role.PACKS if glsl in _PACKING_GLSL else Role.DECIDES
    if opcode in _COMPUTING and gives_floats and _can_repeat(module, instruction):
        return Role.COMPUTES
    if opcode in CALLING_BACK or _has_opaque_type(module, instruction):
        return Role.IS_OPAQUE
    if opcode == Op.Bitcast and types.is_narrow(module.type_of(instruction.operand)):
        return Role.DECIDES if gives_floats else Role.PACKS
    if opcode == Op.FConvert and _gives_doubles(module, instruction):
        return Role.PACKS
    return Role.DECIDES if opcode in _DECIDING else Role.IS_UNKNOWN


def _gives_doubles(module: Module, conversion: Instruction) -> bool:
    kind = module.types[conversion.result_type]
    scalar = module.types[kind.part_type] if kind.opcode == Op.TypeVector else kind
    return scalar.opcode == Op.TypeFloat and scalar.width == 64


def packs_halves(module: Module, instruction: Instruction) -> bool:
    if instruction.opcode == Op.Bitcast:
        return role_of(module, instruction) is Role.PACKS
    return glsl_opcode(module, instruction) == Glsl.PackHalf2x16


def unpacks_halves(module: Module, instruction: Instruction) -> bool:
    if instruction.opcode == Op.Bitcast:
        return FloatTypes.of(module).is_narrow(instruction.result_type)
    return glsl_opcode(module, instruction) == Glsl.UnpackHalf2x16


def _can_repeat(module: Module, instruction: Instruction) -> bool:
    types, result_type = FloatTypes.of(module), instruction.result_type
    if not types.is_tile(result_type):
        return True
    if instruction.opcode == Op.FConvert:
        # Only an extension converts a tile to another use, and it has no way back.
        before, after = module.declaration_of(instruction.operand), module.types[result_type]
        return before.result in types.bits and before.inputs[1:] == after.inputs[1:]
    return instruction.opcode in _TILE_ARITHMETIC


def _has_opaque_type(module: Module, instruction: Instruction) -> bool:
    if not module.has_result(instruction):
        return False
    return module.types[instruction.result_type].opcode in _OPAQUE_TYPES


def rounds(module: Module, instruction: Instruction) -> bool:
    """Whether one that computes may add an error of 16 bits of its own."""
    types = FloatTypes.of(module)
    if instruction.opcode == Op.QuantizeToF16 or types.is_relaxed(instruction):
        return True
    is_exact = (
        instruction.opcode in _NEVER_ROUNDING
        or glsl_opcode(module, instruction) in _NEVER_ROUNDING_GLSL
    )
    return types.is_narrow(instruction.result_type) and not is_exact
