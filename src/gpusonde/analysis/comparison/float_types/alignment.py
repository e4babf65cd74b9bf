"""Aligns two sequences of launches by what they stored, since their kernels' names may all differ.

Each possible pair gets a score, and dynamic programming finds the pairs in order whose scores have
the greatest sum. It does so a window at a time, which keeps the whole linear.
"""

from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.float_types.formats import NOT_A_FLOAT, fraction_bits
from gpusonde.analysis.comparison.float_types.masks import LARGEST_HALF
from gpusonde.analysis.comparison.hashes import hash_sums, scrambled
from gpusonde.analysis.comparison.side import TARGET_BITS, Side
from gpusonde.printf.cells import Array

_WINDOW = 128
# A window's end knows nothing of what follows, so only pairs before this are taken.
_TRUSTED = _WINDOW * 3 // 4
# Launches of one shape get the first score if their figures are this near, and the next one each
# time that the distance doubles. The scores fall steeply and then stay level: one true pair must
# outweigh two false ones, yet launches that all differ must not stray after chance likenesses.
_NEAR = 0.01
_SCORES = np.array([16, 13, 8, 7, 6, 6, 6, 5], np.int32)
_NAME_SCORE = 2
_FIGURES = ("least", "greatest", "mean", "rms")


class Outlines(NamedTuple):
    """What a change of float type leaves of each launch."""

    names: Array
    shapes: Array  # a hash of how many floats and integers it stored in each target
    figures: Array  # the _FIGURES of its largest target
    is_digested: Array

    def select(self, places: Array | slice) -> "Outlines":
        return Outlines(*(column[places] for column in self))


def outlines_of(side: Side) -> Outlines:
    digests, places, count = side.digests, side.digest_keys >> TARGET_BITS, len(side.launches)
    targets = scrambled(digests["count"], fraction_bits(side) == NOT_A_FLOAT)
    by_size = np.lexsort((-digests["count"].astype(np.int64), places))
    largest = by_size[np.unique(places[by_size], return_index=True)[1]]
    figures = np.zeros((count, len(_FIGURES)), np.float32)
    # Masks are cut off, so that they are alike in every type.
    for column, name in enumerate(_FIGURES):
        figures[places[largest], column] = digests[name][largest].clip(-LARGEST_HALF, LARGEST_HALF)
    return Outlines(side.names, hash_sums(places, targets, count), figures, side.is_digested)


def align(first: Outlines, second: Outlines, only_near: bool = False) -> tuple[Array, Array]:
    """Returns the places of the pairs in each sequence."""
    parts, starts = [np.zeros((0, 2), np.int64)], np.zeros(2, np.int64)
    lengths = np.array([len(first.names), len(second.names)])
    while (starts < lengths).all():
        own, other = (slice(start, start + _WINDOW) for start in starts)
        scores = _scores(first.select(own), second.select(other))
        pairs = _best_pairs(np.where(scores >= _SCORES[1], scores, 0) if only_near else scores)
        is_last = (starts + _WINDOW >= lengths).all()
        if not is_last:
            pairs = pairs[(pairs < _TRUSTED).all(axis=1)]
        parts.append(pairs + starts)
        if is_last:
            break
        if len(pairs):
            starts += pairs[-1] + 1
        else:
            starts[np.argmax(lengths - starts)] += _WINDOW - _TRUSTED
    own_places, other_places = np.concatenate(parts).T
    return own_places, other_places


def _scores(first: Outlines, second: Outlines) -> Array:
    """Has a row for each launch of the first. Those with a score of 0 are no pair."""
    distance = np.full((len(first.names), len(second.names)), _NEAR, np.float32)
    sizes = np.maximum.outer(*(np.abs(each.figures[:, :2]).max(axis=1) for each in (first, second)))
    rms = np.maximum.outer(first.figures[:, -1], second.figures[:, -1])
    scales = sizes, sizes, rms, rms
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for own, other, scale in zip(first.figures.T, second.figures.T, scales, strict=True):
            distance = np.fmax(distance, np.abs(np.subtract.outer(own, other)) / scale)
        doublings = np.log2(distance / _NEAR).clip(0, len(_SCORES) - 1).astype(np.intp)
    scores = np.where(np.equal.outer(first.shapes, second.shapes), _SCORES[doublings], 0)
    # Nothing speaks against a pair of which a filter left out either launch.
    scores[~np.logical_and.outer(first.is_digested, second.is_digested)] = 1
    scores[np.equal.outer(first.names, second.names)] += _NAME_SCORE
    return scores


def _best_pairs(scores: Array) -> Array:
    """Of two launches that fit as well it takes the earlier, since a copy follows its source."""
    row, column = scores.shape
    # totals[i, j] is the best sum for the first i launches of one run and the first j of the other.
    totals = np.zeros((row + 1, column + 1), np.int32)
    for before, after, own in zip(totals, totals[1:], scores, strict=False):
        np.maximum.accumulate(np.maximum(before[1:], before[:-1] + own), out=after[1:])
    pairs = []
    while total := totals[row, column]:
        if total == totals[row - 1, column]:
            row -= 1
        elif total == totals[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            pairs.append((row, column))
    return np.array(pairs[::-1], np.int64).reshape(-1, 2)
