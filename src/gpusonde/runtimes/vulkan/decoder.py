"""One process's host events, as devices, memory rows and log rows."""

from collections.abc import Iterator, Mapping

from gpusonde.events.hazards import CountedHazard
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Limit
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import HAZARDS
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.event_decoder import EventDecoder
from gpusonde.runtimes.memory_rows import send_memory
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan import codes
from gpusonde.runtimes.vulkan.culprits import Culprits
from gpusonde.runtimes.vulkan.digest_rows import DigestRows
from gpusonde.runtimes.vulkan.kernels import KernelHandles
from gpusonde.runtimes.vulkan.labels import Labels
from gpusonde.runtimes.vulkan.launches import Launches
from gpusonde.runtimes.vulkan.memory_rows import MemoryParts
from gpusonde.runtimes.vulkan.objects import Objects
from gpusonde.runtimes.vulkan.progress import Batch, Progress
from gpusonde.runtimes.vulkan.resource_history import ResourceHistory
from gpusonde.runtimes.vulkan.selection import COMPONENT
from gpusonde.runtimes.vulkan.sighting import ResourceFinder
from gpusonde.wire.layer import LIBRARY

_LIMITS = {
    "largest_allocation": "maxMemoryAllocationSize",
    "largest_buffer": "maxBufferSize",
    "most_allocations": "maxMemoryAllocationCount",
}


class VulkanDecoder(EventDecoder):
    component = COMPONENT
    plumbing = (LIBRARY, "libvulkan.so", "libVkLayer")

    def __init__(self, context: RunContext, link: ProcessLink) -> None:
        super().__init__(context, link)
        selection = context.selection
        self._progress = Progress(self._note_overlap if selection.numbers else None)
        self._earlier_batches = 0
        self._has_overlap = False
        self._objects = Objects(context, link.bindings.serials if link.bindings else None)
        self._kernels = KernelHandles(link.kernels, context.kernels)
        self._labels = Labels()
        self._memory = MemoryParts(context, self._objects, self._stacks)
        parts = (self._devices, self._stacks, self._kernels, self._labels)
        self._launches = Launches(context, link, *parts)
        self._resources = ResourceHistory(self._objects, self._stacks, self._devices)
        if selection.bindings:
            link.resource_finder = ResourceFinder(self._launches.history, self._resources)
            link.number_stacks = self._number_stacks
        self._digests = DigestRows(context, link.process, self._launches.history)
        self._culprits = Culprits(link, self._progress, self._launches.history, context)
        link.may_be_compiling = self._culprits.may_be_compiling
        if selection.log:
            # Only the log needs pyarrow, which is slow to import.
            from gpusonde.runtimes.vulkan.log_text import LogText

            self._log_text = LogText(self._objects, *parts, selection.log)

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        selection = self._context.selection
        super().decode(groups, sink)
        self._objects.advance(groups)
        self._kernels.advance(groups, sink)
        self._labels.advance(groups)
        if selection.bindings:
            self._resources.decode(groups, sink)
        self._launches.decode(groups, sink)
        self._digests.decode(groups, sink)
        self._follow_work(groups, sink)
        self._devices.note_ends(groups.get("device_destroyed"))
        if selection.log:
            self._log_text.send(groups, sink)
        if selection.memory:
            send_memory(self._memory.parts(groups, sink), self._devices, sink)

    def tick(self, sink: Sink) -> None:
        for kernel in self._culprits.newly_compiling():
            sink.progress(f"the driver is compiling {kernel}")
        for notice in self._culprits.slow_work():
            sink.notice(notice)
        firsts = {batch.launches.start for batch in self._progress.unfinished()}
        firsts |= self._digests.awaited
        self._link.oldest_unfinished = min(firsts, default=self._link.last_launch + 1)

    def finish(self, sink: Sink) -> None:
        self._launches.finish(sink)

    def unfinished_work(self) -> Iterator[Notice]:
        batches = [e for e in self._progress.unfinished() if e.number > self._earlier_batches]
        if batches:
            count = len({batch.submit for batch in batches})
            yield codes.WORK_UNFINISHED(count=count, **self._culprits.describe(batches))
        elif self._link.bindings and self._link.bindings.has_unjudged_hazards:
            yield codes.HAZARDS_UNJUDGED(checks=[HAZARDS.name], process=self._link.process)
        yield from self._digests.gaps(self._has_overlap)
        if self._has_overlap and self._context.launch_filter.needs_numbers:
            yield codes.FILTER_IN_DOUBT(process=self._link.process)
        elif self._has_overlap:
            yield codes.LAUNCHES_IN_DOUBT(process=self._link.process)

    def start_again(self) -> None:
        self._earlier_batches = self._progress.batches
        self._digests.start_again()
        if self._link.resource_finder:
            self._link.resource_finder.start_again()
        self._has_overlap = self._link.has_wanted_launch = False

    def _number_stacks(self, counted: CountedHazard, sink: Sink) -> tuple[int, ...]:
        memory, known = counted.hazard.memory, self._resources.by_number
        resources = (known.get(e.number) if e else None for e in (memory.resource, memory.alias))
        recording = [self._stacks.number(each, sink) for each in counted.stacks]
        return (*recording, *(each.stack if each else 0 for each in resources))

    def _follow_work(self, groups: Mapping[str, Group], sink: Sink) -> None:
        self._progress.advance(groups)
        if group := groups.get("compiling"):
            self._culprits.note_compiling(group)
        lost = groups.get("device_lost")
        for device in set(lost.head["device"].tolist()) if lost else ():
            if batches := [each for each in self._progress.unfinished() if each.device == device]:
                sink.notice(codes.LOST_DURING(**self._culprits.describe(batches)))
            self._progress.abandon(device)

    def _note_overlap(self, batches: list[Batch]) -> None:
        """A shader may add the ordinal that one queue wrote to the base that another did."""
        self._has_overlap = True
        first = min(batch.launches.start for batch in batches)
        end = max(batch.launches.stop for batch in batches)
        longest = max(len(batch.launches) for batch in batches)
        self._launches.history.doubt(range(first, end + 2 * longest))

    def _add_devices(self, group: Group, sink: Sink) -> None:
        for row, name in enumerate(group.text):
            limits = {each: Limit(own, int(group[each][row])) for each, own in _LIMITS.items()}
            key, has_resources = group.head["device"][row], self._context.selection.memory
            self._devices.add(
                key,
                name.decode(),
                sink,
                has_resources=has_resources,
                subgroup_size=int(group["subgroup_size"][row]),
                **limits,
            )
