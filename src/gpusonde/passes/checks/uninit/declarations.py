"""Finds the local variables that the source declares in a loop, and so anew in each iteration.

SPIR-V has no scope smaller than a function, so only debug info shows this: a `DebugDeclare` in the
loop, or GLSL source that the module embeds.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.generators import is_from_glslang
from gpusonde.spirv.analysis.loops import Loop, loops_of
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import DebugInfo, Op
from gpusonde.spirv.source.lines import DEBUG_INFO_SET

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_LOOP_KEYWORD = re.compile(r"\b(for|while|do)\b")
# A type, and any variables that are declared before the one in question.
_BEFORE_NAME = (
    r"(?:\b(?!(?:return|else|do|case)\b)[A-Za-z_]\w*(?:\[\w*\])*|<[^<>;]*>)\s+"
    r"(?:\w+(?:\[\w*\])*\s*(?:=[^,;()]*)?,\s*)*"
)


def _declared_variable(declare: Instruction) -> int:
    _, variable, *_ = declare.arguments
    return variable


class Declarations:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._declares = {
            _declared_variable(each): each
            for each in shader.module.extended(DEBUG_INFO_SET)
            if each.extended_opcode == DebugInfo.Declare
        }
        self._is_of_glslang = is_from_glslang(shader.module)

    def in_loops(self, variables: Iterable[int]) -> Iterator[tuple[int, Loop]]:
        """Yields those of the variables that are declared in a loop, with the innermost such."""
        if not self._declares and not self._shader.sources:
            return
        loops = loops_of(self._shader.module)
        for variable in variables:
            uses = self._uses[variable]
            around = [loop for loop in loops if uses and all(map(loop.holds, uses))]
            for loop in reversed(around):
                if self._has_declare(loop, variable) or self._source_declares(loop, variable):
                    yield variable, loop
                    break

    @cached_property
    def _uses(self) -> dict[int, list[Instruction]]:
        accesses, uses = self._shader.accesses, defaultdict(list)
        for instruction, _, path in accesses.all:
            uses[path.variable].append(instruction)
        for instruction, path in accesses.escapes:
            uses[path.variable].append(instruction)
        return uses

    def _has_declare(self, loop: Loop, variable: int) -> bool:
        declare, line_of = self._declares.get(variable), self._shader.lines.line_of
        if not declare or not loop.holds(declare):
            return False
        # glslang before 16 declares a variable where it is first used, on the line of that use.
        is_at_use = line_of(declare) in map(line_of, self._uses[variable])
        return not (self._is_of_glslang and is_at_use)

    def _source_declares(self, loop: Loop, variable: int) -> bool:
        """Whether the function has one declaration of the name, which follows the loop's `for`."""
        shader, name = self._shader, self._shader.names.name(variable)
        if not self._is_of_glslang or not name:
            return False
        body = shader.blocks.function_of(loop.merge)
        names = Counter(shader.names.name(e.result) for e in body if e.opcode == Op.Variable)
        lines = shader.lines.lines_between(body[0].index, body[-1].index)
        start = shader.lines.line_of(loop.merge)
        use = shader.lines.line_of(min(self._uses[variable], key=lambda each: each.index))
        if names[name] > 1 or not start or not use or {each.file for each in lines} != {use.file}:
            return False
        before = self._text(use.file, range(min(each.line for each in lines), start.line))
        after = self._text(use.file, range(start.line, use.line + 1))
        # Of several loops on one line, only the last is surely begun before a declaration.
        keywords = list(_LOOP_KEYWORD.finditer(after.partition("\n")[0]))
        opening = after.find("{", keywords[-1].end()) if keywords else -1
        declaration = re.compile(rf"{_BEFORE_NAME}{re.escape(name)}\s*[;,\[]")
        if opening < 0 or declaration.search(f"{before}\n{after[:opening]}"):
            return False
        return bool(declaration.search(after, opening))

    def _text(self, file: str, numbers: range) -> str:
        text = "\n".join(self._shader.source_line(file, each) for each in numbers)
        return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
