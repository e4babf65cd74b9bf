"""Writes a table of sums for each of several traces, and their total."""

from collections.abc import Callable, Iterable, Mapping
from typing import BinaryIO

import pyarrow as pa

from gpusonde.report.formats import write_table
from gpusonde.report.ranks import TOTAL_HEADING, heading
from gpusonde.report.text_table import terminal_width
from gpusonde.text import utf8
from gpusonde.trace.reader import TraceReader


def write_sums(
    format_name: str,
    schema: pa.Schema,
    tables: Mapping[TraceReader, pa.RecordBatch],
    stream: BinaryIO,
    add_up: Callable[[Iterable[pa.RecordBatch]], pa.RecordBatch],
    as_text: Callable[[pa.RecordBatch, int | None], str],
    notes: Callable[[TraceReader], str] = lambda _: "",
) -> None:
    """An export keeps ranks apart, and adds other traces up. `notes` follow a trace's text."""
    if format_name != "text":
        parts = [(reader.manifest.rank, [table]) for reader, table in tables.items()]
        if all(rank is None for rank, _ in parts):
            parts = [(None, [add_up(tables.values())])]
        write_table(format_name, schema, parts, stream)
        return
    width = terminal_width(stream.fileno())
    texts = [as_text(table, width) + notes(reader) for reader, table in tables.items()]
    if len(tables) > 1:
        texts = [heading(reader) + text for reader, text in zip(tables, texts, strict=True)]
        texts.append(TOTAL_HEADING + as_text(add_up(tables.values()), width))
    stream.write(utf8("\n".join(texts)))
