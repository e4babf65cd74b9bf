"""Launches as aligned lines of text, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from gpusonde.events.arrow import joined
from gpusonde.report.digests import SUMMARY_COLUMNS, number_text
from gpusonde.report.shortening import short_name
from gpusonde.report.text_table import GAP, fitted_widths, padded

_OF_LAUNCHES = ("process", "launch", "frame", "queue", "submit", "size", "time")
_NUMBERS = (*_OF_LAUNCHES, *SUMMARY_COLUMNS)
_COLUMNS = (*_OF_LAUNCHES, "kernel", "label", "target", "name", "type", *SUMMARY_COLUMNS, "bound")
# Each of these is left out where it is the same in every line.
_ONLY_IF_VARIED = ("process", "frame", "queue")
_NONE = "-"


def launch_lines(
    batches: Callable[[], Iterable[pa.RecordBatch]], width: int | None
) -> Iterator[bytes]:
    """A heading and a line for each row of LAUNCH_SCHEMA, DIGEST_SCHEMA, or a join of the two.

    It reads twice, first to measure.
    """
    widths = fitted_widths(_needed_widths(batches()), _NUMBERS, width)
    if not widths:
        return
    heading = GAP.join(padded(name, each, name in _NUMBERS) for name, each in widths.items())
    yield f"{heading.rstrip()}\n".encode()
    for batch in batches():
        columns = [_aligned(name, _cells(batch, name), each) for name, each in widths.items()]
        lines = pc.utf8_rtrim(pc.binary_join_element_wise(*columns, GAP), " ")
        yield joined(pc.binary_join_element_wise(lines, "\n", ""))


def _needed_widths(batches: Iterable[pa.RecordBatch]) -> dict[str, int]:
    """Only for the columns that have something to tell."""
    needs = dict.fromkeys(_COLUMNS, 0)
    examples: dict[str, set[int | None]] = {name: set() for name in _ONLY_IF_VARIED}
    for batch in batches:
        for name in needs:
            needs[name] = max(needs[name], _widest(name, _cells(batch, name).drop_null()))
        for name, seen in examples.items():
            if len(seen) < 2 and name in batch.schema.names:
                seen.update(batch[name].unique()[:2].to_pylist())
    return {
        name: max(need, len(name))
        for name, need in needs.items()
        if need and (name not in examples or len(examples[name]) > 1)
    }


def _widest(name: str, cells: pa.Array) -> int:
    if name in _NUMBERS:
        return pc.max(pc.binary_length(cells)).as_py() or 0
    return max(map(cell_len, cells.unique().to_pylist()), default=0)


def size_texts(batch: pa.RecordBatch) -> pa.Array:
    """Each launch's size, as `4x1x1`. Null where it is not known."""
    return pc.binary_join_element_wise(*(batch[axis].cast(pa.string()) for axis in "xyz"), "x")


def _cells(batch: pa.RecordBatch, name: str) -> pa.Array:
    if {"size": "x", "time": "duration"}.get(name, name) not in batch.schema.names:
        return pa.nulls(len(batch), pa.string())
    if name == "size":
        return size_texts(batch)
    if name == "time":
        return _microseconds(batch["duration"])
    if pa.types.is_floating(batch[name].type):
        return pa.array(
            [None if e is None else number_text(e) for e in batch[name].to_pylist()], pa.string()
        )
    return batch[name].cast(pa.string())


def _microseconds(nanoseconds: pa.Array) -> pa.Array:
    """One unit for every line, so that `sort -n` can order them."""
    digits = pc.utf8_lpad(nanoseconds.cast(pa.string()), 4, "0")
    whole, tenths = pc.utf8_slice_codeunits(digits, 0, -3), pc.utf8_slice_codeunits(digits, -3, -2)
    return pc.binary_join_element_wise(whole, ".", tenths, " us", "")


def _aligned(name: str, cells: pa.Array, width: int) -> pa.Array:
    cells = cells.fill_null(_NONE)
    if name in _NUMBERS:
        return pc.utf8_lpad(cells, width)
    encoded = cells.dictionary_encode()
    texts = map(partial(short_name, width=width), encoded.dictionary.to_pylist())
    return pa.array([padded(each, width) for each in texts], pa.string()).take(encoded.indices)
