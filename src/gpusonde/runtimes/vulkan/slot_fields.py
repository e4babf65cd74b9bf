"""Reads the fields of the slots of `wire/digests.py`."""

from collections.abc import Sequence

import numpy as np

from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launches.history import LaunchHistory
from gpusonde.wire.digests import SUM_WORDS
from gpusonde.wire.ring import IN_RENDER_PASS

_WORD_VALUES = np.exp2(32.0 * np.arange(SUM_WORDS) - 150)
# An invocation's own sum that overflowed arrives as this much.
_OVERFLOW = 2.0**128


def sum_of(words: Array) -> Array:
    total = np.zeros(words.shape[:-1])
    # Word by word, since the order of a matrix product's additions may vary.
    for place, value in enumerate(_WORD_VALUES):
        total += words[..., place] * value
    return np.where(total < _OVERFLOW, total, np.nan)


def count_of(words: Array) -> Array:
    low, high = words.astype(np.uint64).T
    count: Array = low | high << np.uint64(32)
    return count


def launches_of(slots: Array, sites: Sequence[Site], history: LaunchHistory) -> Array:
    launches: Array = slots["marker"].astype(np.uint64)
    for row in np.flatnonzero(slots["marker"] & IN_RENDER_PASS).tolist():
        shader = sites[slots["site_plus_one"][row] - 1].shader
        launches[row] = history.first_with(int(slots["marker"][row]), shader)
    return launches
