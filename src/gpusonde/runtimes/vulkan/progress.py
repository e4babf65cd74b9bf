"""Which submitted work has finished, as far as the program's own waits show.

A queue finishes its batches in order. A batch that has finished shows that those which it waited
for have too, on whatever queue. This works row by row, since a submit takes a driver far longer.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from gpusonde.runtimes.launches.unfinished import POLL_GAP, forget_middle
from gpusonde.runtimes.records import Group, in_order

_MOST_PENDING = 4096
_FOR_EVER = 1 << 64
# A semaphore and a value, which means nothing for a binary one.
_Point = tuple[int, int]


@dataclass
class Batch:
    number: int = 0  # from 1 in each process, in the order of submission
    device: int = 0
    queue: int = 0
    submit: int = 0
    launches: range = range(0)
    banks: int = 1  # a bit for each bank of launch words that it uses
    time: int = 0
    awaits: list[_Point] = field(default_factory=list)
    signals: list[_Point] = field(default_factory=list)
    fence: int = 0
    # Those of batches after it on its queue that have been forgotten.
    later_fences: set[int] = field(default_factory=set)
    # For each queue, the last batch there that semaphores put before this one.
    follows: dict[int, int] = field(default_factory=dict)
    # When the program began to wait for it, and when that wait runs out.
    awaited_since: int = 0
    awaited_until: int = 0


_Test = Callable[[Batch], bool]


class _DeviceProgress:
    def __init__(self) -> None:
        self.pending: defaultdict[int, list[Batch]] = defaultdict(list)
        self.upcoming: defaultdict[int, Batch] = defaultdict(Batch)
        self.timelines: set[int] = set()

    def batches(self) -> Iterator[Batch]:
        for batches in self.pending.values():
            yield from batches

    def add(self, batch: Batch) -> None:
        batches = self.pending[batch.queue]
        batches.append(batch)
        if forgotten := forget_middle(batches, _MOST_PENDING):
            before = next(e for e in reversed(batches) if e.number < forgotten[0].number)
            for each in forgotten:
                before.later_fences |= {each.fence, *each.later_fences}

    def finish(self, is_done: _Test) -> None:
        tests = [is_done]
        while tests:
            test = tests.pop()
            for batches in self.pending.values():
                last = max((each.number for each in batches if test(each)), default=0)
                while batches and batches[0].number <= last:
                    batch = batches.pop(0)
                    tests += [self.signaller(point, batch.number) for point in batch.awaits]

    def signaller(self, point: _Point, before: int) -> _Test:
        """The test for batches that have ended once a semaphore has reached that point."""
        semaphore, reached = point
        if semaphore in self.timelines:
            return lambda batch: any(s == semaphore and v <= reached for s, v in batch.signals)
        return lambda batch: batch.number < before and semaphore in dict(batch.signals)

    def unordered_with(self, batch: Batch) -> list[Batch]:
        """Those on other queues that may use a bank while a new batch does, if either launches."""
        others = [each for queue, each in self.pending.items() if queue != batch.queue and each]
        if not others:
            return []
        earlier = self.pending[batch.queue][-1:]
        for point in batch.awaits:
            earlier += filter(self.signaller(point, batch.number), self.batches())
        for each in earlier:
            for queue, number in (*each.follows.items(), (each.queue, each.number)):
                batch.follows[queue] = max(batch.follows.get(queue, 0), number)
        return [
            each
            for batches in others
            for each in batches
            if (each.launches or batch.launches)
            and each.banks & batch.banks
            and each.number > batch.follows.get(each.queue, 0)
        ]


class Progress:
    def __init__(self, on_overlap: Callable[[list[Batch]], None] | None) -> None:
        """`on_overlap` gets batches that may run at once, with one bank."""
        self._devices: defaultdict[int, _DeviceProgress] = defaultdict(_DeviceProgress)
        self.batches = 0
        self._on_overlap = on_overlap
        self._key = self._time = 0  # of the event in hand
        self._handlers: dict[str, Callable[..., None]] = {
            "semaphore": self._semaphore,
            "batch_awaits": self._awaits,
            "batch_signals": self._signals,
            "batch": self._batch,
            "awaiting_fence": self._awaiting_fence,
            "awaiting_semaphore": self._awaiting_semaphore,
            "awaiting_idle": self._awaiting_idle,
            "fence_given_up": self._fence_given_up,
            "fence_reached": self._fence_reached,
            "semaphore_reached": self._semaphore_reached,
            "idle": self._idle,
        }

    def advance(self, groups: Mapping[str, Group]) -> None:
        for name, device, time, fields in in_order(groups, self._handlers):
            self._key, self._time = device, time
            self._handlers[name](self._devices[device], *fields)

    def pending(self) -> Iterator[Batch]:
        for device in self._devices.values():
            yield from device.batches()

    def unfinished(self) -> list[Batch]:
        """Those with launches, the oldest first."""
        return sorted((e for e in self.pending() if e.launches), key=lambda batch: batch.number)

    def abandon(self, device: int) -> None:
        self._devices[device].pending.clear()

    def _semaphore(self, device: _DeviceProgress, semaphore: int, is_timeline: int) -> None:
        if is_timeline:
            device.timelines.add(semaphore)
        else:
            device.timelines.discard(semaphore)

    def _awaits(self, device: _DeviceProgress, queue: int, semaphore: int, value: int) -> None:
        device.upcoming[queue].awaits.append((semaphore, value))

    def _signals(self, device: _DeviceProgress, queue: int, semaphore: int, value: int) -> None:
        device.upcoming[queue].signals.append((semaphore, value))

    def _batch(self, device: _DeviceProgress, queue: int, count: int, *fields: int) -> None:
        fence, submit, first, _, _, banks = fields
        if fence:
            # A fence may be submitted again only once it has been reached.
            self._fence_reached(device, fence)
        self.batches += 1
        batch = device.upcoming.pop(queue, Batch())
        batch.number, batch.device, batch.queue = self.batches, self._key, queue
        batch.submit, batch.fence, batch.time = submit, fence, self._time
        batch.launches, batch.banks = range(first, first + count), banks
        if self._on_overlap and (others := device.unordered_with(batch)):
            self._on_overlap([*others, batch])
        device.add(batch)

    def _await(self, batch: Batch | None, timeout: int) -> None:
        if batch:
            if self._time > batch.awaited_until:
                batch.awaited_since = self._time
            until = self._time + timeout + POLL_GAP
            batch.awaited_until = max(batch.awaited_until, until)

    def _awaiting_fence(self, device: _DeviceProgress, fence: int, timeout: int) -> None:
        self._await(next((each for each in device.batches() if each.fence == fence), None), timeout)

    def _awaiting_semaphore(
        self, device: _DeviceProgress, semaphore: int, value: int, timeout: int
    ) -> None:
        def reaches(batch: Batch) -> bool:
            return any(s == semaphore and v >= value for s, v in batch.signals)

        self._await(next(filter(reaches, device.batches()), None), timeout)

    def _awaiting_idle(self, device: _DeviceProgress, queue: int) -> None:
        for each, batches in device.pending.items():
            if batches and queue in (0, each):
                self._await(batches[-1], _FOR_EVER)

    def _fence_given_up(self, device: _DeviceProgress, fence: int) -> None:
        for batch in device.batches():
            if batch.fence == fence:
                batch.awaited_until = 0

    def _fence_reached(self, device: _DeviceProgress, fence: int) -> None:
        device.finish(lambda batch: batch.fence == fence or fence in batch.later_fences)

    def _semaphore_reached(self, device: _DeviceProgress, semaphore: int, value: int) -> None:
        device.finish(device.signaller((semaphore, value), self.batches + 1))
        for batch in device.batches():
            # A wait for a value that was reached long ago may have been taken for one for this.
            if semaphore in dict(batch.signals):
                batch.awaited_until = 0

    def _idle(self, device: _DeviceProgress, queue: int) -> None:
        """With no queue, it is the whole device."""
        if not queue:
            device.pending.clear()
        elif batches := device.pending.get(queue):
            last = batches[-1]
            device.finish(lambda batch: batch is last)
