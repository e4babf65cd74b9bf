"""Which launches have not been seen to end, as far as the program's own waits show.

Each queue is taken to run in order. An immediate list is a queue.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from gpusonde.runtimes.launches.unfinished import MOST_NAMED_KERNELS, forget_middle
from gpusonde.wire.level_zero import Awaited

_MOST_PENDING = 1 << 14
_MOST_SIGNALS = 1 << 16


@dataclass
class Queue:
    number: int  # from 0, in the order of first use
    # The number and the kernel of each launch, the oldest first.
    pending: list[tuple[int, str]] = field(default_factory=list)

    def add(self, launch: int, kernel: str) -> None:
        self.pending.append((launch, kernel))
        forget_middle(self.pending, _MOST_PENDING)


class Queues:
    def __init__(self) -> None:
        self._queues: dict[int, Queue] = {}
        self._count = 0
        # By event or fence: its queue, and the last launch that comes before it there.
        self._signals: dict[int, tuple[Queue, int]] = {}

    def use(self, handle: int) -> Queue:
        if handle not in self._queues:
            self._queues[handle] = Queue(self._count)
            self._count += 1
        return self._queues[handle]

    def forget(self, handle: int) -> None:
        self._queues.pop(handle, None)

    def will_signal(self, handle: int, signal: int, last_launch: int) -> None:
        self._signals.pop(signal, None)
        if queue := self._queues.get(handle):
            self._signals[signal] = queue, last_launch
        if len(self._signals) > _MOST_SIGNALS:
            self._signals = dict(list(self._signals.items())[_MOST_SIGNALS // 2 :])

    def reach(self, awaited: int, handle: int) -> None:
        if awaited == Awaited.DEVICE:
            for each in self._queues.values():
                each.pending.clear()
        elif awaited in (Awaited.QUEUE, Awaited.LIST):
            if queue := self._queues.get(handle):
                queue.pending.clear()
        elif handle in self._signals:
            queue, last_launch = self._signals.pop(handle)
            del queue.pending[: bisect_right(queue.pending, last_launch, key=itemgetter(0))]

    def pending(self, handle: int) -> list[tuple[int, str]]:
        return list(self._queues[handle].pending) if handle in self._queues else []

    def unfinished(self, handle: int) -> list[tuple[int, str]]:
        """The launches that a wait for this queue, event or fence may be for, the oldest first."""
        launches = self.pending(handle)
        if handle in self._signals:
            queue, last_launch = self._signals[handle]
            launches = [each for each in queue.pending if each[0] <= last_launch]
        # Otherwise it may wait, through events, for any other queue.
        return launches or sorted(e for queue in self._queues.values() for e in queue.pending)


def describe(launches: list[tuple[int, str]]) -> dict[str, Any]:
    """The fields of a notice about these."""
    kernels = list(dict.fromkeys(name for _, name in launches))[:MOST_NAMED_KERNELS]
    return {"kernels": kernels, "first": launches[0][0] if launches else 0, "count": len(launches)}
