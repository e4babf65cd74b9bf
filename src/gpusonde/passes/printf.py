"""Replaces each NonSemantic.DebugPrintf instruction with code that writes a record."""

from itertools import accumulate
from typing import NamedTuple

from gpusonde.events.site_kinds import ASSERT, ASSERTION, PRINTF
from gpusonde.events.sites import Site
from gpusonde.passes.base import Pass
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS
from gpusonde.passes.device.words import all_words, value_type
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import UNPRINTABLE, Scalar, ValueType
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

PRINTF_SET = "NonSemantic.DebugPrintf"


class Print(NamedTuple):
    instruction: Instruction
    site: Site
    values: list[int]  # the arguments that the device writes


def find_prints(shader: Shader) -> list[Print]:
    module = shader.module
    first_function = module.all(Op.Function)[0].index
    types: dict[int, ValueType] = {}
    prints: list[Print] = []
    for instruction in module.extended(PRINTF_SET):
        if instruction.index < first_function:
            continue
        format_id, *operands = instruction.arguments
        format_text = module.string(format_id)
        if format_text is None:
            raise instruction.error("is a printf whose format is not a constant string")
        kinds = [_argument_type(module, each, types) for each in operands]
        sizes = zip(kinds, accumulate(each.words for each in kinds), strict=True)
        arguments = tuple(UNPRINTABLE if size > MAX_VALUE_WORDS else kind for kind, size in sizes)
        values = [each for each, kind in zip(operands, arguments, strict=True) if kind.words]
        if prints and _opens_assertion(shader, prints[-1], instruction):
            format_text = prints.pop().site.format + format_text
        kind = ASSERT if format_text.startswith(ASSERTION) else PRINTF
        site = shader.site(kind, instruction, format_text, arguments)
        prints.append(Print(instruction, site, values))
    return prints


def _opens_assertion(shader: Shader, earlier: Print, following: Instruction) -> bool:
    """Whether `earlier` is the first half of an assertion, and `following` the second.

    glslang cannot join strings, so its gpusonde_assert prints the first word on its own.
    """
    if (earlier.site.format, earlier.site.arguments) != (f"{ASSERTION} ", ()):
        return False
    return shader.blocks.label_of(earlier.instruction) is shader.blocks.label_of(following)


def _argument_type(module: Module, argument: int, known: dict[int, ValueType]) -> ValueType:
    if argument not in module.values:
        text = module.string(argument)
        return UNPRINTABLE if text is None else ValueType(Scalar.TEXT, text=text)
    type_id = module.type_of(argument)
    if type_id not in known:
        known[type_id] = value_type(module, type_id) or UNPRINTABLE
    return known[type_id]


class PrintfPass(Pass):
    def rewrite(self) -> None:
        for instruction, site, values in find_prints(self.shader):
            with self.code.before(instruction):
                self.emitter.record(site, all_words(map(self.code.value, values)))


def strip_prints(editor: Editor) -> None:
    """Removes the prints and what they alone needed, so the driver need not know of them."""
    module = editor.module
    prints = module.extended(PRINTF_SET)
    sets = {key for key, name in module.instruction_sets.items() if name == PRINTF_SET}
    for instruction in [*prints, *(module.declarations[key] for key in sets)]:
        editor.replace(instruction)
    editor.forget(sets | {each.result for each in prints})
    others = set(module.instruction_sets.values()) - {PRINTF_SET}
    if not any(name.startswith("NonSemantic.") for name in others):
        for extension in module.all(Op.Extension):
            if extension.string(0) == "SPV_KHR_non_semantic_info":
                editor.replace(extension)
