"""A trace's findings, gaps and verdicts as JSON Lines, for scripts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

from gpusonde.analysis.findings.finding import Finding, Occurrence
from gpusonde.report.trace_findings import TraceFindings

Record = dict[str, Any]
_OF_OCCURRENCE = [each.name for each in fields(Occurrence) if each.name not in ("site", "where")]


def json_lines(traces: Sequence[TraceFindings]) -> Iterator[bytes]:
    for trace in traces:
        reader = trace.run.reader
        of_trace = {"trace": str(reader.folder), "rank": reader.manifest.rank}
        for record in _records(trace):
            yield json.dumps(record | of_trace).encode() + b"\n"


def _records(trace: TraceFindings) -> Iterator[Record]:
    for finding in trace.findings:
        yield {"record": "finding", **_of_finding(finding)}
    for gap in trace.gaps:
        yield {"record": "gap", **asdict(gap)}
    for kind, message in trace.warnings:
        yield {"record": "warning", "kind": kind, "message": message}
    for judgement in trace.judgements:
        verdict = {"check": judgement.check, "state": judgement.state}
        yield {"record": "verdict", **verdict, "scope": str(judgement.scope)}
    manifest = trace.run.reader.manifest
    ending = {"finished": manifest.finished, "status": manifest.status}
    yield {"record": "run", "state": trace.state, **ending}


def _of_finding(finding: Finding) -> Record:
    return {
        "state": finding.state,
        **_of_occurrence(finding),
        "same_line": list(map(_of_occurrence, finding.same_line)),
        "consequences": list(map(_of_occurrence, finding.consequences)),
        "hint": finding.hint,
        "next_command": finding.next_command,
        "cut_command": finding.cut_command,
        "reason": finding.reason,
    }


def _of_occurrence(occurrence: Occurrence) -> Record:
    record = {name: getattr(occurrence, name) for name in _OF_OCCURRENCE}
    parts = {"resource": occurrence.resource, "hazard": occurrence.hazard}
    return record | {name: each and asdict(each) for name, each in parts.items()}
