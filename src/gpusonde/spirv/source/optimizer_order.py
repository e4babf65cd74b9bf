"""Instruction ordinals as spirv-opt counts them, which differ from the true ones under debug info.

It gives each instruction of a block a copy of the line that is in force, and counts the copy. It
does not count scopes, or lines outside blocks.
"""

from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import DebugInfo, Op
from gpusonde.spirv.source.lines import DEBUG_INFO_SET

_OUTSIDE_BLOCKS = (Op.Function, Op.FunctionParameter, Op.Label, Op.FunctionEnd)


def optimizer_ordinals(module: Module) -> dict[int, int]:
    debug = {each.index: each.extended_opcode for each in module.extended(DEBUG_INFO_SET)}
    first_function = module.all(Op.Function)[0].index
    ordinals = {}
    count, lines, has_line, last_was_in_block = 0, 0, False, False
    for each in module.instructions:
        kind = debug.get(each.index)
        if each.opcode in (Op.Line, Op.NoLine) or kind in (DebugInfo.Line, DebugInfo.NoLine):
            lines, has_line = lines + 1, each.opcode == Op.Line or kind == DebugInfo.Line
        elif kind not in (DebugInfo.Scope, DebugInfo.NoScope):
            in_block = each.index > first_function and each.opcode not in _OUTSIDE_BLOCKS
            if last_was_in_block and not in_block and not lines:
                has_line = False
            if in_block and lines:
                count += lines
            elif in_block and has_line:
                count += 1
            ordinals[each.index] = count
            count, lines, last_was_in_block = count + 1, 0, in_block
    return ordinals
