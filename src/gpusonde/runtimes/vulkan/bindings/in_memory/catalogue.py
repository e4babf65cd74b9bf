"""What each descriptor was made from, by its bytes.

The program copies those bytes as it likes, so they are all that tells a descriptor. Several objects
may give the same bytes, at once or in turn. Bytes stand for a resource only while all the live
objects that gave them agree on it.
"""

from gpusonde.events.bindings import State
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings import descriptors
from gpusonde.runtimes.vulkan.bindings.descriptors import Contents, Descriptor
from gpusonde.runtimes.vulkan.bindings.in_memory.places import DescriptorType, Format
from gpusonde.runtimes.vulkan.bindings.resources import IMAGE, STRUCTURE, Resource, Resources, View

# A descriptor is remembered until at least so many others have been made or used since.
GENERATION = 1 << 17
_SWAPCHAIN_IMAGE = Resource()

_Key = tuple[Format, bytes]


class Catalogue:
    """That of one device."""

    def __init__(self, resources: Resources) -> None:
        self.sizes: dict[Format, int] = {}
        self.additions = 0
        self._resources = resources
        self._recent: dict[_Key, list[Descriptor]] = {}
        self._older: dict[_Key, list[Descriptor]] = {}
        # A heap's descriptors have no view objects. These are by image, and then level and layer.
        self._views: dict[int, dict[tuple[int, int], View]] = {}
        self._structures: dict[int, Resource] = {}  # by address
        self._addresses: dict[int, int] = {}  # of each structure's handle

    def describe_range(self, is_heap: int, kind: int, address: int, size: int, data: bytes) -> None:
        made = [
            Descriptor(each, address - each.address, size)
            for each in self._resources.buffers_holding(address, size)
        ]
        self._add((bool(is_heap), kind), data, made if address else [descriptors.NULL])

    def describe_structure(self, is_heap: int, address: int, data: bytes) -> None:
        own = self._structures.get(address)
        made = [Descriptor(own, 0, own.size)] if own else []
        kind = DescriptorType.STRUCTURE
        self._add((bool(is_heap), kind), data, made if address else [descriptors.NULL])

    def describe_sampler(self, is_heap: int, handle: int, data: bytes) -> None:
        made = Descriptor(sampler=self._resources.samplers.get(handle))
        self._add((bool(is_heap), DescriptorType.SAMPLER), data, [made])

    def describe_view(self, kind: int, handle: int, sampler: int, data: bytes) -> None:
        is_combined = kind == DescriptorType.COMBINED_IMAGE_SAMPLER
        view = self._resources.image_views.get(handle)
        own = self._resources.samplers.get(sampler) if is_combined else None
        made = [Descriptor(view.resource, view=view, sampler=own)] if view else []
        self._add((False, kind), data, made if handle else [descriptors.NULL])

    def describe_image(self, kind: int, handle: int, level: int, layer: int, data: bytes) -> None:
        if not handle:
            self._add((True, kind), data, [descriptors.NULL])
            return
        image = self._resources.images.get(handle, _SWAPCHAIN_IMAGE)
        views = self._views.setdefault(handle, {})
        view = views.get((level, layer))
        if view is None or view.resource is not image:
            view = views[level, layer] = View(resource=image, level=level, layer=layer)
        self._add((True, kind), data, [Descriptor(image, view=view)])

    def structure_address(self, handle: int, address: int) -> None:
        if own := self._resources.structures.get(handle):
            self._structures[address], self._addresses[handle] = own, address

    def forget(self, kind: int, handle: int) -> None:
        if kind == IMAGE:
            self._views.pop(handle, None)
        elif kind == STRUCTURE and handle in self._addresses:
            address = self._addresses.pop(handle)
            # A later one may have been made in the same place.
            if self._structures.get(address) is self._resources.structures.get(handle):
                del self._structures[address]

    def structure_at(self, address: int) -> Resource | None:
        return self._structures.get(address)

    def origins(self, own_format: Format, data: bytes) -> list[Descriptor]:
        """Those that gave the bytes. Some may have been destroyed since."""
        key = own_format, data
        found = self._recent.get(key)
        if found is None and (found := self._older.pop(key, None)):
            self._keep(key, found)
        return found or []

    def _add(self, own_format: Format, data: bytes, made: list[Descriptor]) -> None:
        if not data:
            return
        # An image with several planes has longer descriptors than the others of its type.
        self.sizes[own_format] = min(len(data), self.sizes.get(own_format, len(data)))
        known = self.origins(own_format, data)
        if new := [each for each in made if each not in known]:
            live = [each for each in known if each.contents()[0] != State.DESTROYED]
            self._keep((own_format, data), live + new)
            self.additions += 1

    def _keep(self, key: _Key, origins: list[Descriptor]) -> None:
        self._recent[key] = origins
        if len(self._recent) >= GENERATION:
            self._recent, self._older = {}, self._recent


def agreed_contents(origins: list[Descriptor]) -> Contents | Doubt:
    """Bytes whose objects are all gone may still be valid for something else, so are no fault."""
    all_contents = {each.contents() for each in origins}
    live = [each for each in all_contents if each[0] != State.DESTROYED]
    if len(live) == 1:
        return live[0]
    # Equal samplers, and equal views of one image, differ only in their names.
    nameless = {_without_name(each) for each in live}
    if len(nameless) == 1:
        return nameless.pop()
    return Doubt.SHARED_BYTES if live else Doubt.STRANGE_BYTES


def _without_name(contents: Contents) -> Contents:
    return (*contents[:2], "", *contents[3:])
