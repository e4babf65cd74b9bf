"""Which source line an instruction came from."""

from bisect import bisect_right
from typing import NamedTuple

from gpusonde.spirv.module import Instruction, Module
from gpusonde.spirv.spec import DebugInfo, Op

# Then its version. Later ones, such as the 102 that glslang 16 writes, only add to 100.
DEBUG_INFO_SET = "NonSemantic.Shader.DebugInfo."


class SourceLine(NamedTuple):
    file: str  # empty where the compiler gave none
    line: int


class LineTable:
    """Lines from `OpLine` and from NonSemantic.Shader.DebugInfo.100.

    The specification ends a line's reach with its block, but glslang does not repeat a line that
    goes on in the next block. So here a line holds until another one, or its function's end.
    """

    def __init__(self, module: Module) -> None:
        self._module = module
        self._files: dict[int, str] = {}
        changes = [*module.all(Op.Line), *module.all(Op.NoLine), *module.all(Op.FunctionEnd)]
        changes += [
            each
            for each in module.extended(DEBUG_INFO_SET)
            if each.operands[3] in (DebugInfo.Line, DebugInfo.NoLine)
        ]
        self._changes = sorted(each.index for each in changes)

    def line_of(self, instruction: Instruction) -> SourceLine | None:
        position = bisect_right(self._changes, instruction.index)
        if not position:
            return None
        module = self._module
        change = module.instructions[self._changes[position - 1]]
        if change.opcode == Op.Line:
            file, line = change.operands[:2]
        elif change.opcode == Op.ExtInst and change.operands[3] == DebugInfo.Line:
            file = module.values[change.operands[4]].operands[4]
            line = module.constant(change.operands[5])
        else:
            return None
        if file not in self._files:
            self._files[file] = module.string(file) or ""
        return SourceLine(self._files[file], line) if line else None
