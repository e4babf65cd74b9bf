"""One process's OMPT events, as devices, memory rows, launches and log rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from gpusonde.events.last_values import combine
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.notices import Code, Notice, Weight
from gpusonde.events.origins import Detail, Limit
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.event_decoder import EventDecoder
from gpusonde.runtimes.live_blocks import NO_EVENTS, Events, LiveBlocks
from gpusonde.runtimes.memory_rows import Part, heap_columns, send_memory
from gpusonde.runtimes.openmp.tool import COMPONENT
from gpusonde.runtimes.process_link import ProcessLink
from gpusonde.runtimes.records import Group
from gpusonde.wire.openmp import THRESHOLD_VARIABLE, Allocation

if TYPE_CHECKING:
    from gpusonde.runtimes.openmp.launches import Launches

KERNEL_TIME_IS_A_BOUND = Code(
    "kernel_time_is_a_bound",
    Weight.ADVICE,
    "this OpenMP plugin only enqueues kernels, so a kernel's time runs from its launch to the end "
    "of its construct and includes the construct's copies; a nowait kernel has no time",
)


def _events(group: Group | None) -> Events:
    return (group.rows, combine(group["address"], group.head["device"])) if group else NO_EVENTS


class OpenMPDecoder(EventDecoder):
    component = COMPONENT
    plumbing = ("libomp",)

    def __init__(self, context: RunContext, link: ProcessLink) -> None:
        super().__init__(context, link)
        self._blocks = LiveBlocks()
        self._launches: Launches | None = None
        self._traced_devices: set[int] = set()
        if context.selection.log or context.selection.launches:
            self._prepare_for_kernels(link.process)

    def _prepare_for_kernels(self, process: int) -> None:
        # Memory statistics need neither pyelftools nor pyarrow, which are slow to import.
        from gpusonde.runtimes.openmp.launches import Launches
        from gpusonde.runtimes.openmp.regions import Regions

        context = self._context
        regions = Regions(self._stacks, context.kernels, process)
        if context.selection.launches:
            self._launches = Launches(context, process, self._devices, self._stacks, regions)
        if context.selection.log:
            from gpusonde.runtimes.openmp.log_text import LogText

            self._log_text = LogText(self._stacks, regions, self._devices, context.selection.log)

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        super().decode(groups, sink)
        self._devices.note_ends(groups.get("device_ended"))
        blocks = self._blocks_of(groups)
        if self._launches:
            self._launches.decode(groups, sink)
        self._explain_times(groups, sink)
        if self._context.selection.log:
            self._log_text.send(groups, blocks, sink)
        if self._context.selection.memory:
            send_memory(self._memory_parts(groups, blocks, sink), self._devices, sink)

    def finish(self, sink: Sink) -> None:
        if self._launches:
            self._launches.finish(sink)

    def unfinished_work(self) -> Iterable[Notice]:
        return self._launches.gaps() if self._launches else ()

    def start_again(self) -> None:
        if self._launches:
            self._launches.start_again()

    def _explain_times(self, groups: Mapping[str, Group], sink: Sink) -> None:
        if group := groups.get("launch"):
            self._traced_devices.update(
                np.unique(group.head["device"][group["traced"] != 0]).tolist()
            )
        if group := groups.get("kernel"):
            enqueuing = np.unique(group.head["device"][group["enqueued"] != 0]).tolist()
            if not self._traced_devices.issuperset(enqueuing):
                sink.notice(KERNEL_TIME_IS_A_BOUND())

    def _add_devices(self, group: Group, sink: Sink) -> None:
        columns = (group.head["device"].tolist(), group.text, group["cached"].tolist())
        for key, kind, cached in zip(*columns, strict=True):
            # A runtime that is loaded again starts its devices again.
            if key in self._devices:
                continue
            name = f"{kind.decode()}, OpenMP device {key - 1}"
            limit = Limit(THRESHOLD_VARIABLE, cached)
            self._devices.add(key, name, sink, detail=Detail.ALLOCATIONS, largest_cached=limit)

    def _blocks_of(self, groups: Mapping[str, Group]) -> dict[str, Array]:
        """The block that each allocation and each free is about."""
        made, freed = groups.get("allocate"), groups.get("free")
        sizes = made["bytes"] if made else np.zeros(0, np.uint64)
        first = self._context.take_serials(len(sizes))
        kinds = made["kind"] if made else 0
        new, old = self._blocks.advance(_events(made), sizes, first, _events(freed), kinds)
        return {name: each for name, each in (("allocate", new), ("free", old)) if len(each)}

    def _memory_parts(
        self, groups: Mapping[str, Group], blocks: Mapping[str, Array], sink: Sink
    ) -> Iterator[Part]:
        for name, block in blocks.items():
            heaps = heap_columns(block["kind"] != Allocation.HOST)
            columns = {"block": block["serial"], "size": block["size"], **heaps}
            if name == "allocate":
                columns["stack"] = self._stacks.callers(groups[name], sink)
            is_counted = (block["serial"] != 0) & (block["kind"] != Allocation.RUNTIME)
            yield groups[name], is_counted, MemoryEvent[name.upper()], columns
        if group := groups.get("allocate_failed"):
            failure = {"size": group["bytes"], "name": b"the plugin returned no memory"}
            failure["stack"] = self._stacks.callers(group, sink)
            heaps = heap_columns(group["kind"] != Allocation.HOST)
            yield group, True, MemoryEvent.FAIL, failure | heaps
