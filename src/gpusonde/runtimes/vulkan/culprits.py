"""Names the work that a device has not finished: while the program waits, and at its end."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel, origin_text
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.launches.history import LaunchHistory
from gpusonde.runtimes.launches.unfinished import MOST_NAMED_KERNELS, SECOND, patience
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan import codes
from gpusonde.runtimes.vulkan.codes import Activity
from gpusonde.runtimes.vulkan.progress import Batch, Progress
from gpusonde.wire.ring import IN_RENDER_PASS


@dataclass
class _Compilation:
    since: int
    kernels: list[int] = field(default_factory=list)  # the probe's ids
    is_reported: bool = False


class Culprits:
    def __init__(
        self,
        link: ProcessLink,
        progress: Progress,
        history: LaunchHistory,
        context: RunContext,
    ) -> None:
        self._link = link
        self._progress = progress
        self._history = history
        self._kernels = context.kernels.by_number
        self._wanted = context.launch_filter
        self._is_numbered = context.selection.numbers
        self._compiling: dict[int, _Compilation] = {}  # by thread
        self._announced: set[str] = set()
        self._last_begun: dict[str, Any] = {}
        self._reports = 0
        self._reported: dict[str, Any] = {}
        self._seen: dict[str, Any] = {}
        self._seen_since = 0

    def note_compiling(self, group: Group) -> None:
        columns = (group.head["thread"], group["kernel"], group.head["time"])
        for thread, kernel, since in zip(*(each.tolist() for each in columns), strict=True):
            if kernel:
                self._compiling.setdefault(thread, _Compilation(since)).kernels.append(kernel)
            else:
                self._compiling.pop(thread, None)

    def may_be_compiling(self) -> list[Kernel]:
        """Those in a call that makes pipelines, and those at their first launch, since some
        drivers compile only then."""
        ids = [kernel for each in self._compiling.values() for kernel in each.kernels]
        found = [kernel for kernel in map(self._link.kernels.find, ids) if kernel]
        return found + [self._kernels[number] for number in self._about_to_start()]

    def _about_to_start(self) -> list[int]:
        batches = self._progress.unfinished()
        begun = self._begun(batches)
        if begun.get("activity") == Activity.RUNNING.value:
            return []
        if begun.get("activity") == Activity.NOT_STARTED.value:
            return [self._history.origin(begun["launch"]).kernel]
        rings = (each for device in self._link.counters.values() for each in device)
        last_run = 0 if begun else max((each.running for each in rings), default=0)
        launched = self._history.launched
        # The device has yet to come to the launches after the one that it has begun.
        reached = self._history.kernels_at(begun["launch"]) if begun else launched.keys()
        return [
            number
            for number, first in launched.items()
            if number in reached
            and first > last_run
            and self._wanted.keeps_kernel(self._kernels[number])
            and any(first in batch.launches for batch in batches)
        ]

    def describe(self, batches: Sequence[Batch]) -> dict[str, Any]:
        """The fields of a notice about some unfinished batches, the oldest first."""
        numbers = dict.fromkeys(
            number
            for batch in batches
            for submitted in self._history.between(batch.launches.start, batch.launches.stop)
            for number in submitted.commands.kernels
        )
        return {
            "process": self._link.process,
            "submits": [batches[0].submit, batches[-1].submit],
            "kernels": [self._kernels[number].name for number in numbers][:MOST_NAMED_KERNELS],
            "kernel_count": len(numbers),
            "is_numbered": self._is_numbered,
            **self._begun(batches),
        }

    def _begun(self, batches: Sequence[Batch]) -> dict[str, Any]:
        """Which launch the device had reached, by the words that its shaders read."""
        for batch in batches:
            rings = self._link.counters.get(batch.device)
            if not rings:
                continue
            # Only the oldest is known to every command buffer.
            banks = (each.launch for each in rings[0].banks)
            markers = ((each.base + each.offset + each.ordinal) & each.mask for each in banks)
            marker = max((e for e in markers if e & ~IN_RENDER_PASS in batch.launches), default=0)
            origin = self._history.origin(marker)
            if not (marker and any(origin)):
                continue
            activity = Activity.BEGUN
            if any(counters.running == marker for counters in rings):
                activity = Activity.RUNNING
            elif origin.kernel and not marker & IN_RENDER_PASS:
                activity = self._activity_before_running(self._kernels[origin.kernel])
            return {
                "launch": origin.launch or origin.render_pass,
                "kernel": self._kernels[origin.kernel].name if origin.kernel else "",
                "begun": origin_text(origin, self._kernels),
                "activity": activity.value,
            }
        return {}

    def _activity_before_running(self, kernel: Kernel) -> Activity:
        # Only an instrumented compute shader says that it has started.
        would_say = self._link.kernels.is_instrumented_compute(kernel)
        is_wanted = self._wanted.keeps_kernel(kernel)
        return Activity.NOT_STARTED if would_say and is_wanted else Activity.BEGUN

    def newly_compiling(self) -> Iterator[str]:
        """Each kernel that has held the driver up for a while, once."""
        now = time.monotonic_ns()
        slow = (each.kernels[0] for each in self._compiling.values() if now - each.since > SECOND)
        found = [each.name for each in map(self._link.kernels.find, slow) if each]
        # Some drivers compile at the first launch. One that was not started at two looks is such.
        begun = self._begun(self._progress.unfinished())
        if begun == self._last_begun and begun.get("activity") == Activity.NOT_STARTED.value:
            found.append(begun["kernel"])
        self._last_begun = begun
        for name in found:
            if name not in self._announced:
                self._announced.add(name)
                yield name

    def slow_work(self) -> Iterator[Notice]:
        now = time.monotonic_ns()
        longest = patience(self._reports)
        for call in self._compiling.values():
            is_due = now - call.since > longest and not call.is_reported
            if is_due and (found := self._link.kernels.find(call.kernels[0])):
                call.is_reported = True
                self._reports += 1
                seconds = (now - call.since) // SECOND
                yield codes.STILL_COMPILING(
                    process=self._link.process, kernel=found.name, seconds=seconds
                )
        awaited = next((e for e in self._progress.pending() if _is_awaited(e, now)), None)
        if awaited is None:
            return
        batches = [
            each
            for each in self._progress.unfinished()
            if each.device == awaited.device and each.number <= awaited.number
        ]
        if not batches:
            return
        fields = self.describe(batches)
        if fields != self._seen:
            self._seen, self._seen_since = fields, now
        # Of one wait, more is said only once the device has stuck at something else.
        is_first = fields["submits"] != self._reported.get("submits")
        since = awaited.time if is_first else self._seen_since
        if fields != self._reported and now - since > longest:
            self._reported = fields
            self._reports += 1
            yield codes.STILL_WAITING(seconds=(now - awaited.time) // SECOND, **fields)


def _is_awaited(batch: Batch, now: int) -> bool:
    """A wait that has only just begun may be for work that ended long ago."""
    return batch.awaited_since + SECOND < now < batch.awaited_until
