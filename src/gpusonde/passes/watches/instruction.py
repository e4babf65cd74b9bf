"""Watches a shader that has no source: an instruction, a decompiled line, or all that it stores."""

from collections.abc import Sequence

from gpusonde.events.site_kinds import WATCH
from gpusonde.passes.base import Pass
from gpusonde.passes.device.emitter import MAX_VALUE_WORDS
from gpusonde.passes.device.phrase import Phrase, is_showable
from gpusonde.passes.inspection import Fit, Outcome, Watch, best_outcome
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition_code import ConditionError, emit_condition, record_when
from gpusonde.passes.watches.instruction_values import InstructionValues
from gpusonde.spirv.analysis.blocks import MERGES
from gpusonde.spirv.analysis.pointers import CHAINS
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, OpClass, StorageClass, extended_name, opcode_name
from gpusonde.spirv.ir.values import Value

_DECOMPILED_SUFFIX = ".glsl"
_OWN_STORAGE = (StorageClass.Function, StorageClass.Private, StorageClass.Workgroup)
_WRITES = (
    *(Op.Store, Op.CopyMemory, Op.CooperativeVectorStoreNV),
    *(Op.CooperativeMatrixStoreKHR, Op.CooperativeMatrixStoreNV, Op.CooperativeMatrixStoreTensorNV),
    *sorted(OpClass.Atomic - {Op.AtomicLoad}),
)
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
    def rewrite(self) -> None:
        for watch in self.inspection.watches:
            if not is_of_instructions(self.shader, watch):
                continue
            has_number = watch.line or watch.instruction is not None
            if has_number and self.shader.replaces(watch.file.removesuffix(_DECOMPILED_SUFFIX)):
                outcome = Outcome(Fit.NO_CODE, obstacle=_OF_THE_ORIGINAL)
            elif watch.instruction is not None:
                outcome = self._watch_ordinal(watch, watch.instruction)
            elif watch.line:
                outcome = self._watch_line(watch)
            else:
                outcome = self._watch_stores(watch)
            self.report.watches[watch] = outcome

    def _watch_ordinal(self, watch: Watch, ordinal: int) -> Outcome:
        instructions = self.module.instructions
        if ordinal < len(instructions) and self._can_show(instructions[ordinal]):
            return self._show(watch, instructions[ordinal])
        others = [each.index for each in instructions if self._can_show(each)]
        return Outcome(Fit.NO_CODE, tuple(f"#{each}" for each in _nearest(others, ordinal)))

    def _watch_line(self, watch: Watch) -> Outcome:
        # Few runs need these.
        from gpusonde.spirv.source.decompiling import decompile
        from gpusonde.spirv.tools.programs import ToolError

        module = self.module
        try:
            ordinals = decompile(module).instructions
        except ToolError as error:
            return Outcome(Fit.NO_CODE, obstacle=str(error))
        by_line = {line: module.instructions[ordinal] for line, ordinal in ordinals.items()}
        by_line = {line: each for line, each in by_line.items() if self._can_show(each)}
        if watch.line in by_line:
            return self._show(watch, by_line[watch.line])
        return Outcome(Fit.NO_CODE, tuple(map(str, _nearest(list(by_line), watch.line))))

    def _watch_stores(self, watch: Watch) -> Outcome:
        module, storage = self.module, self.shader.pointers.storage
        stores = [
            each
            for opcode in _WRITES
            for each in module.all(opcode)
            if storage(each.target if opcode == Op.CopyMemory else each.pointer) not in _OWN_STORAGE
        ]
        outcomes = [self._show(watch, each) for each in stores + module.all(Op.ImageWrite)]
        if not outcomes:
            return Outcome(Fit.NO_CODE, obstacle="it has no store to a buffer, image or output")
        return best_outcome(outcomes)

    def _can_show(self, instruction: Instruction) -> bool:
        module, storage = self.module, self.shader.pointers.storage
        is_in_function = instruction.index > module.all(Op.Function)[0].index
        if not is_in_function or instruction.opcode in _HAS_NOTHING_TO_SHOW:
            return False
        if self.shader.blocks.is_debug(instruction):
            return False
        values = [*self._operands(instruction), _result(self.shader, instruction)]
        return any(is_showable(module, each) or storage(each) for each in values)

    def _operands(self, instruction: Instruction) -> list[int]:
        return [] if instruction.opcode == Op.Phi else used_values(self.module, instruction)

    def _show(self, watch: Watch, instruction: Instruction) -> Outcome:
        shader, code, when = self.shader, self.code, self.inspection.when
        values = InstructionValues(shader, instruction, code)
        known = values.names
        with code.into([]) as added:
            read = {name: values.read(name) for name in watch.variables}
            listed = {name: value for name, value in read.items() if value is not None}
            missing = ", ".join(name for name in watch.variables if name not in listed)
            if missing and not listed:
                return Outcome(Fit.NO_VARIABLE, known, missing)
            try:
                holds = emit_condition(shader, code, when, values.read) if when else None
            except ConditionError as error:
                return error.outcome(known)._replace(choices=known, missing=missing)
            message = _Message(shader, code)
            if listed:
                message.named(listed)
            else:
                message.instruction(instruction, self._operands(instruction))
            phrase = message.phrase
            site = shader.site(WATCH, instruction, phrase.format, tuple(phrase.types))
            record_when(self.emitter, holds, site, phrase.words())
        code.editor.insert_before(shader.blocks.after(instruction), added)
        return Outcome(Fit.WATCHED, known, missing)


def _result(shader: Shader, instruction: Instruction) -> int:
    return instruction.result if shader.module.has_result(instruction) else 0


def _nearest(numbers: Sequence[int], wanted: int) -> list[int]:
    return sorted(sorted(numbers, key=lambda number: abs(number - wanted))[:_NEAREST])


class _Message:
    """Such as `_14 = 3 from OpFMul(_12 = 1.5, 2)`. A value has the name that decompiling gives."""

    def __init__(self, shader: Shader, code: Builder) -> None:
        self.phrase = Phrase(shader, code)
        self._shader = shader
        self._module = shader.module
        self._first_function = shader.module.all(Op.Function)[0].index

    def instruction(self, instruction: Instruction, operands: list[int]) -> None:
        phrase, result = self.phrase, _result(self._shader, instruction)
        if instruction.opcode == Op.Store:
            self._place(instruction.pointer)
            phrase.text(" = ")
            self._bare_value(instruction.object)
            return
        if instruction.opcode in CHAINS:
            self._operand(result)
            return
        if is_showable(self._module, result):
            self._operand(result)
            phrase.text(" from ")
        if instruction.opcode == Op.Load:
            self._place(instruction.pointer)
            return
        phrase.text(f"{self._operation(instruction)}(")
        for position, value in enumerate(operands):
            if position:
                phrase.text(", ")
            self._operand(value)
        phrase.text(")")

    def named(self, values: dict[str, Value]) -> None:
        for position, (name, value) in enumerate(values.items()):
            self.phrase.text(f", {name} = " if position else f"{name} = ")
            if self._has_room:
                self.phrase.value(value)
            else:
                self.phrase.text("...")

    @property
    def _has_room(self) -> bool:
        """One value takes little more than half of a record."""
        return sum(each.words for each in self.phrase.types) <= MAX_VALUE_WORDS // 3

    def _operation(self, instruction: Instruction) -> str:
        if instruction.opcode != Op.ExtInst:
            return opcode_name(instruction.opcode)
        set_name = self._module.instruction_sets[instruction.instruction_set]
        return extended_name(set_name, instruction.extended_opcode).split()[-1]

    def _operand(self, value: int) -> None:
        is_pointer = self._shader.pointers.storage(value) is not None
        if is_pointer and not is_showable(self._module, value):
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
        self.phrase.place(pointer, f"_{self._shader.pointers.path(pointer).variable}")
