"""A module as GLSL, by SPIRV-Cross, and which of its lines each instruction became.

Each instruction is given its own ordinal for a source line, which comes back in a `#line` before
its statement. Every result gets a statement of its own, named `_ID` unless it has a debug name.
"""

import re
from dataclasses import dataclass, field

from gpusonde.spirv.analysis.blocks import MERGES
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Instruction, Module, after_preamble, string_words
from gpusonde.spirv.ir.spec import ExecutionModel, Op, SourceLanguage
from gpusonde.spirv.source.glsl_mending import GlslMender
from gpusonde.spirv.source.lines import DEBUG_INFO_SET
from gpusonde.spirv.tools.programs import SPIRV_CROSS, run_tool

_ARGUMENTS = ("-", "--vulkan-semantics", "--emit-line-directives", "--force-temporary")
_DIRECTIVE = re.compile(r'\s*#line (\d+) "ordinal"')
_DIRECTIVES_EXTENSION = "GL_GOOGLE_cpp_style_line_directive"
_ASSIGNS_RESULT = re.compile(r"\s*(?:[\w ]+ )?_(\d+)(?:\[\w*\])* = ")
# What is outside functions, braces and loop heads.
_NO_STATEMENT = re.compile(r"\S|\s*(?:[{}]|else|do|for \(;;\))?$")
_ONLY_DECLARES = re.compile(r"\s*(?!return )\w[\w ]* _\d+(?:\[\w*\])*;$")
# Each is marked by what comes before it, or must stand at the head of its block.
_UNMARKED = (Op.Function, Op.FunctionParameter, Op.FunctionEnd, Op.Label, Op.Phi, Op.Variable)
_STAGE_OPTIONS = {
    ExecutionModel.Vertex: "vert",
    ExecutionModel.TessellationControl: "tesc",
    ExecutionModel.TessellationEvaluation: "tese",
    ExecutionModel.Geometry: "geom",
    ExecutionModel.Fragment: "frag",
    ExecutionModel.GLCompute: "comp",
}


@dataclass
class Decompiled:
    lines: dict[int, str] = field(default_factory=dict)  # from 1
    # By line, the ordinal of the instruction that its statement stands for.
    instructions: dict[int, int] = field(default_factory=dict)
    # By ordinal, the first line that has it, whole or folded into another's statement.
    line_numbers: dict[int, int] = field(default_factory=dict)

    def line_of(self, ordinal: int) -> int:
        """The instruction's line, or 0 if it left no statement, as when nothing uses it."""
        return self.line_numbers.get(ordinal, 0)


def decompile(module: Module) -> Decompiled:
    """Several entry points follow one another, each a whole shader. Raises ToolError."""
    marked, result = _with_ordinals(module), Decompiled()
    entry_points = module.entry_points
    for entry in entry_points:
        arguments = [*_ARGUMENTS, *_version_arguments(module)]
        if len(entry_points) > 1:
            result.lines[len(result.lines) + 1] = f"// entry point {entry.name!r}"
            arguments += ["--entry", entry.name]
            if stage := _STAGE_OPTIONS.get(entry.model):
                arguments += ["--stage", stage]
        text = run_tool(SPIRV_CROSS, arguments, marked).decode(errors="replace")
        _add_text(result, module, text, GlslMender(Interface(module, entry).workgroup_size()))
    _place_folded(result, module)
    return result


def _version_arguments(module: Module) -> list[str]:
    """SPIRV-Cross keeps the source's version, and for an old one leaves out what Vulkan needs."""
    for language, version, *_ in (each.operands for each in module.all(Op.Source)):
        if language in (SourceLanguage.GLSL, SourceLanguage.ESSL) and version < 450:
            return ["--version", "450", "--no-es"]
    return []


def _with_ordinals(module: Module) -> bytes:
    editor = Editor(module)
    file = editor.new_id()
    start = after_preamble(module.words.tobytes())
    editor.insert_before(
        next(each for each in module.instructions if each.offset >= start),
        encode(Op.String, file, *string_words("ordinal")),
    )
    own_lines = {*module.all(Op.Line), *module.all(Op.NoLine)}
    debug_info = set(module.extended(DEBUG_INFO_SET))
    first = module.all(Op.Function)[0].index
    previous = module.instructions[0]
    for each in module.instructions:
        if each in own_lines or (each in debug_info and each.index > first):
            editor.replace(each)
            continue
        if each.index > first and each.opcode not in _UNMARKED and previous.opcode not in MERGES:
            editor.insert_before(each, encode(Op.Line, file, each.index, 0))
        previous = each
    return editor.to_bytes()


def _add_text(result: Decompiled, module: Module, text: str, mender: GlslMender) -> None:
    marked: Instruction | None = None
    for line in text.rstrip("\n").split("\n"):
        if directive := _DIRECTIVE.fullmatch(line):
            marked = module.instructions[int(directive[1])]
            continue
        if _DIRECTIVES_EXTENSION in line:
            continue
        number = len(result.lines) + 1
        result.lines[number] = mender.mended(line)
        if _NO_STATEMENT.match(line) or _ONLY_DECLARES.match(line):
            continue
        instruction = _instruction_of(module, line, marked)
        if instruction is None:
            continue
        if instruction.opcode != Op.Phi:
            marked = None
        result.instructions[number] = instruction.index
        result.line_numbers.setdefault(instruction.index, number)


def _instruction_of(module: Module, line: str, marked: Instruction | None) -> Instruction | None:
    """A result's own name is the best sign: a phi has no mark, and a loop's end loses its marks."""
    assignment = _ASSIGNS_RESULT.match(line)
    named = module.values.get(int(assignment[1])) if assignment else None
    if named and named.opcode != Op.Variable and named.index > module.all(Op.Function)[0].index:
        return named
    if marked and marked.opcode in MERGES:
        return module.instructions[marked.index + 1]
    return marked


def _place_folded(result: Decompiled, module: Module) -> None:
    """An access chain or a cast may be folded into another's statement. It gets the first such."""
    first, with_statement = module.all(Op.Function)[0].index, set(result.line_numbers)
    for user in reversed(module.instructions[first:]):
        if user.opcode != Op.Phi and (line := result.line_of(user.index)):
            for value in used_values(module, user):
                index = module.values[value].index
                if index > first and index not in with_statement:
                    result.line_numbers[index] = line
