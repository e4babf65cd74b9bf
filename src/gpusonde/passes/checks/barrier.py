"""Reports a workgroup barrier that only some invocations reach.

Before a barrier each invocation notes which one it is at, and after it looks at its neighbour's
note. If some came and some did not, one that came has a neighbour that did not.

All must come to the same dynamic instance of the barrier: through the same calls, and in the same
iteration of each loop around it and around those calls. So a note is a hash of all these.
"""

from typing import ClassVar

from gpusonde.events.site_kinds import BARRIER
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.device.control_barriers import workgroup_barriers
from gpusonde.passes.device.emitter import Report, Start
from gpusonde.passes.device.memory import SharedWord
from gpusonde.passes.device.shadow import Shadow
from gpusonde.passes.device.words import WORD
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.loops import Loop, loops_of
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import ExecutionModel, Op, Scope
from gpusonde.spirv.ir.values import UInt, Word
from gpusonde.wire.ring import TAG_FACTORS, TAG_FOLD

_FORMAT = "invocation [%_,%_,%_] of this workgroup did not reach this barrier"


def _has_other_barriers(shader: Shader) -> bool:
    module = shader.module
    scopes = {module.known_constant(each.execution_scope) for each in module.all(Op.ControlBarrier)}
    is_patch = any(e.model == ExecutionModel.TessellationControl for e in module.entry_points)
    return bool(scopes - {Scope.Workgroup} or (scopes and is_patch))


class BarrierPass(CheckPass):
    kind = BARRIER
    blind_spots: ClassVar[BlindSpots] = {"barriers of a subgroup or a patch": _has_other_barriers}

    def add_tests(self) -> int:
        found = workgroup_barriers(self.module)
        barriers = [each.instruction for each in found if each.scope == Scope.Workgroup]
        if not barriers:
            return 0
        emitter = self.emitter
        self._shadow = emitter.helper(Shadow, self.shader)
        self._shadow.serve(BARRIER)
        # Two rows alternate, since a neighbour may already be at the next barrier.
        self._rows = self._shadow.new_rows(2)
        self._passed = emitter.variable()
        emitter.expansions[BARRIER, ""] = lambda words: self._shadow.global_id(*words)
        self._loops = loops_of(self.module)
        self._iterations: dict[Loop, UInt] = {}
        # The hash of the calls that are under way.
        self._route = emitter.variable()
        self._follow_calls(barriers)
        emitter.at_start.append(self._start)
        arrive = self._add_arrival()
        for barrier in barriers:
            with self.code.before(barrier):
                arrive(note := self._instance(barrier, self._route.load()))
            with self.code.after(barrier):
                self._add_comparison(barrier)(note)
        return len(barriers)

    def _start(self, _: Start) -> None:
        self._passed.store(0)
        self._route.store(0)

    def _follow_calls(self, barriers: list[Instruction]) -> None:
        """One barrier in a function is another for each place that calls it."""
        calls = Calls.of(self.module)
        holders = set(map(calls.function_of, barriers))
        for call in self.module.all(Op.FunctionCall):
            if not holders.isdisjoint(calls.reached_from(call.function)):
                with self.code.before(call):
                    outer = self._route.load()
                    self._route.store(self._instance(call, outer))
                with self.code.after(call):
                    self._route.store(outer)

    def _instance(self, instruction: Instruction, route: UInt) -> UInt:
        """Returns a hash that tells this run of a call or a barrier from all others."""
        words: list[Word] = [instruction.index]
        for loop in (each for each in self._loops if each.holds(instruction)):
            if loop not in self._iterations:
                self._iterations[loop] = loop.count_iterations(self.code)
            words.append(self._iterations[loop])
        for word in words:
            mixed = (route + word) * TAG_FACTORS[0]
            route = mixed ^ (mixed >> TAG_FOLD)
        return route

    def _note_of(self, invocation: UInt) -> SharedWord:
        return self._shadow.in_row((self._passed.load() & 1) + self._rows.start, invocation)

    def _add_arrival(self) -> Function:
        with self.code.function() as arrival, self._shadow.when_followed():
            self._passed.store(self._passed.load() + 1)
            self._note_of(self._shadow.own_index()).atomic_store(arrival.parameter(UInt))
        return arrival

    def _add_comparison(self, barrier: Instruction) -> Function:
        site = self.shader.site(BARRIER, barrier, _FORMAT, (WORD,) * 3)
        with self.code.function() as comparison, self._shadow.when_followed():
            neighbour = (self._shadow.own_index() + 1) % self._shadow.invocations()
            is_missing = self._note_of(neighbour).atomic_load() != comparison.parameter(UInt)
            self.emitter.defer(Report(is_missing, site, [neighbour]))
        return comparison
