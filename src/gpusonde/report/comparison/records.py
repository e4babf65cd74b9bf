"""A comparison of two runs as records for scripts. `a` is the first run, and `b` the second."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from gpusonde.analysis.comparison.elements import ChannelDifference, Moved
from gpusonde.analysis.comparison.result import Comparison, Parting, Run
from gpusonde.events.operations import operation_of
from gpusonde.report.comparison.bindings import binding_records
from gpusonde.report.comparison.float_types import jump_record

Record = dict[str, Any]


def _sides(pair: Sequence[object]) -> Record:
    return {"a": _for_json(pair[0]), "b": _for_json(pair[1])}


def _for_json(value: object) -> object:
    """JSON has no NaN and no infinity."""
    if isinstance(value, dict):
        return {key: _for_json(each) for key, each in value.items()}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def comparison_records(result: Comparison, next_commands: Sequence[str]) -> Iterator[Record]:
    yield {
        "record": "verdict",
        "state": result.state,
        **_sides([run.name for run in result.runs]),
        "compared": result.compared,
        "differing": result.differing,
        "within_tolerance": result.admitted,
        "moved": result.moved,
        "swapped": result.swapped,
        "bound_otherwise": result.bindings.differing,
        "placed_otherwise": result.bindings.placed_otherwise,
        "gaps": result.gaps,
        "not_compared": result.not_compared,
        "blind_spots": result.blind_spots,
    }
    if result.jump:
        yield jump_record(result.jump)
    if result.parting:
        yield from _parting(result.runs, result.parting)
    yield from binding_records(result)
    for step in result.growth:
        yield {
            "record": "growth",
            "launch": step.launch["launch"],
            "kernel": step.launch["kernel"],
            "target": step.site.target and step.site.target.text,
            "difference": _for_json(step.distance),
            "within_tolerance": step.is_admitted,
        }
    for strays in result.strays:
        yield {"record": strays.kind, "count": strays.count, "first": [*map(_sides, strays.first)]}
    for each in result.prints:
        first = _sides(each.lines) if each.lines else None
        yield {"record": "print", "location": each.location, **_sides(each.counts), "first": first}
    for kind, costs in (("peak", result.peaks), ("time", result.times)):
        yield from ({"record": kind, "name": each.name, **_sides(each.amounts)} for each in costs)
    if next_commands:
        yield {"record": "next", "commands": list(next_commands)}


def _parting(runs: Sequence[Run], parting: Parting) -> Iterator[Record]:
    stack = [dict(zip(("function", "file", "line"), each, strict=True)) for each in parting.stack]
    yield {"record": "first", **_sides(parting.launches), "stack": stack}
    for target in parting.targets:
        yield {
            "record": "digest",
            **_sides(target.digests),
            "difference": _for_json(target.distance),
        }
    yield from (_elements(runs, each) for each in (*(parting.stores or ()), *(parting.loads or ())))


def _elements(runs: Sequence[Run], difference: ChannelDifference) -> Record:
    return {
        "record": "loads" if difference.channel.is_load else "stores",
        "target": difference.channel.text,
        "type": difference.channel.type,
        "elements": difference.total,
        "differing": difference.differing,
        "in_one_run": difference.one_sided,
        "first": [
            {"index": each.index, **_sides([*map(_moved, runs, each.sides)])}
            for each in difference.first
        ],
    }


def _moved(run: Run, moved: Moved | None) -> Record | None:
    if moved is None:
        return None
    return {
        "value": moved.value.item(),
        "operation": operation_of(run.sites[moved.site]),
        "invocation": list(moved.invocation),
        "location": run.sites[moved.site].location,
        "accesses": moved.accesses,
    }
