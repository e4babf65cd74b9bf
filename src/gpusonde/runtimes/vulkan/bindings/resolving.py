"""Looks into a recorded launch's sets when it is submitted, and makes rows of what it finds."""

from gpusonde.events.bindings import (
    MOST_LISTED,
    PUSHED,
    WHOLE_ARRAY,
    ArrayElement,
    Binding,
    BindingRows,
    Kind,
    PushConstants,
    State,
)
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings import descriptors
from gpusonde.runtimes.vulkan.bindings.arrays import LargeArrays
from gpusonde.runtimes.vulkan.bindings.descriptor_types import KNOWN_TYPES, Types, suits
from gpusonde.runtimes.vulkan.bindings.descriptors import Contents, Descriptor, empty_contents
from gpusonde.runtimes.vulkan.bindings.in_memory.memory import DescriptorMemory, Found
from gpusonde.runtimes.vulkan.bindings.in_memory.places import Inline
from gpusonde.runtimes.vulkan.bindings.recordings import BoundSet, RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.runtimes.vulkan.bindings.uses import ADDRESS_BYTES, BindingUse


class Resolver:
    def __init__(
        self, process: int, resources: Resources, arrays: LargeArrays, memory: DescriptorMemory
    ) -> None:
        self._process = process
        self._resources = resources
        self._arrays = arrays
        self._memory = memory

    def resolve(self, recorded: RecordedLaunch, launch: int, rows: BindingRows) -> Doubt | None:
        """Adds the launch's rows. Returns why it could not tell all that the launch binds."""
        uses, doubt = recorded.uses, _doubt_of_whole(recorded)
        first_row, first_element = len(rows.bindings), len(rows.array_elements)
        size = uses.push_size
        for use in uses.bindings:
            place = self._memory.place_of(recorded, use)
            if place is None:
                suitable = uses.suitable.get((use.set, use.binding), KNOWN_TYPES)
                if not self._add_binding(use, suitable, recorded.sets.get(use.set), launch, rows):
                    doubt = doubt or Doubt.UNFOLLOWED
                continue
            if isinstance(place, Inline):
                use = use._replace(kind=Kind.INLINE_BLOCK)
                size = max(size, len(recorded.push_constants)) if place.is_pushed else size
            found = self._memory.find(place)
            self._add_found(use, found, launch, rows)
            doubt = doubt or found.doubt
        if size and recorded.is_followed:
            data = recorded.push_constants[:size].ljust(size, b"\0")
            if uses.push_padding and size == uses.push_size:
                data = _without_padding(data, uses.push_padding)
            rows.push_constants.append(PushConstants(self._process, launch, data))
            for offset, name in uses.address_places:
                self._add_address(data, offset, name, launch, rows)
        if self._memory.is_enabled:
            self._memory.writes.add_stores(
                rows.bindings[first_row:], rows.array_elements[first_element:]
            )
        return doubt

    def _add_found(self, use: BindingUse, found: Found, launch: int, rows: BindingRows) -> None:
        count = found.descriptors
        if found.elements and not found.array:
            rows.bindings += [
                self._row(launch, use, (element, count, 0), contents)
                for element, contents in found.elements
            ]
            return
        rows.array_elements += [
            ArrayElement._make((self._process, launch, found.array, element, *contents))
            for element, contents in found.elements
        ]
        is_unknown = found.doubt and not found.array
        contents = empty_contents(State.UNKNOWN if is_unknown else State.BOUND)
        place = (WHOLE_ARRAY if count > 1 else 0, count, found.array)
        rows.bindings.append(self._row(launch, use, place, contents))

    def _row(
        self, launch: int, use: BindingUse, place: tuple[int, int, int], contents: Contents
    ) -> Binding:
        """`place` is the element, the number of descriptors, and the array."""
        return Binding._make((self._process, launch, *use, *place, *contents))

    def _add_binding(
        self,
        use: BindingUse,
        suitable: Types,
        bound: BoundSet | None,
        launch: int,
        rows: BindingRows,
    ) -> bool:
        owner = bound.set if bound else None
        declared = owner.layout.bindings.get(use.binding) if owner else None
        if not (bound and owner and declared and owner.is_known) or owner.is_freed:
            state = _state_without_descriptors(bound)
            rows.bindings.append(self._row(launch, use, (0, 0, 0), empty_contents(state)))
            return state != State.UNKNOWN
        count = owner.count_of(declared)
        if not suits(declared.type, suitable):
            rows.bindings.append(self._row(launch, use, (0, 0, 0), empty_contents(State.MISTYPED)))
        elif declared.inline_bytes:
            size = owner.variable_count if declared.is_variable else declared.inline_bytes
            use, contents = use._replace(kind=Kind.INLINE_BLOCK), empty_contents(State.BOUND, size)
            rows.bindings.append(self._row(launch, use, (0, 1, 0), contents))
        elif declared.is_immutable or not count:
            place = (0 if count == 1 else WHOLE_ARRAY, count, 0)
            rows.bindings.append(self._row(launch, use, place, empty_contents(State.BOUND)))
        elif count > MOST_LISTED and declared.first_dynamic is None:
            array = self._arrays.of(owner, use.binding, suitable)
            rows.array_elements += [
                ArrayElement._make((self._process, launch, array.number, element, *contents))
                for element, contents in self._arrays.update(owner, array)
            ]
            place = (WHOLE_ARRAY, count, array.number)
            rows.bindings.append(self._row(launch, use, place, empty_contents(State.BOUND)))
        else:
            for element in range(count):
                descriptor = owner.written.get(declared.start + element, descriptors.UNWRITTEN)
                dynamic_offset = bound.dynamic_offset(declared, element)
                contents = descriptor.used_as(suitable).contents(dynamic_offset)
                rows.bindings.append(self._row(launch, use, (element, count, 0), contents))
        return True

    def _add_address(
        self, data: bytes, offset: int, name: str, launch: int, rows: BindingRows
    ) -> None:
        address = int.from_bytes(data[offset : offset + ADDRESS_BYTES], "little")
        if buffer := self._resources.buffer_at(address):
            start = address - buffer.address
            use = BindingUse(PUSHED, offset, name, Kind.ADDRESS, reads=True, writes=True)
            contents = Descriptor(buffer, start, buffer.size - start).contents()
            rows.bindings.append(self._row(launch, use, (0, 1, 0), contents))


def _without_padding(data: bytes, padding: list[slice]) -> bytes:
    cleared = bytearray(data)
    for gap in padding:
        cleared[gap] = bytes(gap.stop - gap.start)
    return bytes(cleared)


def _doubt_of_whole(recorded: RecordedLaunch) -> Doubt | None:
    if not recorded.is_followed:
        return Doubt.UNFOLLOWED
    if recorded.is_generated:
        return Doubt.GENERATED
    if not recorded.uses.is_known:
        return Doubt.NO_CODE if recorded.kernel else Doubt.UNFOLLOWED
    return Doubt.INDEXES_HEAP if recorded.mapped and recorded.mapped.indexes_heap else None


def _state_without_descriptors(bound: BoundSet | None) -> str:
    if bound is None:
        return State.UNBOUND
    if bound.set is None:
        return State.DISTURBED
    if bound.set.is_freed:
        return State.DESTROYED
    return State.UNBOUND if bound.set.is_known else State.UNKNOWN
