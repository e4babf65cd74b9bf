"""The ways in which unwritten memory may go back to a buffer without being a bug.

A kernel may copy a whole tensor, or apply a function to each of its elements in place, and so also
to its padding.
"""

from collections.abc import Sequence

from gpusonde.passes.device.small_types import scalar_of
from gpusonde.spirv.analysis.accesses import Access, Accesses
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, OpClass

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


def is_map_in_place(module: Module, store: Access, value: int, reads: Sequence[Access]) -> bool:
    """Whether it stores a function of the element itself. `reads` are all that the value needs.

    Integer arithmetic does not count, since that is how a counter that was never cleared looks.
    """
    definition = module.values[value]
    is_integer = scalar_of(module, definition.result_type).opcode == Op.TypeInt
    if is_integer and definition.opcode in OpClass.Arithmetic:
        return False
    element = _element(module, store.path)
    return bool(element[1]) and all(_element(module, each.path) == element for each in reads)


def _element(module: Module, path: Path) -> tuple[int, list[tuple[int, int | None]]]:
    """Returns the variable, and its indexes as far as the last that is not constant."""
    indexes: list[tuple[int, int | None]] = []
    for step in path.steps:
        constant = module.known_constant(step.index)
        indexes.append((_original(module, step.index) if constant is None else 0, constant))
    while indexes and indexes[-1][1] is not None:
        indexes.pop()
    return path.variable, indexes


def _original(module: Module, value: int) -> int:
    """Code that is not optimised loads its index afresh for each access."""
    load = module.values[value]
    store = Accesses.of(module).only_store(load.pointer) if load.opcode == Op.Load else None
    return store.object if store else value
