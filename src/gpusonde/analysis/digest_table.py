"""Digests as a table that stands on its own, with names in place of numbers."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.digest_resources import RESOURCE_FIELDS, DigestResources
from gpusonde.analysis.launches.index import LaunchIndex, launch_keys
from gpusonde.analysis.lookups import kernel_names, look_up
from gpusonde.events.digests import COUNTS, STATISTICS
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.text import one_line
from gpusonde.trace.journal import Journal
from gpusonde.trace.reader import TraceReader

TARGET_FIELDS = {
    "target": pa.string(),
    "set": pa.uint32(),
    "binding": pa.uint32(),
    "name": pa.string(),
    "type": pa.string(),
}
_SUMMARY_FIELDS = (
    dict.fromkeys(COUNTS, pa.uint64())
    | dict.fromkeys(STATISTICS, pa.float64())
    | {"hash": pa.uint32()}
)
_SUMMARY_SCHEMA = pa.schema(
    {"launch": pa.uint64(), "kernel": pa.string()}
    | TARGET_FIELDS
    | _SUMMARY_FIELDS
    | {"process": pa.uint32()}
)
DIGEST_SCHEMA = pa.schema([*_SUMMARY_SCHEMA, *RESOURCE_FIELDS.items()])
_BATCH_ROWS = 1 << 15


def target_columns(numbers: Array, sites: Sequence[Site]) -> dict[str, pa.Array]:
    """TARGET_FIELDS for each of these sites."""

    def values_of(number: int) -> tuple[object, ...]:
        site = sites[number]
        assert site.target
        text, name = one_line(site.target.text), one_line(site.target.name) or None
        return text, *(site.binding or (None, None)), name, site.target.type

    return look_up(numbers, TARGET_FIELDS, values_of)


def _summary_columns(rows: Array) -> dict[str, pa.Array]:
    return {
        name: pa.array(np.ascontiguousarray(rows[name]), kind, from_pandas=True)
        for name, kind in _SUMMARY_FIELDS.items()
    }


def digest_table(rows: Array, kernels: Array, journal: Journal) -> pa.RecordBatch:
    """DIGEST_SCHEMA without the resources. `kernels` has the number of each digest's kernel."""
    columns = target_columns(rows["site"], journal.sites) | _summary_columns(rows)
    columns |= {name: np.ascontiguousarray(rows[name]) for name in ("launch", "process")}
    return pa.record_batch(columns | kernel_names(kernels, journal.kernels), schema=_SUMMARY_SCHEMA)


def digest_batches(
    reader: TraceReader, wanted: LaunchFilter, names_resources: bool = True
) -> Iterator[pa.RecordBatch]:
    """The digests of the launches that pass the filter, in order."""
    rows = reader.digests()
    if not len(rows):
        return
    index = LaunchIndex(reader)
    launches = index.launches_of(rows)
    kept = np.flatnonzero(wanted.keeps(launches, reader.journal.kernels))
    resources = DigestResources(reader, rows, index) if names_resources else None
    for start in range(0, len(kept), _BATCH_ROWS):
        own = kept[start : start + _BATCH_ROWS]
        batch = digest_table(rows[own], launches["kernel"][own], reader.journal)
        for name, column in resources.columns(own).items() if resources else ():
            batch = batch.append_column(name, column)
        yield batch


def value_ranges(reader: TraceReader) -> list[dict[str, Any]]:
    """For each kernel and target, its digests in one. Those with NaNs or infinities are first."""
    batches = digest_batches(reader, LaunchFilter(), names_resources=False)
    table = pa.Table.from_batches(batches, _SUMMARY_SCHEMA)
    has_special = pc.greater(pc.add(table["nans"], table["infinities"]), 0)
    table = table.append_column("special", pc.if_else(has_special, table["launch"], None))
    sums = [("launch", "count"), ("launch", "min"), ("least", "min"), ("greatest", "max")]
    sums += [*((name, "sum") for name in COUNTS), ("special", "min")]
    ranges = table.group_by(["kernel", "target", "name", "type"]).aggregate(sums)
    order = [(name, "ascending") for name in ("special_min", "launch_min", "target", "type")]
    rows: list[dict[str, Any]] = ranges.sort_by(order).to_pylist()
    return rows


class DigestJoin:
    """Gives a table of launches the columns of their digests, and so a row for each digest."""

    def __init__(self, reader: TraceReader) -> None:
        self._sites = reader.journal.sites
        self._rows = reader.digests()
        self._keys = launch_keys(self._rows["process"], self._rows["launch"])
        if len(self._rows):
            self._resources = DigestResources(reader, self._rows, LaunchIndex(reader))

    def __call__(self, launches: pa.RecordBatch) -> pa.RecordBatch:
        if not len(self._rows):
            return launches
        keys = launch_keys(launches["process"].to_numpy(), launches["launch"].to_numpy())
        starts, ends = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        counts = np.maximum(ends - starts, 1)
        own = np.repeat(np.arange(len(keys)), counts)
        places = starts[own] + np.arange(len(own)) - np.repeat(counts.cumsum() - counts, counts)
        rows = self._rows.take(places, mode="clip")
        present = pa.array(np.arange(len(own)), mask=(starts == ends)[own])
        joined = launches.take(own)
        columns = target_columns(rows["site"], self._sites) | _summary_columns(rows)
        for name, column in (columns | self._resources.columns(places)).items():
            joined = joined.append_column(name, column.take(present))
        return joined
