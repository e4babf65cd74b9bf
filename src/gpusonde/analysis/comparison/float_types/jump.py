"""Finds the launch at which the error between two runs jumps.

A narrower type is a little off from the first launch, and that error grows slowly. A fault shows
as an error that is several times as large as any before it.

Rounding can also ruin values without moving their digest. Values near 300 that lie within 1 of
each other keep their mean as halves, but little of what tells them apart. That shows only after a
later launch has taken the 300 out again, so it counts as the jump if the error rises soon after.
"""

from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.float_types.formats import TYPE_NAMES, epsilon, fraction_bits
from gpusonde.analysis.comparison.launch_pairs import Unequal
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.printf.cells import Array

_JUMP_FACTOR = 4
# Rounding is blamed if the error rises by this factor, within so many digests.
_RISE_FACTOR, _REACH = 2, 16
# The error must also reach this share of the loss. A digest shows less than the whole error.
_SHOWN_SHARE = 1 / 8


class Rounding(NamedTuple):
    """Values that lie too close together for the narrower type."""

    type: str
    mean: float
    spread: float  # their standard deviation
    step: float  # between two numbers of the type, at their size


class FoundJump(NamedTuple):
    row: int  # of the unequal digests
    before: float  # the greatest error of any earlier launch
    after: float  # infinite where counts differ
    rounding: Rounding | None


def find_jump(
    first: Side, second: Side, unequal: Unequal, tolerance: Tolerance
) -> FoundJump | None:
    """Returns the first jump that exceeds the tolerance."""
    if not len(unequal.place):
        return None
    errors = np.where(np.isnan(unequal.distance), np.inf, unequal.distance)
    # What passes by --atol alone is tiny, however large a share of it is wrong.
    errors = np.where(unequal.is_admitted, np.minimum(errors, tolerance.rtol), errors)
    highest = np.append(0, np.maximum.accumulate(errors))
    before = highest[np.searchsorted(unequal.place, unequal.place)]
    coarsest = min(bits[bits > 0].min(initial=52) for bits in map(fraction_bits, (first, second)))
    usual = np.maximum(before, epsilon(coarsest))
    is_jump = ~unequal.is_admitted & (errors > _JUMP_FACTOR * usual)
    # With dumps, one element may have put a launch beyond the tolerance while its error is small.
    is_jump &= errors > tolerance.rtol

    bits, means, spreads, steps = _rounding_columns(first, second, unequal)
    # An error that is even over a step has this root mean square.
    noise = steps / np.sqrt(12)
    with np.errstate(invalid="ignore", divide="ignore"):
        losses = np.minimum(noise / spreads, 1)
    soon = highest[np.minimum(np.arange(len(errors)) + 1 + _REACH, len(errors))]
    is_lossy = (losses > _JUMP_FACTOR * usual) & (noise > tolerance.atol + tolerance.rtol * spreads)
    is_lossy &= np.isfinite(soon) & (soon > np.maximum(_RISE_FACTOR * usual, _SHOWN_SHARE * losses))
    is_lossy &= losses > errors

    if not (is_jump | is_lossy).any():
        return None
    row = int(np.argmax(is_jump | is_lossy))
    if not is_lossy[row]:
        return FoundJump(row, float(before[row]), float(errors[row]), None)
    figures = (float(each[row]) for each in (means, spreads, steps))
    rounding = Rounding(TYPE_NAMES[int(bits[row])], *figures)
    return FoundJump(row, float(before[row]), float(losses[row]), rounding)


def _rounding_columns(first: Side, second: Side, unequal: Unequal) -> tuple[Array, ...]:
    """Returns the fields of `Rounding` for each row. They are NaN unless its types differ."""
    bits = np.zeros(len(unequal.place), np.int8)
    means, spreads, steps = np.full((3, len(bits)), np.nan)
    in_both = np.flatnonzero((unequal.own != NOWHERE) & (unequal.other != NOWHERE))
    own, other = unequal.own[in_both], unequal.other[in_both]
    own_bits, other_bits = fraction_bits(first)[own], fraction_bits(second)[other]
    bits[in_both] = np.minimum(own_bits, other_bits)
    for side, digests, is_wider in (
        (first, own, own_bits > other_bits),
        (second, other, other_bits > own_bits),
    ):
        wide, rows = side.digests[digests[is_wider]], in_both[is_wider]
        # Equal values have nothing to lose.
        is_varied = wide["least"] < wide["greatest"]
        wide, rows = wide[is_varied], rows[is_varied]
        means[rows] = wide["mean"]
        spreads[rows] = np.sqrt(np.maximum(wide["rms"] ** 2 - wide["mean"] ** 2, 0))
        with np.errstate(divide="ignore"):
            steps[rows] = np.exp2(np.floor(np.log2(wide["rms"]))) * epsilon(bits[rows])
    return bits, means, spreads, steps
