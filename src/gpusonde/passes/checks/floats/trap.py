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
from gpusonde.passes.checks.floats.messages import TrapMessage, TrapMessages
from gpusonde.passes.checks.floats.suspects import Suspects
from gpusonde.passes.device.deferred import ENDINGS
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, extended_name, opcode_name

_UNSEEN = "constant or unset floats that are converted to integers"


class TrapPass(Pass):
    def rewrite(self) -> None:
        kinds = tuple(kind for kind in self.inspection.traps if kind in (NAN, INF))
        suspects = Suspects(self.shader, kinds, self.inspection.outputs_only)
        self._add_tests(suspects, kinds)
        tested = {each.instruction for each in suspects.all}
        for kind in kinds:
            self.report.tested[kind] = len(tested)
            if kind in suspects.unseen_kinds:
                self.report.out_of_scope.append((kind, _UNSEEN))
        self._report_untested(kinds, suspects.untestable)

    def _add_tests(self, suspects: Suspects, kinds: tuple[SiteKind, ...]) -> None:
        messages = TrapMessages(self.shader, self.emitter, suspects.types, kinds)
        judge = Judge(self.shader, self.emitter, suspects, kinds)
        batches = TrapBatches(self.emitter, judge)
        stops, sinks = self._stops(), judge.arrivals.by_place
        worded: defaultdict[Instruction, list[tuple[list[TrapMessage], list[int]]]]
        worded = defaultdict(list)
        for suspect in sorted(suspects.all, key=lambda each: each.place.index):
            with self.code.into([]) as setup:
                own = messages.of(suspect)
            worded[suspect.place].append((own, setup))
            for message in own:
                judge.admit(message)
        for instruction in sorted({*stops, *worded, *sinks}, key=lambda e: e.index):
            for own, setup in worded[instruction]:
                batches.add(instruction, own, setup)
            batches.add_sinks(sinks.get(instruction, ()))
            if instruction in stops:
                batches.flush(instruction)
                judge.arrivals.enclose(instruction)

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
