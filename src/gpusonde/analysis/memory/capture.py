"""The memory of a capture, which began when its process may already have held some.

A capture has only the blocks that were allocated while it was open. But a device that gives only
totals counts them from its creation, so there the capture's share is their change.
"""

from collections.abc import Sequence

import numpy as np

from gpusonde.analysis.record import Live, Peak
from gpusonde.events.accounting import Account
from gpusonde.events.live_rows import is_event, live_rows, undestroyed
from gpusonde.events.memory import TOTALS, MemoryEvent
from gpusonde.events.origins import Detail, Device, Locality
from gpusonde.printf.cells import Array


def captured_peaks(rows: Array, accounts: Sequence[Account]) -> list[Peak]:
    peaks = []
    for account in accounts:
        for locality, totals in account.rows.items():
            size = totals.peak
            if account.device.detail is Detail.TOTALS:
                size = _peak_of_totals(*_totals(rows, account.device, locality))
            peaks.append(Peak(account.device, locality, size))
    return peaks


def peak_bounds(rows: Array, accounts: Sequence[Account]) -> list[Peak]:
    """The most that each device with only totals can have held, unseen, between two readings."""
    return [
        Peak(account.device, locality, _bound_of_totals(*_totals(rows, account.device, locality)))
        for account in accounts
        if account.device.detail is Detail.TOTALS
        for locality in account.rows
    ]


def captured_live(rows: Array, accounts: Sequence[Account], is_own: Array) -> list[Live]:
    """What is still live of what was made in the rows that `is_own` marks."""
    is_making = is_event(rows, MemoryEvent.ALLOCATE, MemoryEvent.CREATE, MemoryEvent.IMPORT)
    rest = live_rows(rows[is_own | ~is_making])
    leaked, resources = rest[is_event(rest, MemoryEvent.ALLOCATE)], undestroyed(rest)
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


def _readings(
    rows: Array, device: Device, locality: Locality, total: MemoryEvent
) -> tuple[Array, Array]:
    """The places and sizes of one total's readings."""
    is_reading = (rows["device"] == device.number) & (rows["event"] == total)
    is_reading &= rows["local"] == locality.is_local
    return np.flatnonzero(is_reading), rows["size"][is_reading].astype(np.int64)


def _totals(rows: Array, device: Device, locality: Locality) -> list[Array]:
    """The readings of the peak, of the bytes allocated, and of those freed."""
    return [_readings(rows, device, locality, total)[1] for total in TOTALS]


def _peak_of_totals(peaks: Array, allocated: Array, freed: Array) -> int:
    if not len(peaks):
        return 0
    live = allocated - freed
    # The device's own peak tells of the capture only if it rose meanwhile.
    highest = peaks[-1] if peaks[-1] > peaks[0] else live.max()
    return int(highest - live[0])


def _bound_of_totals(peaks: Array, allocated: Array, freed: Array) -> int:
    if len(peaks) < 2:
        return 0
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
