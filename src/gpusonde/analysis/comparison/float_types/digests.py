"""Compares digests of floats whatever their types.

A digest's hashes and its projection count places in bytes, so they mean nothing across types.
The counts, the least and greatest values, the mean and the root mean square remain.
"""

from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.float_types.formats import NOT_A_FLOAT, fraction_bits
from gpusonde.analysis.comparison.float_types.masks import remove_masks
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.comparison.launch_pairs import Unequal
from gpusonde.analysis.comparison.pairing import pair_the_rest
from gpusonde.analysis.comparison.side import TARGET_MASK, Side
from gpusonde.analysis.comparison.tolerance import Tolerance, distances
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.printf.cells import Array

_CHUNK_ROWS = 1 << 17


class Joined(NamedTuple):
    unequal: Unequal
    # The places of the first run's launches of which less than usual could be compared.
    in_other_types: Array
    masked: Array


def join_float_targets(first: Side, second: Side, unequal: Unequal, tolerance: Tolerance) -> Joined:
    """Makes one row of two that differ in their float type alone, and sees past masks."""
    bits = fraction_bits(first), fraction_bits(second)
    unequal = _joined((first, second), bits, unequal)
    in_both = np.flatnonzero((unequal.own != NOWHERE) & (unequal.other != NOWHERE))
    floats = in_both[bits[0][unequal.own[in_both]] != NOT_A_FLOAT]
    is_crossed, is_masked = np.zeros((2, len(unequal.place)), bool)
    is_crossed[floats] = bits[0][unequal.own[floats]] != bits[1][unequal.other[floats]]
    for start in range(0, len(floats), _CHUNK_ROWS):
        rows = floats[start : start + _CHUNK_ROWS]
        own, other = first.digests[unequal.own[rows]], second.digests[unequal.other[rows]]
        is_masked[rows] = remove_masks(own, other)
        for each in (own, other):
            each["places"][is_crossed[rows] | is_masked[rows]] = 0
            each["projection"][is_crossed[rows] | is_masked[rows]] = np.nan
        unequal.distance[rows] = distances(own, other)
        unequal.is_admitted[rows] = tolerance.admits_digests(own, other)
    if first.plan.dumps and second.plan.dumps:
        # Dumps tell the places, where both runs use one binding.
        own, other = _bindings(first)[unequal.own[floats]], _bindings(second)[unequal.other[floats]]
        is_crossed[floats[own == other]] = False
    return Joined(unequal, *(np.unique(unequal.place[e]) for e in (is_crossed, is_masked)))


def _bindings(side: Side) -> Array:
    """For each digest, a number for its target that leaves out the type."""
    texts = [text for text, _ in side.vocabulary.targets.numbers]
    numbers: Array = np.unique(texts, return_inverse=True)[1][side.digest_keys & TARGET_MASK]
    return numbers


def _joined(sides: tuple[Side, Side], bits: tuple[Array, Array], unequal: Unequal) -> Unequal:
    own = np.flatnonzero(unequal.other == NOWHERE)
    own = own[bits[0][unequal.own[own]] != NOT_A_FLOAT]
    other = np.flatnonzero(unequal.own == NOWHERE)
    other = other[bits[1][unequal.other[other]] != NOT_A_FLOAT]
    partners = np.full(len(own), NOWHERE)
    # By binding, and then by count, since another kernel may number its bindings otherwise.
    for own_column, other_column in (
        [_bindings(side) for side in sides],
        [side.digests["count"] for side in sides],
    ):
        pair_the_rest(
            partners,
            scrambled(unequal.place[own], own_column[unequal.own[own]]),
            scrambled(unequal.place[other], other_column[unequal.other[other]]),
        )
    absorbed = other[partners[partners != NOWHERE]]
    unequal.other[own[partners != NOWHERE]] = unequal.other[absorbed]
    return unequal.select(np.delete(np.arange(len(unequal.place)), absorbed))
