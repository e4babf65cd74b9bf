"""Keeps what one device's last batch binds, until the layer asks for its table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from gpusonde.events.bindings import BindingRows
from gpusonde.runtimes.vulkan.bindings.launch_table import LaunchTable, NoRoomError
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.resolved_batch import ResolvedBatch
from gpusonde.runtimes.vulkan.bindings.statuses import Statuses
from gpusonde.runtimes.vulkan.bindings.tables import (
    DescriptorRecords,
    DescriptorWriter,
    descriptor_records,
)
from gpusonde.runtimes.vulkan.device_memory.records import MemoryPlan
from gpusonde.runtimes.vulkan.table_gaps import NO_ROOM, OVERLAP
from gpusonde.wire.descriptor_tables import TableRequest

if TYPE_CHECKING:
    from gpusonde.runtimes.vulkan.device_memory.checks import MemoryChecks


class BatchTables:
    def __init__(
        self,
        report_gap: Callable[[str], None],
        guards_descriptors: bool = True,
        memory: MemoryChecks | None = None,
    ) -> None:
        """`report_gap` takes the reason why a batch's descriptors go unchecked."""
        self.statuses = Statuses()
        self._report_gap = report_gap
        self._guards_descriptors = guards_descriptors
        self._memory = memory
        self._batch = ResolvedBatch()
        self._has_given_descriptors = False

    def note_batch(
        self, first: int, launches: dict[int, RecordedLaunch], rows: BindingRows
    ) -> None:
        self._batch = ResolvedBatch(first, launches, rows.bindings.copy())
        if self._guards_descriptors:
            self.statuses.follow(rows.array_elements)
        if self._memory:
            self._memory.windows.follow(rows.array_elements)

    def forget_array(self, number: int) -> None:
        self.statuses.forget_array(number)
        if self._memory:
            self._memory.windows.forget_array(number)

    def table(self, request: TableRequest, shared: Iterable[tuple[int, int]]) -> bytes:
        """`shared` are the batch's runs of launches that have one number on the device."""
        batch, self._batch = self._batch, ResolvedBatch()
        batch.shared, batch.is_held_back = shared, bool(request.is_held_back)
        descriptors = descriptor_records(self.statuses, batch) if self._guards_descriptors else {}
        self._has_given_descriptors |= bool(descriptors)
        if request.may_overlap and self._has_given_descriptors:
            self._report_gap(OVERLAP)
            descriptors = {}
        if self._memory and (plan := self._memory.plan(batch, request)).records:
            try:
                return _table(batch, descriptors, plan)
            except NoRoomError:
                self._memory.give_up(batch.first, plan, request)
        try:
            return _table(batch, descriptors, MemoryPlan()) if descriptors else b""
        except NoRoomError:
            self._report_gap(NO_ROOM)
            return b""


def _table(batch: ResolvedBatch, descriptors: DescriptorRecords, plan: MemoryPlan) -> bytes:
    table = LaunchTable(batch.groups[-1].stop - batch.first)
    writer = DescriptorWriter(table)
    for group in batch.groups:
        records = [writer.placed(each) for each in descriptors.get(group.start, ())]
        records += [each.placed(table) for each in plan.records.get(group.start, ())]
        table.set_launch(group.start - batch.first, tuple(records))
    return table.to_bytes(plan.head)
