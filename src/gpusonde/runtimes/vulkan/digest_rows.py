"""Turns the slots that the layer sends into rows of the digests table."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpusonde.events.digests import COUNTS, DIGEST_ROW, STATISTICS
from gpusonde.events.messages import rows_by_value
from gpusonde.events.notices import Notice
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import DIGEST
from gpusonde.events.targets import Element
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.launches.history import LaunchHistory
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.vulkan import codes
from gpusonde.wire.digests import SLOT_SIZE, SUM_WORDS, DigestSlot
from gpusonde.wire.ring import IN_RENDER_PASS

_SIGN = np.uint32(1 << 31)
_WORD_VALUES = np.exp2(32.0 * np.arange(SUM_WORDS) - 150)
# An invocation's own sum that overflowed arrives as this much.
_OVERFLOW = 2.0**128
_SQUARE_UNDERFLOWS = 2.0**-55


def _sum(words: Array) -> Array:
    total = np.zeros(words.shape[:-1])
    # Word by word, since the order of a matrix product's additions may vary.
    for place, value in enumerate(_WORD_VALUES):
        total += words[..., place] * value
    return np.where(total < _OVERFLOW, total, np.nan)


def _value_of_key(keys: Array, element: Element) -> Array:
    if element.is_float or element.words == 2:
        bits: Array = np.where(keys & _SIGN, keys ^ _SIGN, ~keys)
        return bits.view(np.float32)
    return (keys ^ _SIGN).view(np.int32) if element.is_signed_integer else keys


class DigestRows:
    def __init__(self, context: RunContext, process: int, history: LaunchHistory) -> None:
        self._context = context
        self._process = process
        self._history = history
        # The first launch of each batch whose slots have yet to come.
        self.awaited: set[int] = set()
        self._is_damaged = False

    def decode(self, groups: Mapping[str, Group], sink: Sink) -> None:
        if group := groups.get("digests_awaited"):
            self.awaited.update(group["first"].tolist())
        if group := groups.get("digest"):
            slots = group.fixed_trailing(SLOT_SIZE).view(np.dtype(DigestSlot))[:, 0]
            rows = self._wanted(self._rows(self._sound(slots)))
            if len(rows):
                sink.digests(
                    rows[np.lexsort((rows["site"], rows["launch"]))], self._context.sites.sites
                )
        if group := groups.get("digests_sent"):
            self.awaited.difference_update(group["first"].tolist())

    def gaps(self) -> Iterator[Notice]:
        if self._is_damaged:
            yield codes.DIGESTS_DAMAGED(checks=[DIGEST.name], process=self._process)
        if self.awaited:
            count = len(self.awaited)
            yield codes.DIGESTS_UNREAD(checks=[DIGEST.name], process=self._process, count=count)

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
        rows["launch"], rows["hash"] = slots["marker"], slots["hash"]
        rows["places"] = slots["places"]
        sites = self._context.sites.sites
        for row in np.flatnonzero(slots["marker"] & IN_RENDER_PASS).tolist():
            marker, shader = int(slots["marker"][row]), sites[rows["site"][row]].shader
            rows["launch"][row] = self._history.first_with(marker, shader)
        for name in COUNTS:
            low, high = slots[name].astype(np.uint64).T
            rows[name] = low | high << np.uint64(32)
        for number, own in rows_by_value(rows["site"]):
            target = sites[number].target
            assert target
            with np.errstate(invalid="ignore"):
                rows["least"][own] = _value_of_key(~slots["not_least"][own], target.element)
                rows["greatest"][own] = _value_of_key(slots["greatest"][own], target.element)
        finite = rows["count"] - rows["nans"] - rows["infinities"]
        divisor = np.maximum(finite, 1)
        rows["mean"] = np.subtract(*_sum(slots["total"]).T) / divisor
        rows["rms"] = np.sqrt(_sum(slots["squares"]) / divisor)
        rows["projection"] = np.subtract(*_sum(slots["projection"]).T) / np.sqrt(divisor)
        extreme = np.maximum(-rows["least"], rows["greatest"])
        rows["rms"][(extreme > 0) & (extreme < _SQUARE_UNDERFLOWS)] = np.nan
        for name in STATISTICS:
            rows[name][finite == 0] = np.nan
        return rows

    def _wanted(self, rows: Array) -> Array:
        """A pipeline that might still have been given a wanted name was instrumented too."""
        wanted, kernels = self._context.launch_filter, self._context.kernels.by_number
        if not wanted.kernels or not len(rows):
            return rows
        of_launches = self._history.kernels_of(rows["launch"])
        numbers = [
            n for n in np.unique(of_launches).tolist() if n and not wanted.keeps_kernel(kernels[n])
        ]
        kept: Array = rows[~np.isin(of_launches, numbers)]
        return kept
