"""Which values an instruction uses, and which it could use."""

from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.ir.grammar.operands import ID_OPERANDS
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op


def used_values(module: Module, instruction: Instruction) -> list[int]:
    """Its operands that are values, but for scopes, functions and what follows a mask."""
    if instruction.opcode == Op.Phi:
        return instruction.operands[2::2]
    pattern = ID_OPERANDS.get(instruction.opcode, "")
    if pattern.endswith("*"):
        pattern = pattern[:-1].ljust(len(instruction.operands), "i")
    ids = [each for each, kind in zip(instruction.operands, pattern, strict=False) if kind == "i"]
    values = module.values
    return [each for each in ids if each in values and values[each].opcode != Op.Function]


def values_known_after(module: Module, blocks: Blocks, instruction: Instruction) -> set[int]:
    """Some values that dominate the place after it, so that new code there may use them.

    They are those of its block so far and of its function's first block, and all that those
    were computed from. What a phi takes may come from a block that did not run.
    """
    label = blocks.label_of(instruction)
    pending = module.instructions[label.index : instruction.index + 1]
    function = blocks.function_of(instruction)
    first_label = next(each for each in function if each.opcode == Op.Label)
    end = first_label if first_label is label else blocks.exit_of(first_label)
    pending += module.instructions[function[0].index + 1 : end.index]
    known: set[int] = set()
    while pending:
        each = pending.pop()
        if module.has_result(each):
            if each.operands[1] in known:
                continue
            known.add(each.operands[1])
        if each.opcode != Op.Phi:
            pending += [module.values[value] for value in used_values(module, each)]
    return known
