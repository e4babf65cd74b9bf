"""The entries that would suppress a run's findings and its shaders' gaps.

Each is as narrow as it can be and still survive an edit elsewhere in its shader. So none has a
line or needs its shader's id, unless nothing else could name it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from gpusonde.analysis.findings.causes import Chain
from gpusonde.analysis.findings.entries import Findings, message_of
from gpusonde.analysis.findings.fired_sites import FiredSite
from gpusonde.analysis.findings.suppressing import gap_kernels, gap_place
from gpusonde.analysis.record import RunRecord
from gpusonde.analysis.verdicts import recorded_gaps
from gpusonde.events.kernel_labels import ID_PREFIX
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.events.suppressions import literal
from gpusonde.text import one_line, shortened

Proposal = dict[str, Any]
_UNREVIEWED = "Not reviewed yet"
_LONGEST_REASON = 80
_SHADER_ID = "shader-[0-9a-f]{8}"
_VARYING = re.compile(rf"{_SHADER_ID}(#\d+)?|\d[\d,]* \S+")


def proposals(findings: Findings) -> list[Proposal]:
    alike: defaultdict[str, list[Chain]] = defaultdict(list)
    for chain in findings.chains:
        alike[repr(_match(chain.origin))].append(chain)
    return [*map(_for_chains, alike.values()), *_for_gaps(findings.record)]


def _for_chains(chains: Sequence[Chain]) -> Proposal:
    first = chains[0].origin
    entry = _match(first)
    # Far more places have one expression, or a kernel with no name, than one line of source.
    is_vague = ID_PREFIX in first.hazard.signature if first.hazard else first.site.lacks_source
    if is_vague and first.site.shader:
        fired = [each for chain in chains for each in chain.sites if _match(each) == entry]
        entry["shader"] = _one_or_all(sorted({each.site.shader for each in fired}))
        entry["sites"] = len(fired)
    codes = (literal(each.stable_code) for chain in chains for each in chain.consequences)
    entry["consequences"] = list(dict.fromkeys(filter(None, codes)))
    entry["reason"] = f"{_UNREVIEWED}: {shortened(message_of(first), _LONGEST_REASON)}"
    return entry


def _match(fired: FiredSite) -> Proposal:
    site, match = fired.site, Proposal(check=fired.site.kind.name)
    if fired.hazard:
        parts = re.split(_SHADER_ID, fired.hazard.signature)
        return match | {"hazard": f"{ID_PREFIX}*".join(map(literal, parts))}
    if site.file:
        match["file"] = _file_name(site.file)
    elif names := _kernel_names(fired.kernels):
        match["kernel"] = names
    if fired.stable_code:
        match["code"] = literal(fired.stable_code)
    elif site.line:
        # As in a trace that was saved without its shaders.
        match["line"] = site.line
    else:
        match["kernel"] = ID_PREFIX + site.shader
    return match


def _one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def _file_name(path: str) -> str:
    """The folder may be another on the next machine."""
    return literal(PurePosixPath(path.replace("\\", "/")).name)


def _kernel_names(kernels: Sequence[Kernel]) -> str | list[str]:
    """Empty unless each has a name that is no hash."""
    names = sorted({literal(each.base_name) for each in kernels})
    if any(ID_PREFIX in name for name in names):
        return []
    return _one_or_all(names)


def _for_gaps(record: RunRecord) -> Iterator[Proposal]:
    """A gap that is not in a shader, such as a crash, is no known state of the program."""
    checks: defaultdict[str, dict[str, None]] = defaultdict(dict)
    matches = {}
    for check in record.coverage.plan_or_default.shader_checks:
        if check not in FINDING_KINDS:
            continue
        for gap in recorded_gaps(record, check):
            if gap.fields.get("shader"):
                match = _gap_match(record, gap)
                matches[repr(match)] = match
                checks[repr(match)][check] = None
    for key, match in matches.items():
        yield {"check": _one_or_all(list(checks[key])), **match, "reason": _UNREVIEWED}


def _gap_match(record: RunRecord, gap: Notice) -> Proposal:
    match = Proposal()
    if file := gap_place(gap).file:
        match["file"] = _file_name(file)
    elif names := _kernel_names(gap_kernels(record, gap)):
        match["kernel"] = names
    sentence = gap.text.removeprefix(f"{gap.fields.get('location')}: ")
    match["gap"] = "*".join(map(literal, _steady_parts(one_line(sentence)))).strip("*")
    return match


def _steady_parts(sentence: str) -> list[str]:
    """Splits a sentence at its counts, with their nouns, and at its shaders' ids."""
    return _VARYING.sub("\0", sentence).split("\0")
