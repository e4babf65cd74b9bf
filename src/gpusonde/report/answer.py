"""The closing lines of `gpusonde check`: one verdict for all its checks, and what that covers."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from gpusonde.analysis.findings.entries import Findings
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.scope import followed_text
from gpusonde.analysis.verdicts import FOUND, INCOMPLETE, Judgement, overall_state
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.report.findings import suppressed_text
from gpusonde.text import counted, joined_by_and


def answer_lines(findings: Findings, judgements: Collection[Judgement]) -> Iterator[str]:
    record, state = findings.record, overall_state(judgements)
    of_shaders = [each for each in judgements if each.check in FINDING_KINDS]
    if state == FOUND:
        verdict = f"found {_found(findings, judgements)}"
    elif state == INCOMPLETE:
        gaps = {gap.text for each in judgements for gap in each.gaps}
        verdict = f"incomplete: no finding, but {counted(len(gaps), 'gap')}"
    else:
        verdict = "clean: no finding"
    parts = [verdict, suppressed_text(record, findings.suppressed), _coverage(record, of_shaders)]
    yield "; ".join(filter(None, parts))
    if state != FOUND and record.coverage.has_launched and (scope := _scope(record, of_shaders)):
        yield scope


def _found(findings: Findings, judgements: Collection[Judgement]) -> str:
    """Counts the bugs of shaders, and each leak, peak or loss that was asked about."""
    failed = [each for each in judgements if each.state == FOUND]
    bugs = findings.failing([each.check for each in failed])
    others = [each for each in failed if each.check not in FINDING_KINDS]
    count = len(bugs) + sum(len(each.findings) for each in others)
    return f"{counted(count, 'bug')} [{', '.join(each.check for each in failed)}]"


def _coverage(record: RunRecord, judgements: Collection[Judgement]) -> str:
    checks = [each.check for each in judgements]
    tested = [each for each in record.coverage.tested if each.check in checks]
    if not (checks and record.coverage.has_launched):
        return ""
    text = f"checked {', '.join(checks)}"
    if shaders := {each.shader for each in tested}:
        tests = sum({(each.check, each.shader): each.operations for each in tested}.values())
        text += f", with {counted(tests, 'test')} in {counted(len(shaders), 'shader')}"
    return text


def _scope(record: RunRecord, judgements: Collection[Judgement]) -> str:
    plan, parts = record.coverage.plan_or_default, []
    if plan.filters:
        parts.append(f"within {' '.join(plan.filters)}")
    by_share: defaultdict[str, list[str]] = defaultdict(list)
    for each in judgements:
        if followed := followed_text(record.coverage, each.check):
            by_share[followed].append(each.check)
    if shares := [f"{joined_by_and(checks)} followed {text}" for text, checks in by_share.items()]:
        parts.append(f"for shared memory and barriers, {', and '.join(shares)}")
    if outside := dict.fromkeys(subject for each in judgements for subject in each.scope.outside):
        parts.append(f"not looked at: {', '.join(outside)}")
    return "; ".join(parts)
