"""What suppression files set aside over a whole session, and which entries none of it needed."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from gpusonde.analysis.findings.entries import Findings
from gpusonde.report.findings import unmatched_line
from gpusonde.text import counted


class SuppressionUse(TypedDict):
    """Of one test. It is plain data on the test's report, which xdist sends to its controller."""

    findings: int
    gaps: int
    matched: list[str]  # the places of entries
    unmatched: dict[str, str]  # by an entry's place: what to say of it


class SuppressionUses:
    """Tells of each entry only when there is news of it, since pytest keeps every report."""

    def __init__(self) -> None:
        self._matched: set[str] = set()
        self._unmatched: dict[str, str] = {}

    def of_test(self, findings: Findings) -> SuppressionUse:
        record = findings.record
        entries = record.coverage.suppressed
        matched = {each.place for each in entries if each.has_matched} - self._matched
        self._matched |= matched
        unmatched = {
            each.place: unmatched_line(each)
            for each in entries
            if each.place not in self._matched
            and (each.place not in self._unmatched or each.other_kernels)
        }
        self._unmatched |= unmatched
        return SuppressionUse(
            findings=len({each.site for each in findings.suppressed}),
            gaps=len({text for _, text in record.suppressed_gaps}),
            matched=list(matched),
            unmatched=unmatched,
        )


def summary_lines(uses: Sequence[SuppressionUse]) -> Iterator[str]:
    counts = {"finding": sum(e["findings"] for e in uses), "gap": sum(e["gaps"] for e in uses)}
    if parts := [counted(count, noun) for noun, count in counts.items() if count]:
        tests = sum(bool(each["findings"] or each["gaps"]) for each in uses)
        yield f"{' and '.join(parts)} suppressed in {counted(tests, 'test')}"
    matched = {place for each in uses for place in each["matched"]}
    unmatched: dict[str, str] = {}
    for each in uses:
        for place, line in each["unmatched"].items():
            # The longer line also says why the entry missed.
            unmatched[place] = max(line, unmatched.get(place, ""), key=len)
    yield from (line for place, line in unmatched.items() if place not in matched)
