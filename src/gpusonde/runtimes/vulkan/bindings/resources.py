"""The objects that descriptors refer to. A descriptor keeps them after their handles are gone."""

from bisect import bisect_right, insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from gpusonde.runtimes.vulkan.bindings.handles import SharedHandles
from gpusonde.runtimes.vulkan.bindings.image_shapes import ImageShape
from gpusonde.runtimes.vulkan.names import enumerant_value
from gpusonde.text import one_line
from gpusonde.wire.vulkan_calls import ImageBox

WHOLE_SIZE = (1 << 64) - 1
_ADDRESS = attrgetter("address")
# Buffers overlap only where they alias, so an address is sought in so many that start before it.
_MOST_ALIASES = 64
_REMEMBERED_CHANGES = 1024


def object_type(name: str) -> int:
    return enumerant_value("VkObjectType", f"VK_OBJECT_TYPE_{name}")


MEMORY, BUFFER, IMAGE = map(object_type, ("DEVICE_MEMORY", "BUFFER", "IMAGE"))
BUFFER_VIEW, IMAGE_VIEW, SAMPLER = map(object_type, ("BUFFER_VIEW", "IMAGE_VIEW", "SAMPLER"))
STRUCTURE = object_type("ACCELERATION_STRUCTURE_KHR")


@dataclass(slots=True, eq=False)
class Object:
    number: int = 0  # in the memory table
    name: str = ""
    is_destroyed: bool = False
    is_in_array: bool = False  # then its end changes a large array
    # Only for cases.
    handle: int = 0
    facts: Any = None


@dataclass(slots=True, eq=False)
class Resource(Object):
    size: int = 0
    block: Object | None = None
    block_offset: int = 0
    address: int = 0
    # Only for cases and the checks of device memory.
    shape: ImageShape | None = None
    is_written: bool = False  # a shader has had it bound for writing

    @property
    def place(self) -> tuple[int, int]:
        """Its space, as in a `Span`, and where it begins there."""
        if self.block and self.size:
            return self.block.number, self.block_offset
        return -self.number, 0


@dataclass(slots=True, eq=False)
class View(Object):
    resource: Resource | None = None
    offset: int = 0
    range: int = 0
    level: int = 0
    layer: int = 0
    # Likewise: an image view's part, and a buffer view's VkFormat.
    box: ImageBox | None = None
    format: int = 0


def range_in(buffer: Resource, offset: int, size: int) -> int:
    return max(buffer.size - offset, 0) if size == WHOLE_SIZE else size


class Resources:
    """Those of one device, by their handles."""

    def __init__(self, take_number: Callable[[int, int], int]) -> None:
        """`take_number` gives a new object its number, from its type and its handle."""
        self._shared = SharedHandles()
        self._changed: deque[Object] = deque(maxlen=_REMEMBERED_CHANGES)
        self.buffers: dict[int, Resource] = {}
        self.structures: dict[int, Resource] = {}
        self.buffer_views: dict[int, View] = {}
        self.image_views: dict[int, View] = {}
        self.samplers: dict[int, Object] = {}
        self.array_changes = 0  # how often an object in a large array has ended or been named
        self._take_number = take_number
        self.blocks: dict[int, Object] = {}
        self.images: dict[int, Resource] = {}
        self.by_number: dict[int, Resource] = {}
        self.by_address: list[Resource] = []
        self._resources = {BUFFER: self.buffers, IMAGE: self.images, STRUCTURE: self.structures}
        self._objects: dict[int, dict[int, Any]] = {
            **self._resources,
            MEMORY: self.blocks,
            BUFFER_VIEW: self.buffer_views,
            IMAGE_VIEW: self.image_views,
            SAMPLER: self.samplers,
        }

    def memory(self, handle: int) -> None:
        self.blocks[handle] = Object(self._take_number(MEMORY, handle), handle=handle)

    def resource(self, kind: int, handle: int, size: int) -> None:
        made = Resource(self._take_number(kind, handle), handle=handle, size=size)
        self._resources[kind][handle] = self.by_number[made.number] = made

    def image_shape(self, handle: int, *shape: int) -> None:
        self.images[handle].shape = ImageShape(*shape)

    def view_shape(self, handle: int, data: bytes) -> None:
        self.image_views[handle].box = ImageBox.from_buffer_copy(data)

    def view_format(self, handle: int, texel_format: int) -> None:
        self.buffer_views[handle].format = texel_format

    def structure(self, handle: int, buffer: int, offset: int, size: int) -> None:
        """One that was made at an address has no buffer, and is not in the memory table."""
        number = self._take_number(STRUCTURE, handle) if buffer else 0
        own = self.structures[handle] = Resource(number, size=size)
        if holder := self.buffers.get(buffer):
            own.block, own.block_offset = holder.block, holder.block_offset + offset

    def buffer_view(self, handle: int, buffer: int, offset: int, size: int) -> None:
        resource = self.buffers.get(buffer) or Resource()
        size = range_in(resource, offset, size)
        made = View(resource=resource, offset=offset, range=size)
        self._shared.add(self.buffer_views, BUFFER_VIEW, handle, made)

    def image_view(self, handle: int, image: int, level: int, layer: int) -> None:
        # A swapchain's images are not made by the program.
        resource = self.images.get(image) or Resource()
        made = View(resource=resource, level=level, layer=layer)
        self._shared.add(self.image_views, IMAGE_VIEW, handle, made)

    def sampler(self, handle: int) -> None:
        self._shared.add(self.samplers, SAMPLER, handle, Object())

    def bind_memory(self, kind: int, handle: int, memory: int, offset: int) -> None:
        if resource := self._resources[kind].get(handle):
            resource.block, resource.block_offset = self.blocks.get(memory), offset

    def address(self, handle: int, address: int) -> None:
        buffer = self.buffers.get(handle)
        if buffer and address and not buffer.address:
            buffer.address = address
            insort(self.by_address, buffer, key=_ADDRESS)

    def name(self, kind: int, handle: int, text: bytes) -> None:
        if named := self._objects.get(kind, {}).get(handle):
            named.name = one_line(text.decode(errors="replace"))
            self._note_change(named)

    def forget(self, kind: int, handle: int) -> None:
        if self._shared.outlasts_destroy(kind, handle):
            return
        if ended := self._objects.get(kind, {}).pop(handle, None):
            ended.is_destroyed = True
            self._note_change(ended)
            self.by_number.pop(ended.number, None)
            if isinstance(ended, Resource) and ended.address:
                place = bisect_right(self.by_address, ended.address, key=_ADDRESS) - 1
                while self.by_address[place] is not ended:
                    place -= 1
                del self.by_address[place]

    def _note_change(self, changed: Object) -> None:
        if changed.is_in_array:
            self.array_changes += 1
            self._changed.append(changed)

    def changed_since(self, array_changes: int) -> list[Object] | None:
        """The objects that were counted since the count was that. None if it is too long ago."""
        count = self.array_changes - array_changes
        if count > len(self._changed):
            return None
        return [self._changed[-1 - index] for index in range(count)]

    def buffer_at(self, address: int) -> Resource | None:
        """The live buffer that holds the address, or else one that ends there."""
        end = bisect_right(self.by_address, address, key=_ADDRESS)
        ends_there = None
        for buffer in reversed(self.by_address[max(end - _MOST_ALIASES, 0) : end]):
            if address < buffer.address + buffer.size:
                return buffer
            if address == buffer.address + buffer.size:
                ends_there = buffer
        return ends_there

    def range_of(self, buffer: int, offset: int) -> tuple[Resource | None, int]:
        """A buffer and a place in it. With no handle, `offset` is a device address."""
        if buffer:
            return self.buffers.get(buffer), offset
        found = self.buffer_at(offset)
        return found, offset - found.address if found else 0

    def buffers_holding(self, address: int, size: int) -> list[Resource]:
        """The live buffers that hold the whole range, or else those that hold its start."""
        end = bisect_right(self.by_address, address, key=_ADDRESS)
        nearest = self.by_address[max(end - _MOST_ALIASES, 0) : end]
        found = [each for each in nearest if address < each.address + each.size]
        return [each for each in found if address + size <= each.address + each.size] or found
