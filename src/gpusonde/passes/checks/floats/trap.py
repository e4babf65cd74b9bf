"""Reports each NaN or infinity that a shader makes, takes in or puts out, once.

suspects.py chooses what to test, messages.py words it, and runs.py adds the tests.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.base import Pass, PassReport, Untested
from gpusonde.passes.checks.floats.messages import TrapMessages
from gpusonde.passes.checks.floats.runs import TrapRuns
from gpusonde.passes.checks.floats.suspects import Suspects
from gpusonde.passes.device.deferred import ENDINGS
from gpusonde.passes.device.emitter import Emitter
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, extended_name, opcode_name


class TrapPass(Pass):
    name = "trap"

    @property
    def _kinds(self) -> tuple[SiteKind, ...]:
        return tuple(kind for kind in self.inspection.traps if kind in (NAN, INF))

    def concerns_module(self) -> bool:
        return bool(self._kinds)

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        kinds = self._kinds
        suspects = Suspects(self.shader, kinds, self.inspection.outputs_only)
        wording = TrapMessages(self.shader, emitter, suspects.types)
        runs = TrapRuns(self.shader, emitter, kinds if suspects.has_fallbacks else ())
        stops = self._stops()
        for instruction in sorted([*stops, *suspects.by_instruction], key=lambda each: each.index):
            if instruction in stops:
                runs.end_run(instruction)
                continue
            code, messages = Code(emitter.editor), []
            for suspect in suspects.by_instruction[instruction]:
                messages += wording.word(code, suspect, kinds)
            runs.add(instruction, messages, code)
        for kind in kinds:
            report.tested[kind] = len(suspects.by_instruction)
        report.untested += self._untested(suspects.untestable)

    def _stops(self) -> set[Instruction]:
        """Returns the instructions before which all earlier suspects must have been tested."""
        module = self.shader.module
        stops = {self.shader.blocks.exit_of(label) for label in module.all(Op.Label)}
        for opcode in (*ENDINGS, Op.FunctionCall):
            stops.update(module.all(opcode))
        return stops

    def _untested(self, instructions: Sequence[Instruction]) -> Iterator[Untested]:
        by_name: defaultdict[str, list[Instruction]] = defaultdict(list)
        for each in instructions:
            by_name[self._name_of(each)].append(each)
        for name, alike in by_name.items():
            location = self.shader.site(self._kinds[0], alike[0], "", ()).location
            yield Untested(self._kinds, name, len(alike), location)

    def _name_of(self, instruction: Instruction) -> str:
        if instruction.opcode != Op.ExtInst:
            return opcode_name(instruction.opcode)
        set_id, number = instruction.operands[2:4]
        return extended_name(self.shader.module.instruction_sets[set_id], number)
