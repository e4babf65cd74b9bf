"""Sorts a shader's accesses to buffers and images into its uses of memory and their patterns."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import chain
from math import gcd
from typing import NamedTuple

from gpusonde.events.memory_uses import Medium, MemoryUse, Pattern, ShaderMemory
from gpusonde.events.site_kinds import HAZARDS
from gpusonde.passes.device.memory_accesses import MemoryAccess, MemoryAccesses
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.descriptor_slots import DescriptorSlots
from gpusonde.spirv.analysis.pointers import INDEXED_TYPES
from gpusonde.spirv.analysis.positions import derive_position
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.source.places import variable_name

_WIDEST_CELL = 16


class _UseKey(NamedTuple):
    binding: tuple[int, int] | None
    medium: Medium
    mode: Mode
    is_list: bool


class Alike(NamedTuple):
    """The accesses of one pattern."""

    use: MemoryUse
    place: int  # among the use's patterns
    accesses: list[MemoryAccess]

    @property
    def pattern(self) -> Pattern:
        return self.use.patterns[self.place]

    @property
    def is_matrix(self) -> bool:
        return self.accesses[0].instruction.opcode in MATRIX_ACCESSES


class MemoryPatterns:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        module = self._module = shader.module
        found = MemoryAccesses(shader)
        self.unknown = found.unknown
        calls = Calls.of(module)
        self._reached = {e.function: calls.reached_from(e.function) for e in module.entry_points}
        grouped: defaultdict[_UseKey, dict[Hashable, list[MemoryAccess]]] = defaultdict(dict)
        for each in found.all:
            grouped[self._use_key(each)].setdefault(self._pattern_key(each), []).append(each)
        self.all: list[Alike] = []
        for key, by_pattern in grouped.items():
            patterns = tuple(map(self._pattern, by_pattern.values()))
            opcodes = {each.instruction.opcode for each in chain(*by_pattern.values())}
            also_reads = key.mode is Mode.ATOMIC and opcodes != {Op.AtomicStore}
            use = MemoryUse(*key, patterns, _cell(key, patterns), also_reads)
            self.all += [Alike(use, *each) for each in enumerate(by_pattern.values())]
        uses = tuple(dict.fromkeys(each.use for each in self.all))
        self.memory = ShaderMemory(DescriptorSlots.of(module).record.key, uses)

    def shown_steps(self, access: MemoryAccess) -> list[int]:
        """Returns the steps of its path whose indexes are not known until it runs."""
        if access.medium.has_texels:
            return []
        return [
            place
            for place, step in enumerate(self._shader.pointers.path(access.through).steps)
            if step.container.opcode in INDEXED_TYPES
            and self._module.known_constant(step.index) is None
        ]

    def place_format(self, access: MemoryAccess, shown: list[int]) -> str:
        if access.medium.has_texels:
            return (variable_name(self._module, access.variable) or "an image").replace("%", "%%")
        return self._shader.place_format(self._shader.pointers.path(access.through), shown)

    def _use_key(self, access: MemoryAccess) -> _UseKey:
        if access.medium is Medium.ADDRESS:
            return _UseKey(None, access.medium, access.mode, True)
        binding = Decorations.of(self._module).binding(access.variable)
        is_list = bool(derive_position(self._module, access.through).descriptor)
        return _UseKey(binding, access.medium, access.mode, is_list)

    def _pattern_key(self, access: MemoryAccess) -> Hashable:
        instruction = access.instruction
        line = self._shader.lines.line_of(instruction) or instruction.index
        text = self.place_format(access, self.shown_steps(access))
        # A matrix has a shape of its own, and a texel so many coordinates.
        is_alone = instruction.opcode in MATRIX_ACCESSES and instruction.index
        return line, text, access.variable, access.stride, access.remainder, access.spans, is_alone

    def _pattern(self, accesses: list[MemoryAccess]) -> Pattern:
        first, calls = accesses[0], Calls.of(self._module)
        text = f"{first.mode.verb} {self.place_format(first, [])}"
        site = self._shader.site(HAZARDS, first.instruction, text, ())
        binding = Decorations.of(self._module).binding(first.variable)
        functions = {calls.function_of(each.instruction) for each in accesses}
        entries = frozenset(entry for entry, own in self._reached.items() if own & functions)
        site = replace(site, binding=binding, is_texel=first.medium.has_texels)
        return Pattern(site, first.stride, first.remainder, first.spans, entries, first.is_sure)


def _cell(key: _UseKey, patterns: Sequence[Pattern]) -> int:
    if key.medium.has_texels:
        return 1
    stores = (each for each in patterns if key.mode.writes and each.spans)
    edges = (gcd(each.stride, each.remainder, *chain(*each.spans)) for each in stores)
    return gcd(_WIDEST_CELL, *edges)
