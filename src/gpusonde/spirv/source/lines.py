"""Which source line an instruction came from."""

from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import DebugInfo, Op

# A version follows. Later ones, such as the 102 that glslang 16 writes, only add to 100.
DEBUG_INFO_SET = "NonSemantic.Shader.DebugInfo."


class SourceLine(NamedTuple):
    file: str  # empty where the compiler gave none
    line: int


def line_number(mark: Instruction) -> int:
    """Returns the line that an `OpLine` gives."""
    _file, line, *_ = mark.operands
    return line


class LineTable:
    """Lines from `OpLine` and from NonSemantic.Shader.DebugInfo.100.

    The specification ends a line's reach with its block, but glslang does not repeat a line that
    goes on in the next block. So here a line holds until another one, or its function's end.
    """

    def __init__(self, module: Module, mended: Mapping[int, int]) -> None:
        """`mended` has the true line for instructions that give a wrong one."""
        self._mended = mended
        self._module = module
        self._files: dict[int, str] = {}
        changes = [*module.all(Op.Line), *module.all(Op.NoLine), *module.all(Op.FunctionEnd)]
        changes += [
            each
            for each in module.extended(DEBUG_INFO_SET)
            if each.extended_opcode in (DebugInfo.Line, DebugInfo.NoLine)
        ]
        self._changes = sorted(each.index for each in changes)

    def line_of(self, instruction: Instruction) -> SourceLine | None:
        position = bisect_right(self._changes, instruction.index)
        return self._read(self._changes[position - 1]) if position else None

    @cached_property
    def _spans(self) -> list[tuple[SourceLine, range]]:
        """Each line inside a function, with the indexes of its instructions.

        A line that stands before a function is the line of its heading.
        """
        first = self._module.all(Op.Function)[0].index
        return [
            (line, range(max(start, first), end))
            for start, end in pairwise(self._changes)
            if end > first and (line := self._read(start))
        ]

    @cached_property
    def all_lines(self) -> list[SourceLine]:
        return list(dict.fromkeys(line for line, _ in self._spans))

    @cached_property
    def files(self) -> list[str]:
        return list(dict.fromkeys(line.file for line in self.all_lines))

    def line_outside(self, instruction: Instruction, file: str) -> SourceLine | None:
        """The last line before the instruction that is in another file."""
        earlier = self._changes[: bisect_right(self._changes, instruction.index)]
        return next(
            (each for each in map(self._read, reversed(earlier)) if each and each.file != file),
            None,
        )

    def lines_between(self, start: int, end: int) -> list[SourceLine]:
        within = (line for line, span in self._spans if span.stop > start and span.start < end)
        return list(dict.fromkeys(within))

    def instructions_at(self, file: str, line: int) -> list[Instruction]:
        spans = (span for each, span in self._spans if each == (file, line))
        return [self._module.instructions[index] for span in spans for index in span]

    def _read(self, index: int) -> SourceLine | None:
        module = self._module
        change = module.instructions[index]
        if change.opcode == Op.Line:
            file, line, *_ = change.operands
            line = self._mended.get(index, line)
        elif change.opcode == Op.ExtInst and change.extended_opcode == DebugInfo.Line:
            source, first_line, *_ = change.arguments
            file, *_ = module.values[source].arguments
            line = module.constant(first_line)
        else:
            return None
        if file not in self._files:
            self._files[file] = module.string(file) or ""
        return SourceLine(self._files[file], line) if line else None
