"""Marks what a launch touches in its footprints. The collector judges them against the barriers."""

from typing import ClassVar

from gpusonde.events.memory_uses import MemoryUse
from gpusonde.events.site_kinds import HAZARDS
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.device.memory import SharedWord
from gpusonde.passes.device.memory_patterns import Alike
from gpusonde.passes.device.saturating import LARGEST, least
from gpusonde.passes.device.windows import Spot, Window, Windows
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import ExecutionModel, Op
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Variable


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
        for alike in patterns.all:
            self._mark_each(alike)
        if self._last_patterns:
            self.emitter.at_end.append(self._mark_touched)
        if patterns.all:
            patterns.memory.has_footprints = self.emitter.has_records = True
            patterns.memory.has_interlock = bool(self.module.all(Op.BeginInvocationInterlockEXT))
            self.report.memory = patterns.memory
        return sum(len(each.accesses) for each in patterns.all)

    def _mark_each(self, alike: Alike) -> None:
        mark = self._add_marking(alike)
        for access in alike.accesses:
            with self.code.before(access.instruction):
                spot = self._windows.spot(access)
            self._windows.where_needed(access, mark, spot)

    def _add_marking(self, alike: Alike) -> Function:
        """Most windows only need to say whether they were touched, which waits in a register."""
        code, use = self.code, alike.use
        with code.function() as mark:
            is_needed, spot = mark.parameter(Bool), Spot.as_parameters(mark)
            if not use.is_list:
                last = self._last_pattern(use)
                last.store(is_needed.select(alike.place + 1, last.load()))
            if use.is_list or use.can_be_exact:
                field = "footprint" if use.is_list else "pages"
                with self._windows.opened(use, spot, is_needed, field) as (window, offset):
                    self._mark(alike, window, offset, spot)
        return mark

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

    def _mark(self, alike: Alike, window: Window, offset: UInt, spot: Spot) -> None:
        code, use, pattern = self.code, alike.use, alike.pattern
        pages = window.pages.load()
        start = window.footprint.load() + pages * use.page_words_before[alike.place] + alike.place
        if not pattern.spans:
            self._set_bits(self._word(start), code.word(1))
        elif alike.accesses[0].instruction.opcode in MATRIX_ACCESSES:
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
