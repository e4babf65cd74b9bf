"""Counts what the windows find, and keeps the first few examples."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.result import Reason
from gpusonde.analysis.comparison.bindings.rules import Found
from gpusonde.analysis.comparison.bindings.window import Half, Window
from gpusonde.analysis.comparison.hashes import scrambled
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.push_values import PushValue
from gpusonde.printf.cells import Array

MOST_SHOWN = 5


class Slot(NamedTuple):
    """Finds a row of the table of bindings again."""

    place: int  # of the launch
    set: int
    binding: int
    element: int


class Example(NamedTuple):
    """A difference, before its launches and its resources are looked up."""

    reason: Reason
    places: tuple[int, int]
    subject: Hashable  # the kernel, and its binding or its member; one example of each is enough
    slots: tuple[Slot, Slot] | None = None
    meets: tuple[Slot | None, Slot | None] = (None, None)
    stores: int = 0
    outside: tuple[int, int] = (0, 0)
    values: tuple[PushValue, PushValue] | None = None


def first_few(examples: Iterable[Example]) -> list[Example]:
    reasons = list(Reason)
    kept: dict[Hashable, Example] = {}
    for each in sorted(examples, key=lambda each: (each.places[0], reasons.index(each.reason))):
        kept.setdefault(each.subject, each)
    return list(kept.values())[:MOST_SHOWN]


class Tally:
    def __init__(self, launches: int) -> None:
        self.marks = np.zeros(launches, bool)  # by place in the first run
        self.examples: list[Example] = []

    def add(self, places: Array, examples: Iterable[Example]) -> None:
        self.marks[places] = True
        self.examples = first_few([*self.examples, *examples])


def examples_of(window: Window, found: Found, chosen: Array) -> Iterator[Example]:
    """`chosen` are indexes in `found.rows`."""
    first, second = window.halves
    chosen = chosen[np.argsort(found.rows[chosen])]
    rows = found.rows[chosen]
    kernels = first.of_launch("kernel")[rows]
    subjects = scrambled(kernels, first.rows["set"][rows], first.rows["binding"][rows])
    for index in np.sort(np.unique(subjects, return_index=True)[1])[:MOST_SHOWN].tolist():
        row, meets = rows[index], [NOWHERE, NOWHERE]
        if found.meets:
            meets = [each[chosen[index]] for each in found.meets]
        own_met, other_met = (
            None if met == NOWHERE else _slot(half, met)
            for half, met in zip(window.halves, meets, strict=True)
        )
        slots = _slot(first, row), _slot(second, row)
        yield Example(
            found.reason,
            (slots[0].place, slots[1].place),
            int(subjects[index]),
            slots,
            (own_met, other_met),
            int(max(each.stores.leading[row] for each in window.halves)),
            (_outside(first, row), _outside(second, row)),
        )


def _slot(half: Half, row: int) -> Slot:
    return Slot(int(half.order[row]), *half.rows[["set", "binding", "element"]][row].item())


def _outside(half: Half, row: int) -> int:
    count, size = int(half.stores.leading[row]), int(half.stores.size[row])
    return max(count - int(half.rows["range"][row]) * count // size, 0) if count else 0
