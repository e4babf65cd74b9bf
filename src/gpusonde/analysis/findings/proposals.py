"""The entries that would suppress a run's findings and its shaders' gaps.

Each is as narrow as it can be and still survive an edit elsewhere in its shader. So none has a
line, and only one that nothing else could name has a shader's id.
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
_VARYING = re.compile(r"shader-[0-9a-f]{8}(#\d+)?|\d[\d,]* \S+")


def proposals(findings: Findings) -> list[Proposal]:
    by_match: dict[str, Proposal] = {}
    for chain in findings.chains:
        match = _match(chain)
        reason = f"{_UNREVIEWED}: {shortened(message_of(chain.origin), _LONGEST_REASON)}"
        entry = by_match.setdefault(repr(match), match | {"consequences": [], "reason": reason})
        codes = (literal(each.stable_code) for each in chain.consequences if each.stable_code)
        entry["consequences"] = list(dict.fromkeys([*entry["consequences"], *codes]))
    return [*by_match.values(), *_for_gaps(findings.record)]


def _match(chain: Chain) -> Proposal:
    fired = chain.origin
    site, match = fired.site, Proposal(check=fired.site.kind.name)
    if site.file:
        match["file"] = _file_name(site.file)
    elif names := _kernel_names(fired.kernels):
        match["kernel"] = names
    elif not site.source and not _is_distinctive(fired):
        match["kernel"] = f"shader-{site.shader}"
    if fired.stable_code:
        match["code"] = literal(fired.stable_code)
    elif site.line:
        # As in a trace that was saved without its shaders.
        match["line"] = site.line
    else:
        match["kernel"] = f"shader-{site.shader}"
    return match


def _is_distinctive(fired: FiredSite) -> bool:
    """Whether its expression is unlikely to be in other shaders too. A mere load is in most."""
    operations = fired.expression.count("(")
    return operations > 1 or (operations == 1 and "[" in fired.expression)


def _file_name(path: str) -> str:
    """The folder may be another on the next machine."""
    return literal(PurePosixPath(path.replace("\\", "/")).name)


def _kernel_names(kernels: Sequence[Kernel]) -> str | list[str]:
    """Empty unless each has a name that is no hash."""
    names = sorted({literal(each.base_name) for each in kernels})
    if any(ID_PREFIX in name for name in names):
        return []
    return names[0] if len(names) == 1 else names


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
        names = list(checks[key])
        yield {"check": names[0] if len(names) == 1 else names, **match, "reason": _UNREVIEWED}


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
