"""Large arrays of descriptors in memory. As in a set, only their changes are rows."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from gpusonde.events.bindings import State
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.descriptors import Contents, empty_contents
from gpusonde.runtimes.vulkan.bindings.in_memory.catalogue import Catalogue, agreed_contents
from gpusonde.runtimes.vulkan.bindings.in_memory.places import Span
from gpusonde.runtimes.vulkan.bindings.resources import Resources

# Over all the arrays that are remembered. One that comes back later has a new number.
MOST_ELEMENTS = 1 << 19
_ELEMENT_BYTES = 64
_UNKNOWN = empty_contents(State.UNKNOWN)


@dataclass(slots=True, eq=False)
class MemoryArray:
    number: int
    span: Span
    data: bytes = b""
    # By element. Each has a row at first, since one with none would pass for unwritten.
    contents: dict[int, Contents] = field(default_factory=dict)
    changes: tuple[int, int] = (-1, -1)  # of what bytes stand for, when it was last looked at


class MemoryArrays:
    """Those of one device."""

    def __init__(
        self,
        resources: Resources,
        catalogue: Catalogue,
        numbers: Iterator[int],
        on_end: Callable[[int], None],
    ) -> None:
        """`on_end` gets the number of each array that no launch can use again."""
        self._on_end = on_end
        self._resources = resources
        self._catalogue = catalogue
        self._numbers = numbers
        self._by_place: OrderedDict[Span, MemoryArray] = OrderedDict()  # the last used last
        # Many programs write a whole set to a new place for each launch.
        self._by_data: dict[tuple[Span, bytes], MemoryArray] = {}
        self._elements = 0
        self._in_submit: set[MemoryArray] = set()
        self._ended: list[int] = []

    def of(self, span: Span, data: bytes) -> MemoryArray:
        array = self._by_data.get(_data_key(span, data)) or self._by_place.get(span)
        # A launch from another place has borrowed it, and an array is the same throughout a submit.
        if array and array in self._in_submit and array.data != data:
            self._drop(array)
            array = None
        if array is None:
            array = self._by_place[span] = MemoryArray(next(self._numbers), span)
            self._elements += _weight(span)
        self._by_place.move_to_end(array.span)
        self._in_submit.add(array)
        while self._elements > MOST_ELEMENTS and len(self._by_place) > 1:
            self._drop(next(iter(self._by_place.values())))
        return array

    def end_submit(self) -> None:
        self._in_submit.clear()
        while self._ended:
            self._on_end(self._ended.pop())

    def _drop(self, array: MemoryArray) -> None:
        del self._by_place[array.span]
        self._by_data.pop(_data_key(array.span, array.data), None)
        self._elements -= _weight(array.span)
        self._in_submit.discard(array)
        self._ended.append(array.number)

    def update(self, array: MemoryArray, data: bytes) -> Iterator[tuple[int, Contents]]:
        """Brings the array up to date, and gives each element that has changed."""
        span, changes = array.span, (self._catalogue.additions, self._resources.array_changes)
        if (data, changes) == (array.data, array.changes):
            return
        self._by_data.pop(_data_key(span, array.data), None)
        self._by_data[_data_key(span, data)] = array
        array.data, array.changes = data, changes
        elements = span.split(data)
        meanings = {each: self._meaning(span, each) for each in dict.fromkeys(elements)}
        for element, own in enumerate(elements):
            contents = meanings[own]
            if array.contents.get(element) != contents:
                array.contents[element] = contents
                yield element, contents

    def _meaning(self, span: Span, data: bytes) -> Contents:
        origins = self._catalogue.origins(span.format, data)
        for origin in origins:
            for each in origin.objects():
                each.is_in_array = True
        contents = agreed_contents(origins)
        return _UNKNOWN if isinstance(contents, Doubt) else contents


def _weight(span: Span) -> int:
    """In elements. The bytes between descriptors that lie far apart are kept too."""
    return max(span.descriptors, span.range.size // _ELEMENT_BYTES)


def _data_key(span: Span, data: bytes) -> tuple[Span, bytes]:
    return span._replace(address=0, samplers=None), data
