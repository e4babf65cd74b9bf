"""The table of launches and their times, by kernel, frame or label."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from gpusonde.events.coverage import Plan
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel
from gpusonde.events.sink import Sink
from gpusonde.report.text_table import text_table
from gpusonde.text import counted, percentage

if TYPE_CHECKING:
    import pyarrow as pa

    from gpusonde.analysis.launches.sums import LaunchSums
    from gpusonde.printf.cells import Array

_TIMES = ("total", "mean", "longest")
_UNITS = (("us", 1e3), ("ms", 1e6))
_NAMELESS = {"kernel": "unknown", "frame": "none", "label": "(no label)"}


class SumCells(NamedTuple):
    names: list[str]
    numeric: list[str]
    rows: list[list[str]]


def readable_time(nanoseconds: int) -> str:
    """Four digits, as in `1.250 ms` or `312.0 us`."""
    unit, value = "s", nanoseconds / 1e9
    for name, size in reversed(_UNITS):
        if nanoseconds / size < 999.95:
            unit, value = name, nanoseconds / size
    decimals = 3 if value < 9.9995 else 2 if value < 99.995 else 1
    return f"{value:.{decimals}f} {unit}"


def sum_cells(table: pa.RecordBatch) -> SumCells:
    """A table of `sums_schema` as text. With no times it has only counts."""
    return row_cells(table.schema.names[0], table.to_pylist())


def row_cells(by: str, rows: list[dict[str, Any]]) -> SumCells:
    numeric = ["count"]
    if any(row["timed"] for row in rows):
        numeric += [*_TIMES, "share"]
    if any(row.get("error") is not None for row in rows):
        numeric.append("error")
    # A name can be of any length, so it comes last.
    names = [*numeric, by]
    if by == "frame":
        names = numeric = [by, *numeric]
    return SumCells(names, numeric, [[_cell(row, name) for name in names] for row in rows])


def _cell(row: dict[str, Any], name: str) -> str:
    if name in _NAMELESS:
        return str(row[name] or _NAMELESS[name])
    if name == "count":
        return f"{row[name]:,}"
    if name == "error":
        return "-" if row[name] is None else percentage(row[name])
    if not row["timed"]:
        return "-"
    if name == "share":
        return f"{row[name]:.1%}"
    return readable_time(row[f"{name}_ns"])


def sums_text(table: pa.RecordBatch, width: int | None = None) -> str:
    return text_table(*sum_cells(table), width)


def counts_of(table: pa.RecordBatch) -> tuple[int, int]:
    """How many launches a table of sums has, and how many of them have a time."""
    return sum(table["count"].to_pylist()), sum(table["timed"].to_pylist())


def what_is_missing(count: int, timed: int, plan: Plan | None, is_filtered: bool = False) -> str:
    """Why a run shows no launches, or lacks times. Empty if each launch has its time."""
    if plan is None and not count:
        return "the trace has no launches, since the first release of gpusonde did not save them"
    if not count:
        return "no launch passes the filters" if is_filtered else "no launch was seen"
    if not timed and not (plan and plan.timing):
        return "the launches have no times; run --timing measures them"
    if not timed:
        return "no launch has a time, although --timing was given"
    if timed < count:
        return (
            f"there is no time for {count - timed:,} of {counted(count, 'launch')}, "
            "so the times are those of the others"
        )
    return ""


class KernelTimes(Sink):
    """Sums a run's launches as it goes."""

    def __init__(self, wanted: LaunchFilter) -> None:
        self._wanted = wanted
        self._kernels: dict[int, Kernel] = {}

    @cached_property
    def _sums(self) -> LaunchSums:
        # Not before the program has started, since NumPy is slow to import.
        from gpusonde.analysis.launches.sums import LaunchSums

        return LaunchSums("kernel")

    def kernel(self, kernel: Kernel) -> None:
        self._kernels[kernel.number] = kernel

    def launches(self, rows: Array) -> None:
        # Names are judged at the end, when they can change no more.
        by_numbers = replace(self._wanted, kernels=())
        self._sums.add(rows[by_numbers.keeps(rows, self._kernels)])

    def rows(self) -> list[dict[str, Any]]:
        if self._wanted.kernels:
            kept = filter(self._wanted.keeps_kernel, self._kernels.values())
            self._sums.keep_only(each.number for each in kept)
        return self._sums.rows(self._kernels)
