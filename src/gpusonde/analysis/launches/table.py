"""Launches as a table that stands on its own, with names in place of numbers."""

import numpy as np
import pyarrow as pa

from gpusonde.analysis.lookups import PLACE_FIELDS, look_up
from gpusonde.events.launches import UNKNOWN
from gpusonde.printf.cells import Array
from gpusonde.text import one_line
from gpusonde.trace.journal import Journal

LAUNCH_SCHEMA = pa.schema(
    {
        "launch": pa.uint64(),
        "kernel": pa.string(),
        "shaders": pa.list_(pa.string()),
        "command": pa.string(),
        "x": pa.int64(),
        "y": pa.int64(),
        "z": pa.int64(),
        "process": pa.uint32(),
        "device": pa.uint32(),
        "queue": pa.uint32(),
        "submit": pa.uint64(),
        "frame": pa.uint32(),
        "render_pass": pa.uint64(),
        "dispatch": pa.uint32(),
        "label": pa.string(),
        "submitted": pa.int64(),
        "start": pa.int64(),
        "duration": pa.int64(),
        **PLACE_FIELDS,
        "stack": pa.uint32(),
    }
)
_KERNEL_FIELDS = {"kernel": pa.string(), "shaders": pa.list_(pa.string())}
_ZERO_IS_NONE = ("submit", "frame", "render_pass", "dispatch", "stack")


def launch_table(rows: Array, journal: Journal) -> pa.RecordBatch:
    """A row of LAUNCH_SCHEMA for each launch. What is not known is null."""
    columns = {name: np.ascontiguousarray(rows[name]) for name in rows.dtype.names or ()}
    nulls = dict.fromkeys("xyz", columns["x"] == UNKNOWN)
    nulls |= {name: columns[name] == UNKNOWN for name in ("start", "duration")}
    nulls |= {name: columns[name] == 0 for name in _ZERO_IS_NONE}
    nulls["label"] = columns["label"] == b""
    named = look_up(rows["kernel"], _KERNEL_FIELDS, lambda number: _kernel(journal, number))
    named |= look_up(rows["stack"], PLACE_FIELDS, lambda stack: _innermost_place(journal, stack))
    arrays = [
        named[field.name]
        if field.name in named
        else pa.array(columns[field.name], field.type, mask=nulls.get(field.name))
        for field in LAUNCH_SCHEMA
    ]
    return pa.record_batch(arrays, LAUNCH_SCHEMA)


def _kernel(journal: Journal, number: int) -> tuple[str | None, list[str]]:
    kernel = journal.kernels.get(number)
    return (one_line(kernel.name), [*map(one_line, kernel.shaders)]) if kernel else (None, [])


def _innermost_place(journal: Journal, stack: int) -> tuple[str | None, str | None, int | None]:
    function, file, line = next(iter(journal.places(stack)), ("", "", 0))
    return one_line(function) or None, one_line(file) or None, line or None
