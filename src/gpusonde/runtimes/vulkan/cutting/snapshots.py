"""One process's snapshots, from their plans until their cases have been handed over."""

import mmap
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from gpusonde.events.cuts import CutLaunch
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.cutting.planning import Plan
from gpusonde.runtimes.vulkan.cutting.refusal import RefusalError
from gpusonde.runtimes.vulkan.cutting.taking import first_missed, take
from gpusonde.runtimes.vulkan.names import result_name
from gpusonde.text import readable_size
from gpusonde.wire.control import Problem
from gpusonde.wire.snapshots import SnapshotKey, SnapshotStage, SnapshotWords

# Beyond one snapshot, which may have any size. Vulkan promises only 4,096 allocations.
_MOST_BYTES, _MOST_SNAPSHOTS = 2 << 30, 1000
# After so long a launch may be hanging, and its inputs are handed over alone.
_SLOW_SECONDS = 3


class Submission(NamedTuple):
    queue: int
    submit: int


@dataclass(eq=False)
class Snapshot:
    number: int
    plan: Plan
    is_simultaneous: bool
    memory: mmap.mmap | None = None
    obstacle: str = ""
    last_submission: Submission | None = None
    is_gone: bool = False  # in the program

    @property
    def stage(self) -> int:
        assert self.memory
        return int(SnapshotWords.from_buffer_copy(self.memory).stage)


@dataclass
class _Awaited:
    launch: int
    kernel: str
    unplanned: list[Resource]
    began: float | None = None
    has_told_of_inputs: bool = False


class Snapshots:
    """The connection's thread makes and arms them, and the collector's loop takes their cases."""

    def __init__(self, hand_over_now: Callable[[], None]) -> None:
        """`hand_over_now` returns once the loop has taken the cases that are ready."""
        self._hand_over_now = hand_over_now
        self._numbers = count(1)
        self._live: dict[int, Snapshot] = {}
        self._awaited: dict[Snapshot, _Awaited] = {}
        self._lock = threading.Lock()

    def add(self, plan: Plan, is_simultaneous: bool) -> Snapshot:
        """Raises RefusalError."""
        if not self._has_room(plan):
            self._hand_over_now()
        if not self._has_room(plan):
            limit = f"{readable_size(_MOST_BYTES)} or {_MOST_SNAPSHOTS:,} launches"
            raise RefusalError(f"its program has recorded more than {limit} at once; choose fewer")
        made = Snapshot(next(self._numbers), plan, is_simultaneous)
        with self._lock:
            self._live[made.number] = made
        return made

    def _has_room(self, plan: Plan) -> bool:
        with self._lock:
            held = {*self._live.values(), *self._awaited}
        size = plan.room.size + sum(each.plan.room.size for each in held)
        return not held or (size <= _MOST_BYTES and len(held) < _MOST_SNAPSHOTS)

    def note_made(self, key: SnapshotKey, descriptors: list[int]) -> None:
        snapshot, size = self._live[key.snapshot], self._live[key.snapshot].plan.room.size
        if key.failure > 0:
            problem = Problem(key.failure).name.lower().replace("_", " ")
            snapshot.obstacle = f"its device cannot share memory with gpusonde ({problem})"
        elif key.failure:
            cause = result_name(key.failure)
            snapshot.obstacle = (
                f"there is no room for a copy of its {readable_size(size)} ({cause})"
            )
        else:
            snapshot.obstacle = "gpusonde could not map its copy; raise ulimit -n and -v"
        for descriptor in descriptors:
            with suppress(OSError):
                snapshot.memory, snapshot.obstacle = mmap.mmap(descriptor, size), ""
            os.close(descriptor)
        if key.failure:
            self.note_gone(key)

    def note_gone(self, key: SnapshotKey) -> None:
        with self._lock:
            self._live.pop(key.snapshot).is_gone = True

    @property
    def are_taken(self) -> bool:
        return not self._awaited

    def is_awaited(self, snapshot: Snapshot) -> bool:
        """Whether a launch of it is yet to end. The case of one that has ended is handed over."""
        if snapshot in self._awaited and snapshot.stage == SnapshotStage.HAS_OUTPUTS:
            self._hand_over_now()
        return snapshot in self._awaited

    def arm(self, snapshot: Snapshot, launch: int, kernel: str, unplanned: list[Resource]) -> None:
        """`unplanned` has the buffers that the launch might reach, and that are not copied."""
        assert snapshot.memory
        with self._lock:
            snapshot.memory[: len(bytes(SnapshotWords()))] = bytes(SnapshotWords())
            self._awaited[snapshot] = _Awaited(launch, kernel, unplanned)

    def disarm(self, snapshot: Snapshot) -> tuple[int, str] | None:
        """Returns the launch and the kernel that it was awaited for."""
        with self._lock:
            awaited = self._awaited.pop(snapshot, None)
        return (awaited.launch, awaited.kernel) if awaited else None

    def ready(self, is_last_chance: bool) -> Iterator[CutLaunch]:
        for snapshot in list(self._awaited):
            with self._lock:
                found = self._ready(snapshot, is_last_chance or snapshot.is_gone)
            if found:
                yield found

    def _ready(self, snapshot: Snapshot, is_over: bool) -> CutLaunch | None:
        awaited, stage = self._awaited.get(snapshot), snapshot.stage
        if awaited is None or snapshot.memory is None:
            return None
        has_outputs = stage == SnapshotStage.HAS_OUTPUTS
        if has_outputs or is_over:
            del self._awaited[snapshot]
        elif stage != SnapshotStage.HAS_INPUTS or not _has_just_grown_slow(awaited):
            return None
        if stage == SnapshotStage.EMPTY:
            obstacle = "it never began, since the program or its device ended first"
            return CutLaunch(awaited.launch, awaited.kernel, obstacle=obstacle)
        contents = take(snapshot.plan, snapshot.memory, awaited.launch, awaited.kernel, has_outputs)
        if missed := first_missed(contents, awaited.unplanned):
            self._awaited.pop(snapshot, None)
            buffer = f"the buffer {missed.name}" if missed.name else "a buffer"
            obstacle = f"it reaches {buffer}, which had no address when the dispatch was recorded"
            return CutLaunch(awaited.launch, awaited.kernel, obstacle=obstacle)
        return CutLaunch(
            awaited.launch, awaited.kernel, contents, is_running=snapshot in self._awaited
        )


def _has_just_grown_slow(awaited: _Awaited) -> bool:
    awaited.began = awaited.began or time.monotonic()
    is_news = not awaited.has_told_of_inputs and time.monotonic() - awaited.began > _SLOW_SECONDS
    awaited.has_told_of_inputs |= is_news
    return is_news
