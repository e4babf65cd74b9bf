"""Which of the things that are live at the end are leaks, and which libraries keep for later."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.memory.call_sites import is_from_pool, is_internal
from gpusonde.analysis.memory.census import Census, live_at
from gpusonde.analysis.memory.segments import THE_END
from gpusonde.events.live_rows import is_event, live_rows
from gpusonde.events.memory import MemoryEvent
from gpusonde.printf.cells import Array
from gpusonde.trace.journal import Journal

_SMALLEST_POOL = 1 << 20


class Leaks(NamedTuple):
    blocks: pa.Table
    resources: pa.Table  # whether or not their blocks were freed
    imports: pa.Table


def leaks_among(census: Census, chosen: pc.Expression) -> Leaks:
    """The census must include THE_END."""
    is_leak = chosen & pc.field("leaked")
    imports = live_at(census.imports, THE_END).filter(chosen)
    return Leaks(census.blocks.filter(is_leak), census.resources.filter(is_leak), imports)


class Kept(NamedTuple):
    """Marks on the rows that make what a library may be keeping for later."""

    surely: Array
    perhaps: Array  # blocks that a pool may be keeping, but that may as well have leaked


def kept_by_libraries(rows: Array, journal: Journal, process: int) -> Kept:
    """Nothing is kept past the end of its device or of its process."""
    closed = rows["device"][is_event(rows, MemoryEvent.CLOSE)]
    is_open = (rows["process"] == process) & ~np.isin(rows["device"], closed)
    stacks = np.unique(rows["stack"]).tolist()
    is_pooled = np.isin(rows["stack"], [e for e in stacks if is_from_pool(journal, e)])
    is_own_work = np.isin(rows["stack"], [e for e in stacks if is_internal(journal, e)])
    largest: Counter[int] = Counter()
    for block, size in rows[is_event(rows, MemoryEvent.BIND)][["block", "size"]].tolist():
        largest[block] = max(largest[block], size)
    taken = np.array([largest[block] for block in rows["block"].tolist()], np.uint64)
    # A block that one resource filled was that resource's own.
    live = live_rows(rows)
    is_live = np.isin(rows["block"], live["block"][is_event(live, MemoryEvent.ALLOCATE)])
    is_spare = is_open & is_live & is_event(rows, MemoryEvent.ALLOCATE) & (taken < rows["size"])
    is_shared = (taken > 0) & (2 * taken < rows["size"]) & (rows["size"] >= _SMALLEST_POOL)
    # A known pool's block that never held a resource may be a reserve, or a leaked allocation.
    surely = is_spare & is_pooled & (taken > 0) | is_open & is_own_work
    return Kept(surely, is_spare & (is_shared | is_pooled) & ~surely)
