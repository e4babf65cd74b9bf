"""When each block and resource was live, and with how many bytes, for as many as can be kept."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.launches.index import NOWHERE, find
from gpusonde.analysis.memory.holders import ALLOCATION
from gpusonde.analysis.memory.lives import BLOCKS, RESOURCES, Lives
from gpusonde.analysis.memory.segments import NEVER, Segment, segments
from gpusonde.analysis.memory.survey import Survey
from gpusonde.events.live_rows import is_event
from gpusonde.events.memory import STRUCTURE, SWAPCHAIN, MemoryEvent
from gpusonde.events.message_origins import run_starts
from gpusonde.printf.cells import Array

_SCHEMA = pa.schema(
    {
        "device": pa.uint32(),
        "kind": pa.string(),
        "name": pa.string(),
        "size": pa.uint64(),
        "stack": pa.uint32(),
        "time_ns": pa.int64(),
        "end_ns": pa.int64(),
        "is_notable": pa.bool_(),
    }
)
_ORDER = [("is_notable", "descending"), ("size", "descending")]


class Spans(NamedTuple):
    table: pa.Table  # those that leaked or were live at a peak, and then the rest, by size
    total: int


class _Stretches(NamedTuple):
    """Stretches in which something has one size. Each ends where a position is `ends`."""

    owners: Array  # places in their `Lives`
    sizes: Array
    starts: Array
    ends: Array
    times: Array

    def select(self, chosen: Array) -> "_Stretches":
        return _Stretches(*(column[chosen] for column in self))


def life_spans(survey: Survey, most: int) -> Spans:
    """A resource counts with the bytes bound to it, so a sparse one has a row for each size."""
    peaks = np.sort(np.array([each.position for each in survey.peaks.values()], np.int64))
    kept, total, sizes = _SCHEMA.empty_table(), 0, _ResourceSizes()
    for segment in segments(survey.reader):
        parts, blocks = [kept], Lives(segment, BLOCKS)
        whole = np.arange(len(blocks)), blocks["size"], blocks["position"], blocks.ends
        for lives, own in ((blocks, _Stretches(*whole, blocks["time_ns"])), sizes.read(segment)):
            total += len(own.owners)
            is_notable = own.ends == NEVER
            is_notable |= peaks.searchsorted(own.starts) < peaks.searchsorted(own.ends)
            if len(kept) == most:
                is_wanted = is_notable | (own.sizes > kept["size"][-1].as_py())
                own, is_notable = own.select(is_wanted), is_notable[is_wanted]
            kinds = np.full(len(lives), ALLOCATION, object) if lives is blocks else lives["name"]
            parts.append(_table(lives, own, kinds[own.owners], is_notable))
        if sum(map(len, parts)) > len(kept):
            table = pa.concat_tables(parts)
            kept = table.take(pc.sort_indices(table, _ORDER)[:most])
    return Spans(kept, total)


def _table(lives: Lives, own: _Stretches, kinds: Array, is_notable: Array) -> pa.Table:
    last_rows = lives.rows["position"].searchsorted(own.ends)
    columns = {
        **{name: lives[name][own.owners] for name in ("device", "stack")},
        "kind": kinds,
        "name": lives.names().take(own.owners),
        "size": own.sizes,
        "time_ns": own.times,
        "end_ns": pa.array(
            lives.rows["time_ns"].take(last_rows, mode="clip"), mask=own.ends == NEVER
        ),
        "is_notable": is_notable,
    }
    return pa.table(columns, _SCHEMA)


class _ResourceSizes:
    def __init__(self) -> None:
        # A segment does not carry over bindings that were undone, so it lacks when that was. These
        # are the live resources, sorted, and the position and the time of each one's last change.
        self._serials = np.zeros(0, np.uint64)
        self._positions = self._times = np.zeros(0, np.int64)

    def read(self, segment: Segment) -> tuple[Lives, _Stretches]:
        """The stretches that end in the segment, and in the last one also those that never do."""
        lives = Lives(segment._replace(span=range(segment.span.start, NEVER)), RESOURCES)
        own = _changes_of_size(lives)
        serials = lives["resource"][own.owners]
        places = find(serials, self._serials)
        is_carried = (places != NOWHERE) & (own.starts < segment.span.start)
        own.starts[is_carried] = self._positions[places[is_carried]]
        own.times[is_carried] = self._times[places[is_carried]]

        open_rows = np.flatnonzero(own.ends == NEVER)
        open_rows = open_rows[np.argsort(serials[open_rows])]
        self._serials = serials[open_rows]
        self._positions, self._times = own.starts[open_rows], own.times[open_rows]

        # One that is still unbound at its end is listed, since it may be a leak.
        is_wanted = (own.sizes > 0) | (own.ends == lives.ends[own.owners])
        is_wanted &= (own.ends >= segment.span.start) & (segment.is_last | (own.ends != NEVER))
        return lives, own.select(is_wanted)


def _changes_of_size(lives: Lives) -> _Stretches:
    found, owners = lives.rows_of(MemoryEvent.CREATE, MemoryEvent.BIND, MemoryEvent.UNBIND)
    order = np.argsort(owners, kind="stable")
    rows = lives.rows[["event", "size", "position", "time_ns"]][found[order]]
    owners = owners[order]
    has_own_size = np.isin(lives["name"], [SWAPCHAIN.encode(), STRUCTURE.encode()])[owners]
    steps = rows["size"].astype(np.int64)
    steps[is_event(rows, MemoryEvent.UNBIND)] *= -1
    steps[is_event(rows, MemoryEvent.CREATE) != has_own_size] = 0
    sums = steps.cumsum()
    sizes = np.maximum(sums - (sums - steps)[np.searchsorted(owners, owners)], 0)
    is_last = np.roll(run_starts(owners), -1)
    ends = np.where(is_last, lives.ends[owners], np.roll(rows["position"], -1))
    return _Stretches(
        owners, sizes.astype(np.uint64), rows["position"].copy(), ends, rows["time_ns"].copy()
    )
