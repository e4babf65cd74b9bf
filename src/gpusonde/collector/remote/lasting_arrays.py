"""Keeps large arrays of descriptors between captures.

Only the changes of such an array are rows, and a capture may begin long after it was filled.
"""

from collections import defaultdict

from gpusonde.collector.departures import has_ended
from gpusonde.events.bindings import ArrayElement, BindingRows

_Key = tuple[int, int]  # a process, and an array's number in it


class LastingArrays:
    def __init__(self) -> None:
        self._elements: defaultdict[_Key, dict[int, ArrayElement]] = defaultdict(dict)
        self._in_trace: set[_Key] = set()

    def begin_trace(self) -> None:
        self._in_trace.clear()
        ended = set(filter(has_ended, {process for process, _ in self._elements}))
        for key in [each for each in self._elements if each[0] in ended]:
            del self._elements[key]

    def completed(self, rows: BindingRows) -> BindingRows:
        """The rows, after the earlier elements of each array that is new to the trace."""
        new = {(each.process, each.array) for each in rows.bindings if each.array} - self._in_trace
        self._in_trace |= new
        earlier = [each for key in sorted(new) for each in self._elements[key].values()]
        for each in rows.array_elements:
            self._elements[each.process, each.array][each.element] = each
        return BindingRows(rows.bindings, earlier + rows.array_elements, rows.push_constants)
