"""The images of a case: of each, the levels and layers that some view of the dispatch has."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple, get_args

from gpusonde.cases import formats
from gpusonde.cases.contents import Piece, level_shape
from gpusonde.cases.manifest import SWIZZLES, Image, View, ViewType
from gpusonde.runtimes.vulkan.bindings.descriptors import Descriptor
from gpusonde.runtimes.vulkan.bindings.image_shapes import COLOR, Level
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.cutting.facts import ViewFacts
from gpusonde.runtimes.vulkan.cutting.refusal import RefusalError
from gpusonde.runtimes.vulkan.cutting.room import Room
from gpusonde.wire.snapshots import SnapshotCopy, SnapshotTransition

# VkImageAspectFlagBits
_DEPTH, _STENCIL = 0x2, 0x4
_ASPECT_NAMES: dict[int, Any] = {_DEPTH: formats.DEPTH, _STENCIL: formats.STENCIL}
_VOLUME = 2  # as a VkImageType and as a VkImageViewType
GENERAL_LAYOUT = 1


class Sight(NamedTuple):
    """What one descriptor sees of an image."""

    resource: Resource
    aspect: int
    levels: range
    layers: range
    facts: ViewFacts
    layout: int
    is_written: bool


class _Part(NamedTuple):
    """The aspects of an image that change their layout together."""

    resource: Resource
    aspects: int


def sight_of(descriptor: Descriptor, is_written: bool, can_draw: bool, place: str) -> Sight:
    resource, view = descriptor.resource, descriptor.view
    if not (resource and resource.shape and view and view.box):
        raise RefusalError(f"its {place} is an image of a swapchain, which cannot be copied")
    box, shape = view.box, resource.shape
    aspect = box.aspects & -box.aspects
    if resource.facts.samples > 1:
        raise RefusalError(f"its {place} is a multisampled image, which cannot be copied")
    if not resource.facts.can_be_copied:
        raise RefusalError(f"its {place} is an image that is shared, and allows no copies")
    if (shape.has_planes and aspect == COLOR) or view.facts.format not in formats.NAMES:
        raise RefusalError(
            f"its {place} is converted from several planes, which a case cannot hold"
        )
    if aspect in _ASPECT_NAMES and not can_draw:
        raise RefusalError(f"its {place} is a depth image, which a compute queue cannot copy")
    is_volume = resource.facts.type == _VOLUME
    if is_volume != (view.facts.type == _VOLUME):
        raise RefusalError(f"its {place} is a slice of a 3D image, which a case cannot hold")
    own = formats.NAMES.get(shape.format)
    if (
        own
        and formats.FORMATS[own].block != formats.FORMATS[formats.NAMES[view.facts.format]].block
    ):
        raise RefusalError(
            f"its {place} shows compressed blocks as texels, which a case cannot hold"
        )
    levels = range(sum(each.aspect == aspect for each in shape.levels))[box.level :][: box.levels]
    layers = range(1) if is_volume else range(shape.levels[0].slices)[box.layer :][: box.layers]
    return Sight(resource, aspect, levels, layers, view.facts, descriptor.layout, is_written)


class ImagePlan:
    def __init__(self, sights: list[Sight], room: Room, has_separate_layouts: bool) -> None:
        self.images: list[Image] = []
        self.views: dict[Sight, View] = {}
        self._room = room
        self._has_separate_layouts = has_separate_layouts
        # By part, level and layer.
        self._layouts: dict[tuple[_Part, int, int], int] = {}
        by_image = defaultdict(list)
        for each in dict.fromkeys(sights):
            by_image[each.resource, each.aspect].append(each)
            part = self._part_of(each.resource, each.aspect)
            for level in each.levels:
                self._layouts |= {(part, level, at): each.layout for at in each.layers}
        for own in by_image.values():
            self._add_image(own)
        for part, level in dict.fromkeys(key[:2] for key in self._layouts):
            room.transitions += self._transitions(part, level)

    def _part_of(self, resource: Resource, aspect: int) -> _Part:
        assert resource.shape
        if aspect not in _ASPECT_NAMES:
            return _Part(resource, COLOR)
        if self._has_separate_layouts:
            return _Part(resource, aspect)
        return _Part(resource, sum({each.aspect for each in resource.shape.levels}))

    def _add_image(self, sights: list[Sight]) -> None:
        first, number = sights[0], len(self.images)
        resource = first.resource
        assert resource.shape
        levels = sorted({level for each in sights for level in each.levels})
        layers = range(min(e.layers.start for e in sights), max(e.layers.stop for e in sights))
        shapes = {e.number: e for e in resource.shape.levels if e.aspect == first.aspect}
        base = shapes[levels[0]]
        image = Image(
            format=formats.NAMES[first.facts.format],
            dimensions=resource.facts.type + 1,
            extent=(base.width, base.height, base.slices if resource.facts.type == _VOLUME else 1),
            layers=len(layers),
            levels=tuple(each - base.number for each in levels),
            name=resource.name,
            aspect=_ASPECT_NAMES.get(first.aspect, formats.COLOR),
            written_levels=tuple(
                sorted({e.levels[0] - base.number for e in sights if e.is_written})
            ),
        )
        self.images.append(image)
        for level in image.levels:
            seen = {at for e in sights if base.number + level in e.levels for at in e.layers}
            self._add_level(
                Piece(True, number, level), resource, shapes[base.number + level], layers, seen
            )
        for each in sights:
            self.views[each] = View(
                image=number,
                type=get_args(ViewType)[each.facts.type],
                format=formats.NAMES[each.facts.format],
                swizzle="".join(SWIZZLES[own] for own in each.facts.swizzles),
                level=each.levels.start - base.number,
                levels=len(each.levels),
                layer=each.layers.start - layers.start,
                layers=len(each.layers),
            )

    def _add_level(
        self, piece: Piece, resource: Resource, level: Level, layers: range, seen: set[int]
    ) -> None:
        """Layers that no view sees are left as zeros, since their layout is not known."""
        image = self.images[piece.number]
        element, shape = level_shape(image, piece.level)
        size = element.itemsize * math.prod(shape)
        width, height, depth = image.extent_of(piece.level)
        copies = [
            SnapshotCopy(
                source=resource.handle,
                target_offset=(run.start - layers.start) * size // len(layers),
                aspect=level.aspect,
                level=level.number,
                layer=run.start,
                layers=len(run),
                is_general=layout == GENERAL_LAYOUT,
                width=width,
                height=height,
                depth=depth,
            )
            for layout, run in self._runs(self._part_of(resource, level.aspect), level.number, seen)
        ]
        self._room.pieces[piece] = self._room.place(
            size, piece.level in image.written_levels, copies
        )

    def _runs(self, part: _Part, level: int, layers: set[int]) -> Iterator[tuple[int, range]]:
        """Neighbouring layers that have one layout."""
        keyed = [(self._layouts[part, level, e], e - at, e) for at, e in enumerate(sorted(layers))]
        for (layout, _), own in groupby(keyed, lambda each: each[:2]):
            run = [layer for *_, layer in own]
            yield layout, range(run[0], run[-1] + 1)

    def _transitions(self, part: _Part, level: int) -> Iterator[SnapshotTransition]:
        resource, aspects = part
        assert resource.shape
        every = range(resource.shape.levels[0].slices)
        layers = {each for each in every if (part, level, each) in self._layouts}
        for layout, run in self._runs(part, level, layers):
            if layout != GENERAL_LAYOUT:
                yield SnapshotTransition(
                    resource.handle, aspects, level, run.start, len(run), layout
                )
