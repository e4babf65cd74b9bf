"""Numbers an image's texels, so that any part of it is some intervals, as a buffer's is.

The numbers go by aspect, then level, then layer or slice, then row.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gpusonde.runtimes.vulkan.names import enumerant_name
from gpusonde.wire.vulkan_calls import ImageBox

Interval = tuple[int, int]
COLOR = 0x1
# VkImageAspectFlagBits: depth and stencil, and the planes.
_DEPTH_AND_STENCIL, _PLANES = (0x2, 0x4), (0x10, 0x20, 0x40)


class Level(NamedTuple):
    """One level of one aspect."""

    aspect: int
    number: int
    start: int
    width: int
    height: int
    slices: int  # its layers, or its depth

    def interval(self, first: int, count: int) -> Interval:
        """That of some of its slices."""
        area, end = self.width * self.height, min(first + count, self.slices)
        return self.start + min(first, end) * area, self.start + end * area


class ImageShape:
    def __init__(
        self, image_format: int, width: int, height: int, depth: int, levels: int, layers: int
    ) -> None:
        self.format = image_format
        self.is_volume = depth > 1
        self.levels: list[Level] = []
        name, start = enumerant_name("VkFormat", image_format), 0
        self.has_planes = "PLANE" in name
        for aspect in _aspects(name):
            is_chroma = aspect in _PLANES[1:]
            x_shift = int(is_chroma and "_444" not in name)
            y_shift = int(is_chroma and "_420" in name)
            for number in range(levels):
                sides = (width >> number + x_shift, height >> number + y_shift, depth >> number)
                own_width, own_height, own_depth = (max(each, 1) for each in sides)
                slices = own_depth * layers
                self.levels.append(Level(aspect, number, start, own_width, own_height, slices))
                start += own_width * own_height * slices

    def levels_in(self, box: ImageBox) -> Iterator[Level]:
        for level in self.levels:
            is_chosen = box.aspects & (level.aspect | COLOR)
            if is_chosen and box.level <= level.number < box.level + box.levels:
                yield level

    def slices_in(self, box: ImageBox) -> tuple[int, int]:
        """The first and the count, for the box of a transfer or a barrier."""
        return (box.z, box.depth) if self.is_volume else (box.layer, box.layers)

    def intervals(self, box: ImageBox, first: int, count: int) -> tuple[Interval, ...]:
        """Those of whole slices, in each of the box's levels."""
        joined: list[Interval] = []
        for level in self.levels_in(box):
            start, end = level.interval(first, count)
            if joined and joined[-1][1] == start:
                start = joined.pop()[0]
            if start < end:
                joined.append((start, end))
        return tuple(joined)

    def texel_at(self, number: int) -> tuple[int, int, int, int]:
        """Its x, its y, its layer or slice, and its level."""
        level = [each for each in self.levels if each.start <= number][-1]
        row, x = divmod(number - level.start, level.width)
        layer, y = divmod(row, level.height)
        return x, y, layer, level.number


def _aspects(format_name: str) -> tuple[int, ...]:
    if "PLANE" in format_name:
        return _PLANES if "3PLANE" in format_name else _PLANES[:2]
    depth, stencil = _DEPTH_AND_STENCIL
    has_depth = any(each in format_name for each in ("_D16_", "_D24_", "_D32_"))
    return (depth,) * has_depth + (stencil,) * ("_S8_" in format_name) or (COLOR,)
