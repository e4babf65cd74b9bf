"""What a failed test shows of its trace."""

from collections.abc import Collection

import numpy as np

from gpusonde.analysis.findings.finding import Finding
from gpusonde.api.traces import Trace
from gpusonde.events import codes
from gpusonde.events.notices import Weight
from gpusonde.report.findings import findings_text, note_lines, suppressed_text
from gpusonde.text import counted, one_line
from gpusonde.trace.reader import TraceReader

_SHOWN_MESSAGES = 50


def captured_text(trace: Trace, in_failure: Collection[Finding]) -> str:
    """Findings come first, less those that the failure itself shows. Empty if nothing is left."""
    findings, prints = trace._run.findings, _prints(trace._reader)
    others = [each for each in findings.found if each not in in_failure]
    lines = [*findings_text(others, is_brief=True).splitlines(), *prints]
    lines += note_lines(findings.notes, is_brief=True)
    suppressed_gaps = {text for _, text in findings.record.suppressed_gaps}
    for notice in trace._reader.journal.notices:
        is_listed = notice.weight is Weight.FINDING or notice.code in codes.NOTES
        is_needless = notice.weight is Weight.ADVICE and (prints or findings.found)
        if not (is_listed or is_needless or notice.text in suppressed_gaps):
            lines.append(one_line(notice.text))
    if suppressed := suppressed_text(findings.record, findings.suppressed):
        lines.append(suppressed)
    return "\n".join(lines) or ("" if in_failure else "no messages")


def _prints(reader: TraceReader) -> list[str]:
    is_print = np.array([not each.kind.finding for each in reader.journal.sites], bool)
    lines: list[bytes] = []
    total = 0
    for batch in reader.messages():
        rows = np.flatnonzero(is_print[batch.site])
        total += len(rows)
        lines += batch.select(rows[: _SHOWN_MESSAGES - len(lines)]).each_line(prefix=True)
    shown = [each.decode(errors="replace") for each in lines]
    if total > len(shown):
        shown.append(f"and {counted(total - len(shown), 'more message')}")
    return shown
