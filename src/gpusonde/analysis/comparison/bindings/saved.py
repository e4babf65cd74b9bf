"""What the launches of one run bind, by their places."""

from contextlib import ExitStack
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from gpusonde.analysis.comparison.bindings.arrays import ArrayHashes
from gpusonde.analysis.comparison.bindings.columns import (
    ARRAY_HASHES,
    BINDING_ROW,
    binding_rows,
    column,
    keys_of,
)
from gpusonde.analysis.comparison.bindings.identities import Identities
from gpusonde.analysis.comparison.bindings.spool import Spool
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import MemoryEvent
from gpusonde.printf.cells import Array


class SavedBindings:
    def __init__(self, side: Side, closing: ExitStack) -> None:
        self.side = side
        self.rows = Spool(BINDING_ROW, len(side.launches), closing)
        self.constants = Spool(np.dtype(np.uint8), len(side.launches), closing)
        self._names = np.zeros(0, np.uint32)
        self._read_rows()
        self._read_constants()

    def _read_rows(self) -> None:
        arrays = ArrayHashes(self.side.reader)
        for batch in self.side.reader.batches("bindings"):
            rows, large = binding_rows(batch), np.flatnonzero(column(batch, "array"))
            names = ("process", "array", "launch")
            hashes = arrays.at(*(column(batch, name)[large] for name in names))
            for name, values in zip(ARRAY_HASHES, hashes.T, strict=True):
                rows[name][large] = values
            self._names = np.union1d(self._names, rows["name"])
            places = find(keys_of(batch), self.side.launches.keys)
            self.rows.append(rows, places, np.ones(len(rows), np.int64))
        self.rows.finish()

    def _read_constants(self) -> None:
        for batch in self.side.reader.batches("push_constants"):
            data = np.frombuffer(b"".join(batch["data"].to_pylist()), np.uint8)
            sizes = pc.binary_length(batch["data"]).to_numpy().astype(np.int64)
            self.constants.append(data, find(keys_of(batch), self.side.launches.keys), sizes)
        self.constants.finish()

    @cached_property
    def identities(self) -> Identities:
        return Identities(self.side.reader, self._names)

    def sizes(self, resources: Array) -> Array:
        """NOWHERE for one whose making the trace lacks."""
        numbers, sizes = self._sizes
        found: Array = np.append(sizes, NOWHERE)[find(resources, numbers)]
        return found

    @cached_property
    def _sizes(self) -> tuple[Array, Array]:
        parts = [np.zeros((2, 0), np.int64)]
        for rows in self.side.reader.memory():
            made = rows[is_event(rows, MemoryEvent.CREATE)]
            parts.append(np.stack([made["resource"], made["size"]]).astype(np.int64))
        numbers, sizes = np.concatenate(parts, axis=1)
        order = np.argsort(numbers)
        return numbers[order], sizes[order]
