"""Where digests cannot tell which launch is which, lets what they bind decide."""

import numpy as np

from gpusonde.analysis.comparison.bindings.constants import Constants
from gpusonde.analysis.comparison.bindings.saved import SavedBindings
from gpusonde.analysis.comparison.bindings.window import Half, window_spans
from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.pairing import pair_the_rest
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.printf.cells import Array


def partners_by_bindings(first: SavedBindings, second: SavedBindings, partners: Array) -> Array:
    """Threads submit in any order, so launches that stored the same may change their partners."""
    own_side, other_side = first.side, second.side
    own = np.flatnonzero(partners != NOWHERE)
    processes = own_side.launches.rows["process"][own]
    other_processes = other_side.launches.rows["process"][partners[own]]
    is_free = own_side.contents[own] == other_side.contents[partners[own]]
    if len(own) == len(own_side.launches) == len(other_side.launches):
        is_threaded = np.isin(processes, list(own_side.threaded_processes))
        is_free &= is_threaded | np.isin(other_processes, list(other_side.threaded_processes))
    own, other = own[is_free], partners[own[is_free]]
    alike = scrambled(processes[is_free], own_side.contents[own])
    own_hashes, other_hashes = _hashes(first, own), _hashes(second, other)
    matches = np.where((own_hashes == other_hashes).all(axis=0), np.arange(len(own)), NOWHERE)
    # From the most exact to the least, since an allocator may have changed the offsets.
    for count in reversed(range(len(own_hashes) + 1)):
        own_keys, other_keys = (scrambled(alike, *e[:count]) for e in (own_hashes, other_hashes))
        pair_the_rest(matches, own_keys, other_keys)
    partners = partners.copy()
    partners[own] = other[matches]
    return partners


def _hashes(saved: SavedBindings, places: Array) -> Array:
    """Two rows: a hash of each launch's push constants and views, and one of its offsets."""
    hashes = np.zeros((2, len(places)), np.uint64)
    for span, _ in window_spans(saved.rows.counts[places]):
        half = Half(saved, places[span])
        rows, count = half.rows, len(half.places)
        slots = scrambled(rows["set"], rows["binding"], rows["element"])
        views = scrambled(slots, rows["state"], rows["level"], rows["layer"], rows["array_views"])
        hashes[0, span] = Constants(half).hashes() + hash_sums(half.launches, views, count)
        ranges = scrambled(slots, rows["offset"], rows["range"])
        hashes[1, span] = hash_sums(half.launches, ranges, count)
    return hashes
