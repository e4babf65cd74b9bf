"""Hands the accesses of one block to one loop, so that they share its code.

Drivers inline every call, and a generated kernel may have a thousand loads in a row. The checks of
device memory do not depend on when an access is seen, as long as no barrier comes between.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.memory_accesses import MemoryAccess
from gpusonde.passes.device.memory_patterns import Alike
from gpusonde.passes.device.needs import Need
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.builder import Builder, Function
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Variable

# Each iteration selects its words from all the members'.
_MOST_MEMBERS = 16
# Mesa unrolls no loop that holds another, and a kernel's arrays then leave the registers. So in a
# shader of no more accesses than this, which is quick to compile anyway, each has its own code.
_FEW_ACCESSES = 64
_BOUNDARIES = (Op.Label, Op.ControlBarrier, Op.FunctionCall, Op.DemoteToHelperInvocation)


class Member(NamedTuple):
    """An access, at one of the places where it counts."""

    alike: Alike
    access: MemoryAccess
    need: Need | None  # None if it counts wherever it is made

    @property
    def place(self) -> Instruction:
        return self.need.place if self.need else self.access.instruction

    def is_needed(self, code: Builder) -> Bool:
        """Call it with the code at its place, or later in that block."""
        always = code.boolean(True)
        return self.need.narrow(code, [always]) if self.need else always


def members_of(alikes: Iterable[Alike]) -> Iterator[Member]:
    for alike in alikes:
        for access in alike.accesses:
            yield from (Member(alike, access, need) for need in access.needs or [None])


class Rows:
    """Inside a batch's function: a row of words for each member, of which the first is a flag."""

    def __init__(self, code: Builder, variables: list[list[Variable[UInt]]]) -> None:
        self._code = code
        self._rows = [[each.load() for each in row] for row in variables]

    def at(self, index: UInt) -> tuple[Bool, list[UInt]]:
        """Returns whether that member is needed, and its words."""
        flag, *words = (self._code.choose(index, each) for each in zip(*self._rows, strict=True))
        return flag != 0, words

    @contextmanager
    def each(self) -> Iterator[UInt]:
        code = self._code
        if len(self._rows) == 1:
            yield code.word(0)
            return
        counter = code.local(0)
        counter.store(0)
        with code.count_up(counter, len(self._rows), stays_a_loop=True) as index:
            yield index


class AccessBatches:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        self._emitter = emitter
        self._boundaries = sorted(each.index for each in shader.module.all(*_BOUNDARIES))
        # A function could not have so many parameters. Drivers keep these in registers too.
        self._variables: defaultdict[tuple[int, int], Variable[UInt]] = defaultdict(
            emitter.variable
        )

    def add(
        self,
        alikes: Iterable[Alike],
        sort_of: Callable[[Alike], Hashable],
        words_of: Callable[[Member], list[UInt]],
        add_body: Callable[[Sequence[Alike], Rows], None],
    ) -> None:
        """Only members of one sort share a batch. They must have as many words."""
        code, functions = self._emitter.code, dict[Hashable, Function]()
        for batch in self._batches(alikes, sort_of):
            rows = []
            for member in batch:
                with code.before(member.access.instruction):
                    rows.append(words_of(member))
            places = range(len(rows[0]) + 1)
            variables = [
                [self._variables[row, each] for each in places] for row in range(len(rows))
            ]
            key = tuple(each.alike.pattern for each in batch)
            if key not in functions:
                with code.function() as functions[key]:
                    add_body([each.alike for each in batch], Rows(code, variables))
            with code.before(batch[-1].place):
                for member, own, words in zip(batch, variables, rows, strict=True):
                    flag = member.is_needed(code).select(1, 0)
                    for variable, word in zip(own, (flag, *words), strict=True):
                        variable.store(word)
                functions[key]()

    def _batches(
        self, alikes: Iterable[Alike], sort_of: Callable[[Alike], Hashable]
    ) -> Iterator[list[Member]]:
        groups: defaultdict[Hashable, list[Member]] = defaultdict(list)
        for member in sorted(members_of(alikes), key=lambda each: each.place.index):
            # Code that goes before a boundary belongs to the stretch which that ends.
            stretch = bisect_right(self._boundaries, member.place.index - 1)
            groups[stretch, member.alike.use, sort_of(member.alike)].append(member)
        size = _MOST_MEMBERS if sum(map(len, groups.values())) > _FEW_ACCESSES else 1
        for own in groups.values():
            for start in range(0, len(own), size):
                yield own[start : start + size]
