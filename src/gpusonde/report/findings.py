"""A run's findings as text, for stderr and for `gpusonde findings`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from gpusonde.analysis.record import RunRecord
from gpusonde.events.suppressions import Suppressed
from gpusonde.text import counted, one_line, some_of

if TYPE_CHECKING:
    from gpusonde.analysis.findings.finding import Finding

# At the end of a run, where they must not push the first off the screen.
_MOST_IN_FULL = 10
_MOST_NOTES = 5


def findings_text(findings: Sequence[Finding], is_brief: bool) -> str:
    """If it `is_brief`, all but the first few have only their headline."""
    in_full = findings[:_MOST_IN_FULL] if is_brief else findings
    lines = [*map(str, in_full), *(each.headline for each in findings[len(in_full) :])]
    return "".join(f"{line}\n" for line in lines)


def note_lines(notes: Sequence[Finding], is_brief: bool) -> list[str]:
    shown = notes[:_MOST_NOTES] if is_brief and len(notes) > _MOST_NOTES + 1 else notes
    lines = [each.headline for each in shown]
    if rest := len(notes) - len(shown):
        lines.append(f"and {counted(rest, 'more note')}; gpusonde findings lists those of a trace")
    return lines


def suppressed_text(record: RunRecord, suppressed: Sequence[Finding]) -> str:
    """Such as `2 findings and 1 gap suppressed`. Empty if nothing was."""
    parts = []
    # Several entries may each have a part of one line's finding.
    if locations := {each.location for each in suppressed}:
        parts.append(counted(len(locations), "finding"))
    if following := {each.site for own in suppressed for each in own.consequences}:
        parts[0] += f" with {counted(len(following), 'consequence')}"
    if gaps := {text for _, text in record.suppressed_gaps}:
        parts.append(counted(len(gaps), "gap"))
    return f"{' and '.join(parts)} suppressed" if parts else ""


def unmatched_lines(record: RunRecord) -> Iterator[str]:
    """A line for each entry of a suppression file that matched nothing."""
    entries = record.coverage.suppressed
    # A trace may have been saved with the same file.
    matched = {(each.place, each.reason) for each in entries if each.has_matched}
    unmatched = dict.fromkeys(e for e in entries if (e.place, e.reason) not in matched)
    return map(unmatched_line, unmatched)


def unmatched_line(entry: Suppressed) -> str:
    line = f"{entry.place}: this suppression matched nothing ({entry.reason})"
    if entry.other_kernels:
        line += (
            f"; its shader's findings may also be of {some_of(entry.other_kernels)}, so add "
            "those kernels, or match by file or code alone"
        )
    elif entry.advice:
        line += f"; {entry.advice}"
    return one_line(line)
