"""Reports a value that was read from a lane that is inactive or does not exist, if it is used.

Correct reductions read such lanes, compute with what they get, and use only the first lane's
result. So each read gives its value a mark, which follows it through later shuffles too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpusonde.events.site_kinds import SUBGROUPS
from gpusonde.passes.checks.subgroups.lanes import MOST_LANES, QUAD, Lanes
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.marks.following import MarkFollower
from gpusonde.passes.device.marks.marks import FIRST_ORIGIN, ORIGINS
from gpusonde.passes.device.marks.taint import Taint, written_value
from gpusonde.passes.device.marks.wide_choices import wide_choices_in
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.passes.device.words import WORD, index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Value

LANE_READS = {
    Op.GroupNonUniformBroadcast: "subgroupBroadcast",
    Op.GroupNonUniformShuffle: "subgroupShuffle",
    Op.GroupNonUniformShuffleXor: "subgroupShuffleXor",
    Op.GroupNonUniformShuffleUp: "subgroupShuffleUp",
    Op.GroupNonUniformShuffleDown: "subgroupShuffleDown",
    Op.GroupNonUniformRotateKHR: "subgroupRotate",
    Op.GroupNonUniformQuadBroadcast: "subgroupQuadBroadcast",
    Op.GroupNonUniformQuadSwap: "subgroupQuadSwap",
    Op.SubgroupReadInvocationKHR: "readInvocation",
}
QUAD_READS = (Op.GroupNonUniformQuadBroadcast, Op.GroupNonUniformQuadSwap)
_ORIGIN_BITS = 32 - FIRST_ORIGIN


def lane_operand(read: Instruction) -> int:
    """The one that says which lane to read."""
    return read.inputs[1 if read.opcode == Op.SubgroupReadInvocationKHR else 2]


class AbsentLanes(MarkFollower):
    def __init__(
        self,
        shader: Shader,
        emitter: Emitter,
        lanes: Lanes,
        reads: Sequence[Instruction],
        has_helpers: bool,
    ) -> None:
        own: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in shader.accesses.all:
            if access.path.storage in OWN_STORAGE:
                own[access.instruction].append(access)
        origins = {each.result: number for number, each in enumerate(reads)}
        # Such a lane spoils one bit of a ballot, which shaders then set or mask off.
        self._ballots = shader.module.all(Op.GroupNonUniformBallot, Op.SubgroupBallotKHR)
        ends = {each.result for each in self._ballots}
        super().__init__(shader, emitter, Taint(shader, origins, own, ends, wide_choices_in))
        self._lanes = lanes
        self._reads = reads
        self._has_helpers = has_helpers
        self._uses: defaultdict[Instruction, list[int]] = defaultdict(list)
        for instruction, value in self._all_uses():
            if self.taint.reaches(value):
                self._uses[instruction].append(value)
        self._used = emitter.variable()  # the marks of all that this invocation has used
        # Where reads share a mark's bit: whether each has missed a lane anywhere in the subgroup.
        shares_bits = len(reads) > _ORIGIN_BITS
        self._has_missed = {each: emitter.flag() for each in reads if shares_bits}

    def add_tests(self) -> None:
        if self._uses:
            self.emitter.at_start.append(lambda _: self._begin())
            self.emitter.before_reports.append(self._report)
            self.emitter.has_records = True
            self.follow_module()

    def blind_spots(self) -> Iterator[str]:
        reaches = self.taint.reaches
        if any(reaches(each.inputs[-1]) for each in self._ballots):
            yield "a value from an absent lane that goes into a ballot"
        if any(reaches(each.condition) and not each.is_whole for each in self.taint.choices):
            yield "some of what a branch on a value from an absent lane chooses"

    def _begin(self) -> None:
        self._used.store(0)
        for flag in self._has_missed.values():
            flag.store(self.code.boolean(False))

    def _all_uses(self) -> Iterator[tuple[Instruction, int]]:
        module, choosing = self.shader.module, {each.branch for each in self.taint.choices}
        for each in module.all(Op.BranchConditional, Op.Switch):
            if each not in choosing:
                yield each, each.selector if each.opcode == Op.Switch else each.condition
        for each in module.all(Op.ImageWrite):
            yield from ((each, each.coordinate), (each, each.texel))
        for access in self.shader.accesses.all:
            instruction, _, path = access
            yield from ((instruction, step.index) for step in path.steps)
            if path.storage not in OWN_STORAGE and (value := written_value(access)):
                yield instruction, value

    def test_uses(self, instruction: Instruction) -> None:
        for value in self._uses.get(instruction, ()):
            end = self.shader.blocks.exit_of(instruction)
            with self.code.before(end if end.index < instruction.index else instruction):
                self._used.store(self._used.load() | self.flow.any(value))

    def mark_of(self, instruction: Instruction) -> Value:
        if instruction.result not in self.taint.origins:
            return super().mark_of(instruction)
        type_id, is_absent = instruction.result_type, self._is_absent(instruction)
        if (flag := self._has_missed.get(instruction)) is not None:
            flag.store(flag.load() | self._lanes.has_any(self._lanes.where(is_absent)))
        # The mark that came from such a lane is as undefined as its value.
        moved = self.marks.words(super().mark_of(instruction), type_id)
        bit = self.taint.mark_bit(instruction.result)
        return self.marks.of_words([is_absent.select(bit, each & ORIGINS) for each in moved])

    def _is_absent(self, read: Instruction) -> Bool:
        lanes, source = self._lanes, self._source(read)
        if read.opcode in QUAD_READS and self._has_helpers:
            return (source >= MOST_LANES) | lanes.has(lanes.departed(), source)
        return ~lanes.has(lanes.active(), source)

    def _source(self, read: Instruction) -> UInt:
        """The lane that it reads, or at least MOST_LANES."""
        opcode, given = read.opcode, index_word(self.code.value(lane_operand(read)))
        if opcode in (
            Op.GroupNonUniformBroadcast,
            Op.GroupNonUniformShuffle,
            Op.SubgroupReadInvocationKHR,
        ):
            return given
        own = self._lanes.own()
        if opcode == Op.GroupNonUniformShuffleXor:
            return own ^ given
        if opcode == Op.GroupNonUniformQuadSwap:
            return own ^ given + 1
        if opcode == Op.GroupNonUniformQuadBroadcast:
            return (given < QUAD).select(own & MOST_LANES - QUAD | given, MOST_LANES)
        if opcode == Op.GroupNonUniformRotateKHR:
            cluster = read.inputs[3:]
            last = (index_word(self.code.value(cluster[0])) if cluster else self._lanes.size()) - 1
            return (own + given & last) + (own & ~last)
        moved = own - given if opcode == Op.GroupNonUniformShuffleUp else own + given
        return (given < MOST_LANES).select(moved, MOST_LANES)

    def _report(self) -> None:
        used, size = self._used.load(), self._lanes.size()
        for read in self._reads:
            is_used = used & self.taint.mark_bit(read.result) != 0
            if (flag := self._has_missed.get(read)) is not None:
                is_used &= flag.load()
            text = f"{LANE_READS[read.opcode]} read an inactive or absent lane, in subgroups of %_"
            self.emitter.defer(
                Report(is_used, self.shader.site(SUBGROUPS, read, text, (WORD,)), [size])
            )
