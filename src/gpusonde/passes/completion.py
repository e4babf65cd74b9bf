"""Counts what shows that the checks had their chance: that invocations were chosen, and ended.

A check reports where an invocation ends. lavapipe may drop one at a barrier that the others do not
have, and may end its loops early.
"""

from gpusonde.events.site_kinds import BEGUN, CHOSEN, CUT_SHORT, ENDED, INF, NAN, SiteKind
from gpusonde.passes.base import Pass
from gpusonde.passes.device.emitter import Start
from gpusonde.passes.device.loop_budget import LoopBudget
from gpusonde.spirv.ir.spec import BuiltIn, Op
from gpusonde.spirv.ir.values import Bool
from gpusonde.wire.ring import Stage


class CompletionPass(Pass):
    """It comes last, and leaves alone a shader that no other pass has changed."""

    def rewrite(self) -> None:
        emitter = self.emitter
        if not emitter.has_records:
            return
        emitter.at_start.append(self._count_chosen)
        has_check = set(self.inspection.traps) - {NAN, INF} or self.inspection.digests
        if has_check and self.module.all(Op.LoopMerge, Op.ControlBarrier):
            self._is_counted = emitter.flag()
            self._budget = emitter.helper(LoopBudget)
            emitter.at_start.append(self._begin)
            emitter.at_end.append(self._end)

    def _count_if(self, condition: Bool, kind: SiteKind) -> None:
        with self.code.when(condition):
            self.emitter.count(self.emitter.number(self.shader.whole_site(kind)))

    def _count_chosen(self, start: Start) -> None:
        if start.filters.only or start.filters.group:
            self._count_if(start.keeps_traps.load(), CHOSEN)

    def _begin(self, start: Start) -> None:
        """Counts only a dispatch's first workgroup, since each count is an atomic."""
        is_counted = self.code.boolean(False)
        if start.prologue.stage is Stage.COMPUTE:
            is_later = self.code.any(axis != 0 for axis in start.prologue.load(BuiltIn.WorkgroupId))
            is_counted = start.is_launch_kept & ~is_later
            self._count_if(is_counted, BEGUN)
        self._is_counted.store(is_counted)

    def _end(self) -> None:
        self._count_if(self._is_counted.load(), ENDED)
        self._count_if(self._budget.is_spent(), CUT_SHORT)
