"""Each launch's records of a table, outside memory, since a draw may have dozens."""

from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import numpy as np

from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.printf.cells import Array

_MOST_BYTES_IN_MEMORY = 1 << 24


def spans(starts: Array, counts: Array) -> Array:
    """So many numbers from each start on, one span after the other."""
    numbers: Array = np.repeat(starts - (counts.cumsum() - counts), counts)
    return numbers + np.arange(len(numbers))


class Spool:
    def __init__(self, dtype: np.dtype, launches: int, closing: ExitStack) -> None:
        self.counts = np.zeros(launches, np.int64)  # by a launch's place
        self._starts = np.full(launches, np.iinfo(np.int64).max)
        self._ends = np.zeros(launches, np.int64)
        self._dtype = dtype
        self._length = 0
        self._file = closing.enter_context(SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY))  # noqa: SIM115

    def append(self, records: Array, places: Array, counts: Array) -> None:
        """Each place has the next so many records."""
        is_known = places != NOWHERE
        starts = self._length + counts.cumsum() - counts
        np.minimum.at(self._starts, places[is_known], starts[is_known])
        np.maximum.at(self._ends, places[is_known], (starts + counts)[is_known])
        np.add.at(self.counts, places[is_known], counts[is_known])
        self._file.write(records.tobytes())
        self._length += len(records)

    def finish(self) -> None:
        """Drops the launches whose records are not adjacent, as in a damaged trace."""
        self.counts[self._ends - self._starts != self.counts] = 0

    def read(self, places: Array) -> Array:
        """The records of these launches, in this order."""
        places = places[self.counts[places] > 0]
        if not len(places):
            return np.zeros(0, self._dtype)
        starts, size = self._starts[places], self._dtype.itemsize
        ends = starts + self.counts[places]
        is_break = starts[1:] != ends[:-1]
        starts, ends = starts[np.append(True, is_break)], ends[np.append(is_break, True)]
        parts = []
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            self._file.seek(start * size)
            parts.append(self._file.read((end - start) * size))
        return np.frombuffer(b"".join(parts), self._dtype)
