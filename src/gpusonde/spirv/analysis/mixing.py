"""How the result of an operation depends on its operands."""

from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op

# Each component of the result may depend on every component of the operands.
MIXING = frozenset(
    [
        *(Op.Dot, Op.OuterProduct, Op.Transpose),
        *(Op.VectorTimesMatrix, Op.MatrixTimesVector, Op.MatrixTimesMatrix),
        *(Op.VectorExtractDynamic, Op.VectorInsertDynamic, Op.CompositeConstructReplicateEXT),
    ]
)
MIXING_GLSL = frozenset(
    [Glsl.Cross, Glsl.Normalize, Glsl.FaceForward, Glsl.Reflect, Glsl.Refract, Glsl.MatrixInverse]
)


def has_same_operands(module: Module, instruction: Instruction) -> bool:
    left, right = (module.values[each] for each in instruction.inputs)
    return left is right or (left.opcode == right.opcode == Op.Load and left.inputs == right.inputs)
