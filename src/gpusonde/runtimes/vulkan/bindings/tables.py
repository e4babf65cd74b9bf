"""Makes the records that tell a batch's shaders about their descriptors.

`wire/descriptor_tables.py` has their layout.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gpusonde.events.bindings import Binding, State
from gpusonde.runtimes.vulkan.bindings.launch_table import LaunchTable, Placed
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.resolved_batch import ResolvedBatch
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
from gpusonde.wire.descriptor_tables import NIBBLE_BITS, NIBBLES_PER_WORD, NO_LIMIT, Status

# What one shader is told: an entry for each of its slots.
_Record = tuple[RecordLayout, tuple[Elements, ...]]
# By the first of the launches that have one number on the device.
DescriptorRecords = dict[int, tuple[_Record, ...]]


def descriptor_records(statuses: Statuses, batch: ResolvedBatch) -> DescriptorRecords:
    """Empty if all is fine."""
    records = {
        number: list(_records(statuses, launch, batch.rows.get(number, [])))
        for number, launch in batch.launches.items()
    }
    if batch.is_held_back:
        records = {
            number: [_before_late_writes(batch.launches[number], each) for each in own]
            for number, own in records.items()
        }
    if not any(any(map(_says_anything, each)) for each in records.values()):
        return {}
    return {
        group.start: _merged_records(each for own in group for each in records.get(own, ()))
        for group in batch.groups
    }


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


class DescriptorWriter:
    """Whatever is alike is in the table only once."""

    def __init__(self, table: LaunchTable) -> None:
        self._append = table.append
        self._records: dict[_Record, int] = {}
        self._arrays: dict[tuple[Elements, bool], list[int]] = {}

    def placed(self, record: _Record) -> Placed:
        if record not in self._records:
            self._records[record] = self._add_record(*record)
        return record[0].key, self._records[record]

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
        return self._append(words)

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
            return [*head, self._append(quads), 0, length - 1]
        listed = statuses.lstrip(bytes([Status.FINE]))
        return [*head, self._append(_nibbles(listed)), len(statuses) - len(listed), len(listed) - 1]


def _inverted(limits: Limits) -> list[int]:
    return [NO_LIMIT - limits.least, NO_LIMIT - limits.most]


def _nibbles(statuses: bytes) -> bytes:
    low, high = (int.from_bytes(statuses[start::2], "little") for start in (0, 1))
    return (low | high << NIBBLE_BITS).to_bytes(-(-len(statuses) // 2), "little")
