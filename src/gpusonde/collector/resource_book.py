"""Follows a live run's buffers, images and imports, for the check of leaks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gpusonde.events.sink import Sink

if TYPE_CHECKING:
    from gpusonde.printf.cells import Array

_LEAST_PENDING = 1 << 16


class ResourceBook(Sink):
    def __init__(self) -> None:
        self._parts: list[Array] = []
        self._live = self._pending = 0

    def memory(self, rows: Array) -> None:
        from gpusonde.events.memory import MemoryEvent

        is_followed = rows["resource"] != 0
        for event in (MemoryEvent.IMPORT, MemoryEvent.RELEASE):
            is_followed |= rows["event"] == event
        if is_followed.any():
            self._parts.append(rows if is_followed.all() else rows[is_followed])
            self._pending += len(self._parts[-1])
        # Sifting takes as long as there are live rows, so it waits for as many new ones.
        if self._pending > max(self._live, _LEAST_PENDING):
            self._sift()

    def undestroyed(self) -> Mapping[int, tuple[int, str]]:
        if not self._parts:
            return {}
        from gpusonde.events.live_rows import undestroyed

        return undestroyed(self._sift())

    def _sift(self) -> Array:
        # Slow to import.
        import numpy as np

        from gpusonde.events.live_rows import live_rows

        self._parts = [live_rows(np.concatenate(self._parts))]
        self._live, self._pending = len(self._parts[0]), 0
        return self._parts[0]
