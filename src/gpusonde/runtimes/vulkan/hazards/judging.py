"""Tells from what two unordered accesses touched whether they are a hazard."""

from typing import NamedTuple

from gpusonde.runtimes.vulkan.hazards.accesses import Made, Touch
from gpusonde.runtimes.vulkan.hazards.batches import Suspect
from gpusonde.runtimes.vulkan.hazards.footprints import Footprints, awaited_by, touch_of
from gpusonde.runtimes.vulkan.hazards.runs import NOTHING, Runs


class Conflict(NamedTuple):
    earlier: Made
    common: Runs  # what both touched, or if it is not certain, what they may have
    is_certain: bool


def judge(suspect: Suspect) -> Conflict | Footprints | None:
    """Returns its latest conflict, if it has one, or the footprints that must arrive first."""
    access = suspect.made.access
    if awaited := awaited_by(access):
        return awaited
    touch, doubt = touch_of(access), None
    start, end = touch.hull
    if start == end:
        return None
    for rival in sorted(suspect.rivals, key=lambda each: each.made.position, reverse=True):
        other = rival.made.access
        if other.touch is None and (awaited := awaited_by(other)):
            return awaited
        other_touch = other.touch or touch_of(other)
        if other_touch.hull[0] >= end or start >= other_touch.hull[1]:
            continue
        shares_footprint = access.grant and access.grant is other.grant
        if shares_footprint or (access.is_interlocked and other.is_interlocked):
            continue
        uncovered = Runs.of(rival.uncovered)
        if common := _certainly_common(touch, other_touch, uncovered):
            return Conflict(rival.made, common, is_certain=True)
        if doubt is None and (common := _possibly_common(touch, other_touch, uncovered)):
            doubt = Conflict(rival.made, common, is_certain=False)
    return doubt


def _certainly_common(one: Touch, other: Touch, within: Runs) -> Runs:
    if common := one.exact & other.exact & within:
        return common
    for some, whole in ((one, other), (other, one)):
        if some.is_sure and (some.vague & whole.exact & within).size == some.vague.size:
            return some.vague
    return NOTHING


def _possibly_common(one: Touch, other: Touch, within: Runs) -> Runs:
    if not (one.vague or other.vague):
        return NOTHING
    return Runs.union([one.exact, one.vague]) & Runs.union([other.exact, other.vague]) & within
