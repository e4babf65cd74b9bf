"""How many workgroups each check followed, from the counts that the shaders keep."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gpusonde.collector.tally import Tally
from gpusonde.events.coverage import Followed
from gpusonde.events.site_kinds import FOLLOWED, PASSED_OVER
from gpusonde.events.sites import Site


def followed_workgroups(tally: Tally, sites: Sequence[Site]) -> Iterator[Followed]:
    if tally.damaged:
        # The device's counts cannot be trusted.
        return
    followed: Counter[str] = Counter()
    launched: Counter[str] = Counter()
    for number, count in tally.over_limit.items():
        site = sites[number]
        if site.kind in (FOLLOWED, PASSED_OVER):
            for check in site.format.split():
                launched[check] += count
                followed[check] += count if site.kind == FOLLOWED else 0
    for check in sorted(launched):
        yield Followed(check, followed[check], launched[check])
