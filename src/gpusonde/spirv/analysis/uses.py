"""Which values an instruction uses, and which it could use."""

from collections import defaultdict

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.ir.grammar.operands import ID_OPERANDS
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, OpClass

_COMPUTING = (
    OpClass.Arithmetic,
    OpClass.Bit,
    OpClass.Composite,
    OpClass.Conversion,
    OpClass.RelationalAndLogical,
)
# Extensions have added operations to those classes that also involve other invocations.
_PURE = {opcode for each in _COMPUTING for opcode in each if opcode <= Op.BitCount}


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


def is_pure(module: Module, instruction: Instruction) -> bool:
    """Whether it does nothing but compute its result."""
    return (
        module.is_glsl(instruction)
        if instruction.opcode == Op.ExtInst
        else instruction.opcode in _PURE
    )


class Uses(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._users: defaultdict[int, list[Instruction]] = defaultdict(list)
        is_debug = Blocks.of(module).is_debug
        for each in module.code:
            if not is_debug(each):
                # What follows a mask, such as an image's level, is not among the used values.
                is_known = each.opcode in _PURE or each.opcode in (Op.ExtInst, Op.Phi)
                for value in set(used_values(module, each) if is_known else each.operands):
                    if not (module.has_result(each) and value == each.result):
                        self._users[value].append(each)

    def users(self, value: int) -> list[Instruction]:
        """Returns all that may use it. Where the grammar cannot tell, a literal counts as an id."""
        return self._users.get(value, [])


def values_known_after(module: Module, instruction: Instruction) -> set[int]:
    """Some values that dominate the place after it, so that new code there may use them.

    They are those of its block so far and of its function's first block, and all that those
    were computed from. What a phi takes may come from a block that did not run.
    """
    blocks = Blocks.of(module)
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
            if each.result in known:
                continue
            known.add(each.result)
        if each.opcode != Op.Phi:
            pending += [module.values[value] for value in used_values(module, each)]
    return known
