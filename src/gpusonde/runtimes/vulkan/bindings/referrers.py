"""Finds the descriptors of a large array that refer to an object, without looking at them all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from gpusonde.runtimes.vulkan.bindings.descriptors import Descriptor
from gpusonde.runtimes.vulkan.bindings.resources import Object


class Referrers:
    """An index that is built when it is first asked. It may give places that were overwritten."""

    def __init__(self, written: Mapping[int, Descriptor], places: range) -> None:
        self._written = written
        self._places = places
        self._by_object: defaultdict[Object, list[int]] | None = None
        self._notes_left = 0

    def take(self, objects: Iterable[Object] | None) -> list[int]:
        """Their places, or all for None. The caller must note each of them again."""
        every_place = filter(self._places.__contains__, self._written)
        if objects is None:
            return list(every_place)
        if self._by_object is None:
            self._by_object, self._notes_left = defaultdict(list), 2 * len(self._written)
            for place in every_place:
                self.note(place)
        return [place for each in objects for place in self._by_object.pop(each, ())]

    def note(self, place: int) -> None:
        """Call it for each place that is written."""
        if self._by_object is None:
            return
        for each in self._written[place].objects():
            self._by_object[each].append(place)
        self._notes_left -= 1
        # Otherwise overwritten places would pile up.
        if self._notes_left < 0:
            self._by_object = None
