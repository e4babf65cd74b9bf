"""Hashes of columns."""

import numpy as np

from gpusonde.printf.cells import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)


def scrambled(*columns: Array) -> Array:
    """A hash of each row."""
    total = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        total = (total + column.astype(np.uint64) + np.uint64(1)) * _ODD
        total ^= total >> np.uint64(29)
    return total


def hash_sums(groups: Array, hashes: Array, count: int) -> Array:
    """For each of so many groups, a hash of its members that does not depend on their order."""
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, groups, hashes)
    return sums
