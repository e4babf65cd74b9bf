"""The first few reports of each site that is a finding, from a live run or from a trace."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpusonde.events.firings import Firing
from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.wire.ring import KEPT_PER_TRAP

if TYPE_CHECKING:
    from gpusonde.events.messages import Messages


@dataclass(frozen=True)
class Sample:
    firing: Firing
    text: str = ""  # the message with its values. Empty if the device kept none
    non_finite: frozenset[SiteKind] = frozenset()  # the kinds that are among those values
    infinities: frozenset[float] = frozenset()  # with their signs
    largest: float = 0.0  # the greatest magnitude that is finite


class Samples:
    def __init__(self) -> None:
        self.by_site: dict[int, list[Sample]] = {}
        self._finding_sites: list[int] = []
        self._known_sites = 0

    def add(self, batch: Messages) -> None:
        new = range(self._known_sites, len(batch.sites))
        self._finding_sites += [number for number in new if batch.sites[number].kind.finding]
        self._known_sites += len(new)
        if not self._finding_sites:
            return
        for number, rows in batch.by_site():
            if batch.sites[number].kind.finding:
                own = self.by_site.setdefault(number, [])
                self._add_own(own, batch.select(rows))

    def _add_own(self, own: list[Sample], batch: Messages) -> None:
        wanted = KEPT_PER_TRAP - len(own)
        # A device may have two rings, so a report can arrive after those of later launches.
        if not wanted and batch.launch_of(0) < min(each.firing.order for each in own):
            own.pop()
            wanted = 1
        own += [_sample(batch.select(slice(row, row + 1))) for row in range(len(batch))[:wanted]]


def _sample(message: Messages) -> Sample:
    import numpy as np

    firing = message.firing(0)
    arguments = message.arguments(message.sites[message.site[0]], slice(None))
    floats = [each for each in arguments if each.dtype.kind == "f"]
    tests = {NAN: np.isnan, INF: np.isinf}
    kinds = frozenset(kind for kind, test in tests.items() if any(test(e).any() for e in floats))
    infinities = frozenset(value for each in floats for value in each[np.isinf(each)].tolist())
    largest = max((float(abs(e[np.isfinite(e)]).max(initial=0)) for e in floats), default=0.0)
    (text,) = message.each_line(prefix=False)
    return Sample(firing, text.decode(errors="replace").rstrip("\n"), kinds, infinities, largest)
