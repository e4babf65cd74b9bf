"""Why a test's trace fails its markers."""

import os
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.findings.finding import Finding
from gpusonde.analysis.memory.call_sites import CallSites
from gpusonde.analysis.memory.capture import captured_live
from gpusonde.analysis.memory.census import Census, MemoryFilter
from gpusonde.analysis.memory.holders import (
    ALLOCATION,
    IMPORT,
    holders,
    holdings,
    resource_holdings,
)
from gpusonde.analysis.memory.leaks import kept_by_libraries, leaks_among
from gpusonde.analysis.memory.segments import THE_END
from gpusonde.analysis.memory_gaps import LEAK_OR_POOL
from gpusonde.analysis.saved_run import SavedRun
from gpusonde.analysis.verdicts import Judgement, verdicts
from gpusonde.events import codes
from gpusonde.events.checks import LEAK, Checks
from gpusonde.events.memory import MEMORY_ROW
from gpusonde.events.notices import Notice
from gpusonde.events.site_kinds import FINDING_KINDS
from gpusonde.printf.cells import Array
from gpusonde.report.holders import frame_texts, holder_text
from gpusonde.report.verdicts import incomplete_lines
from gpusonde.text import counted, readable_size

_SHOWN_LEAKS = 10


def failing_findings(run: SavedRun, checks: Checks) -> list[Finding]:
    return run.findings.failing(checks.fail_on)


def other_failures(run: SavedRun, checks: Checks, fixture_rows: Sequence[slice]) -> list[str]:
    """All but the findings of shaders. `fixture_rows` are the memory events not of the body."""
    if not checks:
        return []
    rows = np.concatenate([np.zeros(0, MEMORY_ROW), *run.reader.memory()])
    kept = kept_by_libraries(rows, run.journal, os.getpid())
    is_own = ~kept.surely
    for each in fixture_rows:
        is_own[each] = False
    if len(doubtful := rows[is_own & kept.perhaps]):
        run.record.notices = [*run.record.notices, _leak_or_pool(run, doubtful)]
    is_own &= ~kept.perhaps
    run.record.live = captured_live(rows, run.accounts, is_own)
    judgements = verdicts(run.record, checks)
    lines: list[str] = []
    for check, judgement in judgements.items():
        if check == LEAK:
            lines += _leaks(run, judgement, rows["position"][is_own])
        elif check not in FINDING_KINDS:
            lines += [each.text for each in judgement.findings]
    if not checks.allow_incomplete and (incomplete := list(incomplete_lines(judgements.values()))):
        lines += [*incomplete, _remedy(list(judgements.values()))]
    return lines


def _leak_or_pool(run: SavedRun, blocks: Array) -> Notice:
    stack = int(blocks["stack"][blocks["size"].argmax()])
    frames = " from ".join(frame_texts(CallSites(run.journal, [stack]), stack))
    place = f", allocated in {frames}," if frames else ""
    size = int(blocks["size"].sum())
    return LEAK_OR_POOL(checks=[LEAK], size=size, count=len(blocks), place=place)


def _remedy(judgements: Sequence[Judgement]) -> str:
    unseen = (codes.NOTHING_OBSERVED, codes.STARTED_BEFORE_CAPTURE)
    if any(gap.code in unseen for each in judgements for gap in each.gaps):
        return "if the device is made on import, set gpusonde_early = true"
    return "allow_incomplete=True in the marker accepts this"


def _leaks(run: SavedRun, judgement: Judgement, own_positions: Array) -> Iterator[str]:
    devices = pa.array([each.fields["device"] for each in judgement.findings], pa.uint32())
    is_own = pc.field("device").isin(devices) & pc.field("position").isin(own_positions)
    census = Census(run.survey, [THE_END], [], MemoryFilter())
    blocks, resources, imports = leaks_among(census, is_own)
    leaks = [resource_holdings(resources), holdings(blocks, kind=ALLOCATION, bound=None)]
    leaks.append(holdings(imports, kind=IMPORT))
    found = holders(pa.concat_tables(leaks), run.journal, _SHOWN_LEAKS)
    sites = CallSites(run.journal, [each.stack for each in found.largest])
    for holder in found.largest:
        places = (f" from {each}" for each in frame_texts(sites, holder.stack))
        yield f"leaked {readable_size(holder.size)} in {holder_text(holder)}{''.join(places)}"
    if found.others:
        yield f"and {counted(found.others, 'more leak')}"
    if any("wgpu" in place[0] for e in found.largest for place in run.journal.places(e.stack)):
        yield "wgpu destroys a buffer that has been used only after a submit and a wait"
    for leak in judgement.findings:
        if not leak.fields["blocks"] and not leak.fields.get("resources"):
            yield f"leaked {readable_size(leak.fields['size'])} on device {leak.fields['device']}"
