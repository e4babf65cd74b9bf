"""A finding or a gap as a SARIF result."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from gpusonde.analysis.findings.finding import Finding, Occurrence
from gpusonde.analysis.findings.fired_sites import fired_sites
from gpusonde.report.sarif.fingerprints import Identity, finding_identity, gap_identity
from gpusonde.report.sarif.locations import location
from gpusonde.report.sarif.messages import escaped, link, message
from gpusonde.report.sarif.rules import GAP_RULE
from gpusonde.report.trace_findings import Gap, TraceFindings
from gpusonde.text import counted

Result = dict[str, Any]
# GitHub limits the locations of one result, and refuses a whole log that is over a limit.
_MOST_RELATED = 99
_MOST_LINKED = 10


def results_of(trace: TraceFindings) -> Iterator[tuple[Identity, Result]]:
    fired = {each.number: each for each in fired_sites(trace.record, trace.run.findings.excerpts)}
    for finding in trace.findings:
        if finding.state == "note" and not finding.file:
            file, line = trace.place_of(finding.location)
            finding = replace(finding, file=file, line=line)
        origin = None if finding.site is None else fired[finding.site]
        yield finding_identity(finding, origin), _of_finding(finding) | _suppression(finding)
    for gap in trace.gaps:
        yield gap_identity(gap), _of_gap(gap) | _suppression(gap)


def _of_finding(finding: Finding) -> Result:
    related = [
        (finding.what_is_shared if finding.hazard else "on the same line", each)
        for each in finding.same_line
    ]
    related += [("it leads to", each) for each in finding.consequences]
    lines = list(map(escaped, _own_lines(finding)))
    # GitHub shows a related location only where the message links to it.
    for number, (lead, each) in enumerate(related[:_MOST_LINKED], 1):
        lines.append(f"{lead}: {link(each.location, number)}: {escaped(_sentence(each))}")
    if rest := len(related[_MOST_LINKED:]):
        lines.append(f"and {counted(rest, 'more site')}")
    lines += map(escaped, finding.commands)
    return {
        "ruleId": finding.check,
        "level": "note" if finding.state == "note" else "error",
        "message": {"text": "\n".join(lines)},
        "locations": [location(finding.file, finding.line, finding.kernel)],
        "relatedLocations": [
            {
                "id": number,
                **location(each.file, each.line, each.kernel),
                "message": message(f"{lead}: {_sentence(each)}"),
            }
            for number, (lead, each) in enumerate(related[:_MOST_RELATED], 1)
        ],
    }


def _own_lines(finding: Finding) -> Iterator[str]:
    """A viewer shows the place and the code itself, if there is a file."""
    has_place = finding.file and finding.line
    yield finding.message if has_place else f"{finding.location}: {finding.message}"
    if finding.code and (finding.decompiled or not has_place):
        yield f"{finding.decompiled or finding.line} | {finding.code}"
    if finding.where:
        yield f"{finding.where}; {finding.how_often} in all"
    if finding.hazard:
        yield from finding.hazard.lines
    if finding.resource:
        yield str(finding.resource)
    if finding.hint:
        yield finding.hint


def _sentence(occurrence: Occurrence) -> str:
    return f"{occurrence.message} ({occurrence.check}, in {occurrence.how_often})"


def _of_gap(gap: Gap) -> Result:
    return {
        "ruleId": GAP_RULE,
        "level": "error",
        "message": message(f"{gap.message}\nincomplete checks: {', '.join(gap.checks)}"),
        "locations": [location(gap.file, gap.line)],
    }


def _suppression(subject: Finding | Gap) -> Result:
    """SARIF wants the list on every result or on none. An empty one says that it stands."""
    entry = {"kind": "external", "status": "accepted", "justification": subject.reason}
    return {"suppressions": [entry] if subject.state == "suppressed" else []}
