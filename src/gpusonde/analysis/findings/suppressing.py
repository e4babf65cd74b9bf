"""Matches the entries of suppression files against a run's findings and gaps."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from gpusonde.analysis.excerpts import Excerpts
from gpusonde.analysis.findings.causes import (
    Chain,
    cause_among,
    in_causal_order,
    may_be_own_input,
)
from gpusonde.analysis.findings.fired_sites import FiredSite, fired_sites
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.verdicts import recorded_gaps
from gpusonde.events.launch_filter import selecting_names
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.events.suppressions import CodePlace, Suppressed, Suppression, fits


def match_suppressions(record: RunRecord, entries: Sequence[Suppression]) -> list[Suppressed]:
    """Returns what each entry sets aside, of all that the record has not set aside yet."""
    matcher = _SiteMatcher([each for each in entries if not each.gap])
    for fired in in_causal_order(fired_sites(record, Excerpts(record.module_of))):
        if fired.number not in record.suppressed_sites:
            matcher.add(fired)
    return [
        Suppressed(
            entry.place,
            entry.reason,
            tuple(matcher.sites[entry]),
            tuple(_gaps_of(entry, record)),
            tuple(matcher.other_kernels[entry]),
        )
        for entry in entries
    ]


def with_suppressions(record: RunRecord, entries: Sequence[Suppression]) -> RunRecord:
    """Returns a copy of the record, in which these entries have had their effect too."""
    suppressed = [*record.coverage.suppressed, *match_suppressions(record, entries)]
    return replace(record, coverage=replace(record.coverage, suppressed=suppressed))


class _SiteMatcher:
    """Takes sites in causal order."""

    def __init__(self, entries: Sequence[Suppression]) -> None:
        self.sites: defaultdict[Suppression, list[int]] = defaultdict(list)
        self.other_kernels: defaultdict[Suppression, dict[str, None]] = defaultdict(dict)
        self._entries = entries
        self._open: list[Chain] = []
        self._suppressed: list[Chain] = []
        self._entry_of: dict[FiredSite, Suppression] = {}  # by a suppressed chain's origin

    def add(self, fired: FiredSite) -> None:
        if matching := [each for each in self._entries if self._matches(each, fired)]:
            self._entry_of[fired] = matching[0]
            self._suppressed.append(Chain(fired))
            for each in matching:
                self.sites[each].append(fired.number)
        elif cause := cause_among(self._open, fired):
            # What may follow from a finding that stands must stand too.
            cause.consequences.append(fired)
        elif cause := cause_among(self._suppressed, fired, partial(self._takes_along, fired)):
            cause.consequences.append(fired)
            self.sites[self._entry_of[cause.origin]].append(fired.number)
        else:
            self._open.append(Chain(fired))

    def _matches(self, entry: Suppression, fired: FiredSite) -> bool:
        if not entry.fits_check(fired.site.kind.name):
            return False
        others = _left_out(entry, fired.kernels)
        if entry.kernel and len(others) == len(fired.kernels):
            return False
        if not entry.fits_places(fired.places()):
            return False
        self.other_kernels[entry] |= dict.fromkeys(each.name for each in others)
        return not others

    def _takes_along(self, fired: FiredSite, chain: Chain) -> bool:
        listed = self._entry_of[chain.origin].consequences
        if listed is None:
            return not may_be_own_input(chain, fired)
        return bool(listed) and fits(listed, (each.code for each in fired.places()))


def _left_out(entry: Suppression, kernels: Sequence[Kernel]) -> list[Kernel]:
    if not entry.kernel:
        return []
    return [each for each in kernels if not any(_names(glob, each) for glob in entry.kernel)]


def _names(glob: str, kernel: Kernel) -> bool:
    return fits([glob], selecting_names(glob, kernel))


def gap_place(gap: Notice) -> CodePlace:
    """A gap's `location` is a file and a line where its shader has them."""
    file, _, line = str(gap.fields.get("location", "")).rpartition(":")
    return CodePlace(file, int(line), "") if line.isdecimal() else CodePlace("", 0, "")


def gap_kernels(record: RunRecord, gap: Notice) -> list[Kernel]:
    return record.kernels_with((gap.fields.get("shader") or "").removeprefix("shader-"))


def _gaps_of(entry: Suppression, record: RunRecord) -> Iterator[tuple[str, str]]:
    checks = [check for check in FINDING_KINDS if entry.gap and entry.fits_check(check)]
    # A gap's sentence is long, so any part of it will do.
    parts = [f"*{each}*" for each in entry.gap]
    for check in checks:
        for gap in recorded_gaps(record, check):
            kernels = gap_kernels(record, gap)
            is_in_kernels = not entry.kernel or (kernels and not _left_out(entry, kernels))
            if is_in_kernels and entry.fits_places([gap_place(gap)]) and fits(parts, [gap.text]):
                yield check, gap.text
