"""A trace's launches, filtered and summed into tables."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from gpusonde.analysis.launches.sums import LaunchSums, Sum, sum_rows
from gpusonde.analysis.precision_table import kept_errors
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

# The columns that launches can be summed by.
GROUPINGS = {"kernel": pa.string(), "frame": pa.uint32(), "label": pa.string()}
# A view makes several copies of each batch.
_BATCH_ROWS = 1 << 13


def sums_schema(by: str, has_errors: bool = False) -> pa.Schema:
    return pa.schema(
        {by: GROUPINGS[by]}
        | dict.fromkeys(("count", "timed", "total_ns", "mean_ns", "longest_ns"), pa.int64())
        | {"share": pa.float64()}
        | ({"error": pa.float64()} if has_errors else {})
    )


def kept_launches(reader: TraceReader, wanted: LaunchFilter) -> Iterator[Array]:
    """The trace's launches that pass the filter, a batch at a time."""
    for rows in reader.launches():
        kept = np.flatnonzero(wanted.keeps(rows, reader.journal.kernels))
        for start in range(0, len(kept), _BATCH_ROWS):
            yield rows[kept[start : start + _BATCH_ROWS]]


def measures_errors(readers: Iterable[TraceReader]) -> bool:
    """Whether their sums have a column for the rounding error."""
    return any(each.journal.coverage.plan_or_default.precision_limit for each in readers)


def sum_launches(
    reader: TraceReader, wanted: LaunchFilter, by: str = "kernel", has_errors: bool = False
) -> pa.RecordBatch:
    sums = LaunchSums(by)
    for rows in kept_launches(reader, wanted):
        sums.add(rows)
    if has_errors:
        errors, launches = kept_errors(reader, wanted)
        sums.add_errors(launches, errors["error"])
    schema = sums_schema(by, has_errors)
    return pa.RecordBatch.from_pylist(sums.rows(reader.journal.kernels), schema)


def total_sums(
    tables: Iterable[pa.RecordBatch], by: str, has_errors: bool = False
) -> pa.RecordBatch:
    """The sum of several tables of `sums_schema`."""
    sums = ((row[by], _sum_of(row)) for table in tables for row in table.to_pylist())
    return pa.RecordBatch.from_pylist(sum_rows(by, sums), sums_schema(by, has_errors))


def _sum_of(row: dict[str, Any]) -> Sum:
    times = (row["total_ns"] or 0, row["longest_ns"] or 0)
    return Sum(row["count"], row["timed"], *times, row.get("error"))
