"""Finds a launch's *windows*: the part of a buffer or an image that each descriptor shows."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from gpusonde.events.bindings import PUSHED, ArrayElement, Binding, State
from gpusonde.events.memory_uses import Medium, MemoryUse
from gpusonde.runtimes.vulkan.bindings.image_shapes import COLOR, ImageShape, Interval
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.resources import Resource, Resources, View
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.names import texel_block
from gpusonde.wire.descriptor_tables import NO_LIMIT
from gpusonde.wire.vulkan_calls import ImageBox

MOST_WINDOWS = 256
_LARGE_ARRAYS = f"arrays of descriptors past their first {MOST_WINDOWS}"
_MANY_ADDRESSES = f"addresses in buffers that are neither pushed nor among the last {MOST_WINDOWS}"
_UNKNOWN = "descriptors whose contents are not known"
SWAPCHAIN = "images of a swapchain"
_LATE = (
    "a submit waits for a timeline value that nothing has been submitted to signal, so the host "
    "may still change its descriptors; signal first"
)


class Window(NamedTuple):
    resource: Resource
    space: int  # as in a `Span`
    reach: tuple[Interval, ...]  # there, in bytes or in texels
    size: int  # in what the shader counts, which is bytes or texels
    unit: int = 1  # how much of the space one of those is, or 0 if that is not known
    low: int = 0  # these two are as in `WindowWords`
    high: int = 0
    is_bound: bool = True  # otherwise only an address in memory can lead to it


# A use's windows, by a descriptor's index or in the order of their addresses.
Windows = tuple[Window | None, ...]


class WindowFinder:
    """That of one device."""

    def __init__(self, resources: Resources, outlets: Outlets) -> None:
        self._resources = resources
        self._outlets = outlets
        self._arrays: dict[int, dict[int, ArrayElement]] = {}

    def follow(self, rows: Iterable[ArrayElement]) -> None:
        for row in rows:
            # One more shows that the array is longer.
            self._arrays.setdefault(row.array, {})[min(row.element, MOST_WINDOWS)] = row

    def forget_array(self, number: int) -> None:
        self._arrays.pop(number, None)

    def of(
        self, use: MemoryUse, launch: RecordedLaunch, rows: Sequence[Binding], is_held_back: bool
    ) -> Windows:
        """`rows` are all the launch's."""
        if use.binding is None:
            return self._of_addresses({row.resource for row in rows if row.set == PUSHED})
        number, binding = use.binding
        if is_held_back and launch.allows_late_writes(number, binding):
            for check in self._outlets.memory_checks:
                self._outlets.gap(check, _LATE)
            return ()
        own: Sequence[Binding | ArrayElement | None]
        own = listed = [row for row in rows if row.binding == binding and row.set == number]
        if listed and listed[0].array:
            elements = self._arrays.get(listed[0].array, {})
            if use.is_list and MOST_WINDOWS in elements:
                self._outlets.out_of_scope(_LARGE_ARRAYS)
            count = min(max(elements, default=0) + 1, MOST_WINDOWS)
            own = [elements.get(each) for each in range(count)]
        if not use.is_list:
            own = own[:1]
        if not use.medium.has_texels:
            return tuple([row and self._of_descriptor(use, row, None) for row in own])
        views = (launch.view_at(number, binding, each) for each in range(len(own)))
        pairs = zip(own, views, strict=True)
        return tuple(row and self._of_descriptor(use, row, view) for row, view in pairs)

    def _of_descriptor(
        self, use: MemoryUse, row: Binding | ArrayElement, view: View | None
    ) -> Window | None:
        resource = self._resources.by_number.get(row.resource)
        if resource is None or row.state != State.BOUND:
            if row.state == State.UNKNOWN:
                self._outlets.out_of_scope(_UNKNOWN)
            elif row.state == State.BOUND and view:
                self._outlets.out_of_scope(SWAPCHAIN)
            return None
        if resource.shape:
            return _of_image(resource, resource.shape, use.medium, row, view)
        space, start = resource.place
        start += row.offset
        reach, size = ((start, start + row.range),), min(row.range, NO_LIMIT)
        if not use.medium.has_texels:
            return Window(resource, space, reach, size) if size else None
        unit = texel_block(view.format, COLOR)[0] if view else 0
        size //= unit or 1
        return Window(resource, space, reach, size, unit, size, 1) if size else None

    def _of_addresses(self, pushed: set[int]) -> Windows:
        buffers = self._resources.by_address
        if len(buffers) > MOST_WINDOWS:
            self._outlets.out_of_scope(_MANY_ADDRESSES)
            oldest = sorted(map(attrgetter("number"), buffers))[-MOST_WINDOWS]
            buffers = [each for each in buffers if each.number >= oldest or each.number in pushed]
        windows: list[Window] = []
        end = 0
        for buffer in sorted(buffers, key=lambda each: (each.address, -each.size)):
            # A shader takes the last window that begins before its address, so none may nest.
            if buffer.address + buffer.size > end:
                end = buffer.address + buffer.size
                (space, start), (high, low) = buffer.place, divmod(buffer.address, 1 << 32)
                reach, size = ((start, start + buffer.size),), min(buffer.size, NO_LIMIT)
                windows.append(Window(buffer, space, reach, size, 1, low, high, False))
            if buffer.number in pushed:
                windows[-1] = windows[-1]._replace(is_bound=True)
        return tuple(windows)


def _of_image(
    image: Resource,
    shape: ImageShape,
    medium: Medium,
    row: Binding | ArrayElement,
    view: View | None,
) -> Window | None:
    box, unit = view.box if view else None, 1
    if box is None:
        # Of a descriptor in a buffer or a heap, only the first level and layer are known.
        levels = 1 if medium is Medium.STORAGE_TEXELS else NO_LIMIT
        box, unit = (
            ImageBox(COLOR, row.level, levels, row.layer, NO_LIMIT),
            int(not shape.has_planes),
        )
    if not (reach := shape.intervals(box, box.layer, box.layers)):
        return None
    level = next(shape.levels_in(box))
    start, end = level.interval(box.layer, box.layers)
    return Window(image, -image.number, reach, end - start, unit, level.width, level.height)
