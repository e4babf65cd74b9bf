"""What naga leaves out about a WGSL function, recovered from the source that it embeds.

It gives a `return` no line, and turns an entry point's into stores to outputs. It gives no name to
an entry point's argument that is a struct.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, SourceLanguage, StorageClass
from gpusonde.spirv.source.lines import SourceLine, line_number
from gpusonde.spirv.source.names import Names
from gpusonde.spirv.source.outline import Definition, definitions
from gpusonde.spirv.source.sources import embedded_sources, is_written_in

_RETURN = re.compile(r"\breturn\b([^;]*)")


class Return(NamedTuple):
    line: SourceLine
    instructions: list[Instruction]  # those that stand under another line; the last one returns
    value: int  # 0 if it has none


class WgslFunctions(Analysis):
    """Empty for a module in another language."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._names = Names.of(module)
        self.returns: list[Return] = []
        self.arguments: dict[Instruction, str] = {}  # by the instruction that builds each
        if not is_written_in(module, SourceLanguage.WGSL):
            return
        written = {
            name[1]: (file, each)
            for file, text in embedded_sources(module).items()
            for each in definitions(text)
            if (name := re.search(r"\bfn\s+(\w+)", each.heading))
        }
        for function in module.all(Op.Function):
            if found := written.get(self._names.name(function.result)):
                blocks = Flows.of(module).around(function).reachable
                self.returns += self._returns(blocks, *found)
                self.arguments.update(self._arguments(blocks[0], found[1]))

    def _arguments(
        self, prologue: list[Instruction], function: Definition
    ) -> Iterator[tuple[Instruction, str]]:
        for each in prologue:
            kind = each.opcode == Op.CompositeConstruct and self._names.name(each.result_type)
            if kind and (name := re.search(rf"(\w+)\s*:\s*{re.escape(kind)}\b", function.heading)):
                yield each, name[1]

    def _returns(
        self, blocks: list[list[Instruction]], file: str, function: Definition
    ) -> Iterator[Return]:
        """naga writes blocks in the order of the source, and leaves out code after a jump."""
        statements, furthest = _RETURN.finditer(function.body), 0
        for block in blocks:
            lines = [line_number(each) for each in block if each.opcode == Op.Line]
            furthest = max([furthest, *(each for each in lines if each in function.lines)])
            if block[-1].opcode not in (Op.Return, Op.ReturnValue):
                continue
            for statement in statements:
                if function.line_at(statement.end()) >= furthest:
                    start, value = self._result(block, function)
                    start = _with_its_load(block, start, value, statement[1].strip(), function)
                    line = SourceLine(file, function.line_at(statement.start()))
                    yield Return(line, block[start:], value)
                    break

    def _result(self, block: list[Instruction], function: Definition) -> tuple[int, int]:
        """Returns where in its block a return begins, and its value."""
        if block[-1].opcode == Op.ReturnValue:
            return len(block) - 1, block[-1].value
        for place, each in enumerate(block):
            if each.opcode == Op.Store and self._is_output(each.pointer):
                # A result with no attribute is a struct, which is stored member by member.
                is_struct = "@" not in function.heading.rpartition("->")[2]
                if is_struct and block[place - 1].opcode == Op.CompositeExtract:
                    return place - 1, block[place - 1].composite
                return place, each.object
        return len(block) - 1, 0

    def _is_output(self, pointer: int) -> bool:
        variable = self.module.values[pointer]
        return variable.opcode == Op.Variable and variable.storage_class == StorageClass.Output


def _with_its_load(
    block: list[Instruction], start: int, value: int, expression: str, function: Definition
) -> int:
    """Moves a return's start back over the load of `return variable;`, which is marked 1:1."""
    before = block[start - 1]
    is_load = before.opcode == Op.Load and before.result == value
    if not is_load or re.search(rf"\blet\s+{re.escape(expression)}\b", function.body):
        return start
    return start - 1
