"""Makes the table that tells a batch's shaders about their descriptors.

`wire/descriptor_tables.py` has its layout.
"""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from gpusonde.events.bindings import Binding, State
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.statuses import (
    ALL_FINE,
    UNLIMITED,
    Elements,
    Limits,
    Statuses,
    merged,
    padded,
    unsettled,
)
from gpusonde.spirv.analysis.descriptor_slots import RecordLayout, Slot
from gpusonde.wire.descriptor_tables import (
    LONGEST_INDEX,
    NIBBLE_BITS,
    NIBBLES_PER_WORD,
    NO_LIMIT,
    TABLE_DIRECTORY,
    TABLE_PLACE_BITS,
    TABLE_WORDS,
    Status,
)
from gpusonde.wire.ring import WORD_BYTES

_QUAD_WORDS = 4
# What one shader is told: an entry for each of its slots.
_Record = tuple[RecordLayout, tuple[Elements, ...]]


class NoRoomError(Exception):
    pass


def make_table(
    statuses: Statuses,
    first: int,
    launches: dict[int, RecordedLaunch],
    rows: Iterable[Binding],
    shared: Iterable[range],
    is_held_back: bool,
) -> bytes:
    """Empty if all is fine. `launches` are by number. Each of `shared` has one on the device."""
    rows_of = {number: list(own) for number, own in groupby(rows, attrgetter("launch"))}
    records = {
        number: list(_records(statuses, launch, rows_of.get(number, [])))
        for number, launch in launches.items()
    }
    if is_held_back:
        records = {
            number: [_before_late_writes(launches[number], each) for each in own]
            for number, own in records.items()
        }
    if not any(any(map(_says_anything, each)) for each in records.values()):
        return b""
    # A pass that is suspended and resumed comes again, longer.
    ends = {each.start: each.stop for each in sorted(shared, key=len)}
    count = max(max(launches) + 1, *ends.values(), 0) - first
    table, number = _Table(count), first
    while number < first + count:
        end = max(ends.get(number, 0), number + 1)
        together = (each for own in range(number, end) for each in records.get(own, ()))
        table.add_launch(number - first, _merged_records(together))
        number = end
    return table.words.tobytes()


def _records(statuses: Statuses, launch: RecordedLaunch, rows: list[Binding]) -> Iterator[_Record]:
    # The device may bind others for the commands that it generates, which is a gap already.
    by_place = defaultdict(list)
    for row in () if launch.is_generated else rows:
        by_place[row.set, row.binding].append(row)
    for layout in launch.uses.records:
        own = ((slot, by_place.get(slot[:2])) for slot in layout.slots)
        yield (
            layout,
            tuple(
                ALL_FINE if _is_plain(slot, e) else statuses.of(slot, e or ()) for slot, e in own
            ),
        )


def _before_late_writes(launch: RecordedLaunch, record: _Record) -> _Record:
    """Until a submit can start, the host may write the bindings whose flags allow that."""
    layout, slots = record
    return layout, tuple(
        unsettled(elements) if launch.allows_late_writes(slot.set, slot.binding) else elements
        for slot, elements in zip(layout.slots, slots, strict=True)
    )


def _is_plain(slot: Slot, rows: list[Binding] | None) -> bool:
    """The quick answer for most descriptors. A slot that has no rows is not used."""
    if not rows:
        return True
    row = rows[0]
    is_single = row.descriptors == 1 and not slot.length and not row.array
    return is_single and row.state == State.BOUND and row.range >= slot.uniform_bytes


def _says_anything(record: _Record) -> bool:
    return record[1].count(ALL_FINE) < len(record[1])


def _merged_records(records: Iterable[_Record]) -> tuple[_Record, ...]:
    by_shader = defaultdict(set)
    for layout, slots in records:
        by_shader[layout].add(slots)
    every = (
        (layout, tuple(merged(set(each)) for each in zip(*variants, strict=True)))
        for layout, variants in by_shader.items()
    )
    return tuple(filter(_says_anything, every))


class _Table:
    """Whatever is alike is in it only once."""

    def __init__(self, launch_count: int) -> None:
        self.words = array("I", bytes(TABLE_DIRECTORY * WORD_BYTES))
        self._append(bytes(launch_count * WORD_BYTES))
        self._indexes: dict[tuple[_Record, ...], int] = {(): 0}
        self._records: dict[_Record, int] = {}
        self._arrays: dict[tuple[Elements, bool], list[int]] = {}

    def add_launch(self, place: int, records: tuple[_Record, ...]) -> None:
        if records not in self._indexes:
            self._indexes[records] = self._add_index(records)
        self.words[TABLE_DIRECTORY + place] = self._indexes[records]

    def _append(self, data: bytes | array) -> int:  # type: ignore[type-arg]
        """Returns its place, which is that of a quad."""
        place, data = len(self.words), bytes(data)
        self.words.frombytes(data + bytes(-len(data) % (_QUAD_WORDS * WORD_BYTES)))
        if len(self.words) > TABLE_WORDS:
            raise NoRoomError
        return place

    def _add_index(self, records: Sequence[_Record]) -> int:
        length = _length_without_collisions([layout.key for layout, _ in records])
        index = array("I", bytes(length * WORD_BYTES))
        for record in records:
            if record not in self._records:
                self._records[record] = self._add_record(*record)
            index[record[0].key % length] = self._records[record]
        return (length - 1) << TABLE_PLACE_BITS | self._append(index)

    def _add_record(self, layout: RecordLayout, slots: Sequence[Elements]) -> int:
        words = [layout.key] + [0] * (layout.size - 1)
        for slot, elements in zip(layout.slots, slots, strict=True):
            if slot.length:
                key = elements, bool(slot.uniform_bytes)
                if key not in self._arrays:
                    self._arrays[key] = self._add_array(*key)
                own = self._arrays[key]
            else:
                word, nibble = divmod(layout.nibbles[slot], NIBBLES_PER_WORD)
                words[word] |= elements.statuses[0] << nibble * NIBBLE_BITS
                own = _inverted(elements.ranges[0])
            if places := layout.words.get(slot):
                words[places.start : places.stop] = own
        return self._append(array("I", words))

    def _add_array(self, elements: Elements, has_ranges: bool) -> list[int]:
        """Adds its list, and returns its `ArrayWords`."""
        count, statuses, ranges = elements
        head = [*_inverted(count), max(statuses.find(Status.FINE), 0)]
        if elements._replace(length=UNLIMITED) == ALL_FINE:
            return [*head, 0, 0, 0]
        if has_ranges:
            length = max(len(statuses), len(ranges))
            entries = zip(
                statuses.ljust(length, statuses[-1:]), padded(ranges, length), strict=True
            )
            quads = [word for status, each in entries for word in (status, *_inverted(each), 0)]
            return [*head, self._append(array("I", quads)), 0, length - 1]
        listed = statuses.lstrip(bytes([Status.FINE]))
        return [*head, self._append(_nibbles(listed)), len(statuses) - len(listed), len(listed) - 1]


def _inverted(limits: Limits) -> list[int]:
    return [NO_LIMIT - limits.least, NO_LIMIT - limits.most]


def _nibbles(statuses: bytes) -> bytes:
    low, high = (int.from_bytes(statuses[start::2], "little") for start in (0, 1))
    return (low | high << NIBBLE_BITS).to_bytes(-(-len(statuses) // 2), "little")


def _length_without_collisions(keys: Collection[int]) -> int:
    """So that a shader finds its record with no loop."""
    for length in range(len(keys), LONGEST_INDEX + 1):
        if len({key % length for key in keys}) == len(keys):
            return length
    raise NoRoomError
