"""Names for findings and gaps that stay the same when other parts of a shader are edited."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from gpusonde.analysis.findings.finding import Finding
from gpusonde.analysis.findings.fired_sites import FiredSite
from gpusonde.report.sarif.locations import uri_of
from gpusonde.report.trace_findings import Gap

# A count takes its noun along, which may be singular in the next run.
_NUMBER = re.compile(r"shader-[0-9a-f]{8}|\d[\d,.]*( [a-z]+)?")


class Identity(NamedTuple):
    """Equal for one bug, in whichever trace."""

    stable: tuple[str, ...]
    # These two change with an edit. They only put in order those that are otherwise alike.
    position: int
    detail: str


def finding_identity(finding: Finding, fired: FiredSite | None) -> Identity:
    uri, line = uri_of(finding.file), finding.line or 0
    if fired is None:
        level = "note" if finding.state == "note" else "error"
        stable = (finding.check, uri, level, _without_numbers(finding.message))
        return Identity(stable, line, f"{finding.location}: {finding.message}")
    site = fired.site
    if fired.hazard:
        stable = (finding.check, uri, "error", _without_numbers(fired.hazard.signature))
        return Identity(stable, line or site.instruction, " ".join(fired.hazard.later.recorded_at))
    # A trace that was saved without its shaders has no code.
    code = "".join((fired.stable_code or _without_numbers(site.format)).split())
    names = () if site.file else sorted({_without_hash(each.base_name) for each in fired.kernels})
    stable_parts = (finding.check, uri, code, *names)
    return Identity(stable_parts, line or site.instruction, "" if site.source else site.shader)


def gap_identity(gap: Gap) -> Identity:
    stable = ("gap", uri_of(gap.file), _without_numbers(gap.message))
    return Identity(stable, gap.line or 0, gap.message)


def fingerprints(identities: Iterable[Identity]) -> dict[Identity, str]:
    """Each is a hash, and a number that tells apart such as two equal lines of one file."""
    alike: defaultdict[tuple[str, ...], set[Identity]] = defaultdict(set)
    for identity in identities:
        alike[identity.stable].add(identity)
    return {
        identity: f"{hashlib.sha256(json.dumps(stable).encode()).hexdigest()[:16]}:{number}"
        for stable, own in alike.items()
        for number, identity in enumerate(sorted(own), 1)
    }


def _without_numbers(text: str) -> str:
    return _NUMBER.sub("", text)


def _without_hash(kernel: str) -> str:
    return "" if kernel.startswith("shader-") else kernel
