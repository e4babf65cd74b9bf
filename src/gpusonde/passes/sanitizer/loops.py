"""Reports a loop that goes past the limit of turns. It does so at once, and lets the loop go on."""

from gpusonde.events.site_kinds import LOOPS
from gpusonde.passes.base import PassReport
from gpusonde.passes.emitter import Emitter
from gpusonde.passes.sanitizer.attendance import LoopCut
from gpusonde.passes.sanitizer.check import CheckPass
from gpusonde.spirv.code import Code, Function
from gpusonde.spirv.loops import Loop, loops_of
from gpusonde.spirv.module import Instruction
from gpusonde.spirv.spec import Op

_CUT = "the driver ended this loop or a later one early, as old lavapipe does after 65,535 turns"


class LoopsPass(CheckPass):
    name = "loops"
    kind = LOOPS

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        loops = loops_of(self.shader.module, self.shader.blocks)
        for loop in loops:
            self._limit_turns(emitter, loop)
        report.tested[LOOPS] = len(loops)
        if loops:
            self._detect_cut(emitter, loops[0].merge)

    def _detect_cut(self, emitter: Emitter, first_loop: Instruction) -> None:
        cut, site = emitter.helper(LoopCut), self.shader.site(LOOPS, first_loop, _CUT, ())

        def end(code: Function) -> None:
            with code.when(cut.has_happened(code)):
                emitter.record(code, site, [])

        emitter.at_end.append(end)

    def _limit_turns(self, emitter: Emitter, loop: Loop) -> None:
        editor = emitter.editor
        limit = self.inspection.loop_limit
        site = self.shader.site(LOOPS, loop.merge, f"this loop has gone past {limit:,} turns", ())
        with Function(editor, [editor.uint]) as check:
            is_past = check.test(Op.IEqual, check.parameters[0], editor.u32(limit + 1))
            with check.when(is_past):
                emitter.record(check, site, [])
        code = Code(editor)
        code.call(check.id, loop.count_turns(editor))
        loop.start_turns_with(code)
