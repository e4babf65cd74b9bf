"""Watches a shader that has no source: an instruction, a decompiled line, or all that it stores."""

from collections.abc import Sequence
from functools import cached_property

from gpusonde.events.site_kinds import WATCH
from gpusonde.passes.base import Pass, PassReport
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS, Emitter
from gpusonde.passes.device.phrase import Phrase, chain_of, is_showable, storage_of
from gpusonde.passes.device.words import to_words
from gpusonde.passes.inspection import Fit, Outcome, Watch, best_outcome
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition_code import ConditionError, emit_condition, record_when
from gpusonde.passes.watches.instruction_values import InstructionValues
from gpusonde.spirv.analysis.blocks import MERGES
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass, extended_name, opcode_name

_DECOMPILED_SUFFIX = ".glsl"
_OWN_STORAGE = (StorageClass.Function, StorageClass.Private, StorageClass.Workgroup)
# Which operand of each is the pointer that it writes through.
_WRITTEN_POINTERS = {
    **dict.fromkeys((Op.Store, Op.CopyMemory, Op.AtomicStore, Op.CooperativeVectorStoreNV), 0),
    **dict.fromkeys((Op.CooperativeMatrixStoreKHR, Op.CooperativeMatrixStoreNV), 0),
    Op.CooperativeMatrixStoreTensorNV: 0,
    **dict.fromkeys(range(Op.AtomicExchange, Op.AtomicXor + 1), 2),
    **dict.fromkeys((Op.AtomicFAddEXT, Op.AtomicFMinEXT, Op.AtomicFMaxEXT), 2),
}
_HAS_NOTHING_TO_SHOW = (
    *(Op.Function, Op.FunctionParameter, Op.FunctionEnd, Op.Label, Op.Variable, Op.Undef),
    *MERGES,
)
_NEAREST = 4
_OF_THE_ORIGINAL = (
    "that place is in the shader that it replaces, whose numbers differ; "
    "watch a line of the replacement's file, or give the replacement's id"
)


def is_of_instructions(shader: Shader, watch: Watch) -> bool:
    """Whether the watch is for this shader, and names no line of its source."""
    if not watch.line:
        return shader.is_called(watch.file) or shader.begins_in(watch.file)
    if watch.file.endswith(_DECOMPILED_SUFFIX) and not shader.has_file(watch.file):
        name = watch.file.removesuffix(_DECOMPILED_SUFFIX)
        return shader.is_called(name) or shader.begins_in(name)
    # Beside a debug name a number is more likely a line of source that the shader does not have.
    return not shader.lines.files and shader.is_called(watch.file) and watch.file != shader.name


class InstructionWatchPass(Pass):
    name = "instruction watch"

    def concerns_module(self) -> bool:
        return bool(self._watches)

    @cached_property
    def _watches(self) -> list[Watch]:
        return [each for each in self.inspection.watches if is_of_instructions(self.shader, each)]

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        for watch in self._watches:
            has_number = watch.line or watch.instruction is not None
            if has_number and self.shader.replaces(watch.file.removesuffix(_DECOMPILED_SUFFIX)):
                outcome = Outcome(Fit.NO_CODE, obstacle=_OF_THE_ORIGINAL)
            elif watch.instruction is not None:
                outcome = self._watch_ordinal(emitter, watch, watch.instruction)
            elif watch.line:
                outcome = self._watch_line(emitter, watch)
            else:
                outcome = self._watch_stores(emitter, watch)
            report.watches[watch] = outcome

    def _watch_ordinal(self, emitter: Emitter, watch: Watch, ordinal: int) -> Outcome:
        instructions = self.shader.module.instructions
        if ordinal < len(instructions) and self._can_show(instructions[ordinal]):
            return self._show(emitter, watch, instructions[ordinal])
        others = [each.index for each in instructions if self._can_show(each)]
        return Outcome(Fit.NO_CODE, tuple(f"#{each}" for each in _nearest(others, ordinal)))

    def _watch_line(self, emitter: Emitter, watch: Watch) -> Outcome:
        # Few runs need these.
        from gpusonde.spirv.source.decompiling import decompile
        from gpusonde.spirv.tools.programs import ToolError

        module = self.shader.module
        try:
            ordinals = decompile(module).instructions
        except ToolError as error:
            return Outcome(Fit.NO_CODE, obstacle=str(error))
        by_line = {line: module.instructions[ordinal] for line, ordinal in ordinals.items()}
        by_line = {line: each for line, each in by_line.items() if self._can_show(each)}
        if watch.line in by_line:
            return self._show(emitter, watch, by_line[watch.line])
        return Outcome(Fit.NO_CODE, tuple(map(str, _nearest(list(by_line), watch.line))))

    def _watch_stores(self, emitter: Emitter, watch: Watch) -> Outcome:
        module = self.shader.module
        stores = [
            each
            for opcode, place in _WRITTEN_POINTERS.items()
            for each in module.all(opcode)
            if storage_of(module, each.operands[place]) not in _OWN_STORAGE
        ]
        outcomes = [self._show(emitter, watch, each) for each in stores + module.all(Op.ImageWrite)]
        if not outcomes:
            return Outcome(Fit.NO_CODE, obstacle="it has no store to a buffer, image or output")
        return best_outcome(outcomes)

    def _can_show(self, instruction: Instruction) -> bool:
        module = self.shader.module
        is_in_function = instruction.index > module.all(Op.Function)[0].index
        if not is_in_function or instruction.opcode in _HAS_NOTHING_TO_SHOW:
            return False
        if self.shader.blocks.is_debug(instruction):
            return False
        values = [*self._operands(instruction), _result(self.shader, instruction)]
        return any(is_showable(module, each) or storage_of(module, each) for each in values)

    def _operands(self, instruction: Instruction) -> list[int]:
        return [] if instruction.opcode == Op.Phi else used_values(self.shader.module, instruction)

    def _show(self, emitter: Emitter, watch: Watch, instruction: Instruction) -> Outcome:
        shader, code = self.shader, Code(emitter.editor)
        values, when = InstructionValues(shader, instruction, code), self.inspection.when
        known = values.names
        listed = {name: found for name in watch.variables if (found := values.read(name))}
        missing = ", ".join(name for name in watch.variables if name not in listed)
        if missing and not listed:
            return Outcome(Fit.NO_VARIABLE, known, missing)
        try:
            holds = emit_condition(shader, code, when, values.read) if when else None
        except ConditionError as error:
            return error.outcome(known)._replace(choices=known, missing=missing)
        sentence = _Sentence(shader, code)
        if listed:
            sentence.named(listed)
        else:
            sentence.instruction(instruction, self._operands(instruction))
        phrase = sentence.phrase
        words = [word for value, kind in phrase.values for word in to_words(code, value, kind)]
        site = shader.site(WATCH, instruction, phrase.format, tuple(phrase.types))
        record_when(emitter, code, holds, site, words)
        emitter.editor.insert_before(shader.blocks.after(instruction), code.words)
        return Outcome(Fit.WATCHED, known, missing)


def _result(shader: Shader, instruction: Instruction) -> int:
    return instruction.operands[1] if shader.module.has_result(instruction) else 0


def _nearest(numbers: Sequence[int], wanted: int) -> list[int]:
    return sorted(sorted(numbers, key=lambda number: abs(number - wanted))[:_NEAREST])


class _Sentence:
    """Such as `_14 = 3 from OpFMul(_12 = 1.5, 2)`. A value has the name that decompiling gives."""

    def __init__(self, shader: Shader, code: Code) -> None:
        self.phrase = Phrase(shader, code)
        self._shader = shader
        self._module = shader.module
        self._first_function = shader.module.all(Op.Function)[0].index

    def instruction(self, instruction: Instruction, operands: list[int]) -> None:
        phrase, result = self.phrase, _result(self._shader, instruction)
        if instruction.opcode == Op.Store:
            self._place(operands[0])
            phrase.text(" = ")
            self._bare_value(operands[1])
            return
        if instruction.opcode in (Op.AccessChain, Op.InBoundsAccessChain):
            self._operand(result)
            return
        if is_showable(self._module, result):
            self._operand(result)
            phrase.text(" from ")
        if instruction.opcode == Op.Load:
            self._place(operands[0])
            return
        phrase.text(f"{self._operation(instruction)}(")
        for position, value in enumerate(operands):
            if position:
                phrase.text(", ")
            self._operand(value)
        phrase.text(")")

    def named(self, values: dict[str, tuple[int, int]]) -> None:
        """Each has its value and its type."""
        for position, (name, (value, type_id)) in enumerate(values.items()):
            self.phrase.text(f", {name} = " if position else f"{name} = ")
            if self._has_room:
                self.phrase.value(value, type_id)
            else:
                self.phrase.text("...")

    @property
    def _has_room(self) -> bool:
        """One value takes little more than half of a record."""
        return sum(each.words for each in self.phrase.types) <= MAX_VALUE_WORDS // 3

    def _operation(self, instruction: Instruction) -> str:
        if instruction.opcode != Op.ExtInst:
            return opcode_name(instruction.opcode)
        _, _, set_id, number, *_ = instruction.operands
        return extended_name(self._module.instruction_sets[set_id], number).split()[-1]

    def _operand(self, value: int) -> None:
        if storage_of(self._module, value) is not None and not is_showable(self._module, value):
            self.phrase.text("&")
            self._place(value)
            return
        if self._module.values[value].index > self._first_function:
            self.phrase.text(f"_{value} = ")
        self._bare_value(value)

    def _bare_value(self, value: int) -> None:
        if self._has_room and is_showable(self._module, value):
            self.phrase.value(value)
        else:
            self.phrase.text("...")

    def _place(self, pointer: int) -> None:
        root, _ = chain_of(self._module, pointer)
        self.phrase.place(pointer, f"_{root}")
