"""What each command buffer has bound at each of its launches."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.runtimes.vulkan.bindings.layouts import UNKNOWN_LAYOUT, Layouts, PipelineLayout
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSet, DescriptorSets, unknown_set
from gpusonde.runtimes.vulkan.bindings.uses import UNKNOWN_USES, Uses, joined
from gpusonde.wire.vulkan_calls import Point

_BIND_POINTS = (Point.GRAPHICS, Point.COMPUTE, Point.RAYS)
_HANDLE_BYTES = 8


class BoundSet(NamedTuple):
    set: DescriptorSet | None  # None once it is disturbed
    layout: PipelineLayout
    dynamic_offsets: Sequence[int] = ()
    is_pushed: bool = False


_DISTURBED = BoundSet(None, UNKNOWN_LAYOUT)


class RecordedLaunch(NamedTuple):
    """Sets may change after they are bound, so only a submit looks into them."""

    kernel: int  # the probe's id for it; of shader objects, the last that was bound
    uses: Uses
    sets: dict[int, BoundSet]  # by number
    push_constants: bytes
    is_generated: bool  # then the device may bind more
    is_followed: bool  # otherwise its sets say nothing


@dataclass(slots=True)
class _BindPoint:
    kernel: int = 0
    uses: Uses = UNKNOWN_USES
    objects: dict[int, int] = field(default_factory=dict)  # the kernel of each stage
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
        self.launches: list[RecordedLaunch] = []


class Recordings:
    """Those of one device, by the handles of their command buffers."""

    def __init__(
        self, layouts: Layouts, sets: DescriptorSets, uses_of: Callable[[int], Uses]
    ) -> None:
        self._layouts = layouts.of_pipelines
        self._sets = sets
        self._uses_of = uses_of
        self._recordings: defaultdict[int, _Recording] = defaultdict(_Recording)
        self._uses_of_objects: dict[tuple[int, ...], Uses] = {}
        self._unfollowed_kernels: set[int] = set()
        self._is_followed = True

    def unfollowed_kernel(self, kernel: int) -> None:
        self._unfollowed_kernels.add(kernel)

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
        own.objects.clear()

    def bind_shader(self, commands: int, point: int, stage: int, kernel: int) -> None:
        recording = self._recordings[commands]
        own, recording.last_point = recording.points[point], point
        own.objects[stage], own.kernel = kernel, kernel or own.kernel
        kernels = tuple(filter(None, own.objects.values()))
        if kernels not in self._uses_of_objects:
            self._uses_of_objects[kernels] = joined(map(self._uses_of, kernels))
        own.uses = self._uses_of_objects[kernels]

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
        set_layout = layout.sets[number] if number < len(layout.sets) else None
        pushed = DescriptorSet(set_layout) if set_layout else unknown_set()
        before = own.sets.get(number, _DISTURBED)
        if before.set and before.is_pushed and before.layout.is_compatible(layout, number):
            pushed.written = before.set.written.copy()
            pushed.is_known &= before.set.is_known
        own.bind(number, BoundSet(pushed, layout, is_pushed=True))
        self._sets.target = pushed

    def push_constants(self, commands: int, points: int, offset: int, data: bytes) -> None:
        recording = self._recordings[commands]
        for point in _BIND_POINTS:
            if points >> point & 1:
                own = recording.points[point]
                before, after = (
                    own.push_constants[:offset],
                    own.push_constants[offset + len(data) :],
                )
                own.push_constants = before.ljust(offset, b"\0") + data + after

    def launch(self, commands: int, point: int) -> None:
        recording, is_generated = self._recordings[commands], point == Point.LAST
        own = recording.points[recording.last_point if is_generated else point]
        is_followed = self._is_followed and recording.is_followed
        is_followed &= own.kernel not in self._unfollowed_kernels
        recording.launches.append(
            RecordedLaunch(
                own.kernel, own.uses, own.sets, own.push_constants, is_generated, is_followed
            )
        )

    def execute(self, commands: int, secondary: int) -> None:
        recording = self._recordings[commands]
        recording.launches += self.launches_of(secondary)
        # Vulkan leaves the primary's bindings undefined.
        for own in recording.points.values():
            own.sets = dict.fromkeys(own.sets, _DISTURBED)
