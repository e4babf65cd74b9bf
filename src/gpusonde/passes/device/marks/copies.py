"""The instructions that only move a value. A kernel may copy a whole tensor, with its padding."""

from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

_MOVES = (
    *(Op.CopyObject, Op.CopyLogical, Op.Phi, Op.Bitcast, Op.FConvert, Op.UConvert, Op.SConvert),
    *(Op.CompositeExtract, Op.CompositeInsert, Op.CompositeConstruct, Op.VectorShuffle),
    *(Op.Transpose, Op.VectorExtractDynamic, Op.VectorInsertDynamic),
    *range(Op.GroupNonUniformShuffle, Op.GroupNonUniformShuffleDown + 1),
    # With these a shader writes a part of a word, and puts the rest back.
    *(Op.BitFieldInsert, Op.BitwiseAnd),
)


def is_filling(module: Module, instruction: Instruction) -> bool:
    """Whether it is `word & mask | part`, by which shaders fill a word piece by piece."""
    return instruction.opcode == Op.BitwiseOr and any(
        module.values[each].opcode == Op.BitwiseAnd for each in instruction.inputs
    )


def is_move(module: Module, instruction: Instruction) -> bool:
    return instruction.opcode in _MOVES or is_filling(module, instruction)
