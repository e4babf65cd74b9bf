"""The instructions of one source line, and what its text says of them."""

import re
from collections.abc import Iterator
from itertools import chain, groupby, zip_longest

from gpusonde.passes.device.phrase import is_showable
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.blocks import MERGES
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.source.lines import SourceLine
from gpusonde.spirv.source.wgsl_functions import WgslFunctions

_STRUCTURE = (Op.Function, Op.FunctionParameter, Op.Label, Op.Variable, Op.Branch, *MERGES)
_LEAVES_FUNCTION = (Op.Return, Op.ReturnValue, Op.Kill, Op.TerminateInvocation, Op.AbortKHR)
_ASSIGNMENT = re.compile(
    r"\s*(?:[\w<>,]+\s+)*?(?P<target>\w+(?:\.\w+|\[[^]]*\])*)\s*(?::[^=]+)?(?:[-+*/%&|^]|<<|>>)?=(?!=)"
)
_DECLARATION = re.compile(r"(?:const\s+)?(?P<type>\w+)\s+(?P<name>\w+)\s*(?P<size>\[[^]]*\])?\s*=")
_VECTOR = re.compile(r"(?:\w{0,3}vec|float|half|double|u?int|bool)([234])")
_LONGEST_TEXT = 60
_LONGEST_STATEMENT = 32


def assigned_name(text: str) -> str:
    """Returns what a line assigns to, such as `mean` in `let mean: f32 = sum / n;`, or ""."""
    match = _ASSIGNMENT.match(text[:400])
    return match["target"] if match else ""


def code_of(shader: Shader, file: str, number: int) -> str:
    """A line without its comment."""
    return shader.source_line(file, number).partition("//")[0].strip()


def _statement(shader: Shader, file: str, number: int) -> list[str]:
    texts = [code_of(shader, file, number)]
    is_assignment = bool(assigned_name(texts[0]))
    while is_assignment and not re.search("[;{}]", texts[-1]) and len(texts) < _LONGEST_STATEMENT:
        texts.append(code_of(shader, file, number + len(texts)))
    return texts


class Line:
    """One source line, and the later lines over which an assignment on it goes on."""

    def __init__(self, shader: Shader, file: str, number: int) -> None:
        self.place = SourceLine(file, number)
        texts = _statement(shader, file, number)
        self.text = " ".join(texts)
        lines = (shader.lines.instructions_at(file, number + n) for n in range(len(texts)))
        instructions = set(chain.from_iterable(lines))
        self.returns: dict[Instruction, int] = {}  # WGSL's, each with its value
        self.outputs: set[Instruction] = set()  # the code by which those return
        for place, code, value in WgslFunctions.of(shader.module).returns:
            if place == self.place:
                instructions.update(code)
                self.outputs.update(code)
                self.returns[code[-1]] = value
            else:
                instructions.difference_update(code)
        self.instructions = sorted(instructions, key=lambda each: each.index)
        self._shader = shader
        self._selections = {
            each.merge_block for each in self.instructions if each.opcode == Op.SelectionMerge
        }
        # A line goes on, here, into the blocks that follow it, whose phis need not be its own.
        self.code = [each for each in self.instructions if self._is_code(each)]

    def _is_code(self, instruction: Instruction) -> bool:
        blocks = self._shader.blocks
        if instruction.opcode == Op.Phi:
            return blocks.label_of(instruction).result in self._selections
        return instruction.opcode not in _STRUCTURE and not blocks.is_debug(instruction)

    @property
    def is_one_statement(self) -> bool:
        return self.text.count(";") == 1

    @property
    def name(self) -> str:
        """What to call a value that the line computes and does not store."""
        if self.text.count(";") > 1 or self.text.endswith(("+", "-", "*", "/", "(")):
            return "value"
        expression = self.text.strip(";,")
        if len(expression) > _LONGEST_TEXT:
            expression = expression[: _LONGEST_TEXT - 3] + "..."
        return assigned_name(self.text) or expression or "value"

    @property
    def declared_name(self) -> str:
        """What the line assigns to, without the size of an array that it declares."""
        declaration = _DECLARATION.match(self.text)
        return declaration["name"] if declaration and declaration["size"] else self.name

    def may_be_whole(self, value: int) -> bool:
        """False if the line declares a vector, an array or a struct, and the value is none such."""
        declaration = _DECLARATION.match(self.text)
        if not declaration:
            return True
        kind, written = self._shader.module.declaration_of(value), declaration["type"]
        if declaration["size"]:
            return kind.opcode == Op.TypeArray
        if vector := _VECTOR.fullmatch(written):
            return kind.opcode == Op.TypeVector and kind.part_count == int(vector[1])
        if re.fullmatch(r"\w{0,3}mat[234](x[234])?|(float|half|double)[234]x[234]", written):
            return kind.opcode == Op.TypeMatrix
        if any(re.search(rf"\bstruct\s+{written}\b", e) for e in self._shader.sources.values()):
            return kind.opcode == Op.TypeStruct
        return True

    def _runs(self) -> list[list[Instruction]]:
        """Returns the line's instructions in unbroken runs.

        There are several where it loops, or was inlined, or calls inlined code.
        """
        pieces = groupby(enumerate(self.instructions), lambda pair: pair[1].index - pair[0])
        return [[each for _, each in piece] for _, piece in pieces]

    def last_values(self) -> list[Instruction]:
        """Returns the last instruction with a value in each inlined copy of the line.

        Copies end in the same opcode and type, and other runs of the line seldom do.
        """
        module, own = self._shader.module, set(self.code)
        lasts: list[Instruction] = []
        for run in self._runs():
            results = [each for each in run if each in own and module.has_result(each)]
            lasts += [each for each in results if is_showable(module, each.result)][-1:]
        return [
            each
            for each in lasts
            if (each.opcode, each.result_type) == (lasts[-1].opcode, lasts[-1].result_type)
        ]

    def last_beside(self, instruction: Instruction) -> Instruction:
        """Returns the line's last instruction in the same run and the same block as this one."""
        label_of = self._shader.blocks.label_of
        run = next(each for each in self._runs() if instruction in each)
        return next(each for each in reversed(run) if label_of(each) is label_of(instruction))

    def ends(self) -> list[Instruction]:
        """Returns each place where the line ends, as the instruction that new code must precede."""
        assignments = {each.instruction for each in self._shader.names.assignments}
        own, ends = set(self.code) | assignments, []
        runs = self._runs()
        for run, following in zip_longest(runs, runs[1:]):
            if any(each in own for each in run) and not self._resumes(run, following, own):
                merges = {each.merge_block for each in run if each.opcode == Op.SelectionMerge}
                joins = {each for each in run if each.opcode == Op.Label and each.result in merges}
                last = next(each for each in reversed(run) if each in own or each in joins)
                ends.append(self._shader.blocks.after(last))
            ends += self._early_exits(run)
        return list(dict.fromkeys(ends))

    def _early_exits(self, run: list[Instruction]) -> Iterator[Instruction]:
        """Yields each return, break or the like that leaves an `if` which lies within the run."""
        labels = {each.result for each in run if each.opcode == Op.Label}
        open_selections: set[int] = set()  # by their merge blocks
        for each in run:
            if each.opcode == Op.SelectionMerge and each.merge_block in labels:
                open_selections.add(each.merge_block)
            elif each.opcode == Op.Label:
                open_selections.discard(each.result)
            elif open_selections:
                leaves_line = each.opcode == Op.Branch and labels.isdisjoint(each.operands)
                if leaves_line or each.opcode in _LEAVES_FUNCTION:
                    yield each

    def _resumes(
        self, run: list[Instruction], following: list[Instruction] | None, own: set[Instruction]
    ) -> bool:
        """Whether only an inlined call parts two runs, so that the line has not ended."""
        later = [each for each in following or () if each in own]
        if not later:
            return False
        names, last = self._shader.names, [each for each in run if each in own][-1]
        frame = names.frame_before(last.index)
        is_call = names.is_inlined_by(names.frame_before(run[-1].index + 1), frame)
        return is_call and names.frame_before(later[0].index) == frame
