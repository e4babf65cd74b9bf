"""Digests and dumps as cells of text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.dumps import values_of
from gpusonde.events.arrow import joined
from gpusonde.events.targets import ELEMENTS

SUMMARY_COLUMNS = ("count", "least", "greatest", "mean", "rms", "nans", "infinities")
# Each numeric column of the ranges, and its name in `value_ranges`.
_RANGE_SUMS = {
    "launches": "launch_count",
    "count": "count_sum",
    "least": "least_min",
    "greatest": "greatest_max",
    "nans": "nans_sum",
    "infinities": "infinities_sum",
    "first such launch": "special_min",
}
RANGE_NUMBERS = tuple(_RANGE_SUMS)
RANGE_COLUMNS = ("kernel", "target", "name", "type", *RANGE_NUMBERS)
_EXACT_BELOW = 1 << 32


def number_text(value: float | None) -> str:
    """An integer in full, and any other number to six digits."""
    if value is None:
        return "-"
    is_whole = isinstance(value, int) or (value.is_integer() and abs(value) < _EXACT_BELOW)
    return str(int(value)) if is_whole else f"{value:.6g}"


def summary_cells(digest: Mapping[str, Any] | None) -> list[str]:
    """SUMMARY_COLUMNS of a row of DIGEST_SCHEMA. None stands for a launch that stored nothing."""
    digest = digest or {"count": 0}
    return [number_text(digest.get(name)) for name in SUMMARY_COLUMNS]


def range_cells(ranges: Iterable[Mapping[str, Any]]) -> list[list[str]]:
    """RANGE_COLUMNS for each row of `value_ranges`."""
    return [
        [
            *(row[name] or "" for name in RANGE_COLUMNS[:4]),
            *(number_text(row[e]) for e in _RANGE_SUMS.values()),
        ]
        for row in ranges
    ]


def dump_lines(batches: Iterable[pa.RecordBatch]) -> Iterator[bytes]:
    """A line for each row of DUMP_SCHEMA."""
    for batch in batches:
        index = pc.binary_join(batch["index"].cast(pa.list_(pa.string())), ",")
        x, y, z, launch = (batch[name].cast(pa.string()) for name in (*"xyz", "launch"))
        verb = pc.if_else(pc.equal(batch["access"], "load"), "] loaded ", "] stored ")
        lines = pc.binary_join_element_wise(
            *(batch["location"], " [", x, ",", y, ",", z, verb, batch["name"].fill_null("")),
            *("[", index, "] = ", _value_texts(batch), " (", batch["target"], ") in launch "),
            *(launch, "\n", ""),
        )
        yield joined(lines)


def _value_texts(batch: pa.RecordBatch) -> pa.Array:
    """A batch has one type of element."""
    values = values_of(batch["bits"].to_numpy(), ELEMENTS[batch["type"][0].as_py()])
    return pa.array(values.astype(str))
