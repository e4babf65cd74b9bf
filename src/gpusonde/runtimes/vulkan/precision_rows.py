"""Turns the slots of the precision check into rows of its table, and judges them."""

import numpy as np

from gpusonde.events.firings import Firing
from gpusonde.events.precision import NO_SITE, PRECISION_ROW
from gpusonde.events.precision_losses import Loss
from gpusonde.events.site_kinds import PRECISION
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.launches.history import LaunchHistory
from gpusonde.runtimes.vulkan.slot_fields import count_of, launches_of, sum_of
from gpusonde.wire.digests import BLAME_MASK
from gpusonde.wire.ring import Stage

# One step of an 8-bit colour. A picture darker than this is black, however it was rounded.
_LEAST_COLOUR = 1 / 255


class PrecisionRows:
    def __init__(self, context: RunContext, process: int, history: LaunchHistory) -> None:
        self._context = context
        self._process = process
        self._history = history

    def rows(self, slots: Array) -> Array:
        rows = np.zeros(len(slots), PRECISION_ROW)
        rows["process"], rows["site"] = self._process, slots["site_plus_one"] - 1
        rows["launch"] = launches_of(slots, self._context.sites.sites, self._history)
        rows["blamed"] = self._blamed(slots)
        for name, field in (("count", "count"), ("flushed", "nans"), ("overflowed", "infinities")):
            rows[name] = count_of(slots[field])
        squares, error_squares = sum_of(slots["squares"]), sum_of(slots["total"][:, 0])
        rows["rms"] = np.sqrt(squares / np.maximum(rows["count"], 1))
        least = np.where(self._are_colours(slots), rows["count"] * _LEAST_COLOUR**2, 0)
        # Values that are all zero in 32 bits are a residue, which a shader computes on purpose.
        scale = np.where(squares > 0, np.maximum(squares, least), np.nan)
        rows["error"] = np.sqrt(error_squares / scale)
        return rows

    def judge(self, rows: Array, slots: Array) -> None:
        """An error that no rounding is blamed for is the noise of 32-bit arithmetic."""
        limit, sites = self._context.selection.precision_limit, self._context.sites.sites
        over = np.flatnonzero((rows["error"] > limit) & (rows["blamed"] != NO_SITE))
        for at in over[np.lexsort((-rows["error"][over], rows["launch"][over]))].tolist():
            row, site = rows[at], sites[rows["site"][at]]
            origin = self._history.origin(int(slots["marker"][at]), site.shader)
            firing = Firing(self._process, int(slots["not_least"][at]), (0, 0, 0), origin)
            counts = (int(row[name]) for name in ("count", "flushed", "overflowed"))
            loss = Loss(firing, str(site.target), float(row["error"]), *counts)
            self._context.losses.add(int(row["blamed"]), loss)

    def _are_colours(self, slots: Array) -> Array:
        sites, numbers = self._context.sites.sites, slots["site_plus_one"] - 1
        targets = {number: sites[number].target for number in np.unique(numbers).tolist()}
        outputs = [n for n, each in targets.items() if each and each.text.startswith("output ")]
        are_colours: Array = np.isin(numbers, outputs) & (slots["not_least"] == Stage.FRAGMENT)
        return are_colours

    def _blamed(self, slots: Array) -> Array:
        """A race in shared memory may have left any number there."""
        sites = self._context.sites.sites
        numbers = (slots["greatest"] & BLAME_MASK).astype(np.int64) - 1
        given = np.unique(numbers).tolist()
        known = [n for n in given if n in range(len(sites)) and sites[n].kind == PRECISION]
        return np.where(np.isin(numbers, known), numbers, NO_SITE)
