"""Reads what a shader's access touched from its batch's footprints."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from gpusonde.events.memory_uses import Pattern
from gpusonde.printf.cells import Array
from gpusonde.runtimes.vulkan.hazards.accesses import Access, Touch
from gpusonde.runtimes.vulkan.hazards.runs import NOTHING, Runs

if TYPE_CHECKING:
    from gpusonde.runtimes.vulkan.hazards.batches import Suspect

_WORD_BITS = 32


@dataclass(eq=False)
class Footprints:
    """Those of one batch."""

    size: int = 1  # in words; the first is no window's
    is_awaited: bool = True
    words: Array | None = None  # if they have arrived
    waiting: "list[Suspect]" = field(default_factory=list)


def awaited_by(access: Access) -> Footprints | None:
    own = access.grant.footprints if access.grant else None
    return own if own and own.is_awaited else None


def touch_of(access: Access) -> Touch:
    """Its footprints must not be awaited."""
    if access.touch is None:
        access.touch = access.find_touch() if access.find_touch else _touch_of_shader(access)
    return access.touch


def _touch_of_shader(access: Access) -> Touch:
    grant = access.grant
    if not (grant and grant.footprints and grant.footprints.words is not None):
        return Touch.of(vague=Runs.of(access.reach))
    parts = list(runs_by_pattern(access))
    exact = Runs.union(runs for _, runs in parts if runs is not None)
    inexact = [pattern for pattern, runs in parts if runs is None]
    vague = Runs.of(access.reach) if inexact else NOTHING
    if grant.is_mixed or grant.is_repeated:
        return Touch.of(vague=vague or exact)
    return Touch.of(exact, vague, is_sure=any(each.is_sure for each in inexact))


def runs_by_pattern(access: Access) -> Iterator[tuple[Pattern, Runs | None]]:
    """Each pattern that touched anything, with what. None stands for an unknown part."""
    grant = access.grant
    assert grant
    assert grant.footprints
    assert grant.footprints.words is not None
    use, window = grant.use, grant.window
    for place, pattern in access.patterns:
        start, end = (
            grant.footprint + use.bitmap_start(e, grant.pages) for e in (place, place + 1)
        )
        words = grant.footprints.words[start:end]
        if not words.any():
            continue
        if grant.pages and pattern.spans:
            own = _runs_of_bits(words, pattern) & Runs.of([(0, window.size)])
            yield pattern, Runs(*(each * window.unit + window.reach[0][0] for each in own))
        else:
            yield pattern, None


def _runs_of_bits(words: Array, pattern: Pattern) -> Runs:
    marked = np.flatnonzero(words)
    bits = np.unpackbits(words[marked[0] : marked[-1] + 1].view(np.uint8), bitorder="little")
    origin = int(marked[0]) * _WORD_BITS * pattern.stride + pattern.remainder
    (first, last), *others = pattern.spans
    if not others and last - first >= pattern.stride:
        # Neighbouring bits then make one run.
        edges = np.flatnonzero(np.diff(bits, prepend=np.uint8(0), append=np.uint8(0)))
        starts, lasts = (each * pattern.stride + origin for each in (edges[::2], edges[1::2] - 1))
        return Runs.joined(starts + first, lasts + last)
    beginnings = np.flatnonzero(bits)[:, None] * pattern.stride + origin
    starts, ends = np.array(pattern.spans).T
    return Runs.joined((beginnings + starts).ravel(), (beginnings + ends).ravel()) or NOTHING
