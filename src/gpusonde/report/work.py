"""Kernels and transfers, summed by the source line that asked for them."""

from collections.abc import Iterable, Sequence
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.report.text_table import text_table
from gpusonde.text import one_line, place_text, readable_size
from gpusonde.trace.journal import Journal
from gpusonde.wire.events import LogType

_KEYS = ["place", "event", "kernel", "label"]
_SUMS = ["count", "bytes", "duration_ns"]
WORK_SCHEMA = pa.schema(dict.fromkeys(_KEYS, pa.string()) | dict.fromkeys(_SUMS, pa.uint64()))
WORK_COLUMNS = ("place", "what", "count", "bytes", "time", "name")
_IS_WORK = (pc.field("level") == 1) & pc.field("type").isin(
    [LogType.KERNEL.value, LogType.DATA_TRANSFER.value]
)


def stack_place(journal: Journal, stack: int | None) -> str:
    for function, file, line in journal.places(stack or 0):
        return place_text(function, PurePath(file).name, line)
    return ""


def summed(tables: Iterable[pa.Table], keys: Sequence[str], sums: Sequence[str]) -> pa.Table | None:
    """One table at a time, so that memory follows the number of groups and not of rows."""
    total = None
    for table in tables:
        table = table.select([*keys, *sums])
        both = table if total is None else pa.concat_tables([total, table])
        groups = both.group_by(keys, use_threads=False).aggregate([(each, "sum") for each in sums])
        total = groups.select([*keys, *(f"{each}_sum" for each in sums)]).rename_columns(
            [*keys, *sums]
        )
    return total


def counted_rows(batches: Iterable[pa.RecordBatch], condition: pc.Expression) -> Iterable[pa.Table]:
    for batch in batches:
        rows = pa.Table.from_batches([batch]).filter(condition)
        yield rows.append_column("count", pa.repeat(pa.scalar(1, pa.uint64()), len(rows)))


def work_table(batches: Iterable[pa.RecordBatch], journal: Journal) -> pa.RecordBatch:
    groups = summed(counted_rows(batches, _IS_WORK), ["stack", *_KEYS[1:]], _SUMS)
    rows = groups.to_pylist() if groups else []
    places = [row | {"place": stack_place(journal, row["stack"])} for row in rows]
    # A loop that was unrolled makes several calls from one line.
    return total_work([pa.RecordBatch.from_pylist(places, WORK_SCHEMA)])


def total_work(tables: Iterable[pa.RecordBatch]) -> pa.RecordBatch:
    """The costliest first."""
    groups = summed((pa.Table.from_batches([each]) for each in tables), _KEYS, _SUMS)
    rows = (
        groups.sort_by([(each, "descending") for each in _SUMS[::-1]]).to_pylist() if groups else []
    )
    return pa.RecordBatch.from_pylist(rows, WORK_SCHEMA)


def work_cells(table: pa.RecordBatch) -> list[tuple[str, ...]]:
    return [
        (
            row["place"] or "unknown",
            row["event"].replace("_", " "),
            f"{row['count']:,}",
            "" if row["bytes"] is None else readable_size(row["bytes"]),
            "" if row["duration_ns"] is None else f"{row['duration_ns'] / 1e6:,.3f} ms",
            one_line(", under ".join(filter(None, (row["kernel"], row["label"])))),
        )
        for row in table.to_pylist()
    ]


def work_text(table: pa.RecordBatch) -> str:
    return (
        text_table(WORK_COLUMNS, WORK_COLUMNS[2:5], work_cells(table))
        or "no kernel or transfer is in the saved log and passes the filters\n"
    )
