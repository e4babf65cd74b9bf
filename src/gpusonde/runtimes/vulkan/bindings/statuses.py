"""What a shader is told of a binding, and what that is for several launches together."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from gpusonde.events.bindings import WHOLE_ARRAY, ArrayElement, Binding, State
from gpusonde.spirv.analysis.descriptor_slots import Slot
from gpusonde.wire.descriptor_tables import NO_LIMIT, Status

_STATUSES = {
    State.BOUND: Status.FINE,
    State.NULL: Status.NULL,
    State.UNWRITTEN: Status.UNWRITTEN,
    State.DESTROYED: Status.DESTROYED,
    State.UNBOUND: Status.UNBOUND,
    State.DISTURBED: Status.DISTURBED,
    State.MISTYPED: Status.IN_DOUBT,
    State.UNKNOWN: Status.IN_DOUBT,
}
_UNSETTLED = bytes.maketrans(
    bytes([Status.UNWRITTEN, Status.DESTROYED, Status.NULL]),
    bytes([Status.IN_DOUBT, Status.IN_DOUBT, Status.NULL_OR_IN_DOUBT]),
)


class Limits(NamedTuple):
    """A number, in the strictest and in the most lenient of some launches."""

    least: int = NO_LIMIT
    most: int = NO_LIMIT


UNLIMITED = Limits()


class Elements(NamedTuple):
    """A binding's descriptors. The last status, and the last range, stand for all later ones."""

    length: Limits = UNLIMITED  # unlimited if it is as much as the shader declares
    statuses: bytes = bytes([Status.FINE])
    ranges: tuple[Limits, ...] = (UNLIMITED,)  # of uniform buffers; likewise


ALL_FINE = Elements()


class _Array:
    """What the rows of a large array have said so far."""

    def __init__(self) -> None:
        self.statuses = bytearray()
        self.ranges: list[int] = []
        self.known: dict[Slot, Elements] = {}  # until it changes

    def update(self, row: ArrayElement) -> None:
        if (lacking := row.element + 1 - len(self.statuses)) > 0:
            self.statuses += bytes([Status.UNWRITTEN]) * lacking
            self.ranges += [0] * lacking
        self.statuses[row.element], self.ranges[row.element] = _STATUSES[row.state], row.range
        self.known.clear()


class Statuses:
    """Reads the rows of one device's batches, in their order."""

    def __init__(self) -> None:
        self._arrays: dict[int, _Array] = {}

    def follow(self, rows: Iterable[ArrayElement]) -> None:
        for row in rows:
            if row.array not in self._arrays:
                self._arrays[row.array] = _Array()
            self._arrays[row.array].update(row)

    def forget_array(self, number: int) -> None:
        self._arrays.pop(number, None)

    def of(self, slot: Slot, rows: Sequence[Binding]) -> Elements:
        """`rows` are one launch's, for the slot's binding."""
        row = rows[0]
        if not row.descriptors and row.state != State.BOUND:
            return Elements(statuses=bytes([_STATUSES[row.state]]))
        if not row.descriptors and not slot.length:
            return Elements(statuses=bytes([Status.UNBOUND]))
        if row.array:
            array = self._arrays.setdefault(row.array, _Array())
            if slot not in array.known:
                statuses, ranges = [*array.statuses, Status.UNWRITTEN], [*array.ranges, 0]
                array.known[slot] = _elements(slot, row.descriptors, bytes(statuses), ranges)
            return array.known[slot]
        own = bytes(_STATUSES[each.state] for each in rows)
        sizes = [NO_LIMIT if each.element == WHOLE_ARRAY else each.range for each in rows]
        return _elements(slot, row.descriptors, own, sizes)


def _elements(slot: Slot, count: int, statuses: bytes, ranges: Sequence[int]) -> Elements:
    declared = slot.length or 1
    statuses = statuses[: max(min(count, declared), 1)]
    limits = [UNLIMITED]
    if slot.uniform_bytes:
        limits = [
            Limits(size, size) if status == Status.FINE and size < slot.uniform_bytes else UNLIMITED
            for status, size in zip(statuses, ranges, strict=False)
        ]
    return _trimmed(Limits(count, count) if count < declared else UNLIMITED, statuses, limits)


def _trimmed(count: Limits, statuses: bytes, ranges: list[Limits]) -> Elements:
    while len(ranges) > 1 and ranges[-1] == ranges[-2]:
        ranges.pop()
    last = statuses[-1:]
    return Elements(count, statuses.rstrip(last) + last, tuple(ranges))


def unsettled(elements: Elements) -> Elements:
    """The program may still write them, so what is wrong with them now is only in doubt."""
    ranges = [Limits(least=each.least) for each in elements.ranges]
    return _trimmed(elements.length, elements.statuses.translate(_UNSETTLED), ranges)


def merged(launches: Collection[Elements]) -> Elements:
    """An access is then fine if it is so in each launch, and bad if it is so in each."""
    if len(launches) == 1:
        return next(iter(launches))
    length = max(len(each.statuses) for each in launches)
    columns = zip(*(e.statuses.ljust(length, e.statuses[-1:]) for e in launches), strict=True)
    length = max(len(each.ranges) for each in launches)
    ranges = zip(*(padded(each.ranges, length) for each in launches), strict=True)
    return _trimmed(
        _widest([each.length for each in launches]),
        bytes(map(_merged_status, columns)),
        list(map(_widest, ranges)),
    )


def padded(ranges: tuple[Limits, ...], length: int) -> tuple[Limits, ...]:
    return ranges + ranges[-1:] * (length - len(ranges))


def _widest(limits: Sequence[Limits]) -> Limits:
    return Limits(min(each.least for each in limits), max(each.most for each in limits))


def _merged_status(statuses: Iterable[int]) -> int:
    distinct = set(statuses)
    if len(distinct) == 1:
        return distinct.pop()
    if distinct == {Status.FINE, Status.NULL}:
        return Status.SOMETIMES_NULL
    if min(distinct) >= Status.PAST_THE_END:
        return Status.INVALID
    return Status.NULL_OR_IN_DOUBT if Status.NULL in distinct else Status.IN_DOUBT
