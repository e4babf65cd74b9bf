"""A module as SPIRV-Tools spells it, with each instruction's ordinal."""

import re
from collections.abc import Iterator

from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.tools.programs import SPIRV_DIS, ToolError, run_tool

# A string may span lines, as embedded source does.
_INSTRUCTION = re.compile(r'(?:[^"\n]|"(?:[^"\\]|\\.)*")+', re.DOTALL)


def disassemble(module: Module) -> Iterator[tuple[int, str]]:
    """Ids keep their numbers, so `%12` here is `_12` in the decompiled text."""
    arguments = ["--raw-id", "--no-header", "--no-color", "-"]
    text = run_tool(SPIRV_DIS, arguments, module.words.tobytes()).decode(errors="replace")
    instructions = _INSTRUCTION.findall(text)
    if len(instructions) != len(module.instructions):
        raise ToolError(
            f"{SPIRV_DIS.program} gave {len(instructions):,} instructions for "
            f"{len(module.instructions):,}, so they cannot be numbered; --spv saves the module"
        )
    return enumerate(instructions)
