"""The stored form of what launches bind."""

from collections.abc import Iterator, Sequence
from typing import Any, get_type_hints

import pyarrow as pa

from gpusonde.events.bindings import ROW_TYPES

_TYPES = {int: pa.uint64(), str: pa.string(), bool: pa.bool_(), bytes: pa.binary()}
_NARROW = {
    **dict.fromkeys(("process", "binding", "descriptors", "array", "level", "layer"), pa.uint32()),
    "set": pa.int32(),
    "element": pa.int64(),
}
BINDING_SCHEMAS = {
    table: pa.schema(
        {name: _NARROW.get(name, _TYPES[e]) for name, e in get_type_hints(row).items()}
    )
    for table, row in ROW_TYPES.items()
}


def store_tuples(rows: Sequence[tuple[object, ...]], table: str) -> pa.RecordBatch:
    return batch_of(rows, BINDING_SCHEMAS[table])


def batch_of(rows: Sequence[tuple[object, ...]], schema: pa.Schema) -> pa.RecordBatch:
    columns = zip(zip(*rows, strict=True), schema.types, strict=True)
    return pa.record_batch([pa.array(values, kind) for values, kind in columns], schema)


def tuples_of(batch: pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    # Through NumPy it is several times faster than `to_pylist`.
    columns = (column.to_numpy(zero_copy_only=False).tolist() for column in batch.columns)
    return zip(*columns, strict=True)
