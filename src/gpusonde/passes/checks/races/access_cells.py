"""Adds code that visits each cell that an access to a buffer or an image touches.

The collector chooses how wide the cells are, since it knows which bindings overlap.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from math import gcd

from gpusonde.events.memory_uses import ShaderMemory
from gpusonde.passes.device.memory_patterns import Alike
from gpusonde.passes.device.windows import Spot, Window
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.spec import Capability, Op, Scope
from gpusonde.spirv.ir.values import UInt


class AccessCells:
    def __init__(self, code: Builder, memory: ShaderMemory) -> None:
        self._code = code
        self._memory = memory

    def shape_of(self, alike: Alike) -> Hashable:
        """Equal for the patterns that the same code can visit."""
        return alike.pattern if alike.is_matrix else (alike.pattern.spans, self._is_one_cell(alike))

    @contextmanager
    def each(
        self, alike: Alike, spot: Spot, window: Window, offset: UInt
    ) -> Iterator[tuple[UInt, UInt]]:
        """Gives a place in each cell, with the distance to each plane of stamps."""
        code = self._code
        if self._is_one_cell(alike) and not self._memory.has_barriers:
            yield offset + alike.pattern.spans[0][0], code.word(0)
            return
        second = window.second_plane.load()
        # With two planes, each span takes two rounds.
        shift = (second != 0).select(1, 0)
        rounds, done = code.local(0), code.local(0)
        rounds.store(0)
        done.store(0)
        count = self._span_count(alike, spot) << shift
        with code.repeat(lambda: rounds.load() < count, stays_a_loop=True):
            start, length = self._span(alike, spot, rounds.load() >> shift)
            place = offset + start + done.load()
            yield place, (rounds.load() & shift) * second
            width = code.word(1) << window.cell_shift.load()
            further = done.load() + width - (place & width - 1)
            rounds.store(rounds.load() + (further < length).select(0, 1))
            done.store((further < length).select(further, 0))

    def _is_one_cell(self, alike: Alike) -> bool:
        pattern = alike.pattern
        if alike.is_matrix or len(pattern.spans) > 1:
            return False
        (start, end), cell = pattern.spans[0], self._memory.least_cell(alike.use)
        return end - start <= gcd(cell, pattern.stride, pattern.remainder + start)

    def _span_count(self, alike: Alike, spot: Spot) -> UInt:
        code = self._code
        if not alike.is_matrix:
            return code.word(len(alike.pattern.spans))
        # Any lane may make the access, so one stands for all.
        code.editor.require_capability(Capability.GroupNonUniform)
        return code.test(Op.GroupNonUniformElect, code.word(Scope.Subgroup)).select(spot.lines, 0)

    def _span(self, alike: Alike, spot: Spot, index: UInt) -> tuple[UInt, UInt]:
        """Returns its distance from the start of the access, and its length."""
        if alike.is_matrix:
            return index * spot.stride, spot.length
        spans = alike.pattern.spans
        starts, lengths = [e for e, _ in spans], [end - start for start, end in spans]
        return self._code.choose(index, starts), self._code.choose(index, lengths)
