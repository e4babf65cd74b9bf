"""Pairs frees with allocations, for a runtime whose free gives only an address."""

import numpy as np

from gpusonde.events.last_values import LastValueMap
from gpusonde.printf.cells import Array

_BLOCK = np.dtype([("serial", "u8"), ("size", "u8"), ("kind", "u1")])
# Some events' places in their batch, and their addresses as keys.
Events = tuple[Array, Array]
NO_EVENTS = np.zeros(0, np.intp), np.zeros(0, np.uint64)


class LiveBlocks:
    def __init__(self) -> None:
        self._by_key = LastValueMap(np.zeros(1, _BLOCK))

    def advance(
        self, made: Events, sizes: Array, first_serial: int, freed: Events, kinds: Array | int = 0
    ) -> tuple[Array, Array]:
        """The serial, size and kind of each allocation, and of each free: 0 if of nothing live.

        What a kind means is up to the runtime.
        """
        new = np.zeros(len(sizes), _BLOCK)
        new["serial"], new["size"] = np.arange(len(sizes)) + first_serial, sizes
        new["kind"] = kinds
        changes = [(*made, new), (*freed, np.zeros(len(freed[0]), _BLOCK))]
        self._by_key.advance([each for each in changes if len(each[0])])
        return new, self._by_key.before(*freed)
