"""Mends the lines in wgpu's modules.

Its compiler, naga, marks a statement with the place of any expression that it finds there: that of
an earlier `let` which the statement widens to a vector, or 1:1 for a variable that it loads.
"""

import re
from collections.abc import Callable
from itertools import pairwise

from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, SourceLanguage
from gpusonde.spirv.source.lines import line_number
from gpusonde.spirv.source.sources import is_written_in

_LET = re.compile(r"\s*let\s+(\w+)")


def mended_lines(module: Module, text_of: Callable[[str, int], str]) -> dict[int, int]:
    """The true line for each `OpLine` that points back, by the instruction's index."""
    if not is_written_in(module, SourceLanguage.WGSL):
        return {}
    mended: dict[int, int] = {}
    seen, furthest, last_true = {(1, 1)}, 0, (0, 0)
    for mark, following in pairwise(module.all(Op.Line, Op.FunctionEnd)):
        if mark.opcode == Op.FunctionEnd:
            seen, furthest = {(1, 1)}, 0
            continue
        file_id, line, column, *_ = mark.operands
        # A loop's increment comes after its body, and is marked twice.
        is_repeat, last_true = (line, column) == last_true, (line, column)
        if not is_repeat and (line, column) in seen and (line < furthest or line == column == 1):
            file = module.string(file_id) or ""
            next_line = max(line_number(following) if following.opcode == Op.Line else 0, furthest)
            # The statement is the next one, unless a `let` before it uses the same name.
            name = _LET.match(text_of(file, line))
            between = range(furthest + 1, min(next_line, furthest + 100)) if name else ()
            uses = (n for n in between if name and _uses(text_of(file, n), name[1]))
            line = mended[mark.index] = next(uses, next_line)
            last_true = (0, 0)
        seen.add((line_number(mark), column))
        furthest = max(furthest, line)
    return mended


def _uses(text: str, name: str) -> bool:
    return bool(_LET.match(text)) and name in re.findall(r"\w+", text.partition("=")[2])
