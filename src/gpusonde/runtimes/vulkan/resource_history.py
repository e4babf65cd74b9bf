"""What findings say of one process's buffers and images, from the layer's events."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from gpusonde.events.sink import Sink
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks
from gpusonde.runtimes.vulkan.objects import Objects, named_keys
from gpusonde.runtimes.vulkan.selection import OBJECTS

_KINDS = ("buffer", "image", "structure")
# A descriptor or an address may outlive its resource by any time, so this is a compromise.
_MOST_DESTROYED = 1 << 15
_NEVER = 1 << 63
# An address is taken for a buffer's up to its own size past its end, and at least this far.
_LEAST_OVERRUN = 1 << 16


@dataclass(slots=True)
class KnownResource:
    number: int
    device: int
    size: int
    stack: int
    created: int  # on the probe's clock
    destroyed: int = _NEVER
    name: bytes = b""
    address: int = 0
    block: int = 0
    block_offset: int = 0

    @property
    def end_address(self) -> int:
        return self.address + self.size


class ResourceHistory:
    def __init__(self, objects: Objects, stacks: Stacks, devices: Devices) -> None:
        self.by_number: dict[int, KnownResource] = {}
        self._objects = objects
        self._stacks = stacks
        self._devices = devices
        self._destroyed: deque[int] = deque()

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        for kind in _KINDS:
            if group := groups.get(OBJECTS[kind][2]):
                self._add(group, kind, sink)
        if group := groups.get("name"):
            numbers = self._objects.facts_at(group.rows, named_keys(group))["serial"]
            for number, name in zip(numbers.tolist(), group.text, strict=True):
                if known := self.by_number.get(number):
                    known.name = name
        if group := groups.get("buffer_address"):
            for known, address in self._with(group, "buffer", group["address"].tolist()):
                known.address = address
        if group := groups.get("bind_buffer"):
            self._note_memory(group.select(np.flatnonzero(group["is_sparse"] == 0)))
        for kind in _KINDS:
            if group := groups.get(OBJECTS[kind][3]):
                for known, time in self._with(group, kind, group.head["time"].tolist()):
                    self._end(known, time)
        if group := groups.get("device_destroyed"):
            self._end_leaked(group)
        while len(self._destroyed) > _MOST_DESTROYED:
            del self.by_number[self._destroyed.popleft()]

    def _add(self, group: Group, kind: str, sink: Sink) -> None:
        facts = self._objects.facts(group, kind)
        columns = (
            *(facts["serial"], self._devices.numbers(group), facts["size"]),
            *(self._stacks.numbers(group, sink), group.head["time"]),
        )
        for row in zip(*(each.tolist() for each in columns), strict=True):
            self.by_number[row[0]] = KnownResource(*row)

    def _with(self, group: Group, kind: str, values: list[int]) -> list[tuple[KnownResource, int]]:
        """Each event's resource, if it is known, with the event's value."""
        found = map(self.by_number.get, self._objects.facts(group, kind)["serial"].tolist())
        return [(known, value) for known, value in zip(found, values, strict=True) if known]

    def _note_memory(self, bound: Group) -> None:
        blocks, offsets = self._objects.facts(bound, "memory")["serial"], bound["offset"]
        for known, row in self._with(bound, "buffer", list(range(len(bound)))):
            known.block, known.block_offset = int(blocks[row]), int(offsets[row])

    def _end(self, known: KnownResource, time: int) -> None:
        if known.destroyed == _NEVER:
            known.destroyed = time
            self._destroyed.append(known.number)

    def _end_leaked(self, ended: Group) -> None:
        devices, times = self._devices.numbers(ended).tolist(), ended.head["time"].tolist()
        ends = dict(zip(devices, times, strict=True))
        for known in self.by_number.values():
            if known.device in ends:
                self._end(known, ends[known.device])

    def at_address(
        self, address: int, device: int, time: int, pushed: Collection[int]
    ) -> KnownResource | None:
        """The buffer that a launch of that time most likely meant.

        `pushed` are the numbers of those that its push constants point into.
        """
        before = [
            each
            for each in self.by_number.values()
            if each.device == device and each.created <= time and 0 < each.address <= address
        ]
        live = [each for each in before if each.destroyed > time]
        if holders := [each for each in live if address < each.end_address]:
            # They alias, so each is right.
            return min(holders, key=lambda each: (each.number not in pushed, each.size))
        near = [e for e in live if address - e.end_address < max(e.size, _LEAST_OVERRUN)]
        by_end = attrgetter("end_address")
        if given := [each for each in near if each.number in pushed]:
            return max(given, key=by_end)
        if former := [each for each in before if address < each.end_address]:
            return max(former, key=attrgetter("destroyed"))
        return max(near, key=by_end, default=None)
