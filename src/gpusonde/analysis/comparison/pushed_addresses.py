"""Counts a dump's elements from the pushed address that they went through, as a digest does."""

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import column, keys_of
from gpusonde.analysis.dumps import Dumped
from gpusonde.events.bindings import PUSHED
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader


class PushedAddresses:
    def __init__(self, reader: TraceReader, keys: Array | None) -> None:
        """It knows those of the launches with these `launch_keys`, or of all."""
        self._sites = reader.journal.sites
        # Each one's offset in its buffer, by its launch's key and its byte among the constants.
        self._offsets: dict[tuple[int, int], int] = {}
        for batch in reader.batches("bindings") if reader.has_bindings else ():
            own = batch.filter(column(batch, "set") == PUSHED)
            if keys is not None:
                own = own.filter(np.isin(keys_of(own), keys))
            places = zip(keys_of(own).tolist(), column(own, "binding").tolist(), strict=True)
            self._offsets.update(zip(places, column(own, "offset").tolist(), strict=True))

    def counted_from_address(self, moved: Dumped) -> Dumped:
        """`moved` is of one target."""
        site = self._sites[moved.rows["site"][0]]
        place = site.locator.binding if site.locator else None
        if not (site.target and place and place[0] == PUSHED):
            return moved
        keys, choice = np.unique(moved.keys, return_inverse=True)
        offsets = np.array([self._offsets.get((key, place[1]), 0) for key in keys.tolist()])
        starts = offsets[choice, np.newaxis] // site.target.element.size
        return moved._replace(indexes=moved.indexes - starts)
