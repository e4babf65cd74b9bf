"""Which buffers of one run's launches overlap which, by their ranges of blocks."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.window import Half
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.printf.cells import Array


class Fates(NamedTuple):
    """What becomes of outputs. Each has a row for each binding, and NOWHERE for none."""

    reader: Array  # the first binding of a later launch that may read it
    overwriter: Array  # the output that overlaps it before that
    # It begins where an earlier output did, which was then read. That memory may be dead.
    is_reuse: Array


@dataclass(slots=True)
class _Unread:
    """One block's outputs that nothing has touched since, by their starts. They do not overlap."""

    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)


def fates(half: Half, chosen: Array) -> Fates:
    """`chosen` marks the bindings that take part."""
    reads, writes = (np.flatnonzero(chosen & e) for e in (half.rows["reads"], half.is_output))
    rows = np.concatenate([reads, writes])
    is_write = np.arange(len(rows)) >= len(reads)
    order = np.lexsort((is_write, half.order[rows]))
    rows, is_write = rows[order], is_write[order]
    ends = half.starts[rows] + np.where(is_write, half.extents[rows], half.rows["range"][rows])
    accesses = (rows, is_write, half.memory[rows], half.starts[rows], ends)

    reader, overwriter = [NOWHERE] * len(chosen), [NOWHERE] * len(chosen)
    is_reuse = [False] * len(chosen)
    blocks: defaultdict[int, _Unread] = defaultdict(_Unread)
    read_starts: set[tuple[int, int]] = set()
    for row, is_output, memory, start, end in zip(*(e.tolist() for e in accesses), strict=True):
        unread = blocks[memory]
        met = slice(bisect_right(unread.ends, start), bisect_left(unread.starts, end))
        if is_output:
            for earlier in unread.rows[met]:
                overwriter[earlier] = row
            is_reuse[row] = (memory, start) in read_starts
            unread.starts[met], unread.ends[met], unread.rows[met] = [start], [end], [row]
        elif met.start < met.stop:
            for earlier, earlier_start in zip(unread.rows[met], unread.starts[met], strict=True):
                reader[earlier] = row
                read_starts.add((memory, earlier_start))
            del unread.starts[met], unread.ends[met], unread.rows[met]
    return Fates(np.array(reader, int), np.array(overwriter, int), np.array(is_reuse, bool))


def overlap(half: Half, own: Array, other: Array, lengths: Array) -> Array:
    """Whether each two bindings share a byte, if bindings had these lengths."""
    starts = half.starts
    marks: Array = half.memory[own] == half.memory[other]
    marks &= starts[own] < starts[other] + lengths[other]
    marks &= starts[other] < starts[own] + lengths[own]
    return marks


def collisions(half: Half, chosen: Array) -> tuple[Array, Array]:
    """Outputs, and for each another binding of its launch that it runs into.

    An output that begins where an input does is left out, since that is work in place.
    """
    rows = np.flatnonzero(chosen)
    rows = rows[np.lexsort((half.starts[rows], half.memory[rows], half.launches[rows]))]
    low, high, is_output = rows[:-1], rows[1:], half.is_output
    is_near = (half.launches[low] == half.launches[high]) & (half.memory[low] == half.memory[high])
    distances, ranges = half.starts[high] - half.starts[low], half.rows["range"]
    # An input whose range is just what the launch has stored is likely to be read in full.
    is_read_in_full = is_output[high] & (ranges[low] == half.extents[high])
    lengths = np.where(is_output[low], half.extents[low], np.where(is_read_in_full, ranges[low], 0))
    collides = is_near & (distances < lengths)
    collides &= (distances > 0) | (is_output[low] & is_output[high])
    low, high = low[collides], high[collides]
    return np.where(is_output[high], high, low), np.where(is_output[high], low, high)
