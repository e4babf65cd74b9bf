"""Keeps what one device's last batch binds, until the layer asks for its table of descriptors."""

from collections.abc import Callable, Iterable

from gpusonde.events.bindings import Binding, BindingRows
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.bindings.statuses import Statuses
from gpusonde.runtimes.vulkan.bindings.tables import NoRoomError, make_table

_NO_ROOM = "a submit binds more than the check's table on the device has room for"
_OVERLAP = (
    "launches that waited for a timeline semaphore, which nothing had been submitted to signal, "
    "may have run beside those of another queue"
)


class BatchTables:
    def __init__(self, report_gap: Callable[[str], None]) -> None:
        """`report_gap` takes the reason why a batch goes without the table that it needs."""
        self.statuses = Statuses()
        self._report_gap = report_gap
        self._first = 0
        self._launches: dict[int, RecordedLaunch] = {}
        self._rows: list[Binding] = []
        self._has_given_one = False

    def note_batch(
        self, first: int, launches: dict[int, RecordedLaunch], rows: BindingRows
    ) -> None:
        self._first, self._launches, self._rows = first, launches, rows.bindings.copy()
        self.statuses.follow(rows.array_elements)

    def table(
        self, shared: Iterable[tuple[int, int]], may_overlap: bool, is_held_back: bool = False
    ) -> bytes:
        """`shared` are the batch's runs of launches that have one number on the device."""
        first, launches, self._launches = self._first, self._launches, {}
        runs = [range(first + start, first + end) for start, end in shared]
        try:
            table = make_table(self.statuses, first, launches, self._rows, runs, is_held_back)
        except NoRoomError:
            self._report_gap(_NO_ROOM)
            return b""
        self._has_given_one |= bool(table)
        if may_overlap and self._has_given_one:
            self._report_gap(_OVERLAP)
            return b""
        return table
