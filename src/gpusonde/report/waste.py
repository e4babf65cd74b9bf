"""Work that a program repeats and could have done once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow.compute as pc

from gpusonde.events.origins import Limit
from gpusonde.report.work import counted_rows, stack_place, summed
from gpusonde.text import counted, readable_size
from gpusonde.trace.reader import TraceReader

# Twice may be chance.
_REPEATS = 3
_SHOWN = 10


@dataclass
class _Repeats:
    distinct: int = 0
    times: int = 0
    wasted: int = 0


def waste_lines(trace: TraceReader) -> list[str]:
    return [*_repeated_copies(trace), *_churn(trace)]


def _repeated_copies(trace: TraceReader) -> Iterator[str]:
    copies = counted_rows(
        trace.batches("log"),
        (pc.field("event") == "to_device") & pc.field("host_address").is_valid(),
    )
    keys = ["device", "host_address", "bytes"]
    groups = summed(copies, ["stack", *keys], ["count"])
    if not groups:
        return
    # Several lines may each copy a range once.
    totals = groups.group_by(keys).aggregate([("count", "sum")])
    repeated = groups.join(
        totals.filter(pc.field("count_sum") >= _REPEATS), keys, join_type="inner"
    )
    by_range = defaultdict(list)
    for row in repeated.to_pylist():
        by_range[tuple(row[key] for key in keys)].append(row)
    found: defaultdict[tuple[str, ...], _Repeats] = defaultdict(_Repeats)
    for (_, _, size), rows in by_range.items():
        each = found[tuple(sorted({stack_place(trace.journal, row["stack"]) for row in rows}))]
        each.distinct += 1
        each.times += rows[0]["count_sum"]
        each.wasted += size * (rows[0]["count_sum"] - 1)
    ranked = sorted(found.items(), key=lambda item: -item[1].wasted)
    for places, each in ranked[:_SHOWN]:
        where = ", ".join(filter(None, places)) or "unknown"
        yield (
            f"{where}: {counted(each.distinct, 'host range')} went to the device {each.times:,} "
            f"times. If the host left the data alone, copying it once would save "
            f"{readable_size(each.wasted)}"
        )
    yield from _rest(len(ranked), "repeated copies")


def _churn(trace: TraceReader) -> Iterator[str]:
    memory = trace.table("memory")
    made = memory.filter(pc.field("event") == "allocate")
    freed = memory.filter(pc.field("event") == "free").select(["block", "time_ns"])
    both = made.join(freed, "block", join_type="inner", right_suffix="_freed")
    keys = ["device", "stack", "size"]
    groups = both.group_by(keys).aggregate(
        [("block", "count"), ("time_ns", "max"), ("time_ns_freed", "min")]
    )
    # Blocks that were all live at once are a pool, not a loop.
    is_loop = pc.field("time_ns_freed_min") <= pc.field("time_ns_max")
    counts: defaultdict[tuple[str, int, Limit], int] = defaultdict(int)
    devices = {device.number: device for device in trace.journal.devices}
    for row in groups.filter(is_loop & (pc.field("block_count") >= _REPEATS)).to_pylist():
        place, cached = (
            stack_place(trace.journal, row["stack"]),
            devices[row["device"]].largest_cached,
        )
        counts[place, row["size"], cached] += row["block_count"]
    ranked = sorted(counts.items(), key=lambda item: (-item[1] * item[0][1], item[0]))
    for (place, size, cached), count in ranked[:_SHOWN]:
        yield (
            f"{place or 'unknown'}: a block of {readable_size(size)} was allocated and freed "
            f"{count:,} times{_caching(size, cached)}"
        )
    yield from _rest(len(ranked), "repeated allocations")


def _caching(size: int, largest: Limit) -> str:
    if not largest.name:
        return ""
    if size <= largest.value:
        return f". The memory manager caches blocks of up to {largest.value:,} B, so this is cheap"
    return (
        f". The memory manager does not cache it ({largest.name} is {largest.value}), "
        "so each went to the driver"
    )


def _rest(count: int, what: str) -> Iterator[str]:
    if count > _SHOWN:
        yield f"and {count - _SHOWN:,} more of {what}, each smaller than those"
