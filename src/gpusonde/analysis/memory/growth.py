"""What a program has more of from frame to frame, or from submit to submit."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpusonde.analysis.memory.holders import Holder, entry_numbers, holder_of
from gpusonde.analysis.memory.segments import NEVER
from gpusonde.analysis.memory.survey import Survey
from gpusonde.events.memory import MemoryEvent
from gpusonde.printf.cells import Array
from gpusonde.trace.journal import Journal

_STRETCHES = 8
_LEAST_RISES = 6
# Where in the run its samples begin: after the loading, and for growth that sets in late.
_STARTS = (0.2, 0.75)


class Samples(NamedTuple):
    unit: str  # "frame" or "submit"
    numbers: list[int]  # of those at which it is sampled, from 1
    positions: list[int]


class Growth(NamedTuple):
    holder: Holder  # what it had at the last sample
    samples: Samples
    things_gained: int
    bytes_gained: int
    is_ended: bool  # whether the program gave them all back in the end

    @property
    def steps(self) -> int:
        return self.samples.numbers[-1] - self.samples.numbers[0]


def samples_of(survey: Survey, process: int) -> list[Samples]:
    """By its frames, or else by its submits. Empty if it has too few of both."""
    found = []
    for unit, event in (("frame", MemoryEvent.FRAME), ("submit", MemoryEvent.SUBMIT)):
        positions = survey.marks(process, event)["position"]
        for first in (int(len(positions) * start) for start in _STARTS):
            if len(positions) - first > _STRETCHES:
                chosen = np.linspace(first, len(positions) - 1, _STRETCHES + 1).round().astype(int)
                found.append(Samples(unit, (chosen + 1).tolist(), positions[chosen].tolist()))
        if found:
            break
    return found


def growth(
    table: pa.Table, starts: Array, ends: Array, series: list[Samples], journal: Journal
) -> list[Growth]:
    """The entries of these holdings that never shrink and nearly always grow, the fastest first."""
    numbers, sizes = entry_numbers(table, journal), table["size"].to_numpy().astype(np.int64)
    found: dict[int, Growth] = {}
    for samples in series:
        counts, totals = np.zeros((2, _STRETCHES + 1, numbers.max(initial=-1) + 1), np.int64)
        for at, position in enumerate(samples.positions):
            is_live = (starts <= position) & (position < ends)
            np.add.at(counts[at], numbers[is_live], 1)
            np.add.at(totals[at], numbers[is_live], sizes[is_live])
        for number in sorted({*np.flatnonzero(_rises(counts) | _rises(totals))} - found.keys()):
            own, amounts = is_live & (numbers == number), (counts[:, number], totals[:, number])
            # It may have begun partway through the first stretch in which it rose.
            still = int(np.diff(amounts).any(axis=0).argmax())
            first = still + 1 if still else 0
            things, size = (int(each[-1] - each[first]) for each in amounts)
            used = Samples(samples.unit, samples.numbers[first:], samples.positions[first:])
            is_ended = bool((ends[own] != NEVER).all())
            found[number] = Growth(holder_of(table.filter(own)), used, things, size, is_ended)
    return sorted(found.values(), key=lambda each: -each.bytes_gained / each.steps)


def _rises(amounts: Array) -> Array:
    """A cache that has filled up stands still at the end."""
    steps = np.diff(amounts, axis=0)
    is_steady = (steps >= 0).all(axis=0) & ((steps > 0).sum(axis=0) >= _LEAST_RISES)
    marks: Array = is_steady & (steps[-2:] > 0).any(axis=0)
    return marks
