"""Where the device may write. What the host reads there at a submit may change before a launch."""

from collections import defaultdict

from gpusonde.events.bindings import ArrayElement, Binding, State
from gpusonde.runtimes.vulkan.bindings.resources import (
    BUFFER,
    MEMORY,
    Resource,
    Resources,
    range_in,
)


class DeviceWrites:
    """Those of one device. A range stays written for as long as its buffer lives."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        # By the numbers of a block and a buffer: a start and an end in the block around its writes.
        self._ranges: defaultdict[int, dict[int, tuple[int, int]]] = defaultdict(dict)
        self._is_anywhere = False

    def transfer(self, handle: int, offset: int, size: int) -> None:
        if buffer := self._resources.buffers.get(handle):
            self._add_transfer(buffer, offset, range_in(buffer, offset, size))

    def transfer_to_address(self, address: int, size: int) -> None:
        for buffer in self._resources.buffers_holding(address, size):
            self._add_transfer(buffer, address - buffer.address, size)

    def transfer_anywhere(self) -> None:
        self._is_anywhere = True

    def add_stores(self, bindings: list[Binding], elements: list[ArrayElement]) -> None:
        """Takes one launch's rows."""
        written: list[Binding | ArrayElement] = [each for each in bindings if each.writes]
        arrays = {each.array for each in written}
        written += [each for each in elements if each.array in arrays]
        for row in written:
            if row.block and row.range and row.state == State.BOUND:
                self._add(row.block, row.resource, row.block_offset + row.offset, row.range)

    def forget(self, kind: int, handle: int) -> None:
        if kind == MEMORY and (block := self._resources.blocks.get(handle)):
            self._ranges.pop(block.number, None)
        elif kind == BUFFER and (buffer := self._resources.buffers.get(handle)) and buffer.block:
            self._ranges.get(buffer.block.number, {}).pop(buffer.number, None)

    def may_reach(self, block: int, start: int, size: int) -> bool:
        ranges = self._ranges.get(block, {}).values()
        return self._is_anywhere or any(low < start + size and start < high for low, high in ranges)

    def _add_transfer(self, buffer: Resource, offset: int, size: int) -> None:
        if buffer.block:
            self._add(buffer.block.number, buffer.number, buffer.block_offset + offset, size)

    def _add(self, block: int, buffer: int, start: int, size: int) -> None:
        low, high = self._ranges[block].get(buffer, (start, start))
        self._ranges[block][buffer] = min(low, start), max(high, start + size)
