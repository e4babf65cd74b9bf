"""A trace's findings, gaps and verdicts as JSON Lines, for scripts."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from gpusonde.analysis.findings.finding import Finding, Occurrence
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.verdicts import shader_verdicts
from gpusonde.report.verdicts import checks_by_gap

Record = dict[str, Any]
_OF_OCCURRENCE = [each.name for each in fields(Occurrence) if each.name not in ("site", "where")]


def json_lines(runs: Sequence[SavedRun]) -> Iterator[bytes]:
    for run in runs:
        of_run = {"trace": str(run.reader.folder), "rank": run.reader.manifest.rank}
        for record in _records(run):
            yield json.dumps(record | of_run).encode() + b"\n"


def _records(run: SavedRun) -> Iterator[Record]:
    findings = run.findings
    for each in (*findings.found, *findings.suppressed, *findings.notes):
        yield {"record": "finding", **_of_finding(each)}
    judgements = shader_verdicts(findings.record).values()
    for text, checks in checks_by_gap(judgements).items():
        yield {"record": "gap", "state": "found", "checks": checks, "message": text}
    for entry in findings.record.coverage.suppressed:
        for text in dict.fromkeys(text for _, text in entry.gaps):
            checks = [check for check, own in entry.gaps if own == text]
            gap = {"state": "suppressed", "checks": checks, "message": text, "reason": entry.reason}
            yield {"record": "gap", **gap}
    for judgement in judgements:
        verdict = {"check": judgement.check, "state": judgement.state}
        yield {"record": "verdict", **verdict, "scope": str(judgement.scope)}


def _of_finding(finding: Finding) -> Record:
    return {
        "state": finding.state,
        **_of_occurrence(finding),
        "same_line": list(map(_of_occurrence, finding.same_line)),
        "consequences": list(map(_of_occurrence, finding.consequences)),
        "hint": finding.hint,
        "next_command": finding.next_command,
        "reason": finding.reason,
    }


def _of_occurrence(occurrence: Occurrence) -> Record:
    return {name: getattr(occurrence, name) for name in _OF_OCCURRENCE}
