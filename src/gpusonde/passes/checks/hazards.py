"""Marks what a launch touches in its footprints. The collector judges them against the barriers."""

from collections.abc import Sequence
from typing import ClassVar

from gpusonde.events.memory_uses import MemoryUse
from gpusonde.events.site_kinds import HAZARDS
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.device.access_batches import AccessBatches, Member, Rows, members_of
from gpusonde.passes.device.memory import SharedWord
from gpusonde.passes.device.memory_patterns import Alike
from gpusonde.passes.device.saturating import LARGEST, least
from gpusonde.passes.device.windows import Spot, Window, Windows
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.spec import ExecutionModel, Op
from gpusonde.spirv.ir.values import WORD_BITS, UInt, Variable


def _has_stage(shader: Shader, model: int) -> bool:
    return any(each.model == model for each in shader.module.entry_points)


class HazardsPass(CheckPass):
    kind = HAZARDS
    blind_spots: ClassVar[BlindSpots] = {
        "attachments": lambda shader: _has_stage(shader, ExecutionModel.Fragment),
        "vertex and index buffers": lambda shader: _has_stage(shader, ExecutionModel.Vertex),
        "acceleration structures": lambda e: e.module.all(Op.TypeAccelerationStructureKHR),
    }

    def add_tests(self) -> int:
        self._windows = self.emitter.helper(Windows, self.shader)
        patterns = self._windows.patterns
        for reason, missed in patterns.unknown.items():
            self.miss(missed, "access", reason)
        self._last_patterns: dict[MemoryUse, Variable[UInt]] = {}
        for member in members_of(each for each in patterns.all if not each.use.is_list):
            self._note_touch(member)
        self.emitter.helper(AccessBatches, self.shader).add(
            (each for each in patterns.all if each.use.is_list or each.use.can_be_exact),
            lambda each: (each.pattern.stride, bool(each.pattern.spans), each.is_matrix),
            lambda each: list(self._windows.spot(each.access)),
            self._mark_batch,
        )
        if self._last_patterns:
            self.emitter.at_end.append(self._mark_touched)
        if patterns.all:
            patterns.memory.has_footprints = self.emitter.has_records = True
            patterns.memory.has_interlock = bool(self.module.all(Op.BeginInvocationInterlockEXT))
            self.report.memory = patterns.memory
        return sum(len(each.accesses) for each in patterns.all)

    def _note_touch(self, member: Member) -> None:
        """Most windows only need to say whether they were touched, which waits in a register."""
        last = self._last_pattern(member.alike.use)
        with self.code.before(member.place):
            last.store(member.is_needed(self.code).select(member.alike.place + 1, last.load()))

    def _last_pattern(self, use: MemoryUse) -> Variable[UInt]:
        """Returns what holds 1 + the place of the pattern that came last, or else 0."""
        if use not in self._last_patterns:
            last = self._last_patterns[use] = self.emitter.variable()
            self.emitter.at_start.append(lambda _: last.store(0))
        return self._last_patterns[use]

    def _mark_touched(self) -> None:
        for use, last in self._last_patterns.items():
            window = self._windows.of(use)
            footprint, pages = window.footprint.load(), window.pages.load()
            with self.code.when((footprint != 0) & (pages == 0)):
                is_touched = last.load() != 0
                word = self._word(footprint + is_touched.select(last.load() - 1, 0))
                self._set_bits(word, is_touched.select(1, 0))

    def _mark_batch(self, alikes: Sequence[Alike], rows: Rows) -> None:
        code, use = self.code, alikes[0].use
        field = "footprint" if use.is_list else "pages"
        with self._windows.when_any_has(use, field), rows.each() as index:
            is_needed, words = rows.at(index)
            spot = Spot(*words)
            with self._windows.opened(use, spot, is_needed, field) as (window, offset):
                start = window.footprint.load() + code.choose(index, [e.place for e in alikes])
                before = [use.page_words_before[each.place] for each in alikes]
                start += window.pages.load() * code.choose(index, before)
                self._mark(alikes[0], window, start, offset, spot)

    def _mark(self, alike: Alike, window: Window, start: UInt, offset: UInt, spot: Spot) -> None:
        """`start` is the first word of the pattern's bitmap."""
        code, pattern, pages = self.code, alike.pattern, window.pages.load()
        if not pattern.spans:
            self._set_bits(self._word(start), code.word(1))
        elif alike.is_matrix:
            self._mark_lines(window, start, offset, spot, pattern.stride)
        else:
            bit = offset // pattern.stride if pattern.stride else code.word(0)
            is_inside = offset < window.size.load()
            bit = (is_inside & (pages != 0)).select(bit, 0)
            bits = is_inside.select(1, 0) << bit % WORD_BITS
            self._set_bits(self._word(start + bit // WORD_BITS), bits)

    def _mark_lines(self, window: Window, start: UInt, offset: UInt, spot: Spot, step: int) -> None:
        """A cooperative matrix's rows or columns are runs of bits."""
        code, size = self.code, window.size.load()
        line, bit = code.local(0), code.local(0)
        is_exact = window.pages.load() != 0
        line.store(0)
        with code.count_up(line, is_exact.select(spot.lines, 1)) as index:
            first = least(offset + index * spot.stride, size)
            end = (least(first + spot.length, size) + (step - 1)) // step
            end = is_exact.select(end, 1)
            bit.store(is_exact.select(first // step, 0))
            with code.repeat(lambda: bit.load() < end):
                lowest = bit.load() % WORD_BITS
                count = least(end - bit.load(), WORD_BITS - lowest)
                bits = code.word(LARGEST) >> WORD_BITS - count << lowest
                self._set_bits(self._word(start + bit.load() // WORD_BITS), bits)
                bit.store(bit.load() + count)

    def _word(self, place: UInt) -> SharedWord:
        return self._windows.footprints.word(place)

    def _set_bits(self, word: SharedWord, bits: UInt) -> None:
        """Most accesses come to bits that are set already, and a load is far cheaper."""
        with self.code.when(word.atomic_load() & bits != bits):
            word.atomic(Op.AtomicOr, bits)
