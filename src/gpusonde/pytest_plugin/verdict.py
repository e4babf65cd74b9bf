"""Why a test's trace fails its markers, and what a failed test shows."""

import numpy as np

from gpusonde.api.traces import Trace
from gpusonde.events.checks import Checks, finding_of
from gpusonde.events.notices import Weight
from gpusonde.events.origins import Detail
from gpusonde.passes.sites import FINDING_KINDS
from gpusonde.printf.cells import lines_of
from gpusonde.report.holders import call_stack
from gpusonde.report.levels import levels
from gpusonde.report.overview import Overview
from gpusonde.text import counted, one_line, readable_size

_SHOWN_MESSAGES = 50
_SHOWN_LEAKS = 10


def failures(trace: Trace, checks: Checks, of_fixtures: int) -> list[str]:
    overview = Overview(trace._reader)
    if obstacle := checks.obstacle(overview.ending, overview.accounts):
        return [f"{obstacle}; if it is made on import, set gpusonde_early = true"]
    notices = overview.journal.notices
    found = [each.text for each in notices if finding_of(each) in checks.fail_on]
    found += overview.failures(Checks(frozenset(), checks.max_memory))
    if "leak" in checks.fail_on:
        found += _leaks(overview, of_fixtures)
    return found


def _leaks(overview: Overview, of_fixtures: int) -> list[str]:
    own = overview.blocks.slice(of_fixtures)
    leaked = own.filter(own["leaked"])
    texts = [
        " ".join(
            [f"leaked {readable_size(each['size'])}"]
            + [f'"{each["name"]}"'] * bool(each["name"])
            + [f"from {place}" for place in call_stack(overview.journal, each["stack"], 3)]
        )
        for each in leaked.slice(0, _SHOWN_LEAKS).to_pylist()
    ]
    if len(leaked) > _SHOWN_LEAKS:
        texts.append(f"and {counted(len(leaked) - _SHOWN_LEAKS, 'more leak')}")
    return texts + _grown_totals(overview)


def _grown_totals(overview: Overview) -> list[str]:
    """For a runtime that tells of no single allocation."""
    texts = []
    for device in overview.journal.devices:
        for level in levels(overview.rows, device) if device.detail is Detail.TOTALS else ():
            if (grown := int(level.live[-1] - level.live[0])) > 0:
                texts.append(f"leaked {readable_size(grown)} on device {device.number}")
    return texts


def shown_messages(trace: Trace) -> str:
    """Failed assertions and NaNs come first, since a flood of prints would bury them."""
    reader = trace._reader
    is_finding = np.array([each.kind in FINDING_KINDS for each in reader.journal.sites], bool)
    kept: tuple[list[bytes], list[bytes]] = ([], [])
    total = 0
    for batch in reader.messages():
        total += len(batch)
        for lines, chosen in zip(kept, (is_finding, ~is_finding), strict=True):
            rows = np.flatnonzero(chosen[batch.site])[: _SHOWN_MESSAGES - len(lines)]
            for matrix in batch.select(rows).matrices(prefix=True, end=""):
                lines += lines_of(matrix)
    shown = [each.decode(errors="replace") for each in (*kept[0], *kept[1])]
    if total > len(shown):
        shown.append(f"and {counted(total - len(shown), 'more message')}")
    notices = [
        each for each in reader.journal.notices if each.weight is not Weight.ADVICE or not total
    ]
    return "\n".join([*shown, *(one_line(each.text) for each in notices)]) or "no messages"
