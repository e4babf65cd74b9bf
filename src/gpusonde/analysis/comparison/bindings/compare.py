"""Goes through two runs' paired launches a window at a time, and sums up what is found."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from gpusonde.analysis.comparison.bindings.columns import is_kind
from gpusonde.analysis.comparison.bindings.constants import (
    Constants,
    MemberChange,
    compare_constants,
)
from gpusonde.analysis.comparison.bindings.describing import describe
from gpusonde.analysis.comparison.bindings.partners import partners_by_bindings
from gpusonde.analysis.comparison.bindings.result import MOVES, BindingComparison, Reason
from gpusonde.analysis.comparison.bindings.rules import Found, Rules, Weight
from gpusonde.analysis.comparison.bindings.saved import SavedBindings
from gpusonde.analysis.comparison.bindings.suspects import suspects
from gpusonde.analysis.comparison.bindings.tally import Example, Tally, examples_of, first_few
from gpusonde.analysis.comparison.bindings.window import Half, Window, window_spans
from gpusonde.analysis.comparison.side import Side
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.launches.index import NOWHERE
from gpusonde.events.bindings import Kind, State
from gpusonde.printf.cells import Array
from gpusonde.text import counted

_UNKNOWN = "the bindings of {} that gpusonde could not resolve"
_ONE_SIDED = "the bindings and push constants of {} that only one run's shaders use"
_RENAMED = "the bindings and push constants of {} with another kernel"
_RETYPED = "the bindings and push constants of {} with other shaders or float types"
_OTHER_SIZES = "the ranges and places of what is bound in {}, since they follow the types' sizes"
_LIKE_ADDRESSES = "64-bit push constants of {} that look like device addresses"
_OTHER_DEVICE = "the offsets of outputs in {}, since another device may need another alignment"
# Other element sizes explain none of these.
_WHATEVER_THE_SIZES = (Reason.STATE, Reason.VIEW, Reason.OVERLAP)


class Pairs(NamedTuple):
    """What the digests have shown. Each has a row for each launch of the first run."""

    partners: Array
    is_compared: Array
    is_unequal: Array  # beyond the tolerance
    # For runs in different float types, the launches that have other shaders or store other types.
    is_retyped: Array | None = None


def compare_bindings(
    first: Side, second: Side, pairs: Pairs, tolerance: Tolerance
) -> BindingComparison:
    if lacking := [each.name for each in (first, second) if not each.reader.has_bindings]:
        have = "has" if len(lacking) == 1 else "have"
        text = (
            f"bindings and push constants, since {' and '.join(lacking)} {have} no record of them"
        )
        return BindingComparison(not_compared=[text])
    own, other = ({e.name for e in side.reader.journal.devices} for side in (first, second))
    with ExitStack() as closing:
        saved = SavedBindings(first, closing), SavedBindings(second, closing)
        comparer = _Comparer(saved, pairs, tolerance, is_one_device=own == other)
        comparer.compare()
    return comparer.result()


class _Comparer:
    def __init__(
        self,
        saved: tuple[SavedBindings, SavedBindings],
        pairs: Pairs,
        tolerance: Tolerance,
        is_one_device: bool,
    ) -> None:
        self._saved, self._tolerance, self._is_one_device = saved, tolerance, is_one_device
        self._partners = partners_by_bindings(*saved, pairs.partners)
        self._is_retyped = pairs.is_retyped
        self._stored_the_same = pairs.is_compared & ~pairs.is_unequal
        count = len(pairs.partners)
        # What follows the first other values may only be their consequence.
        self._parting = int(np.argmax(pairs.is_unequal)) if pairs.is_unequal.any() else count
        self._is_judged = pairs.is_compared & (np.arange(count) <= self._parting)
        self._tallies = {weight: Tally(count) for weight in Weight}
        self._at_parting: list[tuple[Weight, Example]] = []
        self._is_placed_otherwise, self._is_admitted = np.zeros((2, count), bool)
        texts = (
            _UNKNOWN,
            _ONE_SIDED,
            _RENAMED,
            _RETYPED,
            _OTHER_SIZES,
            _LIKE_ADDRESSES,
            _OTHER_DEVICE,
        )
        self._omitted = {text: np.zeros(count, bool) for text in texts}
        self._has_other_allocation = False

    def compare(self) -> None:
        first, second = self._saved
        places = np.flatnonzero(self._partners != NOWHERE)
        if self._is_retyped is not None:
            self._omitted[_RETYPED] |= self._is_retyped
            places = places[~self._is_retyped[places]]
        is_renamed = first.side.names[places] != second.side.names[self._partners[places]]
        self._omitted[_RENAMED][places[is_renamed]] = True
        places = places[~is_renamed]
        partners = self._partners[places]
        rows = np.maximum(first.rows.counts[places], second.rows.counts[partners])
        for core, whole in window_spans(rows):
            if places[core.start] > self._parting:
                break
            window = Window(Half(first, places[whole]), Half(second, partners[whole]))
            is_judged = np.zeros(len(window.first.places), bool)
            inner = slice(core.start - whole.start, core.stop - whole.start)
            is_judged[inner] = self._is_judged[places[core]]
            self._add_bindings(window, is_judged)
            self._add_constants(window, is_judged)
            self._add_omissions(window)

    def _add_bindings(self, window: Window, is_judged: Array) -> None:
        """`is_judged` has a row for each of the window's launches."""
        first, rules = window.first, Rules(window, self._is_one_device)
        for found in rules.found():
            self._add(window, found, is_judged)
        for launch in np.flatnonzero(is_judged & (first.places == self._parting)).tolist():
            for found in suspects(window, launch):
                self._add(window, found, is_judged)
        self._is_placed_otherwise[first.order[window.is_placed_otherwise]] = True
        if not self._has_other_allocation:
            stored_the_same = self._stored_the_same[first.places]
            self._has_other_allocation = rules.shows_other_allocation(stored_the_same)

    def _add(self, window: Window, found: Found, is_judged: Array) -> None:
        chosen = np.flatnonzero(is_judged[window.first.launches[found.rows]])
        if not len(chosen):
            return
        places = window.first.order[found.rows[chosen]]
        if self._is_retyped is not None and found.reason not in _WHATEVER_THE_SIZES:
            self._omitted[_OTHER_SIZES][places] = True
            return
        self._tallies[found.weight].add(places, examples_of(window, found, chosen))
        last = examples_of(window, found, chosen[places == self._parting])
        self._at_parting += ((found.weight, each) for each in last)

    def _add_constants(self, window: Window, is_judged: Array) -> None:
        (own, other), places = map(Constants, window.halves), window.first.places
        for change in compare_constants(own, other, np.flatnonzero(is_judged), self._tolerance):
            if not isinstance(change, MemberChange):
                self._omitted[_ONE_SIDED][places[change]] = True
                continue
            self._is_admitted[places[change.admitted]] = True
            self._omitted[_LIKE_ADDRESSES][places[change.like_addresses]] = True
            if change.examples:
                self._add_member(window, change, int(own.kernels[change.differing[0]]))

    def _add_member(self, window: Window, change: MemberChange, kernel: int) -> None:
        for launch, values in change.examples:
            places = int(window.first.places[launch]), int(window.second.places[launch])
            example = Example(Reason.CONSTANT, places, (kernel, values[0].member), values=values)
            self._tallies[Weight.DIFFERENCE].add(window.first.places[change.differing], [example])
            if places[0] == self._parting:
                self._at_parting.append((Weight.DIFFERENCE, example))

    def _add_omissions(self, window: Window) -> None:
        first = window.first
        self._omitted[_UNKNOWN][first.order[window.either_is(State.UNKNOWN)]] = True
        for half in window.halves:
            # An address has a row only while it lies in a buffer.
            counts, paired = (
                np.bincount(launches[~is_kind(rows, Kind.ADDRESS)], minlength=len(first.places))
                for rows, launches in (
                    (half.all_rows, half.all_launches),
                    (half.rows, half.launches),
                )
            )
            self._omitted[_ONE_SIDED][first.places[counts > paired]] = True
        if not self._is_one_device and (is_moved := window.differs("offset")).any():
            self._omitted[_OTHER_DEVICE][first.order[is_moved & first.is_output]] = True

    def _count(self, marks: Array) -> int:
        return int((marks & self._is_judged).sum())

    def _omissions(self) -> Iterator[str]:
        for text, marks in self._omitted.items():
            if count := self._count(marks):
                yield text.format(counted(count, "launch"))

    def _examples(self, weights: list[Weight]) -> list[Example]:
        return first_few(each for weight in weights for each in self._tallies[weight].examples)

    def result(self) -> BindingComparison:
        wrong, named = [Weight.DIFFERENCE], [Weight.UNCONFIRMED]
        if self._has_other_allocation:
            named.append(Weight.DOUBTFUL)
        else:
            wrong += [Weight.DOUBTFUL, Weight.DOUBTFUL_BUT_READ]
        differences = self._examples(wrong)
        last = first_few(each for weight, each in self._at_parting if weight in wrong)
        shown = {each.subject for each in last}
        differences = [e for e in differences if e.places[0] != self._parting] + last
        suspected = [e for e in self._examples([Weight.SUSPECT]) if e.subject not in shown]
        has_parted = self._parting < len(self._partners)
        unconfirmed = [] if has_parted else self._examples(named)
        sides = [each.side for each in self._saved]
        described = describe(sides, [*differences, *suspected, *unconfirmed])
        # Where an output lies cannot change what its own launch computes, so that comes last.
        causes = [e for e in last if e.reason not in MOVES]
        causes += [e for e in differences if e not in last] + suspected + last
        is_wrong = np.any([self._tallies[weight].marks for weight in wrong], axis=0)
        return BindingComparison(
            is_compared=True,
            differing=self._count(is_wrong),
            differences=[described[each] for each in differences],
            suspects=[described[each] for each in suspected],
            cause=described[causes[0]] if has_parted and causes else None,
            has_other_allocation=self._has_other_allocation,
            placed_otherwise=self._count(self._is_placed_otherwise),
            unconfirmed=[described[each] for each in unconfirmed],
            admitted=self._count(self._is_admitted),
            not_compared=list(self._omissions()),
        )
