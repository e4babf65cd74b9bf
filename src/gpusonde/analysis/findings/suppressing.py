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
    twins_of,
)
from gpusonde.analysis.findings.fired_sites import FiredSite, fired_sites
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.verdicts import recorded_gaps
from gpusonde.events.kernel_labels import ID_PREFIX
from gpusonde.events.launch_filter import selecting_names
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.events.suppressions import CodePlace, Suppressed, Suppression, fits


def match_suppressions(record: RunRecord, entries: Sequence[Suppression]) -> list[Suppressed]:
    """Returns what each entry sets aside, of all that the record has not set aside yet.

    An entry for checks that were off is left out, unless it took something.
    """
    suppressed = record.suppressed_sites
    fired = fired_sites(record, Excerpts(record.module_of))
    matcher = _SiteMatcher(record, [each for each in fired if each.number not in suppressed])
    matcher.match([each for each in entries if not each.gap])
    results = {
        entry: Suppressed(
            entry.place,
            entry.reason,
            tuple(matcher.sites[entry]),
            tuple(_gaps_of(entry, record)),
            tuple(matcher.other_kernels[entry]),
            matcher.advice.get(entry, ""),
        )
        for entry in entries
    }
    return [each for entry, each in results.items() if each.has_matched or _is_on(entry, record)]


def _is_on(entry: Suppression, record: RunRecord) -> bool:
    plan = record.coverage.plan
    return plan is None or any(map(entry.fits_check, plan.shader_checks))


def with_suppressions(record: RunRecord, entries: Sequence[Suppression]) -> RunRecord:
    """Returns a copy of the record, in which these entries have had their effect too."""
    suppressed = [*record.coverage.suppressed, *match_suppressions(record, entries)]
    return replace(record, coverage=replace(record.coverage, suppressed=suppressed))


class _SiteMatcher:
    def __init__(self, record: RunRecord, fired: Sequence[FiredSite]) -> None:
        self.sites: defaultdict[Suppression, list[int]] = defaultdict(list)
        self.other_kernels: defaultdict[Suppression, dict[str, None]] = defaultdict(dict)
        self.advice: dict[Suppression, str] = {}
        self._record = record
        self._fired = in_causal_order(fired)
        self._twins = twins_of(self._fired)
        self._entry_of: dict[FiredSite, Suppression] = {}  # of each site that one takes itself

    def match(self, entries: Sequence[Suppression]) -> None:
        for entry in entries:
            for fired in self._with_twins(self._taken_by(entry)):
                self._entry_of.setdefault(fired, entry)
                self.sites[entry].append(fired.number)
        standing: list[Chain] = []
        suppressed: list[Chain] = []
        merged = {each for own in self._twins.values() for each in own}
        for fired in (each for each in self._fired if each not in merged):
            if fired in self._entry_of:
                suppressed.append(Chain(fired))
            elif cause := cause_among(standing, fired):
                # What may follow from a finding that stands must stand too.
                cause.consequences.append(fired)
            elif cause := cause_among(suppressed, fired, partial(self._takes_along, fired)):
                cause.consequences.append(fired)
                taken = self._with_twins([fired])
                self.sites[self._entry_of[cause.origin]] += [each.number for each in taken]
            else:
                standing.append(Chain(fired))

    def _with_twins(self, sites: list[FiredSite]) -> list[FiredSite]:
        """An entry for either check takes the whole bug, since only some drivers make its NaN."""
        taken = dict.fromkeys(sites)
        for trap, twins in self._twins.items():
            if not taken.keys().isdisjoint([trap, *twins]):
                taken |= dict.fromkeys([trap, *twins])
        return list(taken)

    def _taken_by(self, entry: Suppression) -> list[FiredSite]:
        if not _is_on(entry, self._record):
            # Its finding cannot show, and what follows from that would pass for a new one.
            return [each for each in self._fired if _is_listed(entry, each)]
        matching = [each for each in self._fired if self._matches(entry, each)]
        if entry.code and not matching:
            loose = replace(entry, code=tuple(f"*{each}*" for each in entry.code))
            if any(self._matches(loose, each) for each in self._fired):
                self.advice[entry] = "its code is only a part of a line, so put * around it"
        if entry.shader:
            own = [each for each in matching if each.site.shader in entry.shader]
            is_edited = not all(map(self._record.kernels_with, entry.shader))
            if not is_edited or len(matching) > (entry.sites or len(entry.shader)):
                if matching and not own:
                    self.advice[entry] = "its code is now in other places too, so write it again"
                return own
        return matching

    def _matches(self, entry: Suppression, fired: FiredSite) -> bool:
        if not entry.fits_check(fired.site.kind.name):
            return False
        if entry.hazard and not (fired.hazard and fits(entry.hazard, [fired.hazard.signature])):
            return False
        others = _left_out(entry, fired.kernels)
        if entry.kernel and len(others) == len(fired.kernels):
            return False
        if not entry.fits_places(fired.places()):
            return False
        self.other_kernels[entry] |= dict.fromkeys(each.name for each in others)
        return not others

    def _takes_along(self, fired: FiredSite, chain: Chain) -> bool:
        entry = self._entry_of[chain.origin]
        if entry.consequences is None:
            return not may_be_own_input(chain, fired)
        return _is_listed(entry, fired)


def _is_listed(entry: Suppression, fired: FiredSite) -> bool:
    """Whether it is among the consequences that the entry names."""
    codes = (each.code for each in fired.places())
    return bool(entry.consequences) and fits(entry.consequences or (), codes)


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
    return record.kernels_with((gap.fields.get("shader") or "").removeprefix(ID_PREFIX))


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
