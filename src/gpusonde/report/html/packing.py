"""Columns as compressed text, which script/data.js unpacks when a chart first needs them."""

import base64
import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from zlib_ng import zlib_ng

from gpusonde.printf.cells import Array

Json = dict[str, Any]
# Numbers, or text.
Column: TypeAlias = Array | pa.Array | pa.ChunkedArray
_LEVEL = 4
_SAMPLE_ROWS = 4096


def json_text(data: object) -> Markup:
    """It has nothing that could end the element that holds it."""
    return htmlsafe_json_dumps(data, separators=(",", ":"), allow_nan=False)


def deflated(data: bytes, level: int = _LEVEL) -> str:
    return base64.b64encode(zlib_ng.compress(data, level)).decode()


def _in_a_browser_type(values: Array) -> Array:
    if values.dtype.kind == "f":
        return values.astype(np.promote_types(values.dtype, np.float32), copy=False)
    least, greatest = int(values.min(initial=0)), int(values.max(initial=0))
    if least < 0:
        return values.astype(np.min_scalar_type(min(least, -greatest - 1)))
    return values.astype(np.min_scalar_type(greatest))


def _byte_planes(bits: Array, as_differences: bool) -> bytes:
    """All first bytes, then all second ones, and so on: high bytes repeat where low ones do not."""
    if as_differences:
        bits = np.diff(bits, prepend=bits.dtype.type(0))
    return bits.view(np.uint8).reshape(-1, bits.itemsize).T.tobytes()


def pack_column(column: Column) -> Json:
    if isinstance(column, pa.DictionaryArray):
        used, choice = np.unique(column.indices.to_numpy(), return_inverse=True)
        texts = pack_column(column.dictionary.take(used))
        return {"type": "choice", "texts": texts, "choice": pack_column(choice)}
    if not isinstance(column, np.ndarray):
        return {"type": "text", "data": deflated(json.dumps(column.to_pylist()).encode())}
    values = np.ascontiguousarray(_in_a_browser_type(column))
    if values.dtype.kind != "f" and values.itemsize <= 4 and not (values != values[:1]).any():
        return {"type": "constant", "value": int(values[0]) if len(values) else 0}
    bits = values.view(f"<u{values.itemsize}")
    sample = bits[len(bits) // 2 :][:_SAMPLE_ROWS]
    as_differences = min((False, True), key=lambda each: len(deflated(_byte_planes(sample, each))))
    data = deflated(_byte_planes(bits, as_differences))
    return {"type": values.dtype.str[1:], "differences": as_differences, "data": data}


def pack_table(columns: Mapping[str, Column]) -> Json:
    packed = {name: pack_column(column) for name, column in columns.items()}
    return {"length": len(next(iter(columns.values()))), "columns": packed}


class RankedRows:
    """A table that gives up its rows of the highest rank where it does not fit.

    Those of a negative rank always stay.
    """

    def __init__(self, columns: Mapping[str, Column], ranks: Array, total: int, most: int) -> None:
        """`total` counts rows that were left out earlier too."""
        self._columns, self._total = columns, total
        self._order = np.argsort(ranks, kind="stable")
        self._least = max(int(np.count_nonzero(ranks < 0)), 1)
        # The page's data holds this very object, so it changes in place.
        self.packed: Json = {}
        self._pack(most)

    def _columns_at(self, kept: Array) -> Mapping[str, Column]:
        return {name: column.take(kept) for name, column in self._columns.items()}

    def _pack(self, count: int) -> None:
        kept = np.sort(self._order[: max(count, self._least)])
        self.packed.update(pack_table(self._columns_at(kept)))
        self.packed["total"] = self._total
        self.size = len(json_text(self.packed))

    def shrink_to(self, size: int) -> None:
        while self.size > size and self.packed["length"] > self._least:
            self._pack(int(0.9 * self.packed["length"] * size / self.size))
