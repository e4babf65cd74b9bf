"""Rows of the launches table, each held back until its stopwatch has been read."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gpusonde.events.launches import UNKNOWN, new_launches
from gpusonde.events.origins import Kernel
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launches.held import HeldLaunches
from gpusonde.runtimes.level_zero.kernels import Size
from gpusonde.runtimes.level_zero.names import COMMANDS

# How far the device's clock may be from the host's, where they were compared a moment before.
_CLOCK_SLACK_NANOSECONDS = 1_000_000


class Command(NamedTuple):
    """A launch as it was added to a list."""

    kernel: Kernel
    command: int
    groups: Size | None
    group_size: Size | None
    stack: int
    stopwatch: int


class Clock(NamedTuple):
    """A device's, with one reading of it and the host's time at that reading."""

    ticks_per_second: int
    bits: int
    ticks: int = 0
    time: int = 0

    def nanoseconds(self, start: int, end: int) -> int:
        return (end - start) % (1 << self.bits) * 1_000_000_000 // self.ticks_per_second

    def time_of(self, ticks: int) -> int:
        """The counter wraps, so this is the moment that is nearest to the reading."""
        since = self.nanoseconds(self.ticks, ticks)
        before = self.nanoseconds(ticks, self.ticks)
        return self.time + (since if since <= before else -before)


class Launch(NamedTuple):
    command: Command
    number: int
    device: int
    queue: int
    submit: int
    submitted: int
    clock: Clock | None


class LaunchRows:
    def __init__(self, process: int, is_timed: bool) -> None:
        self._process = process
        self._is_timed = is_timed
        self.start_again()

    def start_again(self) -> None:
        self.held = HeldLaunches()
        self._running: dict[int, Launch] = {}  # by stopwatch
        # What `send` has yet to pass on. A time is a launch's number, start and duration.
        self._new: list[Launch] = []
        self._times: list[tuple[int, int, int]] = []
        self._ended: list[int] = []

    def add(self, launch: Launch) -> None:
        self._new.append(launch)
        stopwatch = launch.command.stopwatch
        self.overwrite(stopwatch)
        if stopwatch:
            self._running[stopwatch] = launch
        else:
            self._ended.append(launch.number)

    def overwrite(self, stopwatch: int) -> None:
        """Another command signals the event, so a launch that is still unread gets no time."""
        if earlier := self._running.pop(stopwatch, None):
            self._ended.append(earlier.number)

    def time(self, stopwatch: int, start: int, end: int) -> None:
        launch = self._running.get(stopwatch)
        if launch is None:
            return
        if clock := launch.clock:
            started = clock.time_of(start)
            if started < launch.submitted - _CLOCK_SLACK_NANOSECONDS:
                # The event still has the timestamps of its last use.
                return
            self._times.append((launch.number, started, clock.nanoseconds(start, end)))
        self._ended.append(self._running.pop(stopwatch).number)

    def send(self, sink: Sink) -> None:
        if new := self._new:
            self.held.hold(new[0].number, new[-1].number, partial(self._rows, new))
            if self._is_timed:
                self.held.await_times(np.array([each.number for each in new], np.uint64))
        if self._times:
            self.held.set_times(*np.array(self._times, np.uint64).T)
        self.held.release(np.array(self._ended, np.uint64), sink)
        self._new, self._times, self._ended = [], [], []
        if len(overdue := self.held.release_overdue(sink)):
            last = int(overdue[-1])
            self._running = {key: each for key, each in self._running.items() if each.number > last}

    def _rows(self, launches: Sequence[Launch]) -> Array:
        rows = new_launches(len(launches))
        rows["process"] = self._process
        rows["launch"] = [each.number for each in launches]
        for name in ("device", "queue", "submit", "submitted"):
            rows[name] = [getattr(each, name) for each in launches]
        commands = [each.command for each in launches]
        rows["kernel"] = [each.kernel.number for each in commands]
        rows["command"] = [COMMANDS[each.command].encode() for each in commands]
        rows["stack"] = [each.stack for each in commands]
        sizes = [each.groups or (UNKNOWN, 0, 0) for each in commands]
        rows["x"], rows["y"], rows["z"] = zip(*sizes, strict=True)
        return rows
