"""What a comparison across float types leaves out of the digests."""

from gpusonde.analysis.comparison.float_types.digests import Joined
from gpusonde.analysis.comparison.float_types.pairing import PairsAcrossTypes
from gpusonde.analysis.comparison.side import Side
from gpusonde.text import counted

_PLACES = "which element holds which value in {} whose float types differ; --dump compares that"
_MASKS = "the masks, such as -65504, in {}, and the sums and the extreme that they decide"
_CASTS = "{} of {} with no work but to cast or copy floats"


def omissions(sides: tuple[Side, Side], across: PairsAcrossTypes, joined: Joined) -> list[str]:
    texts = [
        text.format(counted(len(places), "launch"))
        for text, places in ((_PLACES, joined.in_other_types), (_MASKS, joined.masked))
        if len(places)
    ]
    return texts + [
        _CASTS.format(counted(int(casts.sum()), "launch"), side.name)
        for side, casts in zip(sides, across.lone_casts, strict=True)
        if casts.any()
    ]
