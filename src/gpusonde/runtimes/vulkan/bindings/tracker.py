"""Replays one process's forwarded calls, and hands each batch's rows to the collector's loop."""

import ctypes
import struct
import threading
from collections.abc import Callable
from functools import cache, partial
from itertools import count

from gpusonde.events.bindings import BindingRows
from gpusonde.events.notices import Notice
from gpusonde.events.site_kinds import BOUNDS
from gpusonde.runtimes.kernel_book import PATIENCE_SECONDS, KernelBook
from gpusonde.runtimes.shared_serials import SharedSerials
from gpusonde.runtimes.vulkan import codes
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.arrays import LargeArrays
from gpusonde.runtimes.vulkan.bindings.batch_tables import BatchTables
from gpusonde.runtimes.vulkan.bindings.in_memory.mappings import HeapMappings
from gpusonde.runtimes.vulkan.bindings.in_memory.memory import DescriptorMemory
from gpusonde.runtimes.vulkan.bindings.layouts import Layouts
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch, Recordings
from gpusonde.runtimes.vulkan.bindings.resolving import Resolver
from gpusonde.runtimes.vulkan.bindings.resources import Resources
from gpusonde.runtimes.vulkan.bindings.sets import DescriptorSets
from gpusonde.runtimes.vulkan.bindings.uses import UNKNOWN_USES, Uses, joined
from gpusonde.wire.descriptor_tables import TableRequest
from gpusonde.wire.events import BYTES_FIELD
from gpusonde.wire.vulkan_calls import CALL_FIELDS, CALLS, CallsHead, ForwardedCall, ReadsRequest

_CALL = struct.Struct(f"=II{CALL_FIELDS}Q")
_FIRST_FIELD = 2
_SHARED_NUMBER = struct.Struct("=II")


class BindingTracker:
    """The connection's thread feeds it, and the collector's loop takes the rows."""

    def __init__(
        self,
        process: int,
        kernels: KernelBook,
        serials: SharedSerials,
        notify: Callable[[Notice], None],
        has_tables: bool = False,
    ) -> None:
        """With `has_tables`, the layer asks for each batch's table of descriptors."""
        self.has_tables = has_tables
        self.process = process
        self.serials = serials
        self.array_numbers = count(1)
        self.uses_of = cache(self._uses_of)
        self.stages_of = kernels.uses
        self._kernels = kernels
        self._notify = notify
        self._devices: dict[int, _DeviceState] = {}
        self._unresolved: set[tuple[int, Doubt]] = set()  # kernels, and why
        self._reasons: set[str] = set()  # for which tables were lacking
        self._batches: dict[int, BindingRows] = {}  # by their first launch
        self._is_closed = False
        self._changed = threading.Condition()

    def feed(self, message: bytes) -> None:
        head, start = CallsHead.from_buffer_copy(message), ctypes.sizeof(CallsHead)
        if head.device not in self._devices:
            self._devices[head.device] = _DeviceState(self, head.device)
        end = start + head.count * ctypes.sizeof(ForwardedCall)
        self._devices[head.device].replay(message[start:end], message[end:])

    def start_again(self) -> None:
        """Each capture has its own gaps."""
        self._unresolved.clear()
        self._reasons.clear()

    def descriptor_table(self, message: bytes) -> bytes:
        """Answers a `TableRequest`."""
        request = TableRequest.from_buffer_copy(message)
        shared = _SHARED_NUMBER.iter_unpack(message[ctypes.sizeof(request) :])
        tables = self._devices[request.device].tables
        return tables.table(shared, bool(request.may_overlap), bool(request.is_held_back))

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
            kernel = self._kernels.declared(kernel_id)
            fields = {"process": self.process, "kernel": kernel.name if kernel else "a kernel"}
            self._notify(codes.BINDINGS_UNKNOWN(checks=[BOUNDS.name], doubt=doubt.value, **fields))

    def report_lacking_table(self, reason: str) -> None:
        if reason not in self._reasons:
            self._reasons.add(reason)
            fields = {"process": self.process, "reason": reason}
            self._notify(codes.DESCRIPTORS_UNCHECKED(checks=[BOUNDS.name], **fields))

    def forget_device(self, device: int) -> None:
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
        self.tables = BatchTables(tracker.report_lacking_table)
        numbers, forget_array = tracker.array_numbers, self.tables.statuses.forget_array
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
        )
        # For each kind of call: its method, where its fields end, and whether it has data.
        self._methods = [
            (
                next(getattr(part, name) for part in parts if hasattr(part, name)),
                _FIRST_FIELD + len(fields.removesuffix(BYTES_FIELD).split()),
                fields.endswith(BYTES_FIELD),
            )
            for name, fields in CALLS.items()
        ]

    def replay(self, calls: bytes, data: bytes) -> None:
        methods, start = self._methods, 0
        for call in _CALL.iter_unpack(calls):
            method, end, has_data = methods[call[0]]
            if has_data:
                method(*call[_FIRST_FIELD:end], data[start : start + call[1]])
                start += call[1]
            else:
                method(*call[_FIRST_FIELD:end])

    def destroy(self, kind: int, handle: int) -> None:
        self.in_memory.forget(kind, handle)
        self._resources.forget(kind, handle)
        self._layouts.forget(kind, handle)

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
        if self._tracker.has_tables:
            self.tables.note_batch(first, self._launches, self._batch)
        self._tracker.hand_over(first, self._batch)
        self._batch, self._launches = BindingRows(), {}

    def end_device(self) -> None:
        self._tracker.forget_device(self._device)
