"""Marks of scalars that are filled piece by piece, as by `word & mask | part`.

A mark has room to follow a scalar in eighths, which for 32 bits are nibbles. It becomes unsure
where a mask cuts through an unset eighth, or where anything computes with a partly unset scalar.
"""

from collections.abc import Sequence

from gpusonde.passes.device.marks import FIRST_EIGHTH, ORIGINS, UNSURE, joined, when_set
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import Op

_EIGHTHS = 8
_WHOLE = (1 << _EIGHTHS) - 1


def is_partial(code: Code, mark: int) -> int:
    return code.is_set(code.by(Op.BitwiseAnd, mark, _WHOLE << FIRST_EIGHTH))


def as_whole(code: Code, mark: int) -> int:
    """For an operation that moves or mixes bits."""
    return code.uint(Op.Select, is_partial(code, mark), code.editor.u32(UNSURE), mark)


def merged(code: Code, marks: Sequence[int]) -> int:
    """Returns the mark of the OR of some scalars."""
    eighths = joined(code, [_unset_eighths(code, each) for each in marks])
    return _with_eighths(code, joined(code, marks), eighths)


def masked(code: Code, mark: int, mask: Sequence[int], width: int) -> int:
    """Returns the mark of a scalar's AND with a mask that is set, which is given as words."""
    u32, size = code.editor.u32, width // _EIGHTHS
    ones = (1 << size) - 1
    touched, kept = [], []
    for eighth in range(_EIGHTHS):
        place, shift = divmod(eighth * size, 32)
        bits = code.by(Op.BitwiseAnd, mask[place], ones << shift)
        is_kept = code.test(Op.IEqual, bits, u32(ones << shift))
        touched.append(when_set(code, bits, u32(1 << eighth)))
        kept.append(code.uint(Op.Select, is_kept, u32(1 << eighth), u32(0)))
    unset, all_kept = _unset_eighths(code, mark), joined(code, kept)
    cut = code.uint(Op.BitwiseXor, joined(code, touched), all_kept)
    unsure = when_set(code, code.uint(Op.BitwiseAnd, unset, cut), u32(UNSURE))
    left = _with_eighths(code, mark, code.uint(Op.BitwiseAnd, unset, all_kept))
    return joined(code, [left, unsure])


def packed(code: Code, pieces: Sequence[int]) -> int:
    """Returns the mark of a scalar that is made of narrower ones, the lowest first."""
    u32, size = code.editor.u32, _EIGHTHS // len(pieces)
    marks = [as_whole(code, each) for each in pieces]
    eighths = [
        when_set(code, code.by(Op.BitwiseAnd, each, ORIGINS), u32((1 << size) - 1 << place * size))
        for place, each in enumerate(marks)
    ]
    return _with_eighths(code, joined(code, marks), joined(code, eighths))


def unpacked(code: Code, mark: int, count: int) -> list[int]:
    """Returns the marks of the narrower scalars that one is cut into, the lowest first."""
    u32, size = code.editor.u32, _EIGHTHS // count
    unset, pieces = _unset_eighths(code, mark), []
    whole, unsure = (code.by(Op.BitwiseAnd, mark, each) for each in (ORIGINS | UNSURE, UNSURE))
    for place in range(count):
        own = (1 << size) - 1 << place * size
        eighths = code.by(Op.BitwiseAnd, unset, own)
        otherwise = joined(code, [unsure, when_set(code, eighths, u32(UNSURE))])
        pieces.append(
            code.uint(Op.Select, code.test(Op.IEqual, eighths, u32(own)), whole, otherwise)
        )
    return pieces


def _unset_eighths(code: Code, mark: int) -> int:
    named = code.by(Op.BitwiseAnd, code.by(Op.ShiftRightLogical, mark, FIRST_EIGHTH), _WHOLE)
    eighths = code.uint(Op.Select, code.is_set(named), named, code.editor.u32(_WHOLE))
    return when_set(code, code.by(Op.BitwiseAnd, mark, ORIGINS), eighths)


def _with_eighths(code: Code, mark: int, eighths: int) -> int:
    """Returns a mark with the origins of `mark`, for a scalar of which these eighths are unset."""
    origins = when_set(code, eighths, code.by(Op.BitwiseAnd, mark, ORIGINS))
    is_part = code.by(Op.BitwiseXor, eighths, _WHOLE)
    named = when_set(code, is_part, code.by(Op.ShiftLeftLogical, eighths, FIRST_EIGHTH))
    return joined(code, [origins, named, code.by(Op.BitwiseAnd, mark, UNSURE)])
