"""Reports a loop that goes past the limit of iterations, at once, and lets the loop go on."""

from gpusonde.events.site_kinds import LOOPS
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.emitter import Start
from gpusonde.passes.device.loop_budget import LoopBudget
from gpusonde.passes.device.words import WORD
from gpusonde.spirv.analysis.loops import Loop, loops_of
from gpusonde.spirv.ir.values import UInt

_CUT = "the driver ended the loop at {} %_ early, as old lavapipe does after 65,535 turns in all"
# gpusonde's own loops count towards those too. Short of this, a cut is a gap and no finding.
_OWN_ITERATIONS_OF_A_CUT = 60_000


class LoopsPass(CheckPass):
    kind = LOOPS

    def add_tests(self) -> int:
        if loops := loops_of(self.module):
            self._has_lines = all(self.shader.lines.line_of(each.merge) for each in loops)
            # The iterations of all loops together, and the loop that took them past the mark.
            self._total, self._culprit = self.emitter.variable(), self.emitter.variable()
            self.emitter.at_start.append(self._start)
            for loop in loops:
                self._limit_iterations(loop)
            self._detect_cut(loops[0])
        return len(loops)

    def _start(self, _: Start) -> None:
        self._total.store(0)
        self._culprit.store(0)

    def _detect_cut(self, first_loop: Loop) -> None:
        """One site serves all loops, since each would need a ring writer of its own."""
        budget = self.emitter.helper(LoopBudget)
        text = _CUT.format("line" if self._has_lines else "instruction")
        site = self.shader.site(LOOPS, first_loop.merge, text, (WORD,))

        def end() -> None:
            culprit = self._culprit.load()
            with self.code.when(budget.is_spent() & (culprit != 0)):
                self.emitter.record(site, [culprit])

        self.emitter.at_end.append(end)

    def _limit_iterations(self, loop: Loop) -> None:
        limit = self.inspection.loop_limit
        site = self.shader.site(LOOPS, loop.merge, f"this loop has gone past {limit:,} turns", ())
        place = site.line if self._has_lines else site.instruction
        with self.code.function() as test:
            self._total.store(total := self._total.load() + 1)
            is_at_mark = total == _OWN_ITERATIONS_OF_A_CUT
            self._culprit.store(is_at_mark.select(place, self._culprit.load()))
            with self.code.when(test.parameter(UInt) == limit + 1):
                self.emitter.record(site)
        iterations = loop.count_iterations(self.code)
        with self.code.before(loop.start):
            test(iterations)
