"""The whole SARIF log.

It has one run however many traces there are, since GitHub refuses several runs of one tool. Each
trace is an invocation, and a bug that several of them have is one result.
"""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from gpusonde.report.ranks import title
from gpusonde.report.sarif.fingerprints import Identity, fingerprints
from gpusonde.report.sarif.messages import message
from gpusonde.report.sarif.results import Result, results_of
from gpusonde.report.sarif.rules import GAP_RULE, rule
from gpusonde.report.trace_findings import TraceFindings

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def sarif_log(traces: Sequence[TraceFindings]) -> bytes:
    results = _merged_results(traces)
    checks = [each.check for trace in traces for each in trace.judgements]
    rules = list(dict.fromkeys([*checks, GAP_RULE, *(each["ruleId"] for each in results)]))
    driver = {"name": "gpusonde", "version": version("gpusonde"), "rules": list(map(rule, rules))}
    run = {
        "tool": {"driver": driver},
        "invocations": list(map(_invocation, traces)),
        "results": [each | {"ruleIndex": rules.index(each["ruleId"])} for each in results],
    }
    log = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    return json.dumps(log, indent=1).encode() + b"\n"


def _merged_results(traces: Sequence[TraceFindings]) -> list[Result]:
    results: dict[Identity, Result] = {}
    seen_in: dict[Identity, dict[str, None]] = {}
    for index, trace in enumerate(traces):
        for identity, result in results_of(trace):
            known = results.get(identity)
            # What stands in any trace must stand in the log.
            if known is None or (known["suppressions"] and not result["suppressions"]):
                results[identity] = result | {"provenance": {"invocationIndex": index}}
            seen_in.setdefault(identity, {})[title(trace.run.reader)] = None
    for identity, fingerprint in fingerprints(results).items():
        # GitHub reads no other key.
        results[identity]["partialFingerprints"] = {"primaryLocationLineHash": fingerprint}
        results[identity]["properties"] = {"traces": list(seen_in[identity])}
    return list(results.values())


def _invocation(trace: TraceFindings) -> dict[str, Any]:
    verdicts = {e.check: {"state": e.state, "scope": str(e.scope)} for e in trace.judgements}
    return {
        # GitHub takes no results from a run that was not. So gaps are results, which none can miss.
        "executionSuccessful": True,
        "toolExecutionNotifications": [
            {"level": "warning", "message": message(text), "properties": {"kind": kind}}
            for kind, text in trace.warnings
        ],
        "properties": {
            "trace": title(trace.run.reader),
            "state": trace.state,
            "verdicts": verdicts,
        },
    }
