"""Finds device addresses among bytes, and moves them to where their buffers lie now."""

from collections.abc import Sequence

import numpy as np

from gpusonde.cases.contents import Bytes

ADDRESS_BYTES = 8
# A pair of words in a scalar layout is aligned to no more.
_ALIGNMENT = 4
_CHUNK = 1 << 22


class AddressRanges:
    """Those of some buffers. An address at the end of one is its own, unless another begins."""

    def __init__(self, starts: Sequence[int], sizes: Sequence[int]) -> None:
        """A buffer that starts at 0 has no address."""
        order = sorted((at for at, start in enumerate(starts) if start), key=starts.__getitem__)
        self.starts = np.array(starts, np.uint64)
        self._numbers = np.array(order, np.intp)
        self._ends = np.array([starts[at] + sizes[at] for at in order], np.uint64)

    def find(self, data: Bytes) -> tuple[np.ndarray, np.ndarray]:
        """The offset of each address in the data, and the number of its buffer."""
        offsets, numbers = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        words, starts = _words(data), self.starts[self._numbers]
        for first in range(0, len(words) if len(starts) else 0, _CHUNK):
            chunk = words[first : first + _CHUNK]
            near = np.flatnonzero((chunk >= starts[0]) & (chunk <= self._ends.max()))
            places = np.searchsorted(starts, chunk[near], "right") - 1
            is_inside = chunk[near] <= self._ends[places]
            offsets.append((first + near[is_inside]) * _ALIGNMENT)
            numbers.append(self._numbers[places[is_inside]])
        return np.concatenate(offsets), np.concatenate(numbers)

    def move(
        self,
        data: Bytes,
        to: "AddressRanges",
        only: np.ndarray | None = None,
        unless_in: Bytes | None = None,
    ) -> None:
        """Rewrites the addresses in the data, or only those at these offsets.

        Any that `unless_in` has at the same offset stays as it is.
        """
        offsets, numbers = self.find(data)
        places = offsets // _ALIGNMENT
        is_wanted = np.ones(len(offsets), bool) if only is None else np.isin(offsets, only)
        if unless_in is not None:
            is_wanted &= _words(data)[places] != _words(unless_in)[places]
        places, numbers = places[is_wanted], numbers[is_wanted]
        _words(data)[places] += to.starts[numbers] - self.starts[numbers]


def _words(data: Bytes) -> np.ndarray:
    """The 64 bits that begin at each aligned offset."""
    count = max((len(data) - ADDRESS_BYTES) // _ALIGNMENT + 1, 0)
    return np.ndarray(count, np.uint64, data.data, strides=(_ALIGNMENT,))
