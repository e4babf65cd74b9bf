"""Reports a loop that goes past the limit of turns. It does so at once, and lets the loop go on."""

from gpusonde.events.site_kinds import LOOPS
from gpusonde.passes.base import PassReport
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.completion import LoopCut
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.limits import WORD
from gpusonde.spirv.analysis.loops import Loop, loops_of
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op

_CUT = "the driver ended the loop at {} %_ early, as old lavapipe does after 65,535 turns in all"
# gpusonde's own loops count towards those too. Short of this, a cut is a gap and no finding.
_OWN_TURNS_OF_A_CUT = 60_000


class LoopsPass(CheckPass):
    name = "loops"
    kind = LOOPS

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        loops = loops_of(self.shader.module, self.shader.blocks)
        report.tested[LOOPS] = len(loops)
        if not loops:
            return
        self._emitter = emitter
        self._has_lines = all(self.shader.lines.line_of(each.merge) for each in loops)
        # The turns of all loops together, and the place of the loop that took them past the mark.
        self._total, self._culprit = (emitter.variable(emitter.editor.uint) for _ in range(2))
        emitter.at_start.append(self._start)
        for loop in loops:
            self._limit_turns(loop)
        self._detect_cut(loops[0])

    def _start(self, start: Start) -> None:
        for variable in (self._total, self._culprit):
            start.prologue.code.do(Op.Store, variable, self._emitter.editor.u32(0))

    def _detect_cut(self, first_loop: Loop) -> None:
        """One site serves all loops, since each would need a ring writer of its own."""
        emitter, cut = self._emitter, self._emitter.helper(LoopCut)
        text = _CUT.format("line" if self._has_lines else "instruction")
        site = self.shader.site(LOOPS, first_loop.merge, text, (WORD,))

        def end(code: Function) -> None:
            culprit = code.uint(Op.Load, self._culprit)
            with code.when(code.all([cut.has_happened(code), code.is_set(culprit)])):
                emitter.record(code, site, [culprit])

        emitter.at_end.append(end)

    def _limit_turns(self, loop: Loop) -> None:
        editor, limit = self._emitter.editor, self.inspection.loop_limit
        site = self.shader.site(LOOPS, loop.merge, f"this loop has gone past {limit:,} turns", ())
        with Function(editor, [editor.uint]) as check:
            self._add_to_total(check, site.line if self._has_lines else site.instruction)
            is_past = check.test(Op.IEqual, check.parameters[0], editor.u32(limit + 1))
            with check.when(is_past):
                self._emitter.record(check, site, [])
        code = Code(editor)
        code.call(check.id, loop.count_turns(editor))
        loop.start_turns_with(code)

    def _add_to_total(self, code: Code, place: int) -> None:
        total = code.by(Op.IAdd, code.uint(Op.Load, self._total), 1)
        code.do(Op.Store, self._total, total)
        is_at_mark = code.test(Op.IEqual, total, code.editor.u32(_OWN_TURNS_OF_A_CUT))
        earlier = code.uint(Op.Load, self._culprit)
        code.do(
            Op.Store,
            self._culprit,
            code.uint(Op.Select, is_at_mark, code.editor.u32(place), earlier),
        )
