"""Work that a program repeats and could have done once."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.memory.lives import BLOCKS, Lives
from gpusonde.analysis.memory.segments import segments
from gpusonde.analysis.work import group_sums, rows_to_count, stack_place
from gpusonde.events.origins import Limit
from gpusonde.trace.reader import TraceReader

# Twice may be chance.
_LEAST_REPEATS = 3
_FREED_SCHEMA = pa.schema(
    {"device": pa.uint32(), "stack": pa.uint32(), "size": pa.uint64()}
    | dict.fromkeys(("count", "last_made", "first_freed"), pa.int64())
)


@dataclass
class RepeatedCopies:
    """Ranges of host memory that the same source lines sent to a device again and again."""

    places: tuple[str, ...]  # an unknown one is empty
    ranges: int = 0
    copies: int = 0
    wasted_bytes: int = 0  # of every copy but each range's first


class RepeatedAllocation(NamedTuple):
    """A block of one size that a source line allocated and freed again and again."""

    place: str  # empty if it is unknown
    size: int
    largest_cached: Limit  # of its device
    times: int


class Waste(NamedTuple):
    """Each list has the most bytes first."""

    copies: list[RepeatedCopies]
    allocations: list[RepeatedAllocation]


def find_waste(trace: TraceReader) -> Waste:
    return Waste(_repeated_copies(trace), _repeated_allocations(trace))


def _repeated_copies(trace: TraceReader) -> list[RepeatedCopies]:
    is_copy = (pc.field("event") == "to_device") & pc.field("host_address").is_valid()
    keys = ["device", "host_address", "bytes"]
    groups = group_sums(rows_to_count(trace.batches("log"), is_copy), ["stack", *keys], ["count"])
    if not groups:
        return []
    # Several lines may each copy a range once.
    totals = groups.group_by(keys).aggregate([("count", "sum")])
    repeated = totals.filter(pc.field("count_sum") >= _LEAST_REPEATS)
    by_range = defaultdict(list)
    for row in groups.join(repeated, keys, join_type="inner").to_pylist():
        by_range[tuple(row[key] for key in keys)].append(row)
    by_places: dict[tuple[str, ...], RepeatedCopies] = {}
    for rows in by_range.values():
        places = tuple(sorted({stack_place(trace.journal, row["stack"]) for row in rows}))
        size, copies = rows[0]["bytes"], rows[0]["count_sum"]
        found = by_places.setdefault(places, RepeatedCopies(places))
        found.ranges += 1
        found.copies += copies
        found.wasted_bytes += size * (copies - 1)
    return sorted(by_places.values(), key=lambda each: -each.wasted_bytes)


def _freed_blocks(tables: list[pa.Table]) -> pa.Table:
    """A row for each device, stack and size."""
    table = pa.concat_tables([_FREED_SCHEMA.empty_table(), *tables])
    groups = table.group_by(["device", "stack", "size"], use_threads=False).aggregate(
        [("count", "sum"), ("last_made", "max"), ("first_freed", "min")]
    )
    return groups.rename_columns(_FREED_SCHEMA.names)


def _repeated_allocations(trace: TraceReader) -> list[RepeatedAllocation]:
    groups = _freed_blocks([])
    for segment in segments(trace):
        blocks = Lives(segment, BLOCKS)
        blocks = blocks.only(~blocks.is_endless)
        columns = [blocks[name] for name in ("device", "stack", "size")]
        columns += [np.ones(len(blocks), np.int64), blocks["time_ns"], blocks.end_times()]
        groups = _freed_blocks([groups, pa.table(columns, _FREED_SCHEMA)])
    # Blocks that were all live at once are a pool, not a loop.
    is_loop = pc.field("first_freed") <= pc.field("last_made")
    is_repeated = pc.field("count") >= _LEAST_REPEATS
    largest_cached = {device.number: device.largest_cached for device in trace.journal.devices}
    counts: Counter[tuple[str, int, Limit]] = Counter()
    for row in groups.filter(is_loop & is_repeated).to_pylist():
        place = stack_place(trace.journal, row["stack"])
        counts[place, row["size"], largest_cached[row["device"]]] += row["count"]
    found = [RepeatedAllocation(*key, times) for key, times in counts.items()]
    return sorted(found, key=lambda each: (-each.size * each.times, each))
