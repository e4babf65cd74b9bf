"""Reports a workgroup barrier that only some invocations reach.

Before a barrier each invocation notes which one it is at, and after it looks at its neighbour's
note. If some came and some did not, one that came has a neighbour that did not.

All must come to the same dynamic instance of the barrier: through the same calls, and in the same
turn of each loop around it and around those calls. So a note is a hash of all these.
"""

from gpusonde.events.site_kinds import BARRIER
from gpusonde.passes.base import PassReport
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.control_barriers import workgroup_barriers
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.device.limits import WORD
from gpusonde.passes.device.shadow import Shadow
from gpusonde.spirv.analysis.flow import functions_under
from gpusonde.spirv.analysis.loops import Loop, loops_of
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, Scope
from gpusonde.wire.ring import TAG_FACTORS, TAG_FOLD

_FORMAT = "invocation [%_,%_,%_] of this workgroup did not reach this barrier"


class BarrierPass(CheckPass):
    name = "barrier"
    kind = BARRIER

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        barriers = [
            e.instruction for e in workgroup_barriers(self.shader) if e.scope == Scope.Workgroup
        ]
        report.tested[BARRIER] = len(barriers)
        if not barriers:
            return
        self._emitter, editor = emitter, emitter.editor
        self._shadow = emitter.helper(Shadow, self.shader)
        self._shadow.serve(BARRIER)
        # Two rows take turns, since a neighbour may already be at the next barrier.
        self._row, _ = self._shadow.new_row(), self._shadow.new_row()
        self._passed = emitter.variable(editor.uint)
        emitter.expansions[BARRIER] = lambda code, words: self._shadow.global_id(code, *words)
        self._loops = loops_of(self.shader.module, self.shader.blocks)
        self._turns: dict[Loop, int] = {}
        # The hash of the calls that are under way.
        self._route = emitter.variable(editor.uint)
        self._follow_calls(barriers)
        emitter.at_start.append(self._start)
        arrival = self._add_arrival()
        for each in barriers:
            before, after = Code(editor), Code(editor)
            note = self._instance(before, each, before.uint(Op.Load, self._route))
            before.call(arrival, note)
            after.call(self._add_comparison(each), note)
            editor.insert_before(each, before.words)
            editor.insert_after(each, after.words)

    def _start(self, start: Start) -> None:
        for variable in (self._passed, self._route):
            start.prologue.code.do(Op.Store, variable, self._emitter.editor.u32(0))

    def _follow_calls(self, barriers: list[Instruction]) -> None:
        """One barrier in a function is another for each place that calls it."""
        module, blocks, editor = self.shader.module, self.shader.blocks, self._emitter.editor
        holders = {blocks.function_of(each)[0].operands[1] for each in barriers}
        calls = module.all(Op.FunctionCall)
        leading = {
            function
            for function in {call.operands[2] for call in calls}
            if not holders.isdisjoint(functions_under(module, blocks, function))
        }
        for call in (each for each in calls if each.operands[2] in leading):
            before, after = Code(editor), Code(editor)
            outer = before.uint(Op.Load, self._route)
            before.do(Op.Store, self._route, self._instance(before, call, outer))
            after.do(Op.Store, self._route, outer)
            editor.insert_before(call, before.words)
            editor.insert_after(call, after.words)

    def _instance(self, code: Code, instruction: Instruction, route: int) -> int:
        """Returns a hash that tells this run of a call or a barrier from all others."""
        words = [code.editor.u32(instruction.index)]
        for loop in (each for each in self._loops if each.holds(instruction)):
            if loop not in self._turns:
                self._turns[loop] = loop.count_turns(code.editor)
            words.append(self._turns[loop])
        for word in words:
            mixed = code.by(Op.IMul, code.uint(Op.IAdd, route, word), TAG_FACTORS[0])
            route = code.uint(Op.BitwiseXor, mixed, code.by(Op.ShiftRightLogical, mixed, TAG_FOLD))
        return route

    def _place(self, code: Code, invocation: int) -> int:
        parity = code.by(Op.BitwiseAnd, code.uint(Op.Load, self._passed), 1)
        return self._shadow.in_row(code, code.by(Op.IAdd, parity, self._row), invocation)

    def _add_arrival(self) -> int:
        editor, shadow = self._emitter.editor, self._shadow
        with Function(editor, [editor.uint]) as code, shadow.when_followed(code):
            code.do(Op.Store, self._passed, code.by(Op.IAdd, code.uint(Op.Load, self._passed), 1))
            shadow.store(code, self._place(code, shadow.own_index(code)), *code.parameters)
        return code.id

    def _add_comparison(self, barrier: Instruction) -> int:
        editor, shadow = self._emitter.editor, self._shadow
        with Function(editor, [editor.uint]) as code, shadow.when_followed(code):
            following = code.by(Op.IAdd, shadow.own_index(code), 1)
            neighbour = code.uint(Op.UMod, following, shadow.invocations(code))
            seen = shadow.load(code, self._place(code, neighbour))
            is_missing = code.test(Op.INotEqual, seen, *code.parameters)
            site = self.shader.site(BARRIER, barrier, _FORMAT, (WORD,) * 3)
            self._emitter.defer(code, [Report(is_missing, site, [neighbour])])
        return code.id
