"""Tells from what two unordered accesses touched whether they are a hazard."""

from typing import NamedTuple

from gpusonde.runtimes.vulkan.hazards.accesses import Made, Touch, Way
from gpusonde.runtimes.vulkan.hazards.batches import Suspect
from gpusonde.runtimes.vulkan.hazards.cover import Rival
from gpusonde.runtimes.vulkan.hazards.footprints import Footprints, awaited_by, touch_of
from gpusonde.runtimes.vulkan.hazards.runs import NOTHING, Runs

_FEW_RIVALS = 8
_MOST_UNIONS = 8


class Conflict(NamedTuple):
    earlier: Made
    common: Runs  # what both touched, or if it is not certain, what they may have
    is_certain: bool


class Judge:
    def __init__(self) -> None:
        # By space and way: the last suspect's rivals, and all that those may have touched.
        self._unions: dict[tuple[int, Way], tuple[list[Rival], Runs]] = {}

    def judge(self, suspect: Suspect) -> Conflict | Footprints | None:
        """Returns its latest conflict, if it has one, or the footprints that must arrive first."""
        access = suspect.made.access
        if awaited := awaited_by(access):
            return awaited
        if len(suspect.rivals) > _FEW_RIVALS:
            union = self._union(suspect)
            if isinstance(union, Footprints):
                return union
            if not touch_of(access).anything & union:
                return None
        return _latest_conflict(suspect)

    def _union(self, suspect: Suspect) -> Runs | Footprints:
        """Among many launches on one range, each has the last one and its rivals as rivals."""
        key = suspect.made.access.space, suspect.made.access.way
        known, union = self._unions.pop(key, ([], NOTHING))
        if suspect.rivals[: len(known)] != known:
            known, union = [], NOTHING
        new = [each.made.access for each in suspect.rivals[len(known) :]]
        if awaited := next(filter(None, map(awaited_by, new)), None):
            return awaited
        union = Runs.union([union, *(touch_of(each).anything for each in new)])
        if len(self._unions) >= _MOST_UNIONS:
            del self._unions[next(iter(self._unions))]
        self._unions[key] = suspect.rivals, union
        return union


def _latest_conflict(suspect: Suspect) -> Conflict | Footprints | None:
    access = suspect.made.access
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
    return one.anything & other.anything & within
