"""Reads a trace's memory events a segment at a time, with all that is needed to understand each."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.events.live_rows import live_rows
from gpusonde.events.memory import MEMORY_ROW
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

# A position after every event: the end of a trace, and the end of what has none.
THE_END = np.iinfo(np.int64).max - 1
NEVER = THE_END + 1
SEGMENT_ROWS = 1 << 17


class Segment(NamedTuple):
    rows: Array  # those about what was live as it began, and then its own
    span: range  # the positions of its own. The last segment's includes THE_END

    @property
    def own(self) -> Array:
        return self.rows[np.searchsorted(self.rows["position"], self.span.start) :]

    @property
    def is_last(self) -> bool:
        return THE_END in self.span


def segments(reader: TraceReader, with_history: bool = False) -> Iterator[Segment]:
    parts, start, pending = [np.zeros(0, MEMORY_ROW)], 0, 0
    for batch in reader.memory():
        # A segment is no shorter than what it carries over, which keeps the whole linear.
        if len(batch) and pending >= max(SEGMENT_ROWS, len(parts[0])):
            segment = Segment(np.concatenate(parts), range(start, int(batch["position"][0])))
            parts.clear()
            yield segment
            parts, start, pending = [live_rows(segment.rows, with_history)], segment.span.stop, 0
        parts.append(batch)
        pending += len(batch)
    yield Segment(np.concatenate(parts), range(start, NEVER))


def in_order_of_making(
    reader: TraceReader, table_of: Callable[[Segment], pa.Table], with_history: bool
) -> Iterator[pa.Table]:
    """`table_of` gives what ends in a segment, with a column `position` of where each was made."""
    position = pc.field("position")
    outliving = pa.concat_tables(
        table_of(each).filter(position < each.span.start) for each in segments(reader, with_history)
    ).sort_by("position")
    positions = outliving["position"].to_numpy()
    for segment in segments(reader, with_history):
        first, last = positions.searchsorted([segment.span.start, segment.span.stop])
        own = table_of(segment).filter(position >= segment.span.start)
        yield pa.concat_tables([own, outliving[first:last]]).sort_by("position")
