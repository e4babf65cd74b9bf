"""The memory of a capture, which began when its process may already have held some.

A capture has only the blocks that were allocated while it was open. But a device that gives only
totals counts them from its creation, so there the capture's share is their change.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.memory.call_sites import is_from_pool, is_internal
from gpusonde.analysis.record import Live, Peak
from gpusonde.events.accounting import Account
from gpusonde.events.live_rows import is_event, live_rows, undestroyed
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.origins import Detail, Device, Locality
from gpusonde.printf.cells import Array
from gpusonde.trace.journal import Journal

_SMALLEST_POOL = 1 << 20


def captured_peaks(rows: Array, accounts: Sequence[Account]) -> list[Peak]:
    peaks = []
    for account in accounts:
        for locality, totals in account.rows.items():
            size = totals.peak
            if account.device.detail is Detail.TOTALS:
                size = _peak_of_totals(rows, account.device, locality)
            peaks.append(Peak(account.device, locality, size))
    return peaks


def peak_bounds(rows: Array, accounts: Sequence[Account]) -> list[Peak]:
    """The most that each device with only totals can have held, unseen, between two readings."""
    return [
        Peak(account.device, locality, _bound_of_totals(rows, account.device, locality))
        for account in accounts
        if account.device.detail is Detail.TOTALS
        for locality in account.rows
    ]


def captured_live(rows: Array, accounts: Sequence[Account], is_own: Array) -> list[Live]:
    """What is still live of what was made in the rows that `is_own` marks."""
    leaked = rows[leaked_rows(rows, is_own)]
    is_creation = is_event(rows, MemoryEvent.CREATE, MemoryEvent.IMPORT)
    resources = undestroyed(live_rows(rows[is_own | ~is_creation]))
    live = []
    for account in accounts:
        device = account.device
        if device.detail is Detail.TOTALS:
            live.append(Live(device, _growth_of_totals(rows, device, is_own), 0))
        else:
            sizes = leaked["size"][leaked["device"] == device.number]
            own = resources.get(device.number, (0, ""))
            live.append(Live(device, int(sizes.sum()), len(sizes), *own))
    return live


def leaked_rows(rows: Array, is_own: Array) -> Array:
    """Marks those of the marked rows that allocate a block which is never freed."""
    freed = rows["block"][rows["event"] == MemoryEvent.FREE]
    is_allocation = rows["event"] == MemoryEvent.ALLOCATE
    is_leaked: Array = is_own & is_allocation & ~np.isin(rows["block"], freed)
    return is_leaked


class Kept(NamedTuple):
    """Marks on the rows that make what a library may be keeping for later."""

    surely: Array
    perhaps: Array  # blocks that a pool may be keeping, but that may as well have leaked


def kept_by_libraries(rows: Array, journal: Journal, process: int) -> Kept:
    """Nothing is kept past the end of its device or of its process."""
    closed = rows["device"][is_event(rows, MemoryEvent.CLOSE)]
    is_open = (rows["process"] == process) & ~np.isin(rows["device"], closed)
    stacks = np.unique(rows["stack"]).tolist()
    is_pooled = np.isin(rows["stack"], [e for e in stacks if is_from_pool(journal, e)])
    is_own_work = np.isin(rows["stack"], [e for e in stacks if is_internal(journal, e)])
    largest: Counter[int] = Counter()
    for block, size in rows[is_event(rows, MemoryEvent.BIND)][["block", "size"]].tolist():
        largest[block] = max(largest[block], size)
    taken = np.array([largest[block] for block in rows["block"].tolist()], np.uint64)
    # A block that one resource filled was that resource's own.
    is_spare = leaked_rows(rows, is_open) & (taken < rows["size"])
    is_shared = (taken > 0) & (2 * taken < rows["size"]) & (rows["size"] >= _SMALLEST_POOL)
    # A known pool's block that never held a resource may be a reserve, or a leaked allocation.
    surely = is_spare & is_pooled & (taken > 0) | is_open & is_own_work
    return Kept(surely, is_spare & (is_shared | is_pooled) & ~surely)


def _readings(
    rows: Array, device: Device, locality: Locality, total: MemoryEvent
) -> tuple[Array, Array]:
    """The places and sizes of one total's readings."""
    is_reading = (rows["device"] == device.number) & (rows["event"] == total)
    is_reading &= rows["local"] == locality.is_local
    return np.flatnonzero(is_reading), rows["size"][is_reading].astype(np.int64)


def _peak_of_totals(rows: Array, device: Device, locality: Locality) -> int:
    _, peaks = _readings(rows, device, locality, MemoryEvent.PEAK)
    if not len(peaks):
        return 0
    _, allocated = _readings(rows, device, locality, MemoryEvent.TOTAL_ALLOCATED)
    _, freed = _readings(rows, device, locality, MemoryEvent.TOTAL_FREED)
    live = allocated - freed
    # The device's own peak tells of the capture only if it rose meanwhile.
    highest = peaks[-1] if peaks[-1] > peaks[0] else live.max()
    return int(highest - live[0])


def _bound_of_totals(rows: Array, device: Device, locality: Locality) -> int:
    _, peaks = _readings(rows, device, locality, MemoryEvent.PEAK)
    if len(peaks) < 2:
        return 0
    _, allocated = _readings(rows, device, locality, MemoryEvent.TOTAL_ALLOCATED)
    _, freed = _readings(rows, device, locality, MemoryEvent.TOTAL_FREED)
    # At worst, all the allocations between two readings came before all the frees.
    highest = np.minimum(allocated[1:] - freed[:-1], peaks[1:]).max()
    return int(highest - (allocated[0] - freed[0]))


def _growth_of_totals(rows: Array, device: Device, is_own: Array) -> int:
    growth = 0
    for locality in Locality:
        for total, sign in ((MemoryEvent.TOTAL_ALLOCATED, 1), (MemoryEvent.TOTAL_FREED, -1)):
            places, sizes = _readings(rows, device, locality, total)
            growth += sign * int(np.diff(sizes)[is_own[places[1:]]].sum())
    return growth
