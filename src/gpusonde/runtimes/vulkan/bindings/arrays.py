"""Large arrays of descriptors. A launch refers to one by number, and only its changes are rows."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count

from gpusonde.events.bindings import State
from gpusonde.runtimes.vulkan.bindings.descriptor_types import KNOWN_TYPES, MUTABLE, Types
from gpusonde.runtimes.vulkan.bindings.descriptors import Contents, empty_contents
from gpusonde.runtimes.vulkan.bindings.referrers import Referrers
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSet

_UNWRITTEN = empty_contents(State.UNWRITTEN)


@dataclass(eq=False)
class LargeArray:
    number: int
    places: range  # of its descriptors in their set
    suitable: Types
    # By element, as of the last submit that used the array.
    contents: dict[int, Contents] = field(default_factory=dict)
    version: int = 0  # changes with the contents
    pending: set[int] = field(default_factory=set)  # places that were written since
    array_changes: int = -1
    referrers: Referrers | None = None


class LargeArrays:
    def __init__(
        self,
        resources: Resources,
        numbers: "count[int]",
        on_end: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`on_end` gets the number of each array that no launch can use again."""
        self._on_end = on_end
        self._resources = resources
        self._numbers = numbers

    def of(self, owner: DescriptorSet, binding: int, suitable: Types) -> LargeArray:
        """Mutable descriptors make one array for each kind of variable that they are used as."""
        declared = owner.layout.bindings[binding]
        suitable = suitable if declared.type == MUTABLE else KNOWN_TYPES
        key = binding, suitable
        if owner.arrays is None:
            owner.arrays, owner.changed = {}, set()
        if key not in owner.arrays:
            places = range(declared.start, declared.start + owner.count_of(declared))
            made = owner.arrays[key] = LargeArray(next(self._numbers), places, suitable)
            weakref.finalize(made, self._on_end, made.number)
        if owner.changed:
            for array in owner.arrays.values():
                array.pending.update(filter(array.places.__contains__, owner.changed))
            owner.changed.clear()
        return owner.arrays[key]

    def update(self, owner: DescriptorSet, array: LargeArray) -> Iterator[tuple[int, Contents]]:
        """Brings the array up to date, and gives each element that has changed."""
        referrers = array.referrers = array.referrers or Referrers(owner.written, array.places)
        if array.array_changes != self._resources.array_changes:
            changed = self._resources.changed_since(array.array_changes)
            array.array_changes = self._resources.array_changes
            array.pending.update(referrers.take(changed))
        # Many elements are alike, and then share one tuple.
        shared: dict[Contents, Contents] = {}
        for place in sorted(array.pending):
            descriptor = owner.written[place].used_as(array.suitable)
            element = place - array.places.start
            referrers.note(place)
            contents = descriptor.contents()
            if contents not in shared or descriptor.view or descriptor.sampler:
                for each in descriptor.objects():
                    each.is_in_array = True
            if array.contents.get(element, _UNWRITTEN) != contents:
                array.contents[element] = shared.setdefault(contents, contents)
                array.version += 1
                yield element, contents
        array.pending.clear()
