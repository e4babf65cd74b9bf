"""Turns the slots that the layer sends into rows of the digests and precision tables."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpusonde.events.digests import COUNTS, DIGEST_ROW, STATISTICS
from gpusonde.events.messages import rows_by_value
from gpusonde.events.notices import Notice
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import DIGEST, PRECISION, ROUNDED
from gpusonde.events.targets import Element
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.launches.history import LaunchHistory
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan import codes
from gpusonde.runtimes.vulkan.precision_rows import PrecisionRows
from gpusonde.runtimes.vulkan.slot_fields import count_of, launches_of, sum_of
from gpusonde.wire.digests import SLOT_SIZE, DigestSlot

_SIGN = np.uint32(1 << 31)
_SQUARE_UNDERFLOWS = 2.0**-55


def _value_of_key(keys: Array, element: Element) -> Array:
    if element.is_float or element.words == 2:
        bits: Array = np.where(keys & _SIGN, keys ^ _SIGN, ~keys)
        return bits.view(np.float32)
    return (keys ^ _SIGN).view(np.int32) if element.is_signed_integer else keys


def _in_order(rows: Array) -> Array:
    ordered: Array = rows[np.lexsort((rows["site"], rows["launch"]))]
    return ordered


class DigestRows:
    def __init__(self, context: RunContext, process: int, history: LaunchHistory) -> None:
        self._context = context
        self._process = process
        self._history = history
        self._precision = PrecisionRows(context, process, history)
        # The first launch of each batch whose slots have yet to come.
        self.awaited: set[int] = set()
        self._is_damaged = False

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        if group := groups.get("digests_awaited"):
            self.awaited.update(group["first"].tolist())
        if group := groups.get("digest"):
            slots = group.fixed_trailing(SLOT_SIZE).view(np.dtype(DigestSlot))[:, 0]
            self._send(self._sound(slots), sink)
        if group := groups.get("digests_sent"):
            self.awaited.difference_update(group["first"].tolist())

    def gaps(self, has_overlap: bool) -> Iterator[Notice]:
        """`has_overlap` is whether batches that share a sheet may have run at the same time."""
        selection, process, count = self._context.selection, self._process, len(self.awaited)
        if selection.digests:
            if self._is_damaged:
                yield codes.DIGESTS_DAMAGED(checks=[DIGEST.name], process=process)
            if count:
                yield codes.DIGESTS_UNREAD(checks=[DIGEST.name], process=process, count=count)
            if has_overlap:
                yield codes.DIGESTS_IN_DOUBT(checks=[DIGEST.name], process=process)
        if selection.precision_limit and self._has_rounded_target():
            if self._is_damaged:
                yield codes.ERRORS_DAMAGED(checks=[PRECISION.name], process=process)
            if count:
                yield codes.ERRORS_UNREAD(checks=[PRECISION.name], process=process, count=count)
            if has_overlap:
                yield codes.ERRORS_IN_DOUBT(checks=[PRECISION.name], process=process)

    def _has_rounded_target(self) -> bool:
        return any(each.kind == ROUNDED for each in self._context.sites.sites)

    def _send(self, slots: Array, sink: Sink) -> None:
        sites, numbers = self._context.sites.sites, slots["site_plus_one"] - 1
        rounded = [n for n in np.unique(numbers).tolist() if sites[n].kind == ROUNDED]
        is_rounded = np.isin(numbers, rounded)
        digests = self._rows(slots[~is_rounded])
        if len(digests := digests[self._is_wanted(digests)]):
            sink.digests(_in_order(digests), sites)
        slots = slots[is_rounded]
        errors = self._precision.rows(slots)
        if (is_wanted := self._is_wanted(errors)).any():
            sink.precision(_in_order(errors[is_wanted]), sites)
            self._precision.judge(errors[is_wanted], slots[is_wanted])

    def start_again(self) -> None:
        self._is_damaged = False
        self.awaited.clear()

    def _sound(self, slots: Array) -> Array:
        """A shader may have written over the sheet."""
        sites, numbers = self._context.sites.sites, slots["site_plus_one"] - 1
        known = [n for n in np.unique(numbers).tolist() if n < len(sites) and sites[n].target]
        is_sound = np.isin(numbers, known) & (slots["marker"] != 0)
        self._is_damaged |= not is_sound.all()
        sound: Array = slots[is_sound]
        return sound

    def _rows(self, slots: Array) -> Array:
        rows = np.zeros(len(slots), DIGEST_ROW)
        rows["process"], rows["site"] = self._process, slots["site_plus_one"] - 1
        sites = self._context.sites.sites
        rows["launch"] = launches_of(slots, sites, self._history)
        rows["hash"], rows["places"] = slots["hash"], slots["places"]
        for name in COUNTS:
            rows[name] = count_of(slots[name])
        for number, own in rows_by_value(rows["site"]):
            target = sites[number].target
            assert target
            with np.errstate(invalid="ignore"):
                rows["least"][own] = _value_of_key(~slots["not_least"][own], target.element)
                rows["greatest"][own] = _value_of_key(slots["greatest"][own], target.element)
        finite = rows["count"] - rows["nans"] - rows["infinities"]
        divisor = np.maximum(finite, 1)
        rows["mean"] = np.subtract(*sum_of(slots["total"]).T) / divisor
        rows["rms"] = np.sqrt(sum_of(slots["squares"]) / divisor)
        rows["projection"] = np.subtract(*sum_of(slots["projection"]).T) / np.sqrt(divisor)
        extreme = np.maximum(-rows["least"], rows["greatest"])
        rows["rms"][(extreme > 0) & (extreme < _SQUARE_UNDERFLOWS)] = np.nan
        for name in STATISTICS:
            rows[name][finite == 0] = np.nan
        return rows

    def _is_wanted(self, rows: Array) -> Array:
        """A pipeline that might still have been given a wanted name was instrumented too."""
        wanted, kernels = self._context.launch_filter, self._context.kernels.by_number
        if not wanted.kernels or not len(rows):
            return np.ones(len(rows), bool)
        of_launches = self._history.kernels_of(rows["launch"])
        numbers = [
            n for n in np.unique(of_launches).tolist() if n and not wanted.keeps_kernel(kernels[n])
        ]
        return ~np.isin(of_launches, numbers)
