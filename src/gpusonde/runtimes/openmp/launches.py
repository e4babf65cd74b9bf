"""Joins the start of each target region's kernel with its end, into rows of the launches table."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpusonde.events.launches import UNKNOWN, new_launches
from gpusonde.events.notices import Code, Notice, Weight
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.launches.held import HeldLaunches
from gpusonde.runtimes.openmp.regions import Regions
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks
from gpusonde.wire.openmp import NO_DURATION

KERNEL_UNFINISHED = Code(
    "kernel_unfinished",
    Weight.PROBLEM,
    "process {process} had not returned from {launches:list} when its run or capture ended",
)
KERNEL_TIMES_MISSING = Code(
    "kernel_times_missing",
    Weight.PROBLEM,
    "the device's trace had no time for {count:count kernel} of process {process} when its run or "
    "capture ended, so the totals are too low",
)

_RUNNING = np.dtype([("launch", np.uint64), ("kernel", np.uint32), ("is_traced", bool)])


class Launches:
    """Holds a launch back until its end is known, or for a traced device, its record."""

    def __init__(
        self, context: RunContext, process: int, devices: Devices, stacks: Stacks, regions: Regions
    ) -> None:
        self._context = context
        self._process = process
        self._devices = devices
        self._stacks = stacks
        self._regions = regions
        self._queues: dict[int, int] = {}
        self.start_again()

    def start_again(self) -> None:
        self._held = HeldLaunches()
        # There is at most one for each thread, unless events were lost.
        self._running = np.zeros(0, _RUNNING)

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        if group := groups.get("launch"):
            self._hold(group, sink)
        if group := groups.get("kernel"):
            self._note_returns(group, sink)
        if group := groups.get("kernel_traced"):
            self._stop_running(group["launch"])
            self._set_times(group["launch"], group["start"], group["elapsed"])
            self._held.release(group["launch"], sink)
        self._held.release_overdue(sink)

    def finish(self, sink: Sink) -> None:
        self._held.release_all(sink)

    def gaps(self) -> Iterator[Notice]:
        unfinished = []
        for launch, number, _ in sorted(self._running.tolist()):
            kernel = self._context.kernels.by_number.get(number)
            unfinished.append(f"{kernel.name if kernel else 'a kernel'} (launch {launch})")
        if unfinished:
            yield KERNEL_UNFINISHED(process=self._process, launches=unfinished)
        if self._held.untimed:
            yield KERNEL_TIMES_MISSING(process=self._process, count=self._held.untimed)

    def _hold(self, group: Group, sink: Sink) -> None:
        rows, running = new_launches(len(group)), np.zeros(len(group), _RUNNING)
        origin = self._devices.origin(group)
        rows["process"], rows["submitted"] = self._process, origin["time_ns"]
        rows["device"], rows["launch"] = origin["device"], group["launch"]
        rows["command"], rows["queue"] = b"target", self._queues_of(group)
        # 0 teams leaves the number to the runtime.
        rows["x"] = np.where(group["teams"] > 0, group["teams"].astype(np.int64), UNKNOWN)
        rows["y"] = rows["z"] = 1
        rows["stack"] = self._stacks.callers(group, sink)
        kernels, choice = self._regions.kernels(rows["stack"], sink)
        rows["kernel"] = np.array([each.number if each else 0 for each in kernels])[choice]
        running["launch"], running["kernel"] = rows["launch"], rows["kernel"]
        running["is_traced"] = group["traced"]

        kept = np.flatnonzero(self._devices.numbers(group) >= 0)
        if len(kept):
            rows = rows[kept[np.argsort(rows["launch"][kept], kind="stable")]]
            self._held.hold(int(rows["launch"][0]), int(rows["launch"][-1]), lambda: rows)
            self._running = np.concatenate([self._running, running[kept]])

    def _queues_of(self, group: Group) -> Array:
        """OMPT shows no queues, so each thread that launches counts as one."""
        threads, firsts, choice = np.unique(
            group.head["thread"], return_index=True, return_inverse=True
        )
        for thread in threads[np.argsort(firsts)].tolist():
            self._queues.setdefault(thread, len(self._queues))
        return np.array([self._queues[thread] for thread in threads.tolist()])[choice]

    def _note_returns(self, group: Group, sink: Sink) -> None:
        launches, durations = group["launch"], group["duration"]
        is_traced = np.isin(launches, self._running["launch"][self._running["is_traced"]])
        self._stop_running(launches)
        self._held.await_times(launches[is_traced])
        if self._context.selection.timing:
            has_time = (durations != NO_DURATION) & ~is_traced
            starts = group.head["time"] - durations
            self._set_times(launches[has_time], starts[has_time], durations[has_time])
        self._held.release(launches[~is_traced], sink)

    def _stop_running(self, launches: Array) -> None:
        self._running = self._running[~np.isin(self._running["launch"], launches)]

    def _set_times(self, launches: Array, starts: Array, durations: Array) -> None:
        starts = starts.astype(np.int64) + self._context.clock_offset
        self._held.set_times(launches, starts, durations)
