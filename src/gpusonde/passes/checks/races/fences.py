"""Finds among whom each control barrier orders the accesses to shared memory.

A control barrier by itself only makes invocations wait. Under the Vulkan memory model it puts one
invocation's access before another's only in this sequence:

    one invocation:   access   release   barrier
    the other:                           barrier   acquire   access

The release and the acquire must name shared memory, and have a scope that holds both invocations.
Each is the barrier's own semantics, or a fence: a memory barrier, or another control barrier's
semantics. GLSL450 asks for no acquire, so that `memoryBarrierShared()` before a barrier is enough.

So each side of a barrier is searched along the control flow. If every access on that side lies
beyond a fence, the side is in order. If none does, the barrier orders nothing. Otherwise it orders
some accesses and not others, which the check's clock cannot express, and the barrier is in doubt.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from gpusonde.passes.device.control_barriers import (
    ACQUIRES,
    RELEASES,
    Barrier,
    covers,
    workgroup_barriers,
)
from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import Flows
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import MemorySemantics, Op, Scope

_Edges = Mapping[Instruction, list[Instruction]]


class Order(NamedTuple):
    barrier: Instruction
    scope: int | None  # in which it surely orders shared memory: Workgroup, Subgroup or None
    is_in_doubt: bool  # it orders some accesses in a wider scope than that


class _Side(NamedTuple):
    """What comes before barriers, or what comes after them."""

    is_before: bool
    fences: set[Instruction]


class Fences:
    def __init__(self, module: Module, accesses: Sequence[Access]) -> None:
        self._module = module
        self._accesses = {each.instruction for each in accesses}
        atomics = (Mode.ATOMIC, Mode.ATOMIC_READ)
        self._atomics = {each.instruction for each in accesses if each.mode in atomics}
        self._barriers = workgroup_barriers(module)

    def orders(self) -> list[Order]:
        whole, partial = self._ordering(Scope.Workgroup)
        whole_within, partial_within = self._ordering(Scope.Subgroup)
        orders = []
        for barrier in (each.instruction for each in self._barriers):
            if barrier in whole:
                orders.append(Order(barrier, Scope.Workgroup, False))
            elif barrier in whole_within:
                orders.append(Order(barrier, Scope.Subgroup, barrier in partial))
            else:
                orders.append(Order(barrier, None, barrier in partial | partial_within))
        return orders

    def may_acquire_through_atomic(self) -> bool:
        """Whether an atomic whose result is used, a fence and an access may follow one another."""
        module = self._module
        fences = self._fences(ACQUIRES, Scope.Subgroup).intersection(module.all(Op.MemoryBarrier))
        if not fences or not self._atomics:
            return False
        used = {value for each in module.code for value in used_values(module, each)}
        atomics = [e for e in self._atomics if module.has_result(e) and e.result in used]
        barriers, _ = self._ordering(Scope.Workgroup)
        following = _reached(self._successors, atomics, barriers) & fences
        return not self._accesses.isdisjoint(_reached(self._successors, following, barriers))

    def _ordering(self, scope: int) -> tuple[set[Instruction], set[Instruction]]:
        """Returns the barriers that order all accesses in a scope, and those that order some."""
        sides = [_Side(True, self._fences(RELEASES, scope))]
        if self._module.has_vulkan_memory_model:
            sides.append(_Side(False, self._fences(ACQUIRES, scope)))
        if not all(side.fences for side in sides):
            return set(), set()
        barriers = {each.instruction for each in self._barriers if covers(each.scope, scope)}
        whole = {each for each in barriers if all(self._fences_all(each, side) for side in sides)}
        partial = {
            each
            for each in barriers - whole
            if all(self._fences_any(each, side, whole) for side in sides)
        }
        return whole, partial

    def _fences(self, ordering: int, scope: int) -> set[Instruction]:
        known = self._module.known_constant
        alone = [
            Barrier(
                each, Scope.Invocation, known(each.memory_scope) or 0, known(each.semantics) or 0
            )
            for each in self._module.all(Op.MemoryBarrier)
        ]
        return {
            each.instruction
            for each in (*self._barriers, *alone)
            if each.semantics & MemorySemantics.WorkgroupMemory
            and each.semantics & ordering
            and covers(each.memory_scope, scope)
        }

    def _fences_all(self, barrier: Instruction, side: _Side) -> bool:
        """Whether a fence lies on every path between the barrier and an access."""
        if barrier in side.fences:
            return True
        return self._accesses.isdisjoint(_reached(self._edges(side), [barrier], side.fences))

    def _fences_any(self, barrier: Instruction, side: _Side, whole: set[Instruction]) -> bool:
        """Whether a fence lies between the barrier and an access that no other barrier orders."""
        edges = self._edges(side)
        fences = (_reached(edges, [barrier], whole) | {barrier}) & side.fences
        return not self._accesses.isdisjoint(_reached(edges, fences, whole))

    def _edges(self, side: _Side) -> _Edges:
        return self._predecessors if side.is_before else self._successors

    @cached_property
    def _predecessors(self) -> _Edges:
        edges = defaultdict(list)
        for source, targets in self._successors.items():
            for target in targets:
                edges[target].append(source)
        return edges

    @cached_property
    def _successors(self) -> _Edges:
        """The control flow between the accesses and the barriers of all functions.

        A function returns to each of its callers. That adds paths, which can only add doubt.
        """
        module, graph = self._module, Calls.of(self._module)
        events = {*self._accesses, *module.all(Op.ControlBarrier, Op.MemoryBarrier)}
        holders = set(map(graph.function_of, events))
        functions = (each.result for each in module.all(Op.Function))
        eventful = {each for each in functions if not holders.isdisjoint(graph.reached_from(each))}
        calls = {each for each in module.all(Op.FunctionCall) if each.function in eventful}
        edges: defaultdict[Instruction, list[Instruction]] = defaultdict(list)
        for function in eventful:
            # A function's first instruction stands for its start, and its end for any return.
            start, end = self._ends_of(graph.body(function))
            flow = Flows.of(module).around(start)
            labels = {block[0].result: block[0] for block in flow.reachable}
            edges[start] += list(labels.values())[:1]
            for label, *block in flow.reachable:
                nodes = [label, *(e for e in block if e in events or e in calls), block[-1]]
                for node, following in pairwise(nodes):
                    if node in calls:
                        callee_start, callee_end = self._ends_of(graph.body(node.function))
                        edges[node].append(callee_start)
                        edges[callee_end].append(following)
                    else:
                        edges[node].append(following)
                edges[nodes[-1]] += [labels[each] for each in flow.successors[label.result]]
                if any(each.opcode in (Op.Return, Op.ReturnValue) for each in block):
                    edges[nodes[-1]].append(end)
        return edges

    def _ends_of(self, body: list[Instruction]) -> tuple[Instruction, Instruction]:
        return body[0], self._module.instructions[body[-1].index + 1]


def _reached(
    edges: _Edges, starts: Iterable[Instruction], stops: Collection[Instruction]
) -> set[Instruction]:
    """Returns all that the edges lead to from the starts, without entering any of `stops`."""
    found: set[Instruction] = set()
    pending = list(starts)
    while pending:
        for each in edges.get(pending.pop(), ()):
            if each not in found and each not in stops:
                found.add(each)
                pending.append(each)
    return found
