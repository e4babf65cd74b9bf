"""Finds the launches that two runs have in the same order.

A launch comes as two numbers: one for its kernel's name, and one for that with all that it stored.
"""

from typing import NamedTuple

import numpy as np

from gpusonde.printf.cells import Array

# So many launches of each run are aligned at a time, which keeps the whole linear.
_WINDOW = 4096
# A window's end knows nothing of what follows, so only pairs before this are taken.
_TRUSTED = _WINDOW * 3 // 4


class Launches(NamedTuple):
    names: Array
    contents: Array

    def select(self, places: Array | slice) -> "Launches":
        return Launches(self.names[places], self.contents[places])


def align(first: Launches, second: Launches) -> tuple[Array, Array]:
    """The places of the pairs that are in the same order in both."""
    if np.array_equal(first.names, second.names):
        return np.arange(len(first.names)), np.arange(len(first.names))
    parts, starts = [np.zeros((0, 2), np.int64)], np.zeros(2, np.int64)
    lengths = np.array([len(first.names), len(second.names)])
    while (starts < lengths).all():
        own, other = (
            e.select(slice(at, at + _WINDOW)) for e, at in zip((first, second), starts, strict=True)
        )
        pairs = _align_window(own, other)
        if (starts + _WINDOW < lengths).any():
            pairs = _trusted(pairs, own, other)
        parts.append(pairs + starts)
        if len(pairs):
            starts += pairs[-1] + 1
        else:
            starts[np.argmax(lengths - starts)] += _WINDOW - _TRUSTED
    own_places, other_places = np.concatenate(parts).T
    return own_places, other_places


def _trusted(pairs: Array, first: Launches, second: Launches) -> Array:
    """After the last pair that stored the same, names may have been matched across a long gap."""
    pairs = pairs[(pairs < _TRUSTED).all(axis=1)]
    alike = np.flatnonzero(first.contents[pairs[:, 0]] == second.contents[pairs[:, 1]])
    return pairs[: alike[-1] + 1] if len(alike) else pairs


def _align_window(first: Launches, second: Launches) -> Array:
    """Each launch is two tokens, so that of two with the right name, the like one is taken."""
    if np.array_equal(first.contents, second.contents):
        return np.repeat(np.arange(len(first.names)), 2).reshape(-1, 2)
    # Slow to import.
    from rapidfuzz.distance import LCSseq

    tokens = np.concatenate([np.column_stack(each) for each in (first, second)])
    names, contents = (np.unique(each, return_inverse=True)[1] for each in tokens.T)
    numbered = np.column_stack([2 * names, 2 * contents + 1]).ravel().tolist()
    split = 2 * len(first.names)
    blocks = LCSseq.editops(numbered[:split], numbered[split:]).as_matching_blocks()
    starts = np.array([(each.a, each.b) for each in blocks])
    sizes = np.array([each.size for each in blocks])
    steps = np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
    matches = np.repeat(starts, sizes, axis=0) + steps[:, None]
    pairs, is_content = matches // 2, matches[:, 0] % 2 == 1
    is_taken = np.isin(pairs[:, 0], pairs[is_content, 0]) | np.isin(
        pairs[:, 1], pairs[is_content, 1]
    )
    kept: Array = pairs[is_content | ~is_taken]
    return kept
