"""Each command buffer's transfers, launches and barriers, as they were recorded."""

from collections import defaultdict
from collections.abc import Callable
from ctypes import sizeof
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from gpusonde.events.site_kinds import HAZARDS
from gpusonde.runtimes.vulkan.bindings.image_shapes import ImageShape, Interval
from gpusonde.runtimes.vulkan.bindings.resources import Resource, Resources, object_type, range_in
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.device_memory.windows import SWAPCHAIN
from gpusonde.runtimes.vulkan.hazards.accesses import Access, Touch, Way
from gpusonde.runtimes.vulkan.hazards.runs import Runs, grid
from gpusonde.runtimes.vulkan.hazards.stages import Dependency, Kind, Stage, dependency_of
from gpusonde.runtimes.vulkan.names import texel_block
from gpusonde.wire.vulkan_calls import ImageBarrier, ImageBox, Recorded, Scopes

# Commands that the layer tells of in other ways than as a `Recorded`.
SET_EVENT, RESET_EVENT, SUBPASS, SEMAPHORE_WAIT = range(-4, 0)
_EXTERNAL = (1 << 32) - 1
_RENDER_PASS = object_type("RENDER_PASS")
_STAGES = {
    **dict.fromkeys((Recorded.FILL_BUFFER, Recorded.UPDATE_BUFFER), Stage.CLEAR),
    **dict.fromkeys((Recorded.CLEAR_COLOR_IMAGE, Recorded.CLEAR_DEPTH_STENCIL_IMAGE), Stage.CLEAR),
    Recorded.BLIT_IMAGE: Stage.BLIT,
    Recorded.RESOLVE_IMAGE: Stage.RESOLVE,
}
_ARGUMENTS = Way(Stage.DRAW_INDIRECT, Kind.INDIRECT, writes=False)
_UNKNOWN_COPIES = "indirect copies, and copies between an image and an address"


class Barrier(NamedTuple):
    dependency: Dependency
    space: int = 0  # 0 if it is for all memory
    reach: tuple[Interval, ...] = ()
    discards: bool = False  # an image's contents


@dataclass(slots=True)
class Command:
    kind: int
    stack: bytes = b""
    accesses: list[Access] = field(default_factory=list)  # but for those of its shaders
    barriers: list[Barrier] = field(default_factory=list)
    events: list[int] = field(default_factory=list)  # that it waits for, or the one that it sets
    stages: int = 0  # after which it sets that


@dataclass(slots=True)
class _Recording:
    commands: list[Command] = field(default_factory=list)
    arguments: list[Access] = field(default_factory=list)  # of the next launch
    render_pass: int = 0
    subpass: int = 0


class Commands:
    """Those of one device, by the handles of their command buffers."""

    def __init__(self, resources: Resources, outlets: Outlets) -> None:
        self._resources = resources
        self._outlets = outlets
        self._recordings: defaultdict[int, _Recording] = defaultdict(_Recording)
        # By render pass, and then by the subpass that they come before.
        self._subpasses: dict[int, defaultdict[int, list[Barrier]]] = {}

    def of(self, commands: int) -> list[Command]:
        return self._recordings[commands].commands

    def reset(self, commands: int) -> None:
        self._recordings.pop(commands, None)

    def execute(self, commands: int, secondary: int) -> None:
        self.of(commands).extend(self.of(secondary))

    def forget(self, kind: int, handle: int) -> None:
        if kind == _RENDER_PASS:
            self._subpasses.pop(handle, None)

    def command(self, commands: int, kind: int, stack: bytes) -> None:
        recording = self._recordings[commands]
        recording.commands.append(Command(kind, stack, recording.arguments))
        recording.arguments = []

    def buffer_access(
        self, commands: int, writes: int, buffer: int, offset: int, size: int
    ) -> None:
        resource, offset = self._resources.range_of(buffer, offset)
        if resource:
            self._add_to_buffer(
                commands, writes, resource, offset, range_in(resource, offset, size)
            )

    def address_access(self, commands: int, writes: int, address: int, size: int) -> None:
        self.buffer_access(commands, writes, 0, address, size)

    def texel_access(
        self,
        commands: int,
        writes: int,
        buffer: int,
        offset: int,
        image: int,
        row_length: int,
        image_height: int,
        data: bytes,
    ) -> None:
        """The buffer's side of a copy to or from an image."""
        resource, pictured = self._resources.buffers.get(buffer), self._resources.images.get(image)
        if not (resource and pictured and (shape := pictured.shape)):
            return
        box = ImageBox.from_buffer_copy(data)
        size, *block = texel_block(shape.format, box.aspects)
        level = next(shape.levels_in(box), None)
        first, count = shape.slices_in(box)
        slices = min(count, level.slices - first) if level else 0
        texels = (
            box.width,
            box.height,
            slices,
            row_length or box.width,
            image_height or box.height,
        )
        width, height, slices, row, rows = (
            -(-each // side) for each, side in zip(texels, [*block, *block[:2]], strict=True)
        )
        axes = (height, row * size), (slices, rows * row * size)
        self._add_to_buffer(commands, writes, resource, offset, width * size, *axes)

    def image_access(
        self, commands: int, writes: int, image: int, source: int, data: bytes
    ) -> None:
        resource, box = self._resources.images.get(image), ImageBox.from_buffer_copy(data)
        if not (resource and (shape := resource.shape)):
            self._outlets.out_of_scope(SWAPCHAIN, HAZARDS)
            return
        if (copied := self._resources.images.get(source)) and copied.shape and source != image:
            # A copy makes one block of a compressed format into one of another.
            theirs, own = (texel_block(e.format, box.aspects)[1:3] for e in (copied.shape, shape))
            box.width = -(-box.width // theirs[0]) * own[0]
            box.height = -(-box.height // theirs[1]) * own[1]
        place = resource, -resource.number, shape.intervals(box, *shape.slices_in(box))
        self._add_transfer(commands, writes, place, partial(_touch_of_box, shape, box))

    def indirect_arguments(
        self,
        commands: int,
        buffer: int,
        offset: int,
        size: int,
        stride: int,
        count: int,
        is_sure: int,
    ) -> None:
        resource, offset = self._resources.range_of(buffer, offset)
        if resource and count:
            space, start = resource.place
            start += offset
            reach = ((start, start + (count - 1) * stride + size),)

            def find_touch() -> Touch:
                runs = grid(start, size, (count, stride))
                return Touch.of(runs) if is_sure else Touch.of(vague=runs)

            access = Access(_ARGUMENTS, resource, space, reach, find_touch=find_touch)
            self._recordings[commands].arguments.append(access)

    def unknown_access(self, _commands: int) -> None:
        self._outlets.out_of_scope(_UNKNOWN_COPIES, HAZARDS)

    def memory_barrier(self, commands: int, data: bytes) -> None:
        self.of(commands)[-1].barriers.append(Barrier(dependency_of(data)))

    def buffer_barrier(
        self, commands: int, buffer: int, offset: int, size: int, data: bytes
    ) -> None:
        resource, offset = self._resources.range_of(buffer, offset)
        resource = resource or Resource()
        space, start = resource.place
        reach = ((start + offset, start + offset + range_in(resource, offset, size)),)
        self.of(commands)[-1].barriers.append(Barrier(dependency_of(data), space or -1, reach))

    def image_barrier(self, commands: int, image: int, data: bytes) -> None:
        barrier, dependency = (
            ImageBarrier.from_buffer_copy(data),
            dependency_of(data[: sizeof(Scopes)]),
        )
        resource = self._resources.images.get(image)
        # A swapchain's image is not known, but its barrier still orders execution.
        space, reach = -1, tuple[Interval, ...]()
        if resource and (shape := resource.shape):
            space = -resource.number
            reach = shape.intervals(barrier.box, *shape.slices_in(barrier.box))
        own = Barrier(dependency, space, reach, bool(barrier.discards))
        self.of(commands)[-1].barriers.append(own)

    def after_event(self, commands: int, event: int) -> None:
        self.of(commands)[-1].events.append(event)

    def set_event(self, commands: int, event: int, stages: int) -> None:
        self.of(commands).append(Command(SET_EVENT, events=[event], stages=stages))

    def subpass_dependency(self, render_pass: int, source: int, target: int, data: bytes) -> None:
        # One of a subpass on itself only allows barriers there.
        if source != target:
            by_target = self._subpasses.setdefault(render_pass, defaultdict(list))
            by_target[target].append(Barrier(dependency_of(data)))

    def begin_pass(self, commands: int, render_pass: int) -> None:
        self._recordings[commands].render_pass = render_pass
        self._enter(commands, 0)

    def next_subpass(self, commands: int) -> None:
        self._enter(commands, self._recordings[commands].subpass + 1)

    def end_pass(self, commands: int) -> None:
        self._enter(commands, _EXTERNAL)

    def _enter(self, commands: int, subpass: int) -> None:
        recording = self._recordings[commands]
        recording.subpass = subpass
        by_target = self._subpasses.get(recording.render_pass)
        if by_target and subpass in by_target:
            recording.commands.append(Command(SUBPASS, barriers=by_target[subpass]))

    def _add_to_buffer(
        self,
        commands: int,
        writes: int,
        buffer: Resource,
        offset: int,
        length: int,
        *axes: tuple[int, int],
    ) -> None:
        space, start = buffer.place
        start += offset
        end = start + length + sum((count - 1) * stride for count, stride in axes)
        place = buffer, space, ((start, end),) if start < end else ()
        self._add_transfer(commands, writes, place, lambda: Touch.of(grid(start, length, *axes)))

    def _add_transfer(
        self,
        commands: int,
        writes: int,
        place: tuple[Resource, int, tuple[Interval, ...]],
        find_touch: Callable[[], Touch],
    ) -> None:
        command = self.of(commands)[-1]
        kind = Kind.TRANSFER_WRITE if writes else Kind.TRANSFER_READ
        way = Way(_STAGES.get(Recorded(command.kind), Stage.COPY), kind, bool(writes))
        if place[2]:
            command.accesses.append(Access(way, *place, find_touch=find_touch))


def _touch_of_box(shape: ImageShape, box: ImageBox) -> Touch:
    parts = []
    for level in shape.levels_in(box):
        start, end = level.interval(*shape.slices_in(box))
        area = level.width * level.height
        width, height = min(box.width, level.width - box.x), min(box.height, level.height - box.y)
        axes = (height, level.width), ((end - start) // area, area)
        parts.append(grid(start + box.y * level.width + box.x, max(width, 0), *axes))
    return Touch.of(Runs.union(parts))
