"""Functions and blocks, and where in a block new code may go."""

from bisect import bisect_left, bisect_right

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

_BLOCK_HEADS = (Op.Label, Op.Phi, Op.Variable, Op.UntypedVariableKHR)
MERGES = (Op.SelectionMerge, Op.LoopMerge)
_LINES = (Op.Line, Op.NoLine)


class Blocks(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._starts = [each.index for each in module.all(Op.Function)]
        self._ends = [each.index for each in module.all(Op.FunctionEnd)]
        self._bounds = sorted([*(each.index for each in module.all(Op.Label)), *self._ends])
        sets = module.instruction_sets.items()
        self._debug_sets = {key for key, name in sets if name.startswith("NonSemantic.Shader.")}

    def is_debug(self, instruction: Instruction) -> bool:
        if instruction.opcode == Op.ExtInst:
            return instruction.instruction_set in self._debug_sets
        return instruction.opcode in _LINES

    def function_of(self, instruction: Instruction) -> list[Instruction]:
        number = bisect_right(self._starts, instruction.index) - 1
        return self.module.instructions[self._starts[number] : self._ends[number]]

    def start_of_function(self, instruction: Instruction) -> Instruction:
        return self.module.instructions[
            self._starts[bisect_right(self._starts, instruction.index) - 1]
        ]

    def label_of(self, instruction: Instruction) -> Instruction:
        return self.module.instructions[
            self._bounds[bisect_right(self._bounds, instruction.index) - 1]
        ]

    def exit_of(self, instruction: Instruction) -> Instruction:
        """Returns its block's merge instruction, or else terminator. New code goes before that."""
        instructions = self.module.instructions
        index = self._bounds[bisect_left(self._bounds, instruction.index + 1)] - 1
        while self.is_debug(instructions[index]):
            index -= 1
        before = index - 1
        while self.is_debug(instructions[before]):
            before -= 1
        return instructions[before if instructions[before].opcode in MERGES else index]

    def after(self, instruction: Instruction) -> Instruction:
        """Returns the first place past `instruction` for new code, after phis and variables."""
        instructions, last = self.module.instructions, self.exit_of(instruction)
        place = index = min(instruction.index + 1, last.index)
        while index < last.index and (
            instructions[index].opcode in _BLOCK_HEADS or self.is_debug(instructions[index])
        ):
            index += 1
            if instructions[index - 1].opcode in _BLOCK_HEADS:
                place = index
        return instructions[place]
