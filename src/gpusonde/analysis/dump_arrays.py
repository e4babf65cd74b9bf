"""What one launch stored in a target or loaded from it, as an array that is indexed as that is."""

import math

import numpy as np

from gpusonde.analysis.dumps import Channel, Dumped, dumped, values_of
from gpusonde.analysis.launches.index import LaunchIndex
from gpusonde.errors import Error
from gpusonde.events.sites import Site
from gpusonde.events.targets import ELEMENTS
from gpusonde.text import some_of
from gpusonde.trace.reader import TraceReader

# A binding's number, its set and its number, or a target's text or name.
Binding = int | tuple[int, int] | str
_MOST_ELEMENTS = 1 << 30


def dump_array(
    reader: TraceReader,
    launch: int,
    binding: Binding,
    *,
    is_load: bool,
    type_name: str | None,
    process: int | None,
) -> "np.ma.MaskedArray":
    plan = reader.journal.coverage.plan_or_default
    if not (plan.dumps_loads if is_load else plan.dumps):
        option = "--dump-loads" if is_load else "--dump"
        raise Error(f"the trace lacks those values; repeat the run with {option} --launch {launch}")
    moved = {
        c: each for c, each in _of_launch(reader, launch, process).items() if c.is_load == is_load
    }
    verb = "loaded" if is_load else "stored"
    if not moved:
        kept = " ".join(plan.filters)
        raise Error(f"the trace has nothing that launch {launch} {verb}; its run kept {kept}")
    sites = {channel: reader.journal.sites[each.rows["site"][0]] for channel, each in moved.items()}
    named = [
        c for c, site in sites.items() if _is_named(site, binding) and type_name in (None, c.type)
    ]
    if len(named) != 1:
        choices = some_of([f"{sites[each].target} as {each.type}" for each in named or sites])
        problem = (
            f"{binding!r} names several targets or types"
            if named
            else f"it has no binding or target {binding!r}"
        )
        if type_name and not named:
            problem += f" of {type_name}"
        raise Error(f"launch {launch} {verb} {choices}; {problem}")
    return _as_array(moved[named[0]], named[0])


def _of_launch(reader: TraceReader, launch: int, process: int | None) -> dict[Channel, Dumped]:
    index = LaunchIndex(reader)
    chosen = index.rows["launch"] == launch
    if process is not None:
        chosen &= index.rows["process"] == process
    if not chosen.any():
        raise Error(
            f"the trace has no launch {launch!r}" + (f" of process {process}" if process else "")
        )
    if chosen.sum() > 1:
        processes = some_of([str(each) for each in index.rows["process"][chosen]])
        raise Error(
            f"several processes have a launch {launch}; give process= as one of {processes}"
        )
    return dumped(reader, index.keys[chosen])


def _is_named(site: Site, binding: Binding) -> bool:
    assert site.target
    if isinstance(binding, str):
        return binding in (site.target.text, site.target.name)
    if isinstance(binding, tuple):
        return site.binding == binding
    return site.binding is not None and site.binding[1] == binding


def _as_array(moved: Dumped, channel: Channel) -> "np.ma.MaskedArray":
    shape = (moved.indexes.max(axis=0) + 1).tolist()
    if moved.indexes.min() < 0 or math.prod(shape) > _MOST_ELEMENTS:
        lowest, highest = moved.indexes.min(axis=0).tolist(), moved.indexes.max(axis=0).tolist()
        raise Error(
            f"the indexes in {channel.text} go from {lowest} to {highest}, which no array holds; "
            "gpusonde kernels --dump lists them"
        )
    values = values_of(moved.rows["bits"], ELEMENTS[channel.type])
    array = np.ma.MaskedArray(np.zeros(shape, values.dtype), mask=True)
    array[tuple(moved.indexes.T)] = values
    return array
