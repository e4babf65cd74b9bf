"""The stored rows of some of a trace's launches, and what it takes to make sense of them."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from gpusonde.analysis.bindings.arrays import ArrayHistory
from gpusonde.analysis.bindings.resource_index import ResourceIndex
from gpusonde.analysis.launches.index import NOWHERE, find, launch_keys
from gpusonde.events.bindings import Binding
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.printf.cells import Array
from gpusonde.trace.binding_tables import BINDING_SCHEMAS, tuples_of
from gpusonde.trace.reader import TraceReader

_BATCH_ROWS = 1 << 13


class SavedBindings:
    """It holds a few bytes for each launch, and streams the tables."""

    def __init__(
        self, reader: TraceReader, keeps: Callable[[Array], Array], with_elements: bool = False
    ) -> None:
        """`keeps` marks the rows of the launches table that are wanted.

        With `with_elements`, the row of a large array is followed by one for each element that has
        been written.
        """
        self.reader = reader
        self._keeps = keeps
        self._with_elements = with_elements
        keys, kernels = [np.zeros(0, np.int64)], [np.zeros(0, np.uint32)]
        for rows in self.launches():
            keys.append(launch_keys(rows["process"], rows["launch"]))
            kernels.append(rows["kernel"].copy())
        self._keys, first = np.unique(np.concatenate(keys), return_index=True)
        self._kernels = np.concatenate(kernels)[first]

    @classmethod
    def filtered(
        cls, reader: TraceReader, wanted: LaunchFilter, with_elements: bool = False
    ) -> "SavedBindings":
        return cls(reader, partial(wanted.keeps, kernels=reader.journal.kernels), with_elements)

    def __len__(self) -> int:
        """The number of launches."""
        return len(self._keys)

    def launches(self) -> Iterator[Array]:
        for rows in self.reader.launches():
            if len(kept := rows[self._keeps(rows)]):
                yield kept

    def places(self, rows: Array | pa.RecordBatch) -> Array:
        """The place of each row's launch among those that are wanted, or NOWHERE."""
        keys = launch_keys(np.asarray(rows["process"]), np.asarray(rows["launch"]))
        return find(keys, self._keys)

    def kernels_of(self, batch: pa.RecordBatch) -> Array:
        numbers: Array = self._kernels[self.places(batch)]
        return numbers

    def stored(self, table: str) -> Iterator[pa.RecordBatch]:
        """The wanted rows of `bindings` or `push_constants`."""
        for batch in self.reader.batches(table, _BATCH_ROWS) if len(self) else ():
            if len(kept := batch.filter(self.places(batch) != NOWHERE)):
                yield kept

    def descriptors(self) -> Iterator[pa.RecordBatch]:
        """The wanted rows of `bindings`, with the elements if those are wanted."""
        for batch in self.stored("bindings"):
            start = 0
            for place in np.flatnonzero(batch["array"]).tolist() if self._with_elements else ():
                yield batch[start : place + 1]
                yield from self._elements(batch[place : place + 1])
                start = place + 1
            if start < len(batch):
                yield batch[start:]

    def _elements(self, whole: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        """Each has the launch, the place and the kind of the row of the whole array."""
        (row,) = map(Binding._make, tuples_of(whole))
        for own in self.arrays.elements(row).drop_columns("launch").to_batches(_BATCH_ROWS):
            columns = [
                own[name] if name in own.schema.names else pa.repeat(whole[name][0], len(own))
                for name in whole.schema.names
            ]
            yield pa.record_batch(columns, BINDING_SCHEMAS["bindings"])

    @cached_property
    def arrays(self) -> ArrayHistory:
        return ArrayHistory(self.reader)

    @cached_property
    def resources(self) -> ResourceIndex:
        return ResourceIndex(self.reader)
