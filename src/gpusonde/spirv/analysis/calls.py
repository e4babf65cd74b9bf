"""The call graph."""

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.flow import closure
from gpusonde.spirv.analysis.tensors import tensor_access
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

# The driver calls the functions that these name, for the elements of a cooperative matrix.
CALLING_BACK = (
    Op.CooperativeMatrixLoadTensorNV,
    Op.CooperativeMatrixPerElementOpNV,
    Op.CooperativeMatrixReduceNV,
)


class Calls(Analysis):
    """Functions are known by their ids."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._blocks = Blocks.of(module)
        self._callees: dict[int, list[int]] = {}
        self._received: dict[int, list[Instruction]] = {}
        for call in module.all(Op.FunctionCall):
            self._callees.setdefault(self.function_of(call), []).append(call.function)
            self._received.setdefault(call.function, []).append(call)
        self.callbacks: set[int] = set()
        for each in module.all(*CALLING_BACK):
            self._callees.setdefault(self.function_of(each), []).extend(self.callbacks_of(each))
            self.callbacks.update(self.callbacks_of(each))

    def callbacks_of(self, instruction: Instruction) -> tuple[int, ...]:
        """Returns the decode, per-element or combining functions that it has the driver call."""
        if instruction.opcode == Op.CooperativeMatrixLoadTensorNV:
            return tensor_access(instruction).decoders
        if instruction.opcode == Op.CooperativeMatrixPerElementOpNV:
            return (instruction.inputs[1],)
        return (instruction.inputs[2],) if instruction.opcode in CALLING_BACK else ()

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
        return closure([function], lambda each: self._callees.get(each, []))

    def code_under(self, function: int) -> list[Instruction]:
        """Returns the code of the function, and of all that it may call."""
        return [each for own in sorted(self.reached_from(function)) for each in self.body(own)]

    def code_of_callers(self, function: int) -> list[list[Instruction]]:
        """Returns all the code of each entry point that may call the function."""
        entries = (each.function for each in self.module.entry_points)
        return [self.code_under(each) for each in entries if function in self.reached_from(each)]
