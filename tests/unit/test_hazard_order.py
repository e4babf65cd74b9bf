"""The clocks of the check of hazards, against a plain search for chains of barriers."""

import random
from itertools import combinations, pairwise
from typing import NamedTuple

import pytest
from ordering_scripts import (
    ALL,
    ARGUMENTS,
    BOTTOM,
    COMPUTE,
    COPY_READ,
    COPY_WRITE,
    INDIRECT,
    READ,
    TOP,
    TRANSFER,
    WRITE,
)

from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.hazards import pending
from gpusonde.runtimes.vulkan.hazards.accesses import Access, Way
from gpusonde.runtimes.vulkan.hazards.batches import Batches
from gpusonde.runtimes.vulkan.hazards.commands import Barrier, Command
from gpusonde.runtimes.vulkan.hazards.runs import Runs, grid
from gpusonde.runtimes.vulkan.hazards.stages import Kind, Stage, dependency_of
from gpusonde.wire.vulkan_calls import Recorded, Scopes

CELLS = 3
# By its stage's flag and its access's.
WAYS = {
    (COMPUTE, READ): Way(Stage.COMPUTE_SHADER, Kind.STORAGE, False),
    (COMPUTE, WRITE): Way(Stage.COMPUTE_SHADER, Kind.SHADER_WRITE, True),
    (TRANSFER, COPY_READ): Way(Stage.COPY, Kind.TRANSFER_READ, False),
    (TRANSFER, COPY_WRITE): Way(Stage.COPY, Kind.TRANSFER_WRITE, True),
    (INDIRECT, ARGUMENTS): Way(Stage.DRAW_INDIRECT, Kind.INDIRECT, False),
}
EVERY = TOP | INDIRECT | COMPUTE | TRANSFER | BOTTOM


class Touching(NamedTuple):
    stage: int
    access: int
    cells: range

    @property
    def writes(self):
        return WAYS[self.stage, self.access].writes


class Ordering(NamedTuple):
    source: int
    made: int
    target: int
    seen: int
    cells: range | None  # None for all memory

    def covers(self, cell):
        return self.cells is None or cell in self.cells

    @property
    def first(self):
        own = self.source
        return EVERY if own & (ALL | BOTTOM) else own | TOP | (INDIRECT if own & COMPUTE else 0)

    @property
    def second(self):
        own = self.target
        return EVERY if own & (ALL | TOP) else own | BOTTOM | (COMPUTE if own & INDIRECT else 0)


def chains(barriers):
    for length in range(1, len(barriers) + 1):
        for chain in combinations(barriers, length):
            if all(a.second & b.first for a, b in pairwise(chain)):
                yield chain


def is_ordered(earlier, barriers, later, cell):
    for chain in chains(barriers):
        head, last = chain[0], chain[-1]
        if not (head.first & earlier.stage and last.second & later.stage):
            continue
        if not earlier.writes:
            return True
        names_write = head.source & (earlier.stage | ALL) and head.made & earlier.access
        names_read = last.target & (later.stage | ALL) and last.seen & later.access
        if (
            names_write
            and head.covers(cell)
            and (later.writes or (names_read and last.covers(cell)))
        ):
            return True
    return False


def expected(program):
    for (i, earlier), (j, later) in combinations(enumerate(program), 2):
        are_accesses = isinstance(earlier, Touching) and isinstance(later, Touching)
        if are_accesses and (earlier.writes or later.writes):
            between = [each for each in program[i:j] if isinstance(each, Ordering)]
            common = set(earlier.cells) & set(later.cells)
            yield from ((i, j, e) for e in common if not is_ordered(earlier, between, later, e))


def command_of(step):
    reach = ((step.cells.start, step.cells.stop),) if step.cells else ()
    if isinstance(step, Touching):
        access = Access(WAYS[step.stage, step.access], Resource(), 1, reach)
        return Command(Recorded.COPY_BUFFER, accesses=[access])
    barrier = Barrier(dependency_of(bytes(Scopes(*step[:4]))), int(bool(reach)), reach)
    return Command(Recorded.PIPELINE_BARRIER, barriers=[barrier])


class OneRecording(list):
    def of(self, _handle):
        return self


def suspected(program):
    batches = Batches(OneRecording(map(command_of, program)), None)
    batches.begin_batch(1)
    batches.batch_runs(1, 1, 1, 1)
    batches.submit({}, {})
    for made, rivals, _ in batches.suspects:
        for rival in rivals:
            cells = {cell for each in rival.uncovered for cell in range(*each)}
            cells &= set(range(*made.access.reach[0]))
            yield from ((rival.made.position - 1, made.position - 1, cell) for cell in cells)


def random_program(choices):
    def cells():
        return range(*sorted(choices.sample(range(CELLS + 1), 2)))

    def stages():
        return choices.choice(
            [COMPUTE, COMPUTE, TRANSFER, COMPUTE | TRANSFER, INDIRECT, TOP, BOTTOM, ALL]
        )

    def accesses():
        return sum(each for _, each in WAYS if choices.random() < 0.7)

    return [
        Touching(*choices.choice(list(WAYS)), cells())
        if choices.random() < 0.45
        else Ordering(stages(), accesses(), stages(), accesses(), choices.choice([None, cells()]))
        for _ in range(10)
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_suspects_are_the_pairs_that_no_chain_orders(seed):
    choices = random.Random(seed)
    for _ in range(250):
        program = random_program(choices)
        assert set(suspected(program)) == set(expected(program)), program


@pytest.mark.parametrize("limit", ["MOST_PENDING", "MOST_RIVALS"])
def test_what_is_only_summarised_is_still_suspected(limit, monkeypatch):
    monkeypatch.setattr(pending, limit, 2)
    choices = random.Random(5)
    for _ in range(200):
        program = random_program(choices)
        own, wanted = ({each[1:] for each in way(program)} for way in (suspected, expected))
        assert own >= wanted, program


def test_runs_behave_as_sets():
    def members(runs):
        return {each for start, end in zip(*runs, strict=True) for each in range(start, end)}

    choices = random.Random(1)
    for _ in range(300):
        shapes = [[choices.randrange(1, 7) for _ in range(4)] for _ in range(2)]
        one, other = (grid(start, length, axis) for start, length, *axis in shapes)
        start, length, count, stride = shapes[0]
        assert members(one) == {start + n * stride + e for n in range(count) for e in range(length)}
        assert members(one & other) == members(one) & members(other)
        assert members(Runs.union([one, other])) == members(one) | members(other)
        assert (one & other).size == len(members(one & other))
