"""Reports the use of a value that nothing has set.

To copy such a value, or to compute with it, is no bug. So each value that may be unset gets a mark,
which follows it until it decides a branch or an index, or leaves the shader.
"""

from collections import defaultdict
from functools import cached_property

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.checks.uninit.blind_spots import BLIND_SPOTS, UNJUDGED_READS
from gpusonde.passes.checks.uninit.buffer_marks import BufferMarks
from gpusonde.passes.checks.uninit.buffer_reads import BufferReads
from gpusonde.passes.checks.uninit.choices import Choice
from gpusonde.passes.checks.uninit.declarations import Declarations
from gpusonde.passes.checks.uninit.mark_flow import MarkFlow
from gpusonde.passes.checks.uninit.marks import Marks, as_word
from gpusonde.passes.checks.uninit.own_marks import OwnMarks
from gpusonde.passes.checks.uninit.shared_marks import SharedMarks
from gpusonde.passes.checks.uninit.taint import Taint, written_value
from gpusonde.passes.checks.uninit.unset_uses import UnsetUses
from gpusonde.passes.device.buffer_lengths import BufferLengths
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.emitter import Start
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass


class UninitPass(CheckPass):
    kind = UNINIT
    blind_spots = BLIND_SPOTS

    def add_tests(self) -> int:
        cells = self.emitter.helper(Cells, self.shader)
        cells.report_gaps(self.report, UNINIT)
        lengths = self.emitter.helper(BufferLengths, self.inspection)
        reads = BufferReads(self.shader, may_alias=not lengths.may_be_mapped)
        if reads.has_unjudged:
            self.report.out_of_scope.append((UNINIT, UNJUDGED_READS))
        self._taint = Taint(self.shader, cells.accesses, reads)
        self._marks = Marks(self.emitter)
        self._flow = MarkFlow(self.code, self._marks, self._taint)
        self._own = OwnMarks(self.emitter, self._marks, self._taint)
        self._buffers = BufferMarks(self.emitter, self._marks, self._taint, lengths)
        self._uses = UnsetUses(self.shader, self.emitter, self._taint, self._flow, self._buffers)
        # Even a shader that only copies must get zeros in place of the pattern.
        for result, read in reads.judged.items():
            self._flow.known[result] = self._buffers.follow(read)
            self.emitter.has_records = True
        if self._uses.tainted:
            self._follow_module()
        return self._uses.count

    @cached_property
    def _shared(self) -> SharedMarks:
        return SharedMarks(self.shader, self.emitter, self._marks, self._taint)

    def _follow_module(self) -> None:
        self._written_unseen: defaultdict[Instruction, list[Path]] = defaultdict(list)
        for instruction, path in self.shader.accesses.escapes:
            if path.storage in OWN_STORAGE and instruction.opcode != Op.FunctionCall:
                self._written_unseen[instruction].append(path)
        self._choices = {
            each.merge: each for each in self._taint.choices if self._taint.reaches(each.condition)
        }
        self.emitter.at_start.append(self._reset_private)
        storage = self.shader.pointers.storage
        local = [each for each in self._taint.origins if storage(each) == StorageClass.Function]
        for variable, loop in Declarations(self.shader).in_loops(local):
            with self.code.before(loop.start):
                self._reset([variable])
        for function in self.module.all(Op.Function):
            self._follow_function(self.shader.blocks.function_of(function))

    def _tainted(self, instructions: list[Instruction], opcode: int) -> list[Instruction]:
        return [e for e in instructions if e.opcode == opcode and self._taint.reaches(e.result)]

    def _reset_private(self, _: Start) -> None:
        for each in self.module.all(Op.Variable):
            if each.storage_class == StorageClass.Private and self._taint.reaches(each.result):
                self._own.reset(each.result)

    def _reset(self, variables: list[int]) -> None:
        """Adds a call, since a large variable takes a loop."""
        with self.code.function() as reset:
            for variable in variables:
                self._own.reset(variable)
        reset()

    def _follow_function(self, body: list[Instruction]) -> None:
        code, flow = self.code, self._flow
        # A phi may take a value that comes later, so its mark gets an id now and operands last.
        phi_marks = {
            each: code.value(code.editor.new_id(), self._marks.type(each.result_type))
            for each in self._tainted(body, Op.Phi)
        }
        flow.known.update((phi.result, mark) for phi, mark in phi_marks.items())
        self._enter(body)
        for each in body:
            if each in self._choices:
                self._follow_choice(self._choices[each])
            self._uses.test(each)
            if each.opcode != Op.Phi:
                self._follow(each, body[0].result)
        for phi, mark in phi_marks.items():
            pairs = zip(phi.inputs[::2], phi.inputs[1::2], strict=True)
            by_block = {block: flow.of(value).id for value, block in pairs}
            code.editor.add_phi(self.shader.blocks.label_of(phi), mark.type, mark.id, by_block)

    def _follow_choice(self, choice: Choice) -> None:
        flow, own, condition = self._flow, self._own, choice.condition
        with self.code.before(self.shader.blocks.after(choice.merge)):
            for phi in choice.phis:
                mark = flow.chosen_by(condition, flow.of(phi.result), phi.result_type)
                flow.known[phi.result] = mark
            for path in choice.stored:
                own.store(path, flow.chosen_by(condition, own.load(path), path.pointee))

    def _enter(self, body: list[Instruction]) -> None:
        label = next(each for each in body if each.opcode == Op.Label)
        with self.code.before(self.shader.blocks.after(label)):
            for each in self._tainted(body, Op.FunctionParameter):
                if self._own.held_type(each.result) == each.result_type:
                    self._flow.known[each.result] = self._own.holder(each.result).load()
            if variables := self._tainted(body, Op.Variable):
                self._reset([each.result for each in variables])

    def _follow(self, each: Instruction, function: int) -> None:
        code, taint = self.code, self._taint
        for path in self._written_unseen.get(each, ()):
            with code.before(each):
                self._own.store(path, self._marks.none(path.pointee))
        if accesses := taint.followed.get(each):
            if tainted := [access for access in accesses if taint.reaches(access.path.variable)]:
                with code.before(each):
                    self._follow_access(each, tainted)
        elif each.opcode == Op.FunctionCall:
            self._follow_call(each)
        elif each.opcode == Op.ReturnValue and taint.reaches(function):
            with code.before(each):
                self._own.holder(function).store(self._flow.of(each.value))
        elif taint.computes(each) and taint.reaches(each.result):
            with code.after(each):
                self._flow.known[each.result] = self._flow.compute(each)

    def _follow_access(self, instruction: Instruction, accesses: list[Access]) -> None:
        """A copy has two accesses, and writes the mark that it has read."""
        value = written_value(accesses[0])
        mark = self._flow.of(value) if value else None
        for access in accesses:
            path, is_own = access.path, access.path.storage in OWN_STORAGE
            if access.mode is not Mode.WRITE and instruction.opcode != Op.AtomicStore:
                loaded = self._own.load(path) if is_own else self._shared.load(access)
                if self.module.has_result(instruction):
                    self._flow.known[instruction.result] = loaded
                else:
                    mark = loaded
            if not access.mode.writes:
                continue
            if mark is None:
                mark = self._marks.none(path.pointee)
            if is_own:
                self._own.store(path, mark)
            elif access.mode is Mode.WRITE or self._overwrites(instruction):
                self._shared.store(access, mark)
            elif self._taint.reaches(value) and instruction.opcode != Op.AtomicCompareExchange:
                self._shared.store_if_unset(access, as_word(mark))

    def _overwrites(self, atomic: Instruction) -> bool:
        if atomic.opcode == Op.AtomicAnd:
            return self.module.known_constant(atomic.value) == 0
        return atomic.opcode in (Op.AtomicStore, Op.AtomicExchange)

    def _follow_call(self, call: Instruction) -> None:
        """The marks of what a pointer argument points to are copied in, and back afterwards."""
        own, taint = self._own, self._taint
        passed = [(each, own.holder(to)) for each, to in taint.passed(call) if taint.reaches(to)]
        with self.code.before(call):
            for each, holder in passed:
                holder.store(own.load(each) if isinstance(each, Path) else self._flow.of(each))
        with self.code.after(call):
            for each, holder in passed:
                if isinstance(each, Path):
                    own.store(each, holder.load())
            if taint.reaches(call.function):
                self._flow.known[call.result] = own.holder(call.function).load()
