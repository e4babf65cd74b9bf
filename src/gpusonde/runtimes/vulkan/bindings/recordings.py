"""What each command buffer has bound at each of its launches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpusonde.runtimes.vulkan.bindings.in_memory.mappings import HeapMappings, Heaps, MappedKernel
from gpusonde.runtimes.vulkan.bindings.in_memory.places import Range
from gpusonde.runtimes.vulkan.bindings.layouts import (
    UNKNOWN_LAYOUT,
    LayoutBinding,
    Layouts,
    PipelineLayout,
)
from gpusonde.runtimes.vulkan.bindings.resources import View
from gpusonde.runtimes.vulkan.bindings.sets import (
    DescriptorSet,
    DescriptorSets,
    unknown_set,
    with_bytes_at,
)
from gpusonde.runtimes.vulkan.bindings.uses import UNKNOWN_USES, Uses, joined
from gpusonde.wire.vulkan_calls import Point

_BIND_POINTS = (Point.GRAPHICS, Point.COMPUTE, Point.RAYS)
_HANDLE_BYTES = 8
_NO_HEAPS = Heaps()


class BoundSet(NamedTuple):
    set: DescriptorSet | None  # None once it is disturbed, and for one in a descriptor buffer
    layout: PipelineLayout
    dynamic_offsets: Sequence[int] = ()
    is_pushed: bool = False
    address: int = 0  # of one in a descriptor buffer

    def dynamic_offset(self, binding: LayoutBinding, element: int) -> int:
        first = binding.first_dynamic
        if first is None or first + element >= len(self.dynamic_offsets):
            return 0
        return self.dynamic_offsets[first + element]


_DISTURBED = BoundSet(None, UNKNOWN_LAYOUT)


class RecordedLaunch(NamedTuple):
    """Sets may change after they are bound, so only a submit looks into them."""

    kernel: int  # the probe's id for it; of shader objects, the last that was bound
    uses: Uses
    sets: dict[int, BoundSet]  # by number
    push_constants: bytes
    is_generated: bool  # then the device may bind more
    is_followed: bool  # otherwise its sets say nothing
    has_buffers: bool  # its command buffer has bound descriptor buffers
    mapped: MappedKernel | None  # of a kernel with descriptor heaps
    heaps: Heaps
    # Only for cases.
    point: int = Point.NONE
    ordinal: int = 0  # in the command buffer that recorded it
    prepared: Any = None

    def view_at(self, number: int, binding: int, element: int) -> View | None:
        """None also for a descriptor that is in no set."""
        owner = self.sets.get(number, _DISTURBED).set
        declared = owner.layout.bindings.get(binding) if owner else None
        descriptor = owner.written.get(declared.start + element) if owner and declared else None
        return descriptor.view if descriptor else None

    def allows_late_writes(self, number: int, binding: int) -> bool:
        owner = self.sets.get(number, _DISTURBED).set
        declared = owner.layout.bindings.get(binding) if owner and not owner.is_freed else None
        return declared is not None and declared.allows_late_writes


@dataclass(slots=True)
class _BindPoint:
    kernel: int = 0
    uses: Uses = UNKNOWN_USES
    objects: dict[int, int] = field(default_factory=dict)  # the kernel of each stage
    mapped: MappedKernel | None = None
    # Launches share this, so it is replaced and never changed.
    sets: dict[int, BoundSet] = field(default_factory=dict)
    push_constants: bytes = b""

    def bind(self, number: int, bound: BoundSet) -> None:
        sets, layout = self.sets.copy(), bound.layout
        before = sets.get(number)
        disturbs_later = before is not None and not before.layout.is_compatible(layout, number)
        for other, earlier in self.sets.items():
            is_replaced = other < number and not earlier.layout.is_compatible(layout, other)
            if is_replaced or (other > number and disturbs_later):
                sets[other] = _DISTURBED
        sets[number] = bound
        self.sets = sets


class _Recording:
    def __init__(self) -> None:
        self.points: defaultdict[int, _BindPoint] = defaultdict(_BindPoint)
        self.last_point: int = Point.NONE
        self.is_followed = True
        self.buffers: Sequence[int] = ()  # the addresses of its descriptor buffers
        self.heaps = _NO_HEAPS
        self.launches: list[RecordedLaunch] = []


def _new_set(layout: PipelineLayout, number: int) -> DescriptorSet:
    set_layout = layout.sets[number] if number < len(layout.sets) else None
    return DescriptorSet(set_layout) if set_layout else unknown_set()


class Recordings:
    """Those of one device, by the handles of their command buffers."""

    def __init__(
        self,
        layouts: Layouts,
        sets: DescriptorSets,
        mappings: HeapMappings,
        uses_of: Callable[[int], Uses],
    ) -> None:
        self._layouts = layouts.of_pipelines
        self._sets = sets
        self._uses_of = uses_of
        self._recordings: defaultdict[int, _Recording] = defaultdict(_Recording)
        self._uses_of_objects: dict[tuple[int, ...], Uses] = {}
        self._mappings = mappings
        self._is_followed = True

    def unfollowed_commands(self, commands: int) -> None:
        self._recordings[commands].is_followed = False

    def unfollowed_device(self) -> None:
        self._is_followed = False

    def launches_of(self, commands: int) -> list[RecordedLaunch]:
        return self._recordings[commands].launches

    def reset(self, commands: int) -> None:
        self._recordings.pop(commands, None)

    def bind_pipeline(self, commands: int, point: int, kernel: int) -> None:
        recording = self._recordings[commands]
        own, recording.last_point = recording.points[point], point
        own.kernel, own.uses = kernel, self._uses_of(kernel)
        own.mapped = self._mappings.of((kernel,))
        own.objects.clear()

    def bind_shader(self, commands: int, point: int, stage: int, kernel: int) -> None:
        recording = self._recordings[commands]
        own, recording.last_point = recording.points[point], point
        own.objects[stage], own.kernel = kernel, kernel or own.kernel
        kernels = tuple(filter(None, own.objects.values()))
        if kernels not in self._uses_of_objects:
            self._uses_of_objects[kernels] = joined(map(self._uses_of, kernels))
        own.uses, own.mapped = self._uses_of_objects[kernels], self._mappings.of(kernels)

    def bind_sets(
        self, commands: int, point: int, layout_handle: int, first: int, count: int, data: bytes
    ) -> None:
        own = self._recordings[commands].points[point]
        layout, view = self._layouts.get(layout_handle, UNKNOWN_LAYOUT), memoryview(data)
        offsets = view[count * _HANDLE_BYTES :].cast("I").tolist()
        for number, handle in enumerate(view[: count * _HANDLE_BYTES].cast("Q"), first):
            # With pipeline libraries a set may be left out.
            if handle:
                bound = self._sets.by_handle.get(handle) or unknown_set()
                taken = bound.layout.dynamic_count
                own.bind(number, BoundSet(bound, layout, offsets[:taken]))
                del offsets[:taken]

    def target_push(self, commands: int, point: int, layout_handle: int, number: int) -> None:
        own = self._recordings[commands].points[point]
        layout = self._layouts.get(layout_handle, UNKNOWN_LAYOUT)
        pushed = _new_set(layout, number)
        before = own.sets.get(number, _DISTURBED)
        if before.set and before.is_pushed and before.layout.is_compatible(layout, number):
            pushed.written = before.set.written.copy()
            pushed.is_known &= before.set.is_known
        own.bind(number, BoundSet(pushed, layout, is_pushed=True))
        self._sets.target = pushed

    def bind_descriptor_buffers(self, commands: int, data: bytes) -> None:
        recording, addresses = self._recordings[commands], memoryview(data).cast("Q").tolist()
        # The offsets that were set end with their buffers.
        if addresses != recording.buffers:
            for own in recording.points.values():
                own.sets = {number: each for number, each in own.sets.items() if not each.address}
        recording.buffers = addresses

    def set_offset(
        self, commands: int, point: int, layout_handle: int, number: int, buffer: int, offset: int
    ) -> None:
        recording = self._recordings[commands]
        layout = self._layouts.get(layout_handle, UNKNOWN_LAYOUT)
        address = recording.buffers[buffer] + offset if buffer < len(recording.buffers) else 0
        recording.points[point].bind(number, BoundSet(None, layout, address=address))

    def bind_samplers(self, commands: int, point: int, layout_handle: int, number: int) -> None:
        layout = self._layouts.get(layout_handle, UNKNOWN_LAYOUT)
        bound = BoundSet(_new_set(layout, number), layout)
        self._recordings[commands].points[point].bind(number, bound)

    def bind_heap(self, commands: int, is_for_samplers: int, address: int, size: int) -> None:
        recording, heap = self._recordings[commands], Range(address, size)
        resources, samplers = recording.heaps
        recording.heaps = Heaps(resources, heap) if is_for_samplers else Heaps(heap, samplers)

    def push_constants(self, commands: int, points: int, offset: int, data: bytes) -> None:
        recording = self._recordings[commands]
        for point in _BIND_POINTS:
            if points >> point & 1:
                own = recording.points[point]
                own.push_constants = with_bytes_at(own.push_constants, offset, data)

    def launch(self, commands: int, point: int) -> None:
        recording, is_generated = self._recordings[commands], point == Point.LAST
        own = recording.points[recording.last_point if is_generated else point]
        recording.launches.append(
            RecordedLaunch(
                own.kernel,
                own.uses,
                own.sets,
                own.push_constants,
                is_generated,
                self._is_followed and recording.is_followed,
                bool(recording.buffers),
                own.mapped,
                recording.heaps,
                point,
                len(recording.launches),
            )
        )

    def execute(self, commands: int, secondary: int) -> None:
        recording, executed = self._recordings[commands], self._recordings[secondary]
        # A heap that a secondary inherits must be the one that its primary has bound.
        recording.launches += [
            each._replace(heaps=each.heaps.over(recording.heaps)) if each.mapped else each
            for each in executed.launches
        ]
        # Vulkan leaves the primary's bindings undefined.
        for own in recording.points.values():
            own.sets = dict.fromkeys(own.sets, _DISTURBED)
        recording.heaps = recording.heaps.without(executed.heaps)
