"""What two runs took of memory and of time. These are shown, and decide nothing."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from gpusonde.analysis.comparison.kernel_keys import plain_name
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.launches import UNKNOWN
from gpusonde.printf.cells import Array


@dataclass(frozen=True)
class Cost:
    name: str  # of a kind of memory, or of a kernel
    amounts: tuple[int, int]  # bytes or nanoseconds


def peak_costs(first: Side, second: Side) -> list[Cost]:
    """The fullest device's peak, for each locality. Devices need not peak at the same time."""
    own, other = (_peaks(side) for side in (first, second))
    if not own or not other:
        return []
    return [Cost(name, (own[name], other[name])) for name in own | other]


def _peaks(side: Side) -> Counter[str]:
    peaks: Counter[str] = Counter()
    for peak in side.run.record.peaks:
        peaks[peak.locality.value] = max(peaks[peak.locality.value], peak.size)
    return peaks


def time_costs(first: Side, second: Side, partners: Array) -> list[Cost]:
    """For each kernel's name, the largest change first."""
    own = _times(first, _kernel_names(first))
    other = _times(second, _names_as_in_first(first, second, partners))
    if not own or not other:
        return []
    costs = [Cost(name, (own.get(name, 0), other.get(name, 0))) for name in own | other]
    return sorted(costs, key=lambda each: -abs(each.amounts[0] - each.amounts[1]))


def _kernel_names(side: Side) -> dict[int, str]:
    return {number: each.name for number, each in side.reader.journal.kernels.items()}


def _names_as_in_first(first: Side, second: Side, partners: Array) -> dict[int, str]:
    """The second run's names. A kernel whose shader was edited has another suffix there."""
    names, first_names = _kernel_names(second), _kernel_names(first)
    paired = np.flatnonzero(partners != NOWHERE)
    paired = paired[first.names[paired] == second.names[partners[paired]]]
    own = first.launches.rows["kernel"][paired].astype(np.int64)
    other = second.launches.rows["kernel"][partners[paired]].astype(np.int64)
    matches: defaultdict[tuple[int, str], list[tuple[int, int]]] = defaultdict(list)
    for key in np.unique(own << 32 | other).tolist():
        match, number = divmod(key, 1 << 32)
        if match in first_names and (kernel := second.reader.journal.kernels.get(number)):
            matches[kernel.process, plain_name(kernel)].append((number, match))
    for namesakes in matches.values():
        renamed = {number: first_names[match] for number, match in namesakes}
        has_one_match = all(renamed[number] == first_names[match] for number, match in namesakes)
        if has_one_match:
            names |= renamed
    return names


def _times(side: Side, names: dict[int, str]) -> dict[str, int]:
    rows = side.launches.rows
    is_timed = rows["duration"] != UNKNOWN
    numbers, choice = np.unique(rows["kernel"][is_timed], return_inverse=True)
    sums = np.bincount(choice, rows["duration"][is_timed], len(numbers))
    times: Counter[str] = Counter()
    for number, total in zip(numbers.tolist(), sums.tolist(), strict=True):
        times[names.get(number, "")] += int(total)
    return dict(times)
