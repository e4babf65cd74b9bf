"""Targets whose digests have other types in the two runs.

A value that is cast or packed just before its store counts with its earlier type. So two builds
may store the same bytes and have digests of different types.
"""

import numpy as np

from gpusonde.analysis.comparison.hashes import hash_sums
from gpusonde.analysis.comparison.side import TARGET_BITS, TARGET_MASK, Side
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.targets import ELEMENTS
from gpusonde.printf.cells import Array


def judge_recast(
    sides: tuple[Side, Side], places: Array, rows: tuple[Array, Array], has_tolerance: bool
) -> tuple[Array, Array]:
    """Of digests that differ, marks those that hold the same bytes, and those that cannot tell.

    `places` has each one's launch, and `rows` its row in each run, or NOWHERE.
    """
    in_one = (rows[0] == NOWHERE) | (rows[1] == NOWHERE)
    if not in_one.any():
        return in_one, in_one
    targets = np.zeros(len(places), np.int64)
    for side, own in zip(sides, rows, strict=True):
        targets[own != NOWHERE] = side.digest_keys[own[own != NOWHERE]] & TARGET_MASK
    texts, types = zip(*sides[0].vocabulary.targets.numbers, strict=True)
    bindings = np.unique(texts, return_inverse=True)[1][targets]
    sizes = np.array([ELEMENTS[each].size for each in types], np.uint64)[targets]
    is_float = np.array([ELEMENTS[each].is_float for each in types])[targets]
    distinct, groups = np.unique(places << TARGET_BITS | bindings, return_inverse=True)

    def is_even(own: Array, other: Array) -> Array:
        sums = (hash_sums(groups, each, len(distinct)) for each in (own, other))
        even: Array = np.equal(*sums)[groups]
        return even

    def has_any(marks: Array) -> Array:
        return np.isin(groups, groups[marks])

    counts, hashes, finals = (
        [_taken(column, own) for column, own in zip(columns, rows, strict=True)]
        for columns in zip(
            *((e.digests["count"], e.digests["hash"], e.final_hashes) for e in sides), strict=True
        )
    )
    # Only an integer is ever the type that a value was cast to.
    is_recast = has_any(in_one & ~is_float) & is_even(counts[0] * sizes, counts[1] * sizes)
    # A hash is of bits and offsets, so it compares across types of one size. It wraps at 32 bits.
    is_same = is_even(*counts) & is_even(*(each << np.uint64(32) for each in hashes))
    is_unknown = ~is_same & (has_tolerance | ~is_even(*counts))
    return is_recast & is_same & is_even(*finals), is_recast & is_unknown


def _taken(column: Array, rows: Array) -> Array:
    values = np.zeros(len(rows), np.uint64)
    values[rows != NOWHERE] = column[rows[rows != NOWHERE]]
    return values
