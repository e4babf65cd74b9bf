"""Counts what shows that the checks had their chance: that invocations were chosen, and ended.

A check reports where an invocation ends. lavapipe may drop one at a barrier that the others do not
have, and 22.3.6 ends all loops once they have made 65,535 turns together, gpusonde's own included.
"""

from gpusonde.events.site_kinds import BEGUN, CHECK_KINDS, CHOSEN, CUT_SHORT, ENDED, SiteKind
from gpusonde.passes.base import Pass, PassReport
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.spirv.ir.code import Function
from gpusonde.spirv.ir.spec import BuiltIn, Op
from gpusonde.wire.ring import Stage


class LoopCut:
    """Get it with `Emitter.helper`. Past the budget of turns, each loop has only one."""

    def __init__(self, emitter: Emitter) -> None:
        self._bits = emitter.variable(emitter.editor.uint)
        emitter.at_start.append(self._start)
        emitter.at_end.append(self._try_a_loop)

    def has_happened(self, code: Function) -> int:
        """For code at the end."""
        return code.is_set(code.uint(Op.Load, self._bits))

    def _start(self, start: Start) -> None:
        # Two bits, from a value that no compiler knows, so that the loop stays one.
        code = start.prologue.code
        unknown = code.by(Op.BitwiseAnd, start.workspace[0], 4)
        code.do(Op.Store, self._bits, code.by(Op.BitwiseOr, unknown, 3))

    def _try_a_loop(self, code: Function) -> None:
        with code.each_set_bit(self._bits):
            pass


class AttendancePass(Pass):
    """It comes last, and leaves alone a shader that no other pass has changed."""

    name = "attendance"

    def concerns_module(self) -> bool:
        return bool(self.inspection.traps) or self.inspection.digests

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        if not emitter.has_records:
            return
        self._emitter, module = emitter, self.shader.module
        emitter.at_start.append(self._count_chosen)
        has_check = any(kind.name in CHECK_KINDS for kind in self.inspection.traps)
        has_check |= self.inspection.digests
        if has_check and (module.all(Op.LoopMerge) or module.all(Op.ControlBarrier)):
            self._is_counted = emitter.variable(emitter.editor.bool)
            self._cut = emitter.helper(LoopCut)
            emitter.at_start.append(self._begin)
            emitter.at_end.append(self._end)

    def _count_if(self, code: Function, condition: int, kind: SiteKind) -> None:
        site = self.shader.site(kind, self.shader.module.all(Op.Label)[0], "", ())
        with code.when(condition):
            self._emitter.count(code, code.editor.u32(self._emitter.number(site)))

    def _count_chosen(self, start: Start) -> None:
        code = start.prologue.code
        if start.filters.only or start.filters.group:
            self._count_if(code, code.test(Op.Load, start.keeps_traps), CHOSEN)

    def _begin(self, start: Start) -> None:
        """Of a dispatch's first workgroup alone, since each count is an atomic."""
        code, is_counted = start.prologue.code, self._emitter.editor.boolean(False)
        if start.prologue.stage is Stage.COMPUTE:
            is_later = code.any([*map(code.is_set, start.prologue.load(BuiltIn.WorkgroupId))])
            is_counted = code.all([start.is_launch_kept, code.negated(is_later)])
            self._count_if(code, is_counted, BEGUN)
        code.do(Op.Store, self._is_counted, is_counted)

    def _end(self, code: Function) -> None:
        self._count_if(code, code.test(Op.Load, self._is_counted), ENDED)
        self._count_if(code, self._cut.has_happened(code), CUT_SHORT)
