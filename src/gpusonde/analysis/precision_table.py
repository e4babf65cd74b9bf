"""A trace's rounding errors, by launch and target."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gpusonde.analysis.digest_table import TARGET_FIELDS, target_columns
from gpusonde.analysis.launches.index import LaunchIndex
from gpusonde.analysis.lookups import kernel_names, look_up
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.launches import LAUNCH_ROW
from gpusonde.events.precision import NO_SITE, PRECISION_COUNTS
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

_FIGURES = {"error": pa.float64(), "rms": pa.float64()} | dict.fromkeys(
    PRECISION_COUNTS, pa.uint64()
)
PRECISION_SCHEMA = pa.schema(
    {"launch": pa.uint64(), "kernel": pa.string()}
    | TARGET_FIELDS
    | _FIGURES
    | {"location": pa.string(), "process": pa.uint32()}
)
_BATCH_ROWS = 1 << 15


def kept_errors(reader: TraceReader, wanted: LaunchFilter) -> tuple[Array, Array]:
    """Returns the rows of the launches that pass the filter, worst first, and their launches."""
    rows = reader.precision()
    if not len(rows):
        return rows, np.zeros(0, LAUNCH_ROW)
    index = LaunchIndex(reader)
    launches = index.launches_of(rows)
    kept = np.flatnonzero(wanted.keeps(launches, reader.journal.kernels))
    kept = kept[np.argsort(-rows["error"][kept], kind="stable")]
    return rows[kept], launches[kept]


def precision_batches(reader: TraceReader, wanted: LaunchFilter) -> Iterator[pa.RecordBatch]:
    journal = reader.journal

    def location_of(blamed_plus_one: int) -> tuple[str | None]:
        blamed = blamed_plus_one - 1
        return (None if blamed == NO_SITE else journal.sites[blamed].location,)

    all_rows, launches = kept_errors(reader, wanted)
    for start in range(0, len(all_rows), _BATCH_ROWS):
        own = slice(start, start + _BATCH_ROWS)
        rows = all_rows[own]
        columns = target_columns(rows["site"], journal.sites)
        columns |= kernel_names(launches["kernel"][own], journal.kernels)
        columns |= look_up(rows["blamed"] + 1, {"location": pa.string()}, location_of)
        for name in ("launch", "process", *_FIGURES):
            columns[name] = pa.array(np.ascontiguousarray(rows[name]), from_pandas=True)
        yield pa.record_batch(columns, schema=PRECISION_SCHEMA)
