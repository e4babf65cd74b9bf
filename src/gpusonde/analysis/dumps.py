"""The records of --dump, as a row for each element that was stored or loaded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpusonde.analysis.digest_table import TARGET_FIELDS, target_columns
from gpusonde.analysis.dump_launches import DumpLaunches
from gpusonde.analysis.launches.index import LaunchIndex, launch_keys
from gpusonde.analysis.lookups import look_up
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.messages import Messages, rows_by_value
from gpusonde.events.sites import Site
from gpusonde.events.targets import ELEMENTS, Element
from gpusonde.printf.cells import Array
from gpusonde.trace.reader import TraceReader

DUMP_SCHEMA = pa.schema(
    {"launch": pa.uint64(), "access": pa.string()}
    | TARGET_FIELDS
    | {"index": pa.list_(pa.int64()), "value": pa.float64(), "bits": pa.uint64()}
    | dict.fromkeys("xyz", pa.uint32())
    | {"location": pa.string(), "process": pa.uint32()}
)
_ROW = np.dtype(
    [
        *((name, np.uint32) for name in ("process", "site", "x", "y", "z", "frame")),
        ("launch", np.uint64),
        ("bits", np.uint64),
        ("order", np.int64),  # its record's place in the dump, which is the order of the ring
    ]
)


class Channel(NamedTuple):
    """One direction of one target."""

    is_load: bool
    text: str
    type: str


class Dumped(NamedTuple):
    rows: Array
    # For each row, its place, outermost first. An image's ends with the component.
    indexes: Array

    def select(self, chosen: Array | slice) -> "Dumped":
        return Dumped(self.rows[chosen], self.indexes[chosen])

    def with_axes(self, count: int) -> "Dumped":
        """An access that names no level or no descriptor goes to the first."""
        return self._replace(indexes=np.pad(self.indexes, ((0, 0), (count - self.axes, 0))))

    @property
    def axes(self) -> int:
        return int(self.indexes.shape[1])

    @property
    def keys(self) -> Array:
        return launch_keys(self.rows["process"], self.rows["launch"])


def values_of(bits: Array, element: Element) -> Array:
    kind = np.dtype(element.dtype)
    return bits.astype(f"u{kind.itemsize}").view(kind)


def targets_with_components(sites: Sequence[Site]) -> set[tuple[str, str]]:
    """Their keys. An image of one channel is not among them, and needs no axis for it."""
    return {
        site.target.key
        for site in sites
        if site.target and site.arguments and site.arguments[1].words > site.target.element.words
    }


class _Numbered(NamedTuple):
    """A batch of records, with the launch of each and its place in the whole dump."""

    records: Messages
    launches: Array
    orders: Array

    def select(self, chosen: Array | slice) -> "_Numbered":
        return _Numbered(self.records.select(chosen), self.launches[chosen], self.orders[chosen])

    @property
    def keys(self) -> Array:
        return launch_keys(self.records.process, self.launches)


def _numbered_batches(reader: TraceReader, keys: Array | None) -> Iterator[_Numbered]:
    start, launches = 0, DumpLaunches(reader)
    for records in reader.messages(table="dump"):
        orders = np.arange(start, start + len(records))
        batch = _Numbered(records, launches.of(records), orders)
        yield batch if keys is None else batch.select(np.isin(batch.keys, keys))
        start += len(records)


def dump_parts(reader: TraceReader, keys: Array | None) -> Iterator[tuple[Channel, Dumped]]:
    """What the launches with these `launch_keys` moved, or all launches, a stretch at a time."""
    with_components = targets_with_components(reader.journal.sites)
    for batch in _numbered_batches(reader, keys):
        yield from _parts(batch, with_components)


def _parts(
    batch: _Numbered, with_components: set[tuple[str, str]]
) -> Iterator[tuple[Channel, Dumped]]:
    parts: defaultdict[tuple[Channel, int], list[Dumped]] = defaultdict(list)
    for number, own in batch.records.by_site():
        site = batch.records.sites[number]
        if site.target:
            part = _of_site(batch.select(own), site)
            if site.is_texel and site.target.key not in with_components:
                part = part._replace(indexes=part.indexes[:, :-1])
            parts[Channel(site.is_load, *site.target.key), part.axes].append(part)
    for (channel, _), own_parts in parts.items():
        yield channel, _in_order(own_parts)


def whole_launches(reader: TraceReader, keys: Array | None) -> Iterator[dict[Channel, Dumped]]:
    """What the launches moved, a few whole launches at a time. It reads the dump twice."""
    last_batches: dict[int, int] = {}
    for number, batch in enumerate(_numbered_batches(reader, keys)):
        last_batches |= dict.fromkeys(np.unique(batch.keys).tolist(), number)
    known = np.array(sorted(last_batches), np.int64)
    ends = np.array([last_batches[key] for key in known.tolist()], np.int64)
    waiting: defaultdict[int, list[tuple[Channel, Dumped]]] = defaultdict(list)
    with_components = targets_with_components(reader.journal.sites)
    for number, batch in enumerate(_numbered_batches(reader, keys)):
        for end, rows in rows_by_value(ends[np.searchsorted(known, batch.keys)]):
            waiting[end] += _parts(batch.select(rows), with_components)
        if number in waiting:
            yield _by_channel(waiting.pop(number))


def _of_site(numbered: _Numbered, site: Site) -> Dumped:
    batch, launches, orders = numbered
    assert site.target
    element, (places, words) = site.target.element, batch.arguments(site, slice(None))
    bits = np.ascontiguousarray(words).view(np.uint64) if element.words == 2 else words
    count = bits.shape[1]
    rows = np.zeros(bits.size, _ROW)
    for name in ("process", "site", "x", "y", "z"):
        rows[name] = np.repeat(getattr(batch, name), count)
    rows["launch"], rows["bits"] = np.repeat(launches, count), bits.ravel()
    rows["order"] = np.repeat(orders, count)
    if batch.origins:
        rows["frame"] = np.repeat(batch.origins.column("frame"), count)
    components = np.tile(np.arange(count), len(batch))
    if site.is_texel:
        outer = np.repeat(places.view(np.int32)[:, ::-1], count, axis=0)
        return Dumped(rows, np.column_stack([outer, components]).astype(np.int64))
    indexes = np.repeat(places[:, ::-1], count, axis=0).astype(np.int64)
    indexes[:, -1] = indexes[:, -1] // element.size + components
    return Dumped(rows, indexes)


def dumped(reader: TraceReader, keys: Array) -> dict[Channel, Dumped]:
    """All that the launches with these `launch_keys` moved, in the order of the ring."""
    return _by_channel(dump_parts(reader, keys))


def _by_channel(parts: Iterable[tuple[Channel, Dumped]]) -> dict[Channel, Dumped]:
    grouped: defaultdict[Channel, list[Dumped]] = defaultdict(list)
    for channel, part in parts:
        grouped[channel].append(part)
    return {channel: _in_order(own) for channel, own in grouped.items()}


def _in_order(parts: Sequence[Dumped]) -> Dumped:
    """Joins parts of one dump, each of which is in order."""
    if len(parts) == 1:
        return parts[0]
    whole = joined(parts)
    orders = whole.rows["order"]
    is_sorted = (orders[1:] >= orders[:-1]).all()
    return whole if is_sorted else whole.select(np.argsort(orders, kind="stable"))


def joined(parts: Sequence[Dumped]) -> Dumped:
    axes = max(each.axes for each in parts)
    columns = zip(*(each.with_axes(axes) for each in parts), strict=True)
    return Dumped(*map(np.concatenate, columns))


def dump_batches(reader: TraceReader, wanted: LaunchFilter) -> Iterator[pa.RecordBatch]:
    """Rows of DUMP_SCHEMA, for the launches that pass the filter."""
    keys, sites = None, reader.journal.sites
    if wanted:
        index = LaunchIndex(reader)
        keys = index.keys[wanted.keeps(index.rows, reader.journal.kernels)]
    for channel, (rows, indexes) in dump_parts(reader, keys):
        bounds = np.arange(len(rows) + 1, dtype=np.int32) * indexes.shape[1]
        columns = {name: np.ascontiguousarray(rows[name]) for name in _ROW.names or ()}
        with np.errstate(invalid="ignore"):
            values = values_of(rows["bits"], ELEMENTS[channel.type]).astype(np.float64)
        columns |= target_columns(rows["site"], sites)
        columns |= look_up(rows["site"], {"location": pa.string()}, lambda e: [sites[e].location])
        columns |= {
            "access": pa.repeat("load" if channel.is_load else "store", len(rows)),
            "index": pa.ListArray.from_arrays(bounds, indexes.ravel()),
            "value": values,
        }
        yield pa.record_batch(columns, schema=DUMP_SCHEMA)
