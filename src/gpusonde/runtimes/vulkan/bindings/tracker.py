"""Replays one process's forwarded calls, and hands each batch's rows to the collector's loop."""

from __future__ import annotations

import ctypes
import struct
import threading
from functools import cache, partial
from itertools import count
from typing import TYPE_CHECKING

from gpusonde.errors import Error
from gpusonde.events.bindings import BindingRows
from gpusonde.events.site_kinds import BOUNDS
from gpusonde.runtimes.kernel_book import PATIENCE_SECONDS
from gpusonde.runtimes.shared_serials import SharedSerials
from gpusonde.runtimes.vulkan import codes
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.arrays import LargeArrays
from gpusonde.runtimes.vulkan.bindings.batch_tables import BatchTables
from gpusonde.runtimes.vulkan.bindings.calls import CallReplayer, device_of
from gpusonde.runtimes.vulkan.bindings.in_memory.mappings import HeapMappings
from gpusonde.runtimes.vulkan.bindings.in_memory.memory import DescriptorMemory
from gpusonde.runtimes.vulkan.bindings.layouts import Layouts
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch, Recordings
from gpusonde.runtimes.vulkan.bindings.resolving import Resolver
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSets
from gpusonde.runtimes.vulkan.bindings.uses import UNKNOWN_USES, Uses, joined
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.wire.descriptor_tables import TableRequest
from gpusonde.wire.device_memory import FootprintsHead
from gpusonde.wire.vulkan_calls import ReadsRequest

if TYPE_CHECKING:
    from gpusonde.runtimes.vulkan.device_memory.checks import MemoryChecks

_SHARED_NUMBER = struct.Struct("=II")


class BindingTracker:
    """The connection's thread feeds it, and the collector's loop takes the rows."""

    def __init__(self, serials: SharedSerials, outlets: Outlets) -> None:
        kernels = outlets.kernels
        self.outlets = outlets
        self.process = outlets.process
        self.serials = serials
        self.array_numbers = count(1)
        self.uses_of = cache(self._uses_of)
        self.stages_of = kernels.uses
        self._kernels = kernels
        self._notify = outlets.notify
        self._devices: dict[int, _DeviceState] = {}
        self._unresolved: set[tuple[int, Doubt]] = set()  # kernels, and why
        self._has_unjudged = False  # on a device that has ended
        self._batches: dict[int, BindingRows] = {}  # by their first launch
        self._is_closed = False
        self._changed = threading.Condition()

    def feed(self, message: bytes) -> None:
        device = device_of(message)
        if device not in self._devices:
            self._devices[device] = _DeviceState(self, device)
        self._devices[device].calls.replay(message)

    def start_again(self) -> None:
        """Each capture has its own gaps."""
        self._unresolved.clear()
        self._has_unjudged = False
        self.outlets.start_again()

    def descriptor_table(self, message: bytes) -> bytes:
        """Answers a `TableRequest`."""
        request = TableRequest.from_buffer_copy(message)
        shared = _SHARED_NUMBER.iter_unpack(message[ctypes.sizeof(request) :])
        return self._devices[request.device].tables.table(request, shared)

    def take_footprints(self, message: bytes) -> None:
        head = FootprintsHead.from_buffer_copy(message)
        if (device := self._devices.get(head.device)) and device.hazards:
            words = memoryview(message)[ctypes.sizeof(head) :]
            device.hazards.take_footprints(head.first_launch, words)

    @property
    def has_unjudged_hazards(self) -> bool:
        checks = (each.hazards for each in list(self._devices.values()))
        return self._has_unjudged or any(each and each.has_unjudged for each in checks)

    def descriptor_reads(self, message: bytes) -> bytes:
        request = ReadsRequest.from_buffer_copy(message)
        return self._devices[request.device].in_memory.reads.requests(request.queue)

    def close(self) -> None:
        """No more will come."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def take(self, first: int) -> BindingRows:
        """Waits for that batch's rows, since its events may overtake its calls."""
        with self._changed:
            self._is_closed |= not self._changed.wait_for(
                lambda: self._is_closed or first in self._batches, PATIENCE_SECONDS
            )
            return self._batches.pop(first, BindingRows())

    def hand_over(self, first: int, rows: BindingRows) -> None:
        with self._changed:
            self._batches[first] = rows
            self._changed.notify_all()

    def report_unresolved(self, kernel_id: int, doubt: Doubt) -> None:
        if (kernel_id, doubt) not in self._unresolved:
            self._unresolved.add((kernel_id, doubt))
            fields = {"process": self.process, "kernel": self.outlets.kernel_name(kernel_id)}
            checks = [each.name for each in (BOUNDS, *self.outlets.memory_checks)]
            self._notify(codes.BINDINGS_UNKNOWN(checks=checks, doubt=doubt.value, **fields))

    def report_lacking_table(self, reason: str) -> None:
        if self.outlets.is_news(BOUNDS, reason):
            fields = {"process": self.process, "reason": reason}
            self._notify(codes.DESCRIPTORS_UNCHECKED(checks=[BOUNDS.name], **fields))

    def forget_device(self, device: int) -> None:
        if hazards := self._devices[device].hazards:
            self._has_unjudged |= hazards.has_unjudged
        del self._devices[device]

    def _uses_of(self, kernel: int) -> Uses:
        stages = self._kernels.uses(kernel)
        return joined(each or UNKNOWN_USES for each in stages) if stages else UNKNOWN_USES


class _DeviceState:
    def __init__(self, tracker: BindingTracker, device: int) -> None:
        self._tracker = tracker
        self._device = device
        self._resources = Resources(partial(tracker.serials.for_calls, device))
        self._layouts = Layouts()
        sets = DescriptorSets(self._layouts, self._resources)
        mappings = HeapMappings(tracker.stages_of)
        self._recordings = Recordings(self._layouts, sets, mappings, tracker.uses_of)
        memory = _memory_checks(self._resources, tracker.outlets)
        self.hazards = memory.hazards if memory else None
        guards_descriptors = BOUNDS in tracker.outlets.checks
        self._has_tables = guards_descriptors or bool(memory)
        self.tables = BatchTables(tracker.report_lacking_table, guards_descriptors, memory)
        numbers, forget_array = tracker.array_numbers, self.tables.forget_array
        self.in_memory = DescriptorMemory(self._resources, self._recordings, numbers, forget_array)
        arrays = LargeArrays(self._resources, numbers, forget_array)
        self._resolver = Resolver(tracker.process, self._resources, arrays, self.in_memory)
        self._batch = BindingRows()
        self._launches: dict[int, RecordedLaunch] = {}  # of the batch, by number
        parts = (
            self,
            self._resources,
            self._layouts,
            sets,
            self._recordings,
            mappings,
            *self.in_memory.parts,
            *(self.hazards.parts if self.hazards else ()),
        )
        self.calls = CallReplayer(parts, otherwise=_unwanted)

    def destroy(self, kind: int, handle: int) -> None:
        self.in_memory.forget(kind, handle)
        self._resources.forget(kind, handle)
        self._layouts.forget(kind, handle)
        if self.hazards:
            self.hazards.forget(kind, handle)

    def reset(self, commands: int) -> None:
        self._recordings.reset(commands)
        if self.hazards:
            self.hazards.commands.reset(commands)

    def execute(self, commands: int, secondary: int) -> None:
        self._recordings.execute(commands, secondary)
        if self.hazards:
            self.hazards.commands.execute(commands, secondary)

    def submit(self, commands: int, first: int, launch_count: int) -> None:
        launches = self._recordings.launches_of(commands)
        if len(launches) != launch_count:
            self._tracker.report_unresolved(0, Doubt.UNFOLLOWED)
            return
        for launch, recorded in enumerate(launches, first):
            self._launches[launch] = recorded
            if doubt := self._resolver.resolve(recorded, launch, self._batch):
                self._tracker.report_unresolved(recorded.kernel, doubt)

    def end_batch(self, first: int) -> None:
        if self._has_tables:
            self.tables.note_batch(first, self._launches, self._batch)
        self._tracker.hand_over(first, self._batch)
        self._batch, self._launches = BindingRows(), {}

    def end_device(self) -> None:
        self._tracker.forget_device(self._device)


def _memory_checks(resources: Resources, outlets: Outlets) -> MemoryChecks | None:
    if not outlets.memory_checks:
        return None
    # Slow to import.
    from gpusonde.runtimes.vulkan.device_memory.checks import MemoryChecks

    return MemoryChecks(resources, outlets)


def _unwanted(*_: object) -> None:
    raise Error("its probe sent a call that none of the checks had asked for")
