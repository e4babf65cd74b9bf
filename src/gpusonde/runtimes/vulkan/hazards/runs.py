"""Sets of bytes or texels, as sorted runs that do not touch."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from gpusonde.printf.cells import Array
from gpusonde.runtimes.vulkan.bindings.image_shapes import Interval


class Runs(NamedTuple):
    starts: Array
    ends: Array

    @classmethod
    def of(cls, intervals: Sequence[Interval]) -> "Runs":
        """They must be in order, and not overlap."""
        return cls(*np.array(intervals, np.int64).reshape(-1, 2).T)

    @classmethod
    def joined(cls, starts: Array, ends: Array) -> "Runs":
        """They may be in any order, and overlap."""
        if not len(starts):
            return NOTHING
        order = np.argsort(starts, kind="stable")
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        breaks = np.flatnonzero(starts[1:] > ends[:-1])
        return cls(starts[np.append(0, breaks + 1)], ends[np.append(breaks, -1)])

    @classmethod
    def union(cls, parts: Iterable["Runs"]) -> "Runs":
        parts = [each for each in parts if each]
        if len(parts) <= 1:
            return parts[0] if parts else NOTHING
        return cls.joined(*map(np.concatenate, zip(*parts, strict=True)))

    def __bool__(self) -> bool:
        return bool(len(self.starts))

    def __and__(self, other: "Runs") -> "Runs":
        if not (self and other):
            return NOTHING
        firsts = np.searchsorted(other.ends, self.starts, "right")
        counts = np.searchsorted(other.starts, self.ends, "left") - firsts
        own = np.repeat(np.arange(len(counts)), counts)
        others = np.arange(len(own)) + (firsts - (np.cumsum(counts) - counts))[own]
        starts = np.maximum(self.starts[own], other.starts[others])
        return Runs(starts, np.minimum(self.ends[own], other.ends[others]))

    @property
    def size(self) -> int:
        return int((self.ends - self.starts).sum())

    @property
    def hull(self) -> Interval:
        return (int(self.starts[0]), int(self.ends[-1])) if self else (0, 0)


NOTHING = Runs.of([])


def grid(start: int, length: int, *axes: tuple[int, int]) -> Runs:
    """A run of that length at each point of a grid, whose axes each have a count and a stride."""
    starts = np.array([start], np.int64)
    for count, stride in axes:
        if stride == length:
            length *= count
        else:
            starts = (np.arange(count)[:, None] * stride + starts).ravel()
    return Runs.joined(starts, starts + length) if length else NOTHING


def overlaps(some: Sequence[Interval], others: Sequence[Interval]) -> list[Interval]:
    return [(max(a, c), min(b, d)) for a, b in some for c, d in others if a < d and c < b]


def without(intervals: Iterable[Interval], start: int, end: int) -> tuple[Interval, ...]:
    if start >= end:
        return tuple(intervals)
    parts = ((e, min(last, start), max(e, end), last) for e, last in intervals)
    return tuple(each for a, b, c, d in parts for each in ((a, b), (c, d)) if each[0] < each[1])
