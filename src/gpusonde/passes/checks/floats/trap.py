"""Reports each NaN or infinity that a shader makes, takes in or puts out, once, if it is used.

suspects.py chooses what to test, messages.py words it, and batches.py adds the tests.
judge.py tells findings from notes, by whether a bad value arrives at one of the sinks of sinks.py.
"""

from collections import defaultdict
from collections.abc import Sequence

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.base import Pass, Untested
from gpusonde.passes.checks.floats.batches import TrapBatches
from gpusonde.passes.checks.floats.judge import Judge
from gpusonde.passes.checks.floats.messages import TrapMessages
from gpusonde.passes.checks.floats.suspects import Suspects
from gpusonde.passes.device.deferred import ENDINGS
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, extended_name, opcode_name

_UNSEEN = "constant or unset floats that are converted to integers"


class TrapPass(Pass):
    def rewrite(self) -> None:
        kinds = tuple(kind for kind in self.inspection.traps if kind in (NAN, INF))
        suspects = Suspects(self.shader, kinds, self.inspection.outputs_only)
        messages = TrapMessages(self.shader, self.emitter, suspects.types, kinds)
        judge = Judge(self.shader, self.emitter, suspects, kinds)
        batches = TrapBatches(self.emitter, judge)
        stops, sinks = self._stops(), judge.arrivals.by_place
        for instruction in sorted({*stops, *suspects.by_place, *sinks}, key=lambda e: e.index):
            for suspect in suspects.by_place.get(instruction, ()):
                with self.code.into([]) as setup:
                    worded = messages.of(suspect)
                batches.add(instruction, worded, setup)
            batches.add_sinks(sinks.get(instruction, ()))
            if instruction in stops:
                batches.flush(instruction)
        tested = {each.instruction for each in suspects.all}
        for kind in kinds:
            self.report.tested[kind] = len(tested)
            if kind in suspects.unseen_kinds:
                self.report.out_of_scope.append((kind, _UNSEEN))
        self._report_untested(kinds, suspects.untestable)

    def _stops(self) -> set[Instruction]:
        """Returns the instructions before which all earlier suspects must have been tested."""
        exits = map(self.shader.blocks.exit_of, self.module.all(Op.Label))
        return {*exits, *self.module.all(Op.FunctionCall, *ENDINGS)}

    def _report_untested(self, kinds: tuple[SiteKind, ...], missed: Sequence[Instruction]) -> None:
        by_name: defaultdict[str, list[Instruction]] = defaultdict(list)
        for each in missed:
            by_name[self._name_of(each)].append(each)
        for name, alike in by_name.items():
            location = self.shader.site(kinds[0], alike[0], "", ()).location
            self.report.untested.append(Untested(kinds, name, len(alike), location))

    def _name_of(self, instruction: Instruction) -> str:
        if instruction.opcode != Op.ExtInst:
            return opcode_name(instruction.opcode)
        set_name = self.module.instruction_sets[instruction.instruction_set]
        return extended_name(set_name, instruction.extended_opcode)
