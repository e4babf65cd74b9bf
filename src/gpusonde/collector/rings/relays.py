"""Keeps one NaN from being reported twice: where it arose, and where another invocation stored it.

A store of what came through shared memory or a subgroup is tested, since that may be a constant or
unset. Only the host can know whether another invocation has reported the value.
"""

import numpy as np

from gpusonde.events.messages import Messages
from gpusonde.events.site_kinds import SiteKind


class RelayFilter:
    def __init__(self) -> None:
        self._round = 0
        # By shader and kind, the first launch in which a site that is no such store reported.
        self._first_launches: dict[tuple[str, SiteKind], int] = {}

    def drop_explained(self, batch: Messages, trap_round: int) -> Messages:
        if trap_round != self._round:
            self._round, self._first_launches = trap_round, {}
        numbers, first_rows = np.unique(batch.site, return_index=True)
        relayed = []
        for number, row in zip(numbers.tolist(), first_rows.tolist(), strict=True):
            site, launch = batch.sites[number], batch.launch_of(row)
            key = site.shader, site.kind
            if site.is_relayed:
                relayed.append((number, key, launch))
            else:
                self._first_launches[key] = min(launch, self._first_launches.get(key, launch))
        explained = [
            number
            for number, key, launch in relayed
            if key in self._first_launches and self._first_launches[key] <= launch
        ]
        return batch.select(~np.isin(batch.site, explained)) if explained else batch
