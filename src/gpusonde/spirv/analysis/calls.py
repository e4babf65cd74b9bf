"""The call graph."""

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.flow import closure
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op


class Calls(Analysis):
    """Functions are known by their ids."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._blocks = Blocks.of(module)
        self._made: dict[int, list[Instruction]] = {}
        self._received: dict[int, list[Instruction]] = {}
        for call in module.all(Op.FunctionCall):
            self._made.setdefault(self.function_of(call), []).append(call)
            self._received.setdefault(call.function, []).append(call)

    def function_of(self, instruction: Instruction) -> int:
        return self._blocks.start_of_function(instruction).result

    def body(self, function: int) -> list[Instruction]:
        return self._blocks.function_of(self.module.values[function])

    def parameters(self, function: int) -> list[int]:
        return [each.result for each in self.body(function) if each.opcode == Op.FunctionParameter]

    def to(self, function: int) -> list[Instruction]:
        """Returns the instructions that call it."""
        return self._received.get(function, [])

    def reached_from(self, function: int) -> set[int]:
        """Returns the function, and all that it may call."""
        return closure([function], lambda e: [call.function for call in self._made.get(e, ())])

    def code_under(self, function: int) -> list[Instruction]:
        """Returns the code of the function, and of all that it may call."""
        return [each for own in sorted(self.reached_from(function)) for each in self.body(own)]

    def code_of_callers(self, function: int) -> list[list[Instruction]]:
        """Returns all the code of each entry point that may call the function."""
        entries = (each.function for each in self.module.entry_points)
        return [self.code_under(each) for each in entries if function in self.reached_from(each)]
