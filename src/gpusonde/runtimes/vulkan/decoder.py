"""One process's host events, as devices, memory rows and log rows."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from gpusonde.events.origins import Device, Limit
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.records import Group, split_events
from gpusonde.runtimes.stacks import Stacks
from gpusonde.runtimes.vulkan.memory_rows import memory_rows
from gpusonde.runtimes.vulkan.objects import Objects
from gpusonde.runtimes.vulkan.selection import COMPONENT, is_logged
from gpusonde.wire.layer import LIBRARY
from gpusonde.wire.vulkan_events import EVENTS


def _is_plumbing(library: str) -> bool:
    return Path(library).name.startswith((LIBRARY, "libvulkan.so", "libVkLayer"))


class VulkanDecoder:
    def __init__(self, context: RunContext, process: int) -> None:
        self._context = context
        self._process = process
        self._objects = Objects(context)
        self._stacks = Stacks(context, _is_plumbing)
        # The run's number for each of the probe's device ids.
        self._devices = np.full(1 << 16, -1, np.int64)
        if context.interest.log:
            # Only the log needs pyarrow, which is slow to import.
            from gpusonde.runtimes.vulkan.log_text import LogText

            self._log_text = LogText(self._objects)

    def decode(self, kinds: Array, words: Array, starts: Array, sink: Sink) -> None:
        groups, interest = split_events(EVENTS, kinds, words, starts), self._context.interest
        if "device" in groups:
            self._add_devices(groups["device"], sink)
        if "library" in groups:
            self._stacks.add_libraries(groups["library"])
        self._objects.advance(groups)
        if interest.log:
            self._log(groups, sink)
        if interest.memory:
            rows = memory_rows(
                groups,
                self._objects,
                self._origin,
                lambda group: self._stacks.numbers(group, sink),
                interest.memory_detail,
            )
            if len(rows):
                sink.memory(rows)

    def _add_devices(self, group: Group, sink: Sink) -> None:
        for row, name in enumerate(group.text):
            number = self._devices[group.head["device"][row]] = next(self._context.device_numbers)
            largest = Limit("maxMemoryAllocationSize", int(group["largest_allocation"][row]))
            most = Limit("maxMemoryAllocationCount", int(group["most_allocations"][row]))
            sink.device(Device(number, self._process, COMPONENT, name.decode(), largest, most))

    def _origin(self, group: Group) -> Mapping[str, object]:
        return {
            "time_ns": group.head["time"].astype(np.int64) + self._context.clock_offset,
            "process": self._process,
            "device": self._devices[group.head["device"]],
        }

    def _log(self, groups: Mapping[str, Group], sink: Sink) -> None:
        from gpusonde.runtimes.log_rows import in_order

        self._log_text.recording.advance(groups)
        parts = [
            (group.rows, self._log_text.rows(group, self._origin(group)))
            for group in groups.values()
            if is_logged(group.event, self._context.interest.log)
        ]
        if parts:
            sink.log(in_order(parts))
