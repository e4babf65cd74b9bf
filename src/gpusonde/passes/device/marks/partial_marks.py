"""Marks of scalars that are filled piece by piece, as by `word & mask | part`.

A mark has room to follow a scalar in eighths, which for 32 bits are nibbles:

    word                        ????????    eighths 00000000, which stands for all of them
    word & 0xFFFFFF00 | 0x2A    ??????2A    eighths 11111100
    that & 0xFF                 0000002A    no mark

It becomes unsure where a mask cuts through an unset eighth, or where anything computes with a
partly unset scalar.
"""

from collections.abc import Sequence

from gpusonde.passes.device.marks.marks import FIRST_EIGHTH, ORIGINS, UNSURE, if_nonzero, joined
from gpusonde.spirv.ir.values import Bool, UInt

_EIGHTHS = 8
_WHOLE = (1 << _EIGHTHS) - 1


def is_partial(mark: UInt) -> Bool:
    return (mark & _WHOLE << FIRST_EIGHTH) != 0


def as_whole(mark: UInt) -> UInt:
    """Returns the mark for an operation that moves or mixes bits."""
    return is_partial(mark).select(UNSURE, mark)


def merged(left: UInt, right: UInt) -> UInt:
    """Returns the mark of the OR of two scalars."""
    return _with_eighths(left | right, _unset_eighths(left) | _unset_eighths(right))


def masked(mark: UInt, mask: Sequence[UInt], width: int) -> UInt:
    """Returns the mark of a scalar's AND with a mask that is set, which is given as words."""
    size = width // _EIGHTHS
    touched, kept = [], []
    for eighth in range(_EIGHTHS):
        place, shift = divmod(eighth * size, 32)
        ones = (1 << size) - 1 << shift
        bits = mask[place] & ones
        touched.append(if_nonzero(bits, 1 << eighth))
        kept.append((bits == ones).select(1 << eighth, 0))
    unset, all_kept = _unset_eighths(mark), joined(kept)
    cut = joined(touched) ^ all_kept
    return _with_eighths(mark, unset & all_kept) | if_nonzero(unset & cut, UNSURE)


def packed(pieces: Sequence[UInt]) -> UInt:
    """Returns the mark of a scalar that is made of narrower ones, the lowest first."""
    marks = [as_whole(each) for each in pieces]
    shares = zip(marks, _shares(len(pieces)), strict=True)
    eighths = joined(if_nonzero(mark & ORIGINS, share) for mark, share in shares)
    return _with_eighths(joined(marks), eighths)


def unpacked(mark: UInt, count: int) -> list[UInt]:
    """Returns the marks of the narrower scalars that one is cut into, the lowest first."""
    unset, whole, unsure = _unset_eighths(mark), mark & (ORIGINS | UNSURE), mark & UNSURE
    pieces = []
    for share in _shares(count):
        eighths = unset & share
        pieces.append((eighths == share).select(whole, unsure | if_nonzero(eighths, UNSURE)))
    return pieces


def _shares(count: int) -> list[int]:
    """Returns the eighths of each of so many equal pieces."""
    size = _EIGHTHS // count
    return [(1 << size) - 1 << place * size for place in range(count)]


def _unset_eighths(mark: UInt) -> UInt:
    named = (mark >> FIRST_EIGHTH) & _WHOLE
    return if_nonzero(mark & ORIGINS, (named != 0).select(named, _WHOLE))


def _with_eighths(mark: UInt, eighths: UInt) -> UInt:
    """Returns a mark with the origins of `mark`, for a scalar of which these eighths are unset."""
    named = if_nonzero(eighths ^ _WHOLE, eighths << FIRST_EIGHTH)
    return if_nonzero(eighths, mark & ORIGINS) | named | (mark & UNSURE)
