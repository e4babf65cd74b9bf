"""Walks a module, and adds the code that keeps the mark of each tainted value."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Protocol

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.marks.choices import Choice
from gpusonde.passes.device.marks.mark_flow import MarkFlow
from gpusonde.passes.device.marks.marks import Marks, as_word
from gpusonde.passes.device.marks.own_marks import OwnMarks
from gpusonde.passes.device.marks.taint import Taint, written_value
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import UInt, Value, Variable


class SharedMemoryMarks(Protocol):
    def load(self, access: Access) -> Value: ...

    def store(self, access: Access, mark: Value) -> None: ...

    def store_if_unset(self, access: Access, mark: UInt) -> None: ...


class MarkFollower(ABC):
    def __init__(self, shader: Shader, emitter: Emitter, taint: Taint) -> None:
        self.shader = shader
        self.emitter = emitter
        self.code = emitter.code
        self.taint = taint
        self.marks = Marks(emitter)
        self.flow = MarkFlow(self.code, self.marks, taint)
        self._own = OwnMarks(emitter, self.marks, taint)
        self._written_unseen: defaultdict[Instruction, list[Path]] = defaultdict(list)
        choices = [each for each in taint.choices if taint.reaches(each.condition)]
        self._choices: defaultdict[Instruction, list[Choice]] = defaultdict(list)  # by merge
        # A condition that is not at hand where its sides meet leaves its mark in a variable.
        # That is one for each branch that breaks, and one for all that choose a function's result.
        self._deciding: dict[Instruction, Variable[UInt]] = {}  # by branch
        self._of_result: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        for each in choices:
            if each.function:
                self._deciding[each.branch] = self._of_result[each.function]
            elif each.phis or each.stored:
                self._choices[each.merge].append(each)
                if each.breaks:
                    self._deciding[each.branch] = emitter.variable()

    @abstractmethod
    def test_uses(self, instruction: Instruction) -> None:
        """It is called for each instruction, once the marks of all earlier values are known."""

    def mark_of(self, instruction: Instruction) -> Value:
        """For an operation whose result is made of its operands."""
        return self.flow.compute(instruction)

    @property
    def shared_memory(self) -> SharedMemoryMarks:
        """It is needed only if the taint follows accesses to that."""
        raise NotImplementedError

    def follow_module(self) -> None:
        for instruction, path in self.shader.accesses.escapes:
            if path.storage in OWN_STORAGE and instruction.opcode != Op.FunctionCall:
                self._written_unseen[instruction].append(path)
        self.emitter.at_start.append(self._reset_private)
        for function in self.shader.module.all(Op.Function):
            self._follow_function(self.shader.blocks.function_of(function))

    def _tainted(self, instructions: list[Instruction], opcode: int) -> list[Instruction]:
        return [e for e in instructions if e.opcode == opcode and self.taint.reaches(e.result)]

    def _reset_private(self, _: Start) -> None:
        for each in self.shader.module.all(Op.Variable):
            if each.storage_class == StorageClass.Private and self.taint.reaches(each.result):
                self._own.reset(each.result)

    def reset(self, variables: list[int]) -> None:
        """Adds a call, since a large variable takes a loop."""
        with self.code.function() as reset:
            for variable in variables:
                self._own.reset(variable)
        reset()

    def _follow_function(self, body: list[Instruction]) -> None:
        code, flow = self.code, self.flow
        # A phi may take a value that comes later, so its mark gets an id now and operands last.
        phi_marks = {
            each: code.value(code.editor.new_id(), self.marks.type(each.result_type))
            for each in self._tainted(body, Op.Phi)
        }
        flow.known.update((phi.result, mark) for phi, mark in phi_marks.items())
        self._enter(body)
        for each in body:
            for choice in self._choices.get(each, ()):
                self._follow_choice(choice)
            self.test_uses(each)
            if each.opcode != Op.Phi:
                self._follow(each, body[0].result)
        for phi, mark in phi_marks.items():
            pairs = zip(phi.inputs[::2], phi.inputs[1::2], strict=True)
            by_block = {block: flow.of(value).id for value, block in pairs}
            code.editor.add_phi(self.shader.blocks.label_of(phi), mark.type, mark.id, by_block)

    def _follow_choice(self, choice: Choice) -> None:
        """What a marked condition has chosen is marked too."""
        code, flow, own = self.code, self.flow, self._own
        with code.before(self.shader.blocks.after(choice.merge)):
            chosen: Callable[[Value, int], Value] = partial(flow.chosen_by, choice.condition)
            if choice.breaks:
                deciding = self._deciding[choice.branch]
                chosen = partial(flow.with_word, deciding.load())
                deciding.store(0)
            for phi in choice.phis:
                flow.known[phi.result] = chosen(flow.of(phi.result), phi.result_type)
            indexes = {
                e.result: code.op(Op.Load, e.result_type, e.pointer) for e in choice.reloaded
            }
            for path in choice.stored:
                own.store(path, chosen(own.load(path, indexes), path.pointee), indexes)

    def _enter(self, body: list[Instruction]) -> None:
        label = next(each for each in body if each.opcode == Op.Label)
        with self.code.before(self.shader.blocks.after(label)):
            for branch, deciding in self._deciding.items():
                if body[0].index < branch.index < body[-1].index:
                    deciding.store(0)
            for each in self._tainted(body, Op.FunctionParameter):
                if self._own.held_type(each.result) == each.result_type:
                    self.flow.known[each.result] = self._own.holder(each.result).load()
            if variables := self._tainted(body, Op.Variable):
                self.reset([each.result for each in variables])

    def _follow(self, each: Instruction, function: int) -> None:
        code, taint = self.code, self.taint
        for path in self._written_unseen.get(each, ()):
            with code.before(each):
                self._own.store(path, self.marks.none(path.pointee))
        if accesses := taint.followed.get(each):
            if tainted := [access for access in accesses if taint.reaches(access.path.variable)]:
                with code.before(each):
                    self._follow_access(each, tainted)
        elif each.opcode == Op.FunctionCall:
            self._follow_call(each)
        elif each.opcode == Op.ReturnValue and taint.reaches(function):
            with code.before(each):
                self._own.holder(function).store(self._returned(function, each.value))
        elif each in self._deciding:
            with code.before(self.shader.blocks.exit_of(each)):
                deciding = self._deciding[each]
                deciding.store(deciding.load() | self.flow.any(each.condition))
        elif taint.computes(each) and taint.reaches(each.result):
            with code.after(each):
                self.flow.known[each.result] = self.mark_of(each)

    def _returned(self, function: int, value: int) -> Value:
        mark, type_id = self.flow.of(value), self.shader.module.type_of(value)
        deciding = self._of_result.get(function)
        return mark if deciding is None else self.flow.with_word(deciding.load(), mark, type_id)

    def _follow_access(self, instruction: Instruction, accesses: list[Access]) -> None:
        """A copy has two accesses, and writes the mark that it has read."""
        value = written_value(accesses[0])
        mark = self.flow.of(value) if value else None
        for access in accesses:
            path, is_own = access.path, access.path.storage in OWN_STORAGE
            if access.mode is not Mode.WRITE and instruction.opcode != Op.AtomicStore:
                loaded = self._own.load(path) if is_own else self.shared_memory.load(access)
                if self.shader.module.has_result(instruction):
                    self.flow.known[instruction.result] = loaded
                else:
                    mark = loaded
            if not access.mode.writes:
                continue
            if mark is None:
                mark = self.marks.none(path.pointee)
            if is_own:
                self._own.store(path, mark)
            elif access.mode is Mode.WRITE or self._overwrites(instruction):
                self.shared_memory.store(access, mark)
            elif self.taint.reaches(value) and instruction.opcode != Op.AtomicCompareExchange:
                self.shared_memory.store_if_unset(access, as_word(mark))

    def _overwrites(self, atomic: Instruction) -> bool:
        if atomic.opcode == Op.AtomicAnd:
            return self.shader.module.known_constant(atomic.value) == 0
        return atomic.opcode in (Op.AtomicStore, Op.AtomicExchange)

    def _follow_call(self, call: Instruction) -> None:
        """The marks of what a pointer argument points to are copied in, and back afterwards."""
        own, taint = self._own, self.taint
        passed = [(each, own.holder(to)) for each, to in taint.passed(call) if taint.reaches(to)]
        with self.code.before(call):
            for each, holder in passed:
                holder.store(own.load(each) if isinstance(each, Path) else self.flow.of(each))
        with self.code.after(call):
            for each, holder in passed:
                if isinstance(each, Path):
                    own.store(each, holder.load())
            if taint.reaches(call.function):
                self.flow.known[call.result] = own.holder(call.function).load()
