"""Writes any table as JSON Lines, CSV or Parquet, a batch at a time."""

from collections.abc import Iterable, Sequence
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from gpusonde.events.arrow import joined

# Text has had every other control character spelled out on its way in.
_JSON_ESCAPES = (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("\t", "\\t"))
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+\-]?[0-9]*\.?[0-9]+([eE][+\-]?[0-9]+)?$"
_RANK = pa.field("rank", pa.uint32())

# The rows of one trace, after its rank if it has one.
Part = tuple[int | None, Iterable[pa.RecordBatch]]


def write_table(name: str, schema: pa.Schema, parts: Sequence[Part], stream: BinaryIO) -> None:
    """The table begins with a `rank` column if any of the parts is of a rank."""
    if any(rank is not None for rank, _ in parts):
        schema = schema.insert(0, _RANK)
        batches = (_with_rank(batch, rank) for rank, own in parts for batch in own)
    else:
        batches = (batch for _, own in parts for batch in own)
    if name == "jsonl":
        for batch in batches:
            stream.write(joined(_json_lines(batch)))
    elif name == "csv":
        flat = _for_spreadsheets(pa.RecordBatch.from_pylist([], schema)).schema
        with pyarrow.csv.CSVWriter(stream, flat) as writer:
            for batch in batches:
                writer.write(_for_spreadsheets(batch))
    else:
        with pyarrow.parquet.ParquetWriter(stream, schema, compression="zstd") as writer:
            for batch in batches:
                writer.write(batch)


def _with_rank(batch: pa.RecordBatch, rank: int | None) -> pa.RecordBatch:
    return batch.add_column(0, _RANK, pa.repeat(pa.scalar(rank, _RANK.type), len(batch)))


def _wrap(before: str, values: pa.Array, after: str) -> pa.Array:
    return pc.binary_join_element_wise(before, values, after, "")


def _join_lists(lists: pa.ListArray, items: pa.Array, separator: str) -> pa.Array:
    offsets = pc.subtract(lists.offsets, lists.offsets[0]) if len(lists) else [0]
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items), separator)


def _json_lines(batch: pa.RecordBatch) -> pa.StringArray:
    parts: list[object] = []
    for name in batch.schema.names:
        opening = "," if parts else "{"
        parts += [f'{opening}"{name}":', _json(batch[name])]
    return pc.binary_join_element_wise(*parts, "}\n", "")


def _json(column: pa.Array) -> pa.Array:
    """Each value as JSON text."""
    kind = column.type
    if pa.types.is_list(kind):
        return _wrap("[", _join_lists(column, _json(column.flatten()), ","), "]")
    text = column.cast(pa.string())
    if pa.types.is_floating(kind):
        # JSON has no NaN and no infinity.
        text = pc.if_else(pc.is_finite(column), text, _wrap('"', text, '"'))
    elif pa.types.is_string(kind):
        for character, escape in _JSON_ESCAPES:
            text = pc.replace_substring(text, character, escape)
        text = _wrap('"', text, '"')
    return text.fill_null("null")


def _for_spreadsheets(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The batch with lists as text, and a quote before text that would run as a formula."""
    columns = []
    for column in batch.columns:
        if pa.types.is_list(column.type):
            column = _join_lists(column, column.flatten().cast(pa.string()), "; ")
        if pa.types.is_string(column.type):
            is_formula = pc.and_not(
                pc.match_substring_regex(column, _FORMULA),
                pc.match_substring_regex(column, _NUMBER),
            )
            column = pc.if_else(is_formula, _wrap("'", column, ""), column)
        columns.append(column)
    return pa.record_batch(columns, batch.schema.names)
