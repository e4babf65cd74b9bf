"""Lets one invocation make the atomics of those in its subgroup that report the same thing.

The *peers* are the active invocations whose key equals that of the first, which is their *leader*.
Any other invocation leads only itself, as does each one where subgroups cannot be used. So there is
no loop over the keys, and the same code serves both.
"""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.passes.device.entry import STAGES
from gpusonde.passes.inspection import Driver, Inspection
from gpusonde.spirv.analysis.modes import modes_of
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import EntryPoint, Module
from gpusonde.spirv.ir.spec import Capability, ExecutionMode, GroupOperation, Op, Scope
from gpusonde.spirv.ir.values import Bool, UInt
from gpusonde.wire.ring import Stage

_NO_LANE = 0xFFFFFFFF
# The functions that a cooperative matrix's instruction calls may hold no subgroup operation.
_CALLS_BACK = {
    Capability.CooperativeMatrixTensorAddressingNV,
    Capability.CooperativeMatrixPerElementOperationsNV,
    Capability.CooperativeMatrixReductionsNV,
}


class Voting(NamedTuple):
    """Which of a module's writers look for peers."""

    at_the_end: bool  # the one that writes the deferred reports
    at_sites: bool


def voting_for(module: Module, inspection: Inspection) -> Voting:
    # All entry points must allow it, since they share functions.
    votes = all(_may_vote(module, entry, inspection) for entry in module.entry_points)
    return Voting(votes, votes and _CALLS_BACK.isdisjoint(module.capabilities))


def _may_vote(module: Module, entry: EntryPoint, inspection: Inspection) -> bool:
    if inspection.driver is Driver.LAVAPIPE:
        # It makes a loop over the lanes of each subgroup operation, as it does of an atomic. So it
        # would gain little, and take up to half as long again to compile a shader that prints.
        return False
    return has_true_ballots(module, entry, inspection)


def has_true_ballots(module: Module, entry: EntryPoint, inspection: Inspection) -> bool:
    stage = STAGES.get(entry.model)
    if inspection.driver is Driver.SWIFTSHADER and (
        stage is Stage.VERTEX or ExecutionMode.EarlyFragmentTests in modes_of(module, entry)
    ):
        # Its lanes with no vertex, and those that failed an early test, vote and cannot store.
        return False
    return stage in inspection.ballot_stages


class Peers:
    """An invocation on its own."""

    def __init__(self, code: Builder) -> None:
        self.count = code.word(1)
        self.is_leader = code.boolean(True)


class SubgroupPeers(Peers):
    """No helper invocation may come here, since as a leader its atomics would do nothing."""

    def __init__(self, code: Builder, key: UInt) -> None:
        self._code, self._scope = code, code.word(Scope.Subgroup)
        editor = code.editor
        editor.require_version(1, 3)
        editor.require_capability(Capability.GroupNonUniform)
        editor.require_capability(Capability.GroupNonUniformBallot)
        self._is_like_first = key == code.uint(Op.GroupNonUniformBroadcastFirst, self._scope, key)
        ballot = code.op(Op.GroupNonUniformBallot, editor.uvec(4), self._scope, self._is_like_first)
        count, rank = (
            code.uint(Op.GroupNonUniformBallotBitCount, self._scope, operation, ballot)
            for operation in (GroupOperation.Reduce, GroupOperation.ExclusiveScan)
        )
        self.count = self._is_like_first.select(count, 1)
        self.rank = self._is_like_first.select(rank, 0)  # its place among them
        self.is_leader: Bool = self.rank == 0
        self._ballot = ballot

    def from_leader(self, words: Sequence[UInt]) -> list[UInt]:
        """Only the leader may have words other than zeros.

        Vulkan does not promise that invocations meet again after a branch. Any that have not met
        their leader get zeros. Groups that voted apart may meet here, so the words come with
        their leader's lane.
        """
        code, is_peer = self._code, self._is_like_first
        lane = code.uint(Op.GroupNonUniformBallotFindLSB, self._scope, self._ballot)
        offered = code.vector([is_peer.select(lane, _NO_LANE), *words])
        first = code.op(Op.GroupNonUniformBroadcastFirst, offered.type, self._scope, offered)
        leader, *received = code.components(first, len(words) + 1)
        is_from_leader = is_peer & (leader == lane)
        return list(map(is_from_leader.select, received, words))
