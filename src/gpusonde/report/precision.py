"""The table of rounding errors, by launch and target."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from gpusonde.report.text_table import text_table
from gpusonde.text import percentage

_NUMERIC = ["error", "launch", "values", "flushed", "overflowed"]
_NAMES = [*_NUMERIC, "added most", "target", "kernel"]


def precision_text(batches: Iterable[pa.RecordBatch], width: int | None = None) -> str:
    """Takes batches of PRECISION_SCHEMA."""
    rows = [_cells(row) for batch in batches for row in batch.to_pylist()]
    return text_table(_NAMES, _NUMERIC, rows, width)


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        "-" if row["error"] is None else percentage(row["error"]),
        str(row["launch"]),
        *(f"{row[name]:,}" for name in ("count", "flushed", "overflowed")),
        row["location"] or "-",
        f"{row['name']} ({row['target']})" if row["name"] else row["target"],
        row["kernel"] or "unknown",
    ]
