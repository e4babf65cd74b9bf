"""How much of each heap was live, moment by moment."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.prominence import prominence_ranks
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.origins import Detail, Device, Locality
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader


class Level(NamedTuple):
    """`live[i]` bytes from `times[i]` on."""

    device: Device
    name: str
    times: Array
    live: Array


class Outline(NamedTuple):
    """Some of a level's changes. From each until the next, it stays from `least` to `greatest`."""

    times: Array
    live: Array
    least: Array
    greatest: Array

    def keeping(self, rows: Array) -> "Outline":
        """`rows` are in order, and begin with the first."""
        least = np.minimum.reduceat(self.least, rows)
        greatest = np.maximum.reduceat(self.greatest, rows)
        return Outline(self.times[rows], self.live[rows], least, greatest)

    def ranks(self) -> Array:
        """Orders the changes so that the first few show the spikes and the levels that last.

        A negative rank marks those that the outline cannot do without.
        """
        lengths = np.diff(self.times, append=self.times[-1])
        # As of prominence, no more than 2^n changes have a rank up to n.
        ranks = np.log2(max(lengths.sum(), 1) / np.maximum(lengths, 0.5)).astype(np.int64)
        ranks[np.argmax(self.live)] = -1
        # A level is exact only if the change that ends it is kept too.
        ranks[1:] = np.minimum(ranks[1:], ranks[:-1])
        spikes = np.minimum(prominence_ranks(self.live), prominence_ranks(-self.live))
        ranks = np.minimum(ranks, spikes)
        ranks[[0, -1]] = -1
        return ranks

    def thinned(self, count: int) -> "Outline":
        if count >= len(self.times):
            return self
        ranks = self.ranks()
        return self.keeping(
            np.sort(np.argsort(ranks, kind="stable")[: max(count, (ranks < 0).sum())])
        )


def level_parts(reader: TraceReader) -> Iterator[Level]:
    """The level of each heap that ever held anything, a stretch at a time."""
    latest: dict[tuple[int, int], tuple[int, int]] = {}
    devices = {device.number: device for device in reader.journal.devices}
    for rows in reader.memory():
        is_rise = is_event(rows, MemoryEvent.ALLOCATE, MemoryEvent.TOTAL_ALLOCATED)
        is_change = is_rise | is_event(rows, MemoryEvent.FREE, MemoryEvent.TOTAL_FREED)
        pools = rows["device"].astype(np.int64) << 9 | rows["heap"].astype(int) << 1 | rows["local"]
        for pool in np.unique(pools[is_change]).tolist():
            device, own = devices[pool >> 9], is_change & (pools == pool)
            sizes, rises, times = rows["size"][own].astype(int), is_rise[own], rows["time_ns"][own]
            key = device.number, pool
            if not (sizes.any() or key in latest):
                continue
            time, live = latest.get(key, (0, 0))
            if device.detail is Detail.TOTALS:
                times = times[~rises]
                lives = sizes[rises][: len(times)] - sizes[~rises]
            else:
                lives = live + np.where(rises, sizes, -sizes).cumsum()
            if len(times):
                # A thread reads the clock a little before its event takes its place.
                times = np.maximum.accumulate(np.maximum(times, time))
                latest[key] = int(times[-1]), int(lives[-1])
                yield Level(device, _name(device, pool), times, lives)


def _name(device: Device, pool: int) -> str:
    name = Locality.of(bool(pool & 1)).value
    return f"heap {pool >> 1 & 0xFF}, {name}" if device.detail is Detail.BINDINGS else name


@dataclass
class ThinnedLevel:
    device: Device
    name: str
    outline: Outline
    changes: int  # those that the outline lacks too


def thinned_levels(reader: TraceReader, most: int) -> list[ThinnedLevel]:
    """Each whole level, with about `most` changes among them all."""
    levels: dict[tuple[int, str], ThinnedLevel] = {}
    for device, name, times, live in level_parts(reader):
        part = Outline(times, live, live, live)
        if level := levels.get((device.number, name)):
            level.outline = Outline(*map(np.concatenate, zip(level.outline, part, strict=True)))
            level.changes += len(times)
        else:
            levels[device.number, name] = ThinnedLevel(device, name, part, len(times))
        if sum(len(each.outline.times) for each in levels.values()) > 2 * most:
            _thin(levels.values(), most)
    _thin(levels.values(), most)
    return [levels[key] for key in sorted(levels)]


def _thin(levels: Collection[ThinnedLevel], most: int) -> None:
    """A level with few changes keeps them all, and leaves the rest of its share to the others."""
    for done, level in enumerate(sorted(levels, key=lambda each: len(each.outline.times))):
        level.outline = level.outline.thinned(most // (len(levels) - done))
        most -= len(level.outline.times)
