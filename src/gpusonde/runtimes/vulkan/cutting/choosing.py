"""Which dispatches get a snapshot when they are recorded, and which are cut when submitted."""

import threading
from collections.abc import Hashable
from enum import Enum, auto

from gpusonde.events.cuts import CutRequest, Picking, RecordedAt
from gpusonde.events.origins import Kernel
from gpusonde.wire.snapshots import PlanRequest

# For dispatches that will be wanted only if submits come in an unusual order, or again.
_SPARE_BYTES, _SPARE_SNAPSHOTS = 64 << 20, 256


class Prospect(Enum):
    """Whether a dispatch that is being recorded will be wanted."""

    NEVER = auto()
    POSSIBLE = auto()
    LIKELY = auto()


class Chooser:
    """One serves all the processes of a run."""

    def __init__(self, request: CutRequest) -> None:
        self._request = request
        self._picked: set[Hashable] = set()
        self._spare_bytes, self._spare_snapshots = _SPARE_BYTES, _SPARE_SNAPSHOTS
        self._kept_kernels: dict[Kernel | None, bool] = {}
        self._lock = threading.Lock()

    def is_finished(self, submitted: int) -> bool:
        """For a process that has submitted so many launches."""
        span = self._request.wanted.launches
        has_all = self._request.picking is Picking.FIRST and bool(self._picked)
        return has_all or (span is not None and submitted >= span[1])

    def keeps(self, kernel: Kernel | None, launch: int) -> bool:
        span = self._request.wanted.launches
        return (span is None or span[0] <= launch <= span[1]) and self._keeps_kernel(kernel)

    def _keeps_kernel(self, kernel: Kernel | None) -> bool:
        if kernel not in self._kept_kernels:
            wanted = self._request.wanted
            self._kept_kernels[kernel] = (
                wanted.keeps_kernel(kernel) if kernel else wanted.keeps_name("")
            )
        return self._kept_kernels[kernel]

    def _class_of(self, kernel: Kernel | None, size: Hashable) -> Hashable:
        """Only the first launch of each class is picked."""
        if self._request.picking is Picking.FIRST_OF_EACH_SIZE:
            return kernel.suffix if kernel else "", size
        return Picking.FIRST if self._request.picking is Picking.FIRST else object()

    def prospect(
        self,
        kernel: Kernel | None,
        size: Hashable,
        ordinal: int,
        request: PlanRequest,
        covered: set[Hashable],
    ) -> Prospect:
        """`covered` has the classes whose first launch its command buffer surely has already."""
        own, span = self._class_of(kernel, size), self._request.wanted.launches
        if own in self._picked or own in covered or not self._keeps_kernel(kernel):
            return Prospect.NEVER
        if span and request.lowest > span[1]:
            return Prospect.NEVER
        if self._request.picking is not Picking.EVERY and (not span or request.lowest >= span[0]):
            covered.add(own)
        if self.keeps(kernel, request.lowest) or self.keeps(kernel, request.highest):
            return Prospect.LIKELY
        if kernel and RecordedAt(kernel.suffix, ordinal) in self._request.unforeseen:
            return Prospect.LIKELY
        is_too_early = span and request.runs_once and request.highest < span[0]
        return Prospect.NEVER if is_too_early or not self._spare_snapshots else Prospect.POSSIBLE

    def take_spare(self, size: int) -> bool:
        with self._lock:
            self._spare_snapshots = max(self._spare_snapshots - 1, 0)
            has_room = size <= self._spare_bytes
            self._spare_bytes -= size * has_room
        return has_room

    def pick(self, kernel: Kernel | None, size: Hashable) -> bool:
        """For a dispatch that passes the filter, when it is submitted."""
        if self._request.picking is Picking.EVERY:
            return True
        own = self._class_of(kernel, size)
        with self._lock:
            is_first = own not in self._picked
            self._picked.add(own)
        return is_first
