"""What a test's checks did not look at, though it passed them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.scope import share_text
from gpusonde.analysis.verdicts import verdicts
from gpusonde.events import codes
from gpusonde.events.checks import Checks
from gpusonde.events.notices import Missed
from gpusonde.report.verdicts import incomplete_lines, scope_lines


def has_kept_launch(record: RunRecord) -> bool:
    """Whether any launch passed the suite's `kernel`, `launch` and `frame`."""
    keeps_none = any(each.code == codes.NO_LAUNCH_KEPT for each in record.notices)
    return record.coverage.has_launched and not keeps_none


def checks_that_apply(record: RunRecord, checks: Checks, own: Checks) -> Checks:
    """A marker for many tests asks nothing of one that has no launch to check. Its `own` do."""
    missed = {each for notice in record.notices for each in notice.code.misses}
    uses = record.coverage.uses
    may_have_launched = missed - {Missed.SHADER_WORK} or not all(e.runs_shaders for e in uses)
    if has_kept_launch(record) or may_have_launched:
        return checks
    if not uses:
        return replace(own, allow_incomplete=checks.allow_incomplete)
    return replace(checks, fail_on=checks.fail_on.difference(checks.of_shaders) | own.fail_on)


def coverage_lines(record: RunRecord, marked: Checks, applied: Checks) -> list[str]:
    """Without the share of workgroups, so that tests have lines in common. See `share_lines`."""
    record = replace(record, coverage=replace(record.coverage, followed={}))
    judgements = verdicts(record, Checks(frozenset(applied.of_shaders))).values()
    lines = [*scope_lines(judgements), *incomplete_lines(judgements)]
    if skipped := [name for name in marked.names if name not in applied.names]:
        has_launched = record.coverage.has_launched
        reason = "no launch passed gpusonde_options" if has_launched else "no GPU work was seen"
        lines.append(f"{reason}, so nothing was checked for {', '.join(skipped)}")
    return lines


def share_lines(entries: Iterable[tuple[str, int, int]]) -> Iterator[str]:
    """Adds up the tests' entries, each of which has the fields of a `Followed`."""
    by_check: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for check, followed, launched in entries:
        by_check[check].append((followed, launched))
    for check, counts in by_check.items():
        text = share_text(sum(each[0] for each in counts), sum(each[1] for each in counts))
        yield f"for shared memory and barriers, {check} followed {text} (tests: {len(counts)})"
