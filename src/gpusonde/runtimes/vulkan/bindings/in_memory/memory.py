"""Finds a launch's descriptors in buffers and heaps, and tells what they stand for."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from gpusonde.events.bindings import MOST_LISTED, State
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.descriptors import Contents, Descriptor, empty_contents
from gpusonde.runtimes.vulkan.bindings.in_memory.arrays import MemoryArrays
from gpusonde.runtimes.vulkan.bindings.in_memory.catalogue import Catalogue, agreed_contents
from gpusonde.runtimes.vulkan.bindings.in_memory.device_writes import DeviceWrites
from gpusonde.runtimes.vulkan.bindings.in_memory.mappings import HeapState
from gpusonde.runtimes.vulkan.bindings.in_memory.places import (
    Address,
    DescriptorType,
    Embedded,
    Inline,
    Place,
    Span,
)
from gpusonde.runtimes.vulkan.bindings.in_memory.reads import MemoryReads
from gpusonde.runtimes.vulkan.bindings.layouts import SetLayout
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch, Recordings
from gpusonde.runtimes.vulkan.bindings.resources import MEMORY, Resources
from gpusonde.runtimes.vulkan.bindings.uses import BindingUse


class Found(NamedTuple):
    """What one binding holds."""

    descriptors: int
    elements: list[tuple[int, Contents]]  # of a large array, only those that have changed
    doubt: Doubt | None = None
    array: int = 0


class DescriptorMemory:
    """That of one device."""

    def __init__(
        self,
        resources: Resources,
        recordings: Recordings,
        array_numbers: Iterator[int],
        on_array_end: Callable[[int], None] = lambda _: None,
    ) -> None:
        self.is_enabled = False
        self.writes = DeviceWrites(resources)
        self.reads = MemoryReads(resources, self.writes)
        self._resources = resources
        self._recordings = recordings
        self._catalogue = Catalogue(resources)
        self._arrays = MemoryArrays(resources, self._catalogue, array_numbers, on_array_end)
        # Each has methods for some of the layer's calls.
        self.parts = (self, self._catalogue, self.writes, self.reads)

    def enable_descriptor_memory(self) -> None:
        self.is_enabled = True

    def forget(self, kind: int, handle: int) -> None:
        """Call it while the resources still have the object."""
        self._catalogue.forget(kind, handle)
        self.writes.forget(kind, handle)
        if kind == MEMORY:
            self.reads.unmap_memory(handle)

    def plan_reads(self, queue: int, commands: int) -> None:
        for recorded in self._recordings.launches_of(commands):
            for use in recorded.uses.bindings:
                place = self.place_of(recorded, use)
                if isinstance(place, Span):
                    self.reads.plan(queue, place.range)
                    if place.samplers:
                        self.reads.plan(queue, place.samplers.range)

    def end_reads(self, queue: int) -> None:
        self.reads.forget_reads(queue)
        self._arrays.end_submit()

    def place_of(self, recorded: RecordedLaunch, use: BindingUse) -> Place | None:
        """None if the binding is in an ordinary set."""
        if not recorded.is_followed:
            return Doubt.UNFOLLOWED
        if recorded.mapped and recorded.is_generated:
            return Doubt.GENERATED  # the device may push other indices and addresses
        if recorded.mapped:
            state = HeapState(recorded.heaps, recorded.push_constants, self._catalogue.sizes)
            return state.place_of(recorded.mapped, use.set, use.binding)
        bound = recorded.sets.get(use.set)
        if bound and bound.address:
            layouts = bound.layout.sets
            layout = layouts[use.set] if use.set < len(layouts) else None
            return self._in_buffer(bound.address, layout, use) if layout else Doubt.UNFOLLOWED
        return Doubt.NOT_BOUND if recorded.has_buffers and not (bound and bound.set) else None

    def find(self, place: Place) -> Found:
        if isinstance(place, Doubt):
            return Found(0, [], place)
        if isinstance(place, Span):
            return self._find_in_span(place)
        if isinstance(place, Embedded):
            return Found(place.descriptors, [])
        if isinstance(place, Inline):
            return Found(1, [(0, empty_contents(State.BOUND, place.size))])
        return self._find_at_address(place)

    def _in_buffer(self, address: int, layout: SetLayout, use: BindingUse) -> Place:
        declared = layout.bindings.get(use.binding)
        if declared is None:
            return Doubt.NOT_BOUND
        if declared.inline_bytes:
            return Inline(declared.inline_bytes)
        if declared.is_immutable:
            return Embedded(declared.descriptors)
        if use.binding not in layout.offsets or declared.type == DescriptorType.MUTABLE:
            return Doubt.STRANGE_LAYOUT
        own_format, count = (False, declared.type), declared.descriptors
        if (size := self._catalogue.sizes.get(own_format)) is None:
            return Doubt.STRANGE_BYTES
        start = address + layout.offsets[use.binding]
        # Nothing but the buffer's end tells a variable count.
        if declared.is_variable:
            buffers = self._resources.buffers_holding(start, size)
            end = max((each.address + each.size for each in buffers), default=start)
            count = min(count, (end - start) // size)
        return Span(own_format, start, count, size, size) if count else Doubt.NOT_BOUND

    def _find_at_address(self, place: Address) -> Found:
        if place.is_structure:
            own = self._catalogue.structure_at(place.address)
            origins = [Descriptor(own, 0, own.size)] if own else []
        else:
            origins = [
                Descriptor(each, offset := place.address - each.address, each.size - offset)
                for each in self._resources.buffers_holding(place.address, 1)
            ]
        contents = agreed_contents(origins)
        if isinstance(contents, Doubt):
            return Found(0, [], Doubt.STRANGE_ADDRESS)
        return Found(1, [(0, contents)])

    def _find_in_span(self, span: Span) -> Found:
        """An array need not be full, so an unknown element is a gap only if a shader uses it."""
        data = self.reads.bytes_of(span.range)
        if isinstance(data, Doubt):
            return Found(0, [], data)
        doubt = self._doubt_of_samplers(span.samplers) if span.samplers else None
        if span.descriptors > MOST_LISTED:
            array = self._arrays.of(span, data)
            changed = list(self._arrays.update(array, data))
            return Found(span.descriptors, changed, doubt, array.number)
        elements = []
        for element, own in enumerate(span.split(data)):
            contents = agreed_contents(self._catalogue.origins(span.format, own))
            if isinstance(contents, Doubt):
                doubt = contents if span.descriptors == 1 else doubt
                contents = empty_contents(State.UNKNOWN)
            elements.append((element, contents))
        return Found(span.descriptors, elements, doubt)

    def _doubt_of_samplers(self, span: Span) -> Doubt | None:
        data = self.reads.bytes_of(span.range)
        if isinstance(data, Doubt):
            return data
        are_made = all(self._catalogue.origins(span.format, each) for each in set(span.split(data)))
        return None if are_made else Doubt.STRANGE_BYTES
