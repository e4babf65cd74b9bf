"""How much of a binding its launch has stored to, as far as its digests tell."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.spool import spans
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.comparison.side import TARGET_BITS, Side
from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.events.bindings import PUSHED
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array

_MOST_ELEMENTS = 1 << 22


class Stores(NamedTuple):
    """Each has a row for each binding."""

    size: Array  # in bytes. An element that was stored twice counts twice
    # If the stores went to the binding's first elements, once to each, their number. Otherwise 0.
    leading: Array


def stores_of(side: Side, places: Array, launches: Array, rows: Array) -> Stores:
    """`rows` are of BINDING_ROW, and `launches` gives the index of each one's in `places`."""
    starts, ends = (np.searchsorted(side.digest_keys, (places + n) << TARGET_BITS) for n in (0, 1))
    digests = side.digests[spans(starts, ends - starts)]
    targets = [_target(each) for each in side.reader.journal.sites]
    sets, bindings, sizes = np.array(targets, np.int64).reshape(-1, 3)[digests["site"]].T
    owners = np.repeat(np.arange(len(places)), ends - starts)[sizes > 0]
    digests, sets, bindings, sizes = (each[sizes > 0] for each in (digests, sets, bindings, sizes))
    keys, choice = np.unique(scrambled(owners, sets, bindings), return_inverse=True)
    counts = digests["count"].astype(np.int64)
    # The last is for the bindings that have no digest.
    totals, leading = np.zeros((2, len(keys) + 1), np.int64)
    np.add.at(totals, choice, counts * sizes)
    is_alone = np.bincount(choice)[choice] == 1
    leading[choice] = np.where(is_alone & _are_leading(digests["places"], counts, sizes), counts, 0)
    found = find(scrambled(launches, rows["set"], rows["binding"]), keys)
    is_single = (found != NOWHERE) & (rows["descriptors"] == 1)
    return Stores(totals[found], np.where(is_single, leading[found], 0))


def may_store_through(side: Side, kernels: Array, offsets: Array) -> Array:
    """Whether each kernel may store through the address at that byte of its constants."""
    journal = side.reader.journal
    stores = defaultdict(set)
    for site in journal.sites:
        number, offset, size = _target(site)
        if size and number == PUSHED and not site.is_load:
            stores[site.shader].add(offset)
    keys = [
        number << 32 | offset
        for number, kernel in journal.kernels.items()
        for shader in kernel.shaders
        for offset in stores[shader]
    ]
    return np.isin(kernels.astype(np.int64) << 32 | offsets, keys)


def _target(site: Site) -> tuple[int, int, int]:
    """Its set, its binding and its elements' size. All are 0 if it is the digest of no binding."""
    binding = site.binding or (site.locator and site.locator.binding)
    return (*binding, site.target.element.size) if binding and site.target else (0, 0, 0)


def _are_leading(places: Array, counts: Array, sizes: Array) -> Array:
    """A digest that has a NaN or a huge value is not recognised."""
    marks = np.zeros(len(places), bool)
    for size in np.unique(sizes).tolist():
        own = np.flatnonzero((sizes == size) & (counts > 0) & (counts <= _MOST_ELEMENTS))
        most = 1 << int(counts[own].max(initial=1) - 1).bit_length()
        marks[own] = places[own] == _leading_places(size, most)[counts[own] - 1]
    return marks


@cache
def _leading_places(size: int, most: int) -> Array:
    """The `places` of a digest of the first 1, 2, 3... elements; see docs/trace-format.md."""
    words = np.arange(most, dtype=np.uint32) * np.uint32(size) + np.uint32(0x9E3779B9)
    words = (words ^ words >> 16) * np.uint32(0x7FEB352D)
    words = (words ^ words >> 15) * np.uint32(0x846CA68B)
    return np.cumsum(words ^ words >> 16, dtype=np.uint32)
