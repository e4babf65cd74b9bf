"""Has the layer read descriptors from mapped memory, and keeps them for their submit."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.in_memory.device_writes import DeviceWrites
from gpusonde.runtimes.vulkan.bindings.in_memory.places import Range
from gpusonde.runtimes.vulkan.bindings.resources import Object, Resources
from gpusonde.wire.vulkan_calls import MOST_CALL_DATA, MemoryRead

# Of one binding. Descriptors usually lie in write-combined memory, which is very slow to read.
MOST_BYTES = 1 << 20


class _Mapping(NamedTuple):
    offset: int
    size: int
    pointer: int


@dataclass
class _Submit:
    planned: set[Range] = field(default_factory=set)
    starts: dict[Range, int] = field(default_factory=dict)  # in the data
    data: bytearray = field(default_factory=bytearray)
    is_held_back: bool = False  # so the host may still write its descriptors


class MemoryReads:
    """Those of one device."""

    def __init__(self, resources: Resources, writes: DeviceWrites) -> None:
        self._resources = resources
        self._writes = writes
        self._mappings: dict[Object, _Mapping] = {}  # by block
        self._submits: defaultdict[int, _Submit] = defaultdict(_Submit)  # in progress, by queue

    def map_memory(self, handle: int, offset: int, size: int, pointer: int) -> None:
        if block := self._resources.blocks.get(handle):
            self._mappings[block] = _Mapping(offset, size, pointer)

    def unmap_memory(self, handle: int) -> None:
        if block := self._resources.blocks.get(handle):
            self._mappings.pop(block, None)

    def plan(self, queue: int, wanted: Range) -> None:
        self._submits[queue].planned.add(wanted)

    def requests(self, queue: int) -> bytes:
        """What the layer is to read. It lets no mapping end until it has."""
        submit, reads, total = self._submits[queue], [], 0
        for wanted in sorted(submit.planned):
            pointer = self._pointer(wanted)
            if not isinstance(pointer, Doubt):
                submit.starts[wanted] = total
                total += wanted.size
                reads += [
                    bytes(MemoryRead(pointer + done, min(wanted.size - done, MOST_CALL_DATA)))
                    for done in range(0, wanted.size, MOST_CALL_DATA)
                ]
        return b"".join(reads)

    def read_bytes(self, queue: int, data: bytes) -> None:
        self._submits[queue].data += data

    def hold_back(self, queue: int) -> None:
        if queue in self._submits:
            self._submits[queue].is_held_back = True

    def forget_reads(self, queue: int) -> None:
        self._submits.pop(queue, None)

    def bytes_of(self, wanted: Range) -> bytes | Doubt:
        # Asked again, since an earlier launch of the submit may write there.
        pointer = self._pointer(wanted)
        if isinstance(pointer, Doubt):
            return pointer
        if any(each.is_held_back and wanted in each.starts for each in self._submits.values()):
            return Doubt.HELD_BACK
        # Another queue's submit may have read it earlier, and has then still not returned.
        for submit in reversed(self._submits.values()):
            start = submit.starts.get(wanted)
            if start is not None and start + wanted.size <= len(submit.data):
                return bytes(submit.data[start : start + wanted.size])
        return Doubt.NOT_MAPPED

    def _pointer(self, wanted: Range) -> int | Doubt:
        if wanted.size > MOST_BYTES:
            return Doubt.TOO_LARGE
        doubt = Doubt.NOT_BOUND
        for buffer in self._resources.buffers_holding(*wanted):
            offset = wanted.address - buffer.address
            if offset + wanted.size > buffer.size:
                continue
            doubt, start = Doubt.NOT_MAPPED, buffer.block_offset + offset
            if buffer.block and (mapping := self._mappings.get(buffer.block)):
                if self._writes.may_reach(buffer.block.number, start, wanted.size):
                    return Doubt.DEVICE_WRITES
                if 0 <= start - mapping.offset <= mapping.size - wanted.size:
                    return mapping.pointer + start - mapping.offset
        return doubt
