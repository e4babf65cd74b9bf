"""Compares what two launches stored or loaded, element by element, from their dumps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.final_values import FinalValues, final_values
from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.dumps import Channel, Dumped, joined, values_of
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.sites import Site
from gpusonde.events.targets import ELEMENTS
from gpusonde.printf.cells import Array

SHOWN_ELEMENTS = 8


@dataclass(frozen=True)
class Moved:
    """The last access of one run to one element."""

    value: np.generic
    invocation: tuple[int, int, int]
    site: int
    accesses: int  # to that element in all


@dataclass(frozen=True)
class ElementDifference:
    index: list[int]
    sides: tuple[Moved | None, Moved | None]


@dataclass(frozen=True)
class ChannelDifference:
    channel: Channel
    total: int  # elements that either run reached
    differing: int  # of those that both did
    one_sided: int
    first: list[ElementDifference]


class _Elements(NamedTuple):
    """For each element that either run reached, one run's accesses."""

    last: Array  # a row, or NOWHERE
    count: Array  # type: ignore[assignment]
    hash: Array
    spread: tuple[Array, Array, Array]  # the least value, the mean and the greatest


def compare_channel(
    channel: Channel,
    own: Dumped | None,
    other: Dumped | None,
    tolerance: Tolerance,
    sites: Sequence[Sequence[Site]],
) -> ChannelDifference:
    """`sites` has each run's. Without them, the values that stores leave are not compared."""
    both, split = joined([each for each in (own, other) if each]), len(own.rows) if own else 0
    order = np.lexsort(both.indexes.T[::-1])
    is_new = np.append(True, (np.diff(both.indexes[order], axis=0) != 0).any(axis=1))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(is_new) - 1
    values, total = values_of(both.rows["bits"], ELEMENTS[channel.type]), int(is_new.sum())
    halves = (np.arange(split), np.arange(split, len(order)))
    sides = [_gather(both, values, numbers, rows, total) for rows in halves]
    in_both = (sides[0].count > 0) & (sides[1].count > 0)
    differs = in_both & ~_agree(channel, sides[0], sides[1], tolerance)
    if sites and own and other and not channel.is_load:
        finals = [
            final_values(both.rows[rows], numbers[rows], total, own_sites)
            for rows, own_sites in zip(halves, sites, strict=True)
        ]
        own_values = [values[rows] for rows in halves]
        differs |= in_both & ~_end_alike(channel, finals, own_values, tolerance)
    shown = [*np.flatnonzero(differs)[:SHOWN_ELEMENTS], *np.flatnonzero(~in_both)[:SHOWN_ELEMENTS]]
    indexes = both.indexes[order[is_new]]
    first = [
        ElementDifference(
            indexes[at].tolist(),
            (_moved(both, values, sides[0], at), _moved(both, values, sides[1], at)),
        )
        for at in shown[:SHOWN_ELEMENTS]
    ]
    return ChannelDifference(channel, total, int(differs.sum()), int((~in_both).sum()), first)


def _gather(both: Dumped, values: Array, numbers: Array, rows: Array, total: int) -> _Elements:
    own, last = numbers[rows], np.full(total, NOWHERE)
    last[own] = rows
    counts = np.bincount(own, minlength=total)
    least, greatest = np.full(total, np.inf), np.full(total, -np.inf)
    with np.errstate(invalid="ignore"):
        floats = values[rows].astype(np.float64)
        np.minimum.at(least, own, floats)
        np.maximum.at(greatest, own, floats)
        means = np.bincount(own, floats, total) / np.maximum(counts, 1)
    hashes = hash_sums(own, scrambled(both.rows["bits"][rows]), total)
    return _Elements(last, counts, hashes, (least, means, greatest))


def _agree(channel: Channel, own: _Elements, other: _Elements, tolerance: Tolerance) -> Array:
    """An element may be reached many times, in any order. For loads, how often does not matter."""
    own_count, other_count = (each.count.astype(np.uint64) for each in (own, other))
    agree: Array = own.hash * other_count == other.hash * own_count
    if tolerance and ELEMENTS[channel.type].is_rounded:
        agree |= np.all([*map(tolerance.admits_values, own.spread, other.spread)], axis=0)
    return agree if channel.is_load else agree & (own_count == other_count)


def _end_alike(
    channel: Channel, finals: Sequence[FinalValues], values: Sequence[Array], tolerance: Tolerance
) -> Array:
    own, other = finals
    agree: Array = own.hash == other.hash
    if tolerance and ELEMENTS[channel.type].is_rounded:
        stored = [
            np.where(final.last_store == NOWHERE, 0, own_values[final.last_store])
            for final, own_values in zip(finals, values, strict=True)
        ]
        agree |= (own.operations == other.operations) & tolerance.admits_values(*stored)
    return agree


def _moved(both: Dumped, values: Array, side: _Elements, element: int) -> Moved | None:
    if (place := side.last[element]) == NOWHERE:
        return None
    row = both.rows[place]
    invocation = int(row["x"]), int(row["y"]), int(row["z"])
    return Moved(values[place], invocation, int(row["site"]), int(side.count[element]))
