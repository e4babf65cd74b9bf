"""Adds code that finds where an access lies in its *window*: what a descriptor or a buffer shows.

The collector describes each window in the launch's table; see `wire/device_memory.py`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import sizeof
from typing import NamedTuple

from gpusonde.events.memory_uses import Medium, MemoryUse
from gpusonde.passes.device.addresses import address_of
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.launch_table import LaunchTable
from gpusonde.passes.device.matrix_lines import line_bytes, lines_of
from gpusonde.passes.device.memory import QUAD_WORDS, Region
from gpusonde.passes.device.memory_accesses import MemoryAccess, image_type_of
from gpusonde.passes.device.memory_patterns import MemoryPatterns
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.texels import Texel, accessed_texel
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.ir.spec import Dim, OpClass
from gpusonde.spirv.ir.values import Bool, UInt, Variable
from gpusonde.wire.descriptor_tables import TABLE_HEAD
from gpusonde.wire.device_memory import WindowWords
from gpusonde.wire.ring import WORD_BYTES

_WINDOW_WORDS = sizeof(WindowWords) // WORD_BYTES
_TAG_PLACE = 1


class Window(NamedTuple):
    """The fields of `WindowWords`."""

    size: Variable[UInt]
    footprint: Variable[UInt]
    pages: Variable[UInt]
    shadow: Variable[UInt]
    cell_shift: Variable[UInt]
    second_plane: Variable[UInt]
    low: Variable[UInt]
    high: Variable[UInt]


class Spot(NamedTuple):
    """Where an access is, as words."""

    element: UInt  # in an array of descriptors
    # A texel's coordinates; or an offset in bytes; or the two words of an address.
    x: UInt
    y: UInt
    z: UInt
    # A cooperative matrix's rows or columns: how many, their bytes, and the bytes between them.
    lines: UInt
    length: UInt
    stride: UInt


class Windows:
    """Get it with `Emitter.helper`."""

    def __init__(self, emitter: Emitter, shader: Shader) -> None:
        self.patterns = MemoryPatterns(shader)
        self._emitter = emitter
        self._code = emitter.code
        self._shader = shader
        memory = self.patterns.memory
        if not memory.uses:
            return
        self._table = emitter.helper(LaunchTable)
        record = self._table.record(memory.key, QUAD_WORDS + _WINDOW_WORDS * len(memory.uses))
        self.tag = record[_TAG_PLACE]
        self._lists: dict[MemoryUse, list[Variable[UInt]]] = {}
        self._windows: dict[MemoryUse, Window] = {}
        for place, use in enumerate(memory.uses):
            start = QUAD_WORDS + place * _WINDOW_WORDS
            words = [record[each] for each in range(start, start + _WINDOW_WORDS)]
            if use.is_list:
                self._lists[use], words = words[:2], [emitter.variable() for _ in words]
            self._windows[use] = Window(*words)
        self._addresses = [emitter.variable() for _ in range(QUAD_WORDS)]
        self.footprints, self.stamps = self._region(0), self._region(2)
        emitter.at_start.append(self._start)

    def spot(self, access: MemoryAccess) -> Spot:
        """Call it with the code before the access."""
        code, zero = self._code, self._code.word(0)
        if access.medium is Medium.ADDRESS:
            element = zero
            place = [*code.components(address_of(code.value(access.through)), 2), zero]
        else:
            position = position_of(code, access.through)
            element = zero if position.descriptor is None else position.descriptor
            place = [position.offset if access.spans else zero, zero, zero]
            if access.medium.has_texels and access.spans:
                place = self._coordinates(access)
        lines = [zero] * 3
        if access.spans and access.instruction.opcode in MATRIX_ACCESSES:
            path = self._shader.pointers.path(access.through)
            matrix = Access(access.instruction, access.mode, path)
            count, _, stride = lines_of(code, matrix)
            size = Layouts.of(code.module).size(path.pointee)
            lines = [count, line_bytes(code, matrix), stride * size]
        return Spot(element, *place, *lines)

    @contextmanager
    def when_any_has(self, use: MemoryUse, field: str) -> Iterator[None]:
        """Skips the block if no window of the use has that field set. All invocations agree."""
        word = self._lists[use][1] if use.is_list else getattr(self._windows[use], field)
        with self._code.when(word.load() != 0):
            yield

    @contextmanager
    def opened(
        self, use: MemoryUse, spot: Spot, is_needed: Bool, field: str
    ) -> Iterator[tuple[Window, UInt]]:
        """Runs the block if the spot's window has that field set. Gives the offset in it too.

        Call it inside `when_any_has`. The offset of a spot outside the window is past its size.
        """
        code, window = self._code, self._windows[use]
        if use.is_list:
            place, count = (each.load() for each in self._lists[use])
            with code.when(is_needed):
                if use.medium is Medium.ADDRESS:
                    self._find_address(window, [spot.x, spot.y], place, count)
                else:
                    is_listed = spot.element < count
                    self._load(window, place, is_listed.select(spot.element, 0), is_listed)
            if use.medium is Medium.ADDRESS:
                is_needed &= self._holds(window, [spot.x, spot.y])
            is_needed &= getattr(window, field).load() != 0
        with code.when(is_needed):
            yield window, self._offset(use, window, spot)

    def of(self, use: MemoryUse) -> Window:
        """For a use that has only one."""
        return self._windows[use]

    def _offset(self, use: MemoryUse, window: Window, spot: Spot) -> UInt:
        if use.medium is Medium.ADDRESS:
            return spot.x - window.low.load()
        if not use.medium.has_texels:
            return spot.x
        width, height, size = window.low.load(), window.high.load(), window.size.load()
        is_inside = (spot.x < width) & (spot.y < height) & (spot.z < size)
        return is_inside.select(spot.x + width * (spot.y + height * spot.z), size)

    def _coordinates(self, access: MemoryAccess) -> list[UInt]:
        code, instruction = self._code, access.instruction
        if instruction.opcode in OpClass.Atomic:
            pointer = self._shader.pointers.path(instruction.pointer).root
            kind = image_type_of(self._shader, pointer.image)
            texel = Texel(code.value(pointer.image), kind, pointer.inputs[1], {})
        else:
            texel = accessed_texel(code, instruction)
        x, *others = texel.coordinates()
        if texel.image_type.dimension == Dim.Dim1D:
            others.insert(0, code.word(0))
        return [x, *others, code.word(0), code.word(0)][:3]

    def _start(self, _: Start) -> None:
        code = self._code
        for each in self._addresses:
            each.store(0)
        for use in self._lists:
            for each in self._windows[use]:
                each.store(0)
        with code.when(self._table.exists()):
            for variable, word in zip(self._addresses, self._table.quad(TABLE_HEAD), strict=True):
                variable.store(word)
        for use, window in self._windows.items():
            if not use.is_list:
                self._shut_without_blocks(window)

    def _shut_without_blocks(self, window: Window) -> None:
        """The layer may have found no memory for a block, which it has reported."""
        low, high, stamps_low, stamps_high = (each.load() for each in self._addresses)
        for each in (window.footprint, window.pages):
            each.store((low | high != 0).select(each.load(), 0))
        window.shadow.store((stamps_low | stamps_high != 0).select(window.shadow.load(), 0))

    def _region(self, first: int) -> Region:
        halves = self._addresses[first : first + 2]
        return Region(self._emitter.memory, lambda: self._code.vector([e.load() for e in halves]))

    def _load(self, window: Window, place: UInt, index: UInt, is_listed: Bool) -> None:
        start = place + index * _WINDOW_WORDS
        words = [*self._table.quad(start), *self._table.quad(start + QUAD_WORDS)]
        for variable, word in zip(window, words, strict=True):
            variable.store(is_listed.select(word, 0))
        self._shut_without_blocks(window)

    def _holds(self, window: Window, address: Sequence[UInt]) -> Bool:
        low, high = window.low.load(), window.high.load()
        is_near = address[1] - high == (address[0] < low).select(1, 0)
        return is_near & (address[0] - low < window.size.load())

    def _find_address(self, window: Window, address: list[UInt], place: UInt, count: UInt) -> None:
        """Loads the last window that begins at or before it, unless the one at hand holds it."""
        code = self._code
        with code.when(~self._holds(window, address)):
            first, last = code.local(0), code.local(0)
            first.store(0)
            last.store(count)
            with code.repeat(lambda: last.load() - first.load() > 1):
                middle = (first.load() + last.load()) >> 1
                start = self._table.quad(place + middle * _WINDOW_WORDS + QUAD_WORDS)[2:]
                is_later = code.is_below(address, start)
                last.store(is_later.select(middle, last.load()))
                first.store(is_later.select(first.load(), middle))
            self._load(window, place, first.load(), code.boolean(True))
