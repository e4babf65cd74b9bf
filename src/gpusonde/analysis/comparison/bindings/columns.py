"""The tables of bindings as columns of numbers."""

from collections.abc import Iterable
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.launches.index import launch_keys
from gpusonde.events.bindings import Kind, State
from gpusonde.printf.cells import Array

# A row has the place of its kind and of its state in these. Any other text counts as the first.
KINDS = (
    Kind.OTHER,
    Kind.STORAGE_BUFFER,
    Kind.UNIFORM_BUFFER,
    Kind.TEXEL_BUFFER,
    Kind.ADDRESS,
    Kind.INLINE_BLOCK,
    Kind.STORAGE_IMAGE,
    Kind.SAMPLED_IMAGE,
    Kind.INPUT_ATTACHMENT,
    Kind.SAMPLER,
    Kind.STRUCTURE,
)
STATES = (
    State.UNKNOWN,
    State.BOUND,
    State.NULL,
    State.UNWRITTEN,
    State.DESTROYED,
    State.UNBOUND,
    State.DISTURBED,
    State.MISTYPED,
)
_NUMBERS = [
    *((name, np.int32) for name in ("set", "binding", "element", "descriptors", "level", "layer")),
    *((name, np.int64) for name in ("resource", "block", "block_offset", "offset", "range")),
]
# Hashes of what a large array holds; see arrays.py. They are 0 in any other row.
ARRAY_HASHES = ("array_views", "array_ranges", "array_order")
BINDING_ROW = np.dtype(
    [
        *_NUMBERS,
        *((name, np.uint32) for name in ARRAY_HASHES),
        ("name", np.uint32),  # a hash
        *((name, np.uint8) for name in ("kind", "state")),
        *((name, bool) for name in ("reads", "writes")),
    ]
)


def column(batch: pa.RecordBatch, name: str) -> Array:
    values: Array = batch[name].to_numpy(zero_copy_only=False)
    return values


def codes(batch: pa.RecordBatch, name: str, texts: tuple[str, ...]) -> Array:
    places: Array = pc.index_in(batch[name], pa.array(texts)).fill_null(0).to_numpy()
    return places


def text_hashes(texts: Iterable[bytes]) -> Array:
    """That of an empty text is 0."""
    return np.fromiter(map(crc32, texts), np.uint32)


def keys_of(batch: pa.RecordBatch) -> Array:
    return launch_keys(column(batch, "process"), column(batch, "launch"))


def binding_rows(batch: pa.RecordBatch) -> Array:
    """Rows of BINDING_ROW, without the hashes of arrays."""
    rows = np.zeros(len(batch), BINDING_ROW)
    for name in (*dict(_NUMBERS), "reads", "writes"):
        rows[name] = column(batch, name)
    rows["kind"], rows["state"] = codes(batch, "kind", KINDS), codes(batch, "state", STATES)
    names = pc.dictionary_encode(batch["name"].cast(pa.binary()))
    rows["name"] = text_hashes(names.dictionary.to_pylist())[names.indices.to_numpy()]
    return rows


def is_kind(rows: Array, *kinds: str) -> Array:
    marks: Array = np.isin(KINDS, kinds)[rows["kind"]]
    return marks


def is_state(rows: Array, state: str) -> Array:
    marks: Array = rows["state"] == STATES.index(state)
    return marks
