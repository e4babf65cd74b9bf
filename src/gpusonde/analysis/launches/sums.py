"""Launches counted, and their times summed, by kernel, frame or label."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusonde.events.launches import UNKNOWN
from gpusonde.events.origins import Kernel
from gpusonde.printf.cells import Array
from gpusonde.text import one_line


@dataclass
class Sum:
    count: int = 0
    timed: int = 0
    total: int = 0
    longest: int = 0
    error: float | None = None  # the largest of any launch's rounding errors

    def add(self, other: "Sum") -> None:
        self.count += other.count
        self.timed += other.timed
        self.total += other.total
        self.longest = max(self.longest, other.longest)
        if other.error is not None:
            self.error = max(self.error or 0, other.error)


class LaunchSums:
    """Sums by a column of LAUNCH_ROW. Kernels go by number, since a name can change late."""

    def __init__(self, by: str) -> None:
        self._by = by
        self._sums: dict[Any, Sum] = {}

    def add(self, rows: Array) -> None:
        keys, group = np.unique(rows[self._by], return_inverse=True)
        is_timed = rows["duration"] != UNKNOWN
        durations = np.where(is_timed, rows["duration"], 0)
        totals, longest = np.zeros((2, len(keys)), np.int64)
        np.add.at(totals, group, durations)
        np.maximum.at(longest, group, durations)
        counts = np.bincount(group, minlength=len(keys))
        timed = np.bincount(group[is_timed], minlength=len(keys))
        columns = (each.tolist() for each in (keys, counts, timed, totals, longest))
        for key, *figures in zip(*columns, strict=True):
            self._sums.setdefault(key, Sum()).add(Sum(*figures))

    def add_errors(self, launches: Array, errors: Array) -> None:
        """Takes the launch of each rounding error. One that is NaN is left out."""
        keys, group = np.unique(launches[self._by], return_inverse=True)
        worst = np.full(len(keys), np.nan)
        np.fmax.at(worst, group, errors)
        for key, error in zip(keys.tolist(), worst.tolist(), strict=True):
            if key in self._sums and not np.isnan(error):
                self._sums[key].add(Sum(error=error))

    def keep_only(self, keys: Iterable[Any]) -> None:
        self._sums = {key: self._sums[key] for key in keys if key in self._sums}

    def rows(self, kernels: Mapping[int, Kernel]) -> list[dict[str, Any]]:
        """Kernels of several processes that have one name are one row."""
        named = ((self._name(key, kernels), each) for key, each in self._sums.items())
        return sum_rows(self._by, named)

    def _name(self, key: Any, kernels: Mapping[int, Kernel]) -> str | int | None:
        if self._by == "kernel":
            return one_line(kernels[key].name) if key in kernels else None
        if self._by == "label":
            return key.decode(errors="replace") or None
        return int(key) or None


def sum_rows(by: str, sums: Iterable[tuple[Any, Sum]]) -> list[dict[str, Any]]:
    """Frames are in their order. Others go by time, then by rounding error, then by count."""
    merged: dict[Any, Sum] = {}
    for name, each in sums:
        merged.setdefault(name, Sum()).add(each)
    if by == "frame":
        names = sorted(merged, key=lambda frame: frame or 0)
    else:
        names = sorted(merged, key=lambda name: (*_rank(merged[name]), name or ""))
    whole = sum(each.total for each in merged.values())
    return [{by: name} | _figures(merged[name], whole) for name in names]


def _rank(summed: Sum) -> tuple[float, ...]:
    return -summed.total, summed.error is None, -(summed.error or 0), -summed.count


def _figures(summed: Sum, whole: int) -> dict[str, float]:
    figures: dict[str, float] = {"count": summed.count, "timed": summed.timed}
    if summed.error is not None:
        figures["error"] = summed.error
    if summed.timed:
        figures["total_ns"] = summed.total
        figures["mean_ns"] = summed.total // summed.timed
        figures["longest_ns"] = summed.longest
        figures["share"] = summed.total / whole if whole else 0.0
    return figures
