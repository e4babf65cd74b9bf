"""Masks are values that stand for an infinity, and each float type has its own."""

import numpy as np

from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.printf.cells import Array

LARGEST_HALF = 65504
# A mask that was added to a value is no longer quite the largest half.
_MASK_SLACK = 0.1
# The smallest mask in common use that no half holds. A value between the largest half and this is
# taken for a real one, which a half has failed to hold.
_WIDE_MASK = 1e9 * (1 - _MASK_SLACK)
# A positive value is a sentinel only from here up, as in a search for the least.
_SENTINEL = 2.0**60


class MaskTolerance(Tolerance):
    """Also admits one type's mask for another's."""

    def admits_values(self, own: Array, other: Array) -> Array:
        with np.errstate(invalid="ignore"):
            own, other = own.astype(np.float64), other.astype(np.float64)
        # An infinity passes only against a mask, and not against any large value.
        own_mask, other_mask = (
            np.where(np.isinf(e), np.sign(e) * LARGEST_HALF, e) for e in (own, other)
        )
        admitted: Array = super().admits_values(own, other) | _are_masks(own_mask, other_mask)
        return admitted


def remove_masks(own: Array, other: Array) -> Array:
    """Clears the figures that a mask decides, and marks the digests that had one."""
    is_low = _are_masks(own["least"], other["least"])
    # A half has no number for the other run's mask, so a plain cast makes an infinity of it.
    for wide, narrow in ((own, other), (other, own)):
        has_overflowed = (wide["least"] <= -_WIDE_MASK) & (
            wide["infinities"] < narrow["infinities"]
        )
        has_overflowed &= wide["greatest"] <= LARGEST_HALF
        narrow["infinities"][has_overflowed] = wide["infinities"][has_overflowed]
        is_low |= has_overflowed
        # With no finite value left, the other run must have nothing but masks.
        is_empty = has_overflowed & np.isnan(narrow["greatest"])
        narrow["greatest"][is_empty] = -LARGEST_HALF
    is_high = _are_masks(own["greatest"], other["greatest"])
    is_masked: Array = is_low | is_high
    for each in (own, other):
        each["least"][is_low], each["greatest"][is_high] = 0, 0
        each["mean"][is_masked], each["rms"][is_masked] = np.nan, np.nan
    return is_masked


def _are_masks(own: Array, other: Array) -> Array:
    """Marks the pairs of values that both stand for an infinity, such as -65504 and -3.4e38."""
    smaller, larger = np.minimum(abs(own), abs(other)), np.maximum(abs(own), abs(other))
    is_lowest_half = (own < 0) & (larger <= LARGEST_HALF)
    is_beyond_halves = larger >= np.where(own < 0, _WIDE_MASK, _SENTINEL)
    is_large = (smaller >= LARGEST_HALF * (1 - _MASK_SLACK)) & (np.sign(own) == np.sign(other))
    marks: Array = is_large & (is_lowest_half | is_beyond_halves)
    return marks
