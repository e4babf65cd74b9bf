"""The table with a row for each allocation."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gpusonde.analysis.memory.lives import BLOCKS, LIFE_FIELDS, Lives
from gpusonde.analysis.memory.segments import Segment, in_order_of_making
from gpusonde.analysis.memory.survey import Survey
from gpusonde.events.live_rows import is_event, resource_label
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.origins import LOCALITIES
from gpusonde.printf.cells import Array

BLOCK_SCHEMA = pa.schema(
    {
        "block": pa.uint64(),
        "process": pa.uint32(),
        "device": pa.uint32(),
        "locality": pa.string(),
        "heap": pa.uint8(),
        "size": pa.uint64(),
        "name": pa.string(),
        "resources": pa.list_(pa.string()),
        "allocated_ns": pa.int64(),
        "freed_ns": pa.int64(),
    }
    | LIFE_FIELDS
)


def binding_labels(rows: Array, bindings: Array) -> list[bytes]:
    """A label such as `buffer "weights"` for each of these BIND rows."""
    named = rows[is_event(rows, MemoryEvent.NAME) & np.isin(rows["resource"], bindings["resource"])]
    names = dict(zip(named["resource"].tolist(), named["name"], strict=True))
    return [
        resource_label(kind, names.get(serial, b""))
        for kind, serial in zip(bindings["name"], bindings["resource"].tolist(), strict=True)
    ]


def _labels(blocks: Lives) -> pa.ListArray:
    found, block = blocks.rows_of(MemoryEvent.BIND)
    # A sparse resource may be bound to one block many times.
    pairs = np.column_stack([block, blocks.rows["resource"][found].astype(np.int64)])
    pairs, firsts = np.unique(pairs, axis=0, return_index=True)
    labels = binding_labels(blocks.rows, blocks.rows[found[firsts]])
    offsets = np.searchsorted(pairs[:, 0], np.arange(len(blocks) + 1)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, pa.array(labels, pa.string()))


def block_table(blocks: Lives, survey: Survey) -> pa.Table:
    """Returns a row for each block. `resources` is whole only if the segment has its history."""
    columns = {
        "locality": pa.array(LOCALITIES).take(blocks["local"].astype(np.uint8)),
        "name": blocks.names(),
        "resources": _labels(blocks),
        "allocated_ns": blocks["time_ns"],
        "freed_ns": blocks.end_times(),
        "at_peak": survey.is_at_peak(blocks, blocks["local"]),
        "leaked": blocks.is_endless,
        "within_frame": survey.is_within_frame(blocks),
    }
    return blocks.table(BLOCK_SCHEMA, columns | blocks.place_columns(survey.journal))


def all_blocks(survey: Survey) -> Iterator[pa.Table]:
    def table_of(segment: Segment) -> pa.Table:
        return block_table(Lives(segment, BLOCKS), survey)

    return in_order_of_making(survey.reader, table_of, with_history=True)
