"""The stored form of messages, memory events, launches, digests and rounding errors."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.events.digests import COUNTS, DIGEST_ROW
from gpusonde.events.launches import LAUNCH_ROW
from gpusonde.events.log import LOG_SCHEMA
from gpusonde.events.memory import MEMORY_ROW, MemoryEvent
from gpusonde.events.message_origins import ORIGIN_ROW, Origins, run_starts
from gpusonde.events.messages import ROW_COLUMNS, Messages
from gpusonde.events.origins import LOCALITIES, Kernel, Locality, Origin
from gpusonde.events.precision import NO_SITE, PRECISION_ROW
from gpusonde.events.sites import Site
from gpusonde.printf.cells import Array
from gpusonde.text import one_line
from gpusonde.trace.binding_tables import BINDING_SCHEMAS
from gpusonde.wire.ring import Stage

_WHO = [name for name in ROW_COLUMNS if name != "starts"]
_CONTROL = r"[\x00-\x1f\x7f-\x9f]"
_EVENT_NAMES = pa.array([each.name.lower() for each in MemoryEvent])


def _fields(row: np.dtype) -> dict[str, pa.DataType]:
    """The Arrow type of each column of such rows. An object is text."""
    return {
        name: pa.string() if row[name].hasobject else pa.from_numpy_dtype(row[name])
        for name in row.names or ()
    }


# A message lists its origin only where that differs from the one before, or begins a batch.
_ORIGIN = pa.struct(_fields(ORIGIN_ROW))
MESSAGES_SCHEMA = pa.schema(
    {name: pa.uint8() if name == "stage" else pa.uint32() for name in _WHO}
    | {"words": pa.list_(pa.uint32()), "origin": pa.list_(_ORIGIN)}
)
MEMORY_SCHEMA = pa.schema(
    {
        "time_ns": pa.int64(),
        "process": pa.uint32(),
        "device": pa.uint32(),
        "event": pa.string(),
        "block": pa.uint64(),
        "resource": pa.uint64(),
        "locality": pa.string(),
        "heap": pa.uint8(),
        "size": pa.uint64(),
        "offset": pa.uint64(),
        "stack": pa.uint32(),
        "name": pa.string(),
        "shape": pa.uint32(),
    }
)
SCHEMAS = {
    "messages": MESSAGES_SCHEMA,
    "memory": MEMORY_SCHEMA,
    "log": LOG_SCHEMA,
    "launches": pa.schema(_fields(LAUNCH_ROW)),
    "digests": pa.schema(_fields(DIGEST_ROW)),
    "precision": pa.schema(_fields(PRECISION_ROW)),
    "dump": MESSAGES_SCHEMA,
    **BINDING_SCHEMAS,
}
_OPTIONAL_COLUMNS = {"log": {"stack", "host_address"}, "messages": {"origin"}, "memory": {"shape"}}
_NEVER_NULL = {
    "log": ("time_ns", "process", "thread", "type"),
    "memory": [
        field.name
        for field in MEMORY_SCHEMA
        if pa.types.is_integer(field.type) and field.name not in _OPTIONAL_COLUMNS["memory"]
    ],
    **{table: schema.names for table, schema in BINDING_SCHEMAS.items()},
}
_LACKS_LOCALITY = [
    MemoryEvent[name]
    for name in ("NAME", "FRAME", "CREATE", "DESTROY", "IMPORT", "RELEASE", "SUBMIT", "CLOSE")
]


def store_messages(batch: Messages) -> pa.RecordBatch:
    words, bounds = batch.packed_words()
    lists = pa.ListArray.from_arrays(bounds.astype(np.int32), words)
    who = (getattr(batch, name) for name in _WHO)
    return pa.record_batch([*who, lists, _store_origins(batch)], MESSAGES_SCHEMA)


def _store_origins(batch: Messages) -> pa.ListArray:
    if batch.origins:
        starts = run_starts(batch.origins.choice)
        rows = batch.origins.rows[batch.origins.choice[starts]]
    else:
        starts = np.arange(len(batch)) == 0
        rows = np.array([tuple(Origin())], ORIGIN_ROW)
    columns = [pa.array(np.ascontiguousarray(rows[each.name]), each.type) for each in _ORIGIN]
    lengths = np.diff(np.flatnonzero(starts), prepend=-1, append=len(batch))
    bounds = np.arange(len(lengths), dtype=np.int32).repeat(lengths)
    return pa.ListArray.from_arrays(bounds, pa.StructArray.from_arrays(columns, fields=_ORIGIN))


def _load_origins(stored: pa.ListArray, kernels: Mapping[int, Kernel]) -> Origins | None:
    listed = stored.flatten()
    if not len(listed):
        return None
    columns = [listed.field(each.name) for each in _ORIGIN]
    rows = _load_rows(columns, ORIGIN_ROW, "an origin")
    if not (rows["kernel"].any() or rows["launch"].any() or rows["render_pass"].any()):
        return None
    bounds = stored.offsets.to_numpy()
    return Origins(rows, np.maximum(bounds[1:] - bounds[0] - 1, 0), kernels)


def load_messages(
    stored: pa.RecordBatch, sites: Sequence[Site], site_words: Array, kernels: Mapping[int, Kernel]
) -> Messages:
    """The stored messages. Raises ValueError or IndexError if the rows do not fit their sites."""
    columns = {name: stored[name].to_numpy() for name in _WHO}
    bounds = stored["words"].offsets.to_numpy().astype(np.intp)
    has_wrong_size = np.diff(bounds) != site_words[columns["site"]]
    has_unknown_stage = columns["stage"] >= len(Stage)
    if has_wrong_size.any() or has_unknown_stage.any():
        raise ValueError("a message does not fit its site")
    words = stored["words"].values.to_numpy()
    has_ids = bool((columns["stage"] != Stage.CORE).any())
    origins = _load_origins(stored["origin"], kernels)
    return Messages(
        sites, **columns, starts=bounds[:-1], words=words, has_ids=has_ids, origins=origins
    )


def in_schema(stored: pa.RecordBatch, table: str) -> pa.RecordBatch:
    """The batch without later releases' columns, and with those that it may lack."""
    schema = SCHEMAS[table]
    for name in _OPTIONAL_COLUMNS.get(table, set()) - set(stored.schema.names):
        stored = stored.append_column(name, pa.nulls(len(stored), schema.field(name).type))
    for name in _NEVER_NULL.get(table, ()):
        if stored[name].null_count:
            raise ValueError(f"a row has no {name}")
    return stored.select(schema.names).cast(schema)


def with_printable_text(stored: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with control characters spelled out.

    gpusonde stores none, but a trace may come from anywhere.
    """
    columns = stored.columns
    for index, column in enumerate(columns):
        if pa.types.is_string(column.type) and _has_controls(column):
            columns[index] = pa.array([each and one_line(each) for each in column.to_pylist()])
    return pa.record_batch(columns, stored.schema)


def _has_controls(texts: pa.StringArray) -> bool:
    # A look at the bytes clears most text, ten times faster than the pattern.
    data = np.frombuffer(texts.buffers()[2] or b"", np.int8)
    if data.min(initial=0x20) >= 0x20 and data.max(initial=0) < 0x7F:
        return False
    return bool(pc.any(pc.match_substring_regex(texts, _CONTROL)).as_py())


def store_rows(rows: Array, table: str) -> pa.RecordBatch:
    """For launches, digests and rounding errors, whose rows have the columns of their tables."""
    columns = [np.ascontiguousarray(rows[name]) for name in SCHEMAS[table].names]
    return pa.record_batch(columns, SCHEMAS[table])


def _load_rows(columns: Sequence[pa.Array], row: np.dtype, noun: str) -> Array:
    """Raises ValueError if a value is missing. `noun` is what the error calls a row."""
    rows = np.zeros(len(columns[0]), row)
    for name, column in zip(row.names or (), columns, strict=True):
        if column.null_count:
            raise ValueError(f"{noun} has no {name}")
        rows[name] = column.to_numpy(zero_copy_only=False)
    return rows


def load_digests(stored: pa.RecordBatch, sites: Sequence[Site]) -> Array:
    """Raises ValueError or IndexError if a value is missing, or a site has no target."""
    rows = _load_rows(stored.columns, DIGEST_ROW, "a row")
    if any((rows[name] >> 63).any() for name in COUNTS):
        raise ValueError("a digest has an impossible count")
    if not all(sites[number].target for number in np.unique(rows["site"]).tolist()):
        raise ValueError("a digest's site has no target")
    return rows


def load_precision(stored: pa.RecordBatch, sites: Sequence[Site]) -> Array:
    """Raises ValueError or IndexError if a value is missing, or a row names no site."""
    rows = _load_rows(stored.columns, PRECISION_ROW, "a row")
    if not all(sites[number].target for number in np.unique(rows["site"]).tolist()):
        raise ValueError("a rounding error's site has no target")
    if ((rows["blamed"] < NO_SITE) | (rows["blamed"] >= len(sites))).any():
        raise ValueError("a rounding error is blamed on no site")
    if ((rows["error"] < 0) | np.isinf(rows["error"])).any():
        raise ValueError("a rounding error is impossible")
    return rows


def load_launches(stored: pa.RecordBatch) -> Array:
    """Raises ValueError if a value is missing."""
    columns = [e.cast(pa.binary()) if pa.types.is_string(e.type) else e for e in stored.columns]
    return _load_rows(columns, LAUNCH_ROW, "a launch")


def store_memory(rows: Array) -> pa.RecordBatch:
    columns = {name: np.ascontiguousarray(rows[name]) for name in MEMORY_ROW.names or ()}
    has_no_locality = np.isin(columns["event"], _LACKS_LOCALITY)
    locality = pa.array(columns["local"].view(np.uint8), mask=has_no_locality)
    columns["locality"] = pa.array(LOCALITIES).take(locality)
    columns["event"] = _EVENT_NAMES.take(columns["event"])
    return pa.record_batch(columns, schema=MEMORY_SCHEMA)


def load_memory(stored: pa.RecordBatch, first_position: int) -> Array:
    """The stored events as memory rows, without kinds that a later release has added."""
    stored = stored.append_column("position", pa.array(np.arange(len(stored)) + first_position))
    events = pc.index_in(stored["event"], _EVENT_NAMES)
    if events.null_count:
        stored, events = stored.filter(events.is_valid()), events.drop_null()
    rows = np.zeros(len(stored), MEMORY_ROW)
    names = stored["name"].fill_null("").cast(pa.binary()).dictionary_encode()
    rows["name"] = names.dictionary.to_numpy(zero_copy_only=False)[names.indices.to_numpy()]
    columns = {
        "event": events,
        "local": pc.equal(stored["locality"], Locality.DEVICE_LOCAL.value).fill_null(False),
        "shape": stored["shape"].fill_null(0),
    }
    for name in set(MEMORY_ROW.names or ()) - {"name"}:
        column = columns[name] if name in columns else stored[name]
        rows[name] = column.to_numpy(zero_copy_only=False)
    return rows


def compressed(batch: pa.RecordBatch) -> bytes:
    """What `serialize` gives, with each column compressed. Only a stream's writer can do that."""
    stream = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(stream, batch.schema, options=options) as writer:
        writer.write_batch(batch)
    _, message = pa.ipc.MessageReader.open_stream(stream.getvalue())
    return bytes(message.serialize())
