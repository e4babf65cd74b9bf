"""Pairs the launches of two processes: each kernel's launches, in their own order.

The order among different kernels decides nothing, except where one run launches a kernel more
often than the other. Then its neighbours and what it stored tell which launch has no partner.
"""

from bisect import bisect_left

import numpy as np

from gpusonde.analysis.comparison.alignment import Launches, align
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.printf.cells import Array

# The contents of a launch that a filter left out.
NOT_DIGESTED = -1 << 63


def pair(
    first: Launches,
    second: Launches,
    copies: tuple[Array, Array] | None = None,
    is_threaded: bool = False,
) -> tuple[Array, Array]:
    """For each launch of the first run, its place in the second or NOWHERE, and whether it moved.

    `copies` tells apart kernels with one name and the same code, by a number for each launch.
    """
    may_move = [each.contents != NOT_DIGESTED for each in (first, second)]
    first, second = (Launches(e.names, scrambled(*e).view(np.int64)) for e in (first, second))
    kernels = [first.names, second.names]
    if copies:
        kernels = [names << 32 | own for names, own in zip(kernels, copies, strict=True)]
    partners = np.full(len(first.names), NOWHERE)
    is_even, is_other_even = _are_as_frequent(*kernels)
    pair_the_rest(
        partners, np.where(is_even, kernels[0], -1), np.where(is_other_even, kernels[1], -2)
    )
    if not is_even.all() or not is_other_even.all():
        _pair_by_neighbours(partners, first, second)
    # Where one thread launches the same kernels in the same order, nothing speaks against it.
    if not is_threaded and np.array_equal(kernels[0], kernels[1]):
        with_copies = first.names[copies[0] > 0] if copies else first.names[:0]
        may_move = [each & np.isin(first.names, with_copies) for each in may_move]
    _pair_equals(partners, first, second, may_move, is_threaded | ~is_even)
    return partners, out_of_order(partners)


def _are_as_frequent(own: Array, other: Array) -> tuple[Array, Array]:
    """Marks each run's launches of the kernels that both runs launch equally often."""
    distinct, numbers = np.unique(np.concatenate([own, other]), return_inverse=True)
    own, other = numbers[: len(own)], numbers[len(own) :]
    counts, other_counts = (np.bincount(each, minlength=len(distinct)) for each in (own, other))
    is_even = counts == other_counts
    return is_even[own], is_even[other]


def _pair_by_neighbours(partners: Array, first: Launches, second: Launches) -> None:
    """Pairs what it can of the launches that have no partner yet."""
    # A kernel that only one run has would only be in the way.
    shared = np.flatnonzero(np.isin(first.names, second.names))
    other_shared = np.flatnonzero(np.isin(second.names, first.names))
    own, other = align(first.select(shared), second.select(other_shared))
    own, other = shared[own], other_shared[other]
    is_free = (partners[own] == NOWHERE) & ~has_partner(partners, len(second.names))[other]
    partners[own[is_free]] = other[is_free]
    pair_the_rest(partners, first.contents, second.contents)
    pair_the_rest(partners, first.names, second.names)
    # Another build or driver may run another kernel in the same place.
    own_gaps = np.searchsorted(own, np.arange(len(first.names)))
    other_gaps = np.searchsorted(other, np.arange(len(second.names)))
    own_gaps[shared], other_gaps[other_shared] = -1, -2
    pair_the_rest(partners, own_gaps, other_gaps)


def _pair_equals(
    partners: Array, first: Launches, second: Launches, may_move: list[Array], is_loose: Array
) -> None:
    """Gives launches that stored something else than their partners one that stored the same.

    That needs a reason to doubt the order: `is_loose` marks the launch, or all of its kernel's
    launches then have an equal. Otherwise a real difference could pass for a change of order.
    """
    paired = np.flatnonzero(partners != NOWHERE)
    differs = first.contents[paired] != second.contents[partners[paired]]
    unequal = paired[differs & may_move[0][paired] & may_move[1][partners[paired]]]
    if not len(unequal):
        return
    trial = partners.copy()
    trial[unequal] = NOWHERE
    pair_the_rest(trial, first.contents, second.contents)
    unresolved = first.names[unequal[trial[unequal] == NOWHERE]]
    keeps_order = np.isin(first.names, np.setdiff1d(unresolved, first.names[is_loose]))
    trial[keeps_order] = partners[keeps_order]
    # The others keep their partners where those are still free.
    left = unequal[trial[unequal] == NOWHERE]
    left = left[~has_partner(trial, len(second.names))[partners[left]]]
    trial[left] = partners[left]
    pair_the_rest(trial, first.names, second.names)
    partners[:] = trial


def pair_substitutes(partners: Array, own_stored: Array, other_stored: Array) -> None:
    """Pairs launches of two kernels that follow the same launch and stored just the same.

    An engine draws with a general shader until it has compiled a special one. Each launch has a
    hash of what it stored, or 0 if it is not to be paired.
    """
    keys = []
    places = np.arange(len(other_stored))
    for stored, marks, numbers in (
        (own_stored, partners != NOWHERE, partners),
        (other_stored, has_partner(partners, len(places)), places),
    ):
        last_paired = np.maximum.accumulate(np.where(marks, np.arange(len(marks)), NOWHERE))
        keys.append(scrambled(np.append(numbers, NOWHERE)[last_paired], stored))
    pair_the_rest(partners, np.where(own_stored == 0, 0, keys[0]), keys[1])


def out_of_order(partners: Array) -> Array:
    """Marks the fewest launches without which the others' partners are in order."""
    paired = np.flatnonzero(partners != NOWHERE)
    is_moved = np.zeros(len(partners), bool)
    if (np.diff(partners[paired]) > 0).all():
        return is_moved
    # Patience sorting. `ends[n]` is the least partner that ends a rising sequence of n + 1.
    ends: list[int] = []
    lengths = []
    for partner in partners[paired].tolist():
        lengths.append(length := bisect_left(ends, partner))
        ends[length : length + 1] = [partner]
    stays, wanted = [], len(ends) - 1
    for place in reversed(range(len(lengths))):
        if lengths[place] == wanted:
            stays.append(place)
            wanted -= 1
    is_moved[np.delete(paired, stays)] = True
    return is_moved


def pair_the_rest(partners: Array, own_keys: Array, other_keys: Array) -> None:
    """Of those that have no partner yet, gives the nth with a key the other side's nth."""
    own = np.flatnonzero(partners == NOWHERE)
    other = np.flatnonzero(~has_partner(partners, len(other_keys)))
    if not len(own) or not len(other):
        return
    _, numbers = np.unique(np.concatenate([own_keys[own], other_keys[other]]), return_inverse=True)
    own_tickets, other_tickets = _tickets(numbers[: len(own)]), _tickets(numbers[len(own) :])
    order = np.argsort(other_tickets)
    places = find(own_tickets, other_tickets[order])
    partners[own[places != NOWHERE]] = other[order[places[places != NOWHERE]]]


def has_partner(partners: Array, count: int) -> Array:
    """Marks those of the second run."""
    marks = np.zeros(count, bool)
    marks[partners[partners != NOWHERE]] = True
    return marks


def _tickets(numbers: Array) -> Array:
    """Each number, joined with how often it has come before."""
    order = np.argsort(numbers, kind="stable")
    turns = np.empty(len(numbers), np.int64)
    turns[order] = np.arange(len(numbers)) - np.searchsorted(numbers[order], numbers[order])
    tickets: Array = numbers.astype(np.int64) << 32 | turns
    return tickets
