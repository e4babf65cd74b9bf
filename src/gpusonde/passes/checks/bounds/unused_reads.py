"""Counts, as notes, the unused reads out of bounds that robust access or a clamp makes safe.

Each such load has two bits: one for having been out of bounds, and one for a use of that value.
Loads share a site where they have the same line and sentence, or without lines the same sentence.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_

from gpusonde.events.site_kinds import UNUSED_READ
from gpusonde.passes.device.emitter import Emitter, Report, Start
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.values import WORD_BITS, Bool, UInt, Variable


class UnusedReads:
    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        self._emitter = emitter
        self._shader = shader
        self._outside: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        self._used: defaultdict[int, Variable[UInt]] = defaultdict(emitter.variable)
        self._loads: list[Instruction] = []
        self._groups: defaultdict[tuple[object, str], list[int]] = defaultdict(list)
        emitter.has_records = True
        emitter.at_start.append(self._clear)
        emitter.before_reports.append(self._report)

    def add(self, load: Instruction, text: str, is_outside: Bool) -> int:
        """Returns the load's bit."""
        bit = len(self._loads)
        self._loads.append(load)
        self._groups[self._shader.lines.line_of(load), text].append(bit)
        _set(self._outside, bit, is_outside)
        return bit

    def mark_used(self, bit: int, is_used: Bool) -> None:
        _set(self._used, bit, is_used)

    def _clear(self, _: Start) -> None:
        for variable in (*self._outside.values(), *self._used.values()):
            variable.store(0)

    def _report(self) -> None:
        unused = {n: each.load() & ~self._used[n].load() for n, each in self._outside.items()}
        self._emitter.defer(*self._notes(unused))

    def _notes(self, unused: dict[int, UInt]) -> Iterator[Report]:
        for (line, text), bits in self._groups.items():
            masks: defaultdict[int, int] = defaultdict(int)
            for bit in bits:
                masks[bit // WORD_BITS] |= 1 << bit % WORD_BITS
            where = " (here or later in the shader)" if len(bits) > 1 and not line else ""
            site = self._shader.site(UNUSED_READ, self._loads[bits[0]], text + where, ())
            yield Report(reduce(or_, [unused[n] & mask for n, mask in masks.items()]) != 0, site)


def _set(words: defaultdict[int, Variable[UInt]], bit: int, condition: Bool) -> None:
    word = words[bit // WORD_BITS]
    word.store(word.load() | condition.select(1 << bit % WORD_BITS, 0))
