"""The one place that decides whether a check is found, clean or incomplete."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from gpusonde.analysis.memory_gaps import unseen_peaks
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.scope import Scope, scope_of
from gpusonde.events import codes
from gpusonde.events.checks import DROP, LEAK, MAX_MEMORY, Checks
from gpusonde.events.notices import Missed, Notice, Weight
from gpusonde.events.site_kinds import (
    CHECK_KINDS,
    DIGEST,
    FINDING_KINDS,
    TRAP_KINDS,
)

State = Literal["found", "clean", "incomplete"]
FOUND: State = "found"
CLEAN: State = "clean"
INCOMPLETE: State = "incomplete"

_OF_MEMORY = {Missed.ALLOCATIONS, Missed.ENDING, Missed.EVENTS}
_NEEDS = {
    LEAK: _OF_MEMORY,
    MAX_MEMORY: _OF_MEMORY,
    DROP: set(Missed),
    **{name: {Missed.SHADER_WORK} for name in (*FINDING_KINDS, DIGEST.name)},
}
# What can make a check find something that is not there.
_COULD_CAUSE = {LEAK: {Missed.ENDING, Missed.EVENTS}, MAX_MEMORY: {Missed.EVENTS}}


@dataclass(frozen=True)
class Judgement:
    check: str
    findings: list[Notice]
    gaps: list[Notice]
    scope: Scope = field(default_factory=Scope)

    @property
    def state(self) -> State:
        if self.findings:
            return FOUND
        return INCOMPLETE if self.gaps else CLEAN


def verdicts(record: RunRecord, checks: Checks) -> dict[str, Judgement]:
    """By the name of each check. A finding wins over a gap, unless the gap could have caused it."""
    judgements = {}
    for check in checks.names:
        gaps = _gaps(record, check)
        findings = [
            each for each in _findings(record, check, checks) if not _is_in_doubt(check, each, gaps)
        ]
        if check == MAX_MEMORY and checks.max_memory is not None and not findings:
            gaps += unseen_peaks(record.peak_bounds, checks.max_memory)
        judgements[check] = Judgement(check, findings, gaps, scope_of(record, check))
    return judgements


def overall_state(judgements: Iterable[Judgement]) -> State:
    """A finding in any check decides it."""
    states = {each.state for each in judgements}
    if FOUND in states:
        return FOUND
    return INCOMPLETE if INCOMPLETE in states else CLEAN


def shader_verdicts(record: RunRecord) -> dict[str, Judgement]:
    """Of the checks of shaders that were on, and of any other that has a finding."""
    names = {*record.coverage.plan_or_default.shader_checks, *possible_checks(record).fail_on}
    return verdicts(record, Checks(frozenset(names & FINDING_KINDS.keys())))


def possible_checks(record: RunRecord) -> Checks:
    """Those that the run was set up for, whether or not the user asked for them."""
    names = {DROP, *record.coverage.plan_or_default.traps}
    for notice in record.notices:
        if notice.weight is Weight.FINDING:
            names.update(notice.checks)
    if record.peaks:
        names.add(LEAK)
    if record.coverage.plan and any(use.runs_shaders for use in record.coverage.uses):
        names |= FINDING_KINDS.keys() - TRAP_KINDS.keys()
    return Checks(frozenset(names))


def clean_traps(record: RunRecord) -> Iterator[Notice]:
    """A notice for each trap that tested something, missed nothing and found nothing."""
    plan = record.coverage.plan_or_default
    for check, judgement in verdicts(record, Checks(frozenset(plan.traps))).items():
        tested = {e.shader: e.operations for e in record.coverage.tested if e.check == check}
        if tested and judgement.state == CLEAN and not judgement.scope.suppressed:
            yield codes.TRAP_IS_CLEAN(
                checks=[check],
                count=sum(tested.values()),
                shaders=len(tested),
                stores=plan.outputs_only and check not in CHECK_KINDS,
                scope=judgement.scope.clause,
            )


def digest_gaps(record: RunRecord) -> list[Notice]:
    """Why a run's digests or dumps may lack something.

    A failing status is no reason: a program that tests its own results has one when they are wrong.
    """
    if not record.coverage.plan_or_default.digests:
        return [codes.DIGESTS_WERE_OFF()]
    # A digest never passes through the ring, but dumps and prints do.
    full_ring = (codes.MESSAGES_DROPPED, codes.RING_FULL, codes.RING_FULL_AT_ANY_SIZE)
    drops = [notice for notice in record.notices if notice.code in full_ring]
    return (recorded_gaps(record, DIGEST.name) + drops) or _absences(record, DIGEST.name)


def _findings(record: RunRecord, check: str, checks: Checks) -> Iterator[Notice]:
    if check == DROP:
        yield from (each for each in record.notices if each.weight is Weight.LOSS)
    elif check == LEAK:
        for device, size, blocks, resources, largest in record.live:
            if resources or blocks or size > 0:
                facts = {"size": size, "blocks": blocks, "resources": resources, "largest": largest}
                yield codes.LEAK(device=device.number, process=device.process, **facts)
    elif check == MAX_MEMORY:
        assert checks.max_memory is not None
        for device, locality, size in record.peaks:
            if size > checks.max_memory:
                yield codes.PEAK_OVER_LIMIT(
                    device=device.number,
                    process=device.process,
                    locality=locality.value,
                    size=size,
                    limit=checks.max_memory,
                )
    else:
        suppressed = record.suppressed_sites
        for notice in record.notices:
            is_of_check = notice.weight is Weight.FINDING and check in notice.checks
            if is_of_check and notice.fields.get("site") not in suppressed:
                yield notice


def _is_in_doubt(check: str, finding: Notice, gaps: list[Notice]) -> bool:
    causes = _COULD_CAUSE.get(check, set())
    return any(
        causes.intersection(gap.code.misses) and gap.process in (None, finding.process)
        for gap in gaps
    )


def recorded_gaps(record: RunRecord, check: str) -> list[Notice]:
    """Those that the run itself told of, less the suppressed. No other gap can be suppressed."""
    suppressed = record.suppressed_gaps
    return [
        notice
        for notice in record.notices
        if _NEEDS[check].intersection(notice.code.misses)
        and (not notice.checks or check in notice.checks)
        and not (suppressed and (check, notice.text) in suppressed)
    ]


def _gaps(record: RunRecord, check: str) -> list[Notice]:
    gaps = recorded_gaps(record, check)
    # These say only that something is absent, which a gap that was recorded says better.
    if not gaps:
        gaps += _absences(record, check)
    if not gaps and _has_given_up(record, check):
        gaps.append(codes.PROGRAM_FAILED(status=record.status))
    if check in FINDING_KINDS and record.coverage.plan is None:
        gaps.insert(0, codes.TRACE_WITHOUT_COVERAGE())
    elif check in TRAP_KINDS and check not in record.coverage.plan_or_default.traps:
        gaps.insert(0, codes.TRAP_WAS_OFF(option=TRAP_KINDS[check].option))
    return gaps


def _has_given_up(record: RunRecord, check: str) -> bool:
    """A failing status alone says little of memory, but after a gap it does: the program quit."""
    has_any_gap = any(notice.code.misses for notice in record.notices)
    return bool(record.status) and (check in FINDING_KINDS or has_any_gap)


def _absences(record: RunRecord, check: str) -> list[Notice]:
    uses = record.coverage.uses
    if not uses:
        return [codes.NOTHING_OBSERVED()]
    if check in (LEAK, MAX_MEMORY) and not record.peaks:
        return [codes.NO_MEMORY_EVENTS()]
    if check not in FINDING_KINDS and check != DIGEST.name:
        return []
    if not any(use.runs_shaders for use in uses):
        return [codes.NO_SHADERS()]
    unchecked = [
        codes.KERNELS_UNCHECKED(component=use.component, process=use.process)
        for use in uses
        if not use.runs_shaders
    ]
    # The first release did not record whether anything was launched.
    has_launched = record.coverage.has_launched or record.coverage.plan is None
    return unchecked or ([] if has_launched else [codes.NOTHING_LAUNCHED()])
