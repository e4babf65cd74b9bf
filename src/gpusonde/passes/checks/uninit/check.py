"""Reports the use of a value that nothing has set.

To copy such a value, or to compute with it, is no bug. So each value that may be unset gets a mark,
which follows it until it decides a branch or an index, or leaves the shader.
"""

from collections import defaultdict
from functools import cached_property

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.base import PassReport
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.uninit.declarations import Declarations
from gpusonde.passes.checks.uninit.mark_flow import MarkFlow
from gpusonde.passes.checks.uninit.own_marks import OwnMarks
from gpusonde.passes.checks.uninit.shared_marks import SharedMarks
from gpusonde.passes.checks.uninit.unset_uses import UnsetUses
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.choices import Choice
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.marks import Marks
from gpusonde.passes.device.unset_origins import OWN_STORAGE, UnsetOrigins, written_value
from gpusonde.spirv.analysis.accesses import Access, Mode, Path
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass


class UninitPass(CheckPass):
    name = "uninit"
    kind = UNINIT

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        module, self._emitter = self.shader.module, emitter
        cells = emitter.helper(Cells, self.shader)
        cells.report_gaps(report, UNINIT)
        self._origins = UnsetOrigins(self.shader, cells.accesses)
        self._marks = Marks(emitter)
        self._flow = MarkFlow(emitter.editor, self._marks, self._origins)
        self._own = OwnMarks(emitter, self._marks, self._origins)
        uses = UnsetUses(self.shader, emitter, self._origins, self._flow)
        report.tested[UNINIT] = sum(map(len, uses.by_instruction.values()))
        if not uses.may_be_unset:
            return
        self._written_unseen: defaultdict[Instruction, list[Path]] = defaultdict(list)
        for instruction, path in self.shader.accesses.escapes:
            if path.storage in OWN_STORAGE and instruction.opcode != Op.FunctionCall:
                self._written_unseen[instruction].append(path)
        self._choices = {
            each.merge: each for each in self._origins.choices if self._is_marked(each.condition)
        }
        emitter.at_start.append(self._reset_private)
        self._reset_in_loops()
        for function in module.all(Op.Function):
            self._follow_function(self.shader.blocks.function_of(function), uses)

    @cached_property
    def _shared(self) -> SharedMarks:
        return SharedMarks(self.shader, self._emitter, self._marks, self._origins)

    def _is_marked(self, value: int) -> bool:
        return bool(self._origins.bits[value])

    def _reset_private(self, start: Start) -> None:
        for each in self.shader.module.all(Op.Variable):
            if each.operands[2] == StorageClass.Private and self._is_marked(each.operands[1]):
                self._own.reset(start.prologue.code, each.operands[1])

    def _reset_in_loops(self) -> None:
        editor = self._emitter.editor
        for variable, loop in Declarations(self.shader).in_loops(self._origins.local_variables):
            with Function(editor) as reset:
                self._own.reset(reset, variable)
            code = Code(editor)
            code.call(reset.id)
            loop.start_turns_with(code)

    def _follow_function(self, body: list[Instruction], uses: UnsetUses) -> None:
        editor, blocks, known = self._emitter.editor, self.shader.blocks, self._flow.known
        phis = [
            each for each in body if each.opcode == Op.Phi and self._is_marked(each.operands[1])
        ]
        phi_marks = {each.operands[1]: editor.new_id() for each in phis}
        known.update(phi_marks)
        self._enter(body)
        for each in body:
            if each in self._choices:
                self._follow_choice(self._choices[each])
            uses.test(each)
            if each.opcode != Op.Phi:
                before, after = Code(editor), Code(editor)
                self._follow(each, body[0].operands[1], before, after)
                if before.words:
                    editor.insert_before(each, before.words)
                if after.words:
                    editor.insert_after(each, after.words)
        for each in phis:
            type_id, result, *pairs = each.operands
            marks = dict(zip(pairs[1::2], map(self._flow.of, pairs[::2]), strict=True))
            mark_type = self._marks.type(type_id)
            editor.add_phi(blocks.label_of(each), mark_type, phi_marks[result], marks)

    def _follow_choice(self, choice: Choice) -> None:
        code, flow = Code(self._emitter.editor), self._flow
        for each in choice.phis:
            type_id, result = each.operands[:2]
            flow.known[result] = flow.chosen_by(code, choice.condition, flow.of(result), type_id)
        for path in choice.stored:
            mark = flow.chosen_by(code, choice.condition, self._own.load(code, path), path.pointee)
            self._own.store(code, path, mark)
        code.editor.insert_before(self.shader.blocks.after(choice.merge), code.words)

    def _enter(self, body: list[Instruction]) -> None:
        editor, own = self._emitter.editor, self._own
        code = Code(editor)
        for each in body:
            if each.opcode == Op.FunctionParameter and self._is_marked(each.operands[1]):
                type_id, value = each.operands
                if own.held_type(value) == type_id:
                    mark = code.value(Op.Load, self._marks.type(type_id), own.holder(value))
                    self._flow.known[value] = mark
        variables = [each.operands[1] for each in body if each.opcode == Op.Variable]
        if marked := list(filter(self._is_marked, variables)):
            with Function(editor) as reset:
                for variable in marked:
                    own.reset(reset, variable)
            code.call(reset.id)
        label = next(each for each in body if each.opcode == Op.Label)
        editor.insert_before(self.shader.blocks.after(label), code.words)

    def _follow(self, each: Instruction, function: int, before: Code, after: Code) -> None:
        for path in self._written_unseen.get(each, ()):
            self._own.store(before, path, self._marks.none(path.pointee))
        if each in self._origins.followed:
            self._follow_access(before, each, self._origins.followed[each])
        elif each.opcode == Op.FunctionCall:
            self._follow_call(each, before, after)
        elif each.opcode == Op.ReturnValue and self._is_marked(function):
            before.do(Op.Store, self._own.holder(function), self._flow.of(each.operands[0]))
        elif self._origins.computes(each) and self._is_marked(each.operands[1]):
            self._flow.known[each.operands[1]] = self._flow.compute(after, each)

    def _follow_access(self, code: Code, instruction: Instruction, accesses: list[Access]) -> None:
        value = written_value(instruction) if accesses[0].mode.writes else 0
        mark = self._flow.of(value) if value else 0
        for access in accesses:
            path, is_own = access.path, access.path.storage in OWN_STORAGE
            if not self._is_marked(path.variable):
                continue
            if access.mode is not Mode.WRITE and instruction.opcode != Op.AtomicStore:
                loaded = self._own.load(code, path) if is_own else self._shared.load(code, access)
                if self.shader.module.has_result(instruction):
                    self._flow.known[instruction.operands[1]] = loaded
                else:
                    mark = loaded
            if not access.mode.writes:
                continue
            mark = mark or self._marks.none(path.pointee)
            if is_own:
                self._own.store(code, path, mark)
            elif access.mode is Mode.WRITE or self._overwrites(instruction):
                self._shared.store(code, access, mark)
            elif self._is_marked(value) and instruction.opcode != Op.AtomicCompareExchange:
                self._shared.store_if_unset(code, access, mark)

    def _overwrites(self, atomic: Instruction) -> bool:
        if atomic.opcode == Op.AtomicAnd:
            return self.shader.module.known_constant(atomic.operands[-1]) == 0
        return atomic.opcode in (Op.AtomicStore, Op.AtomicExchange)

    def _follow_call(self, call: Instruction, before: Code, after: Code) -> None:
        own, marks = self._own, self._marks
        for argument, parameter in self._origins.passed(call):
            if not self._is_marked(parameter):
                continue
            if isinstance(argument, Path):
                before.do(Op.Store, own.holder(parameter), own.load(before, argument))
                mark = after.value(Op.Load, marks.type(argument.pointee), own.holder(parameter))
                own.store(after, argument, mark)
            else:
                before.do(Op.Store, own.holder(parameter), self._flow.of(argument))
        type_id, result, function = call.operands[:3]
        if self._is_marked(function):
            self._flow.known[result] = after.value(
                Op.Load, marks.type(type_id), own.holder(function)
            )
