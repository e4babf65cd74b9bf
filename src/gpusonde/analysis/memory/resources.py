"""The table with a row for each buffer, image, acceleration structure and swapchain."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from gpusonde.analysis.lookups import look_up
from gpusonde.analysis.memory.lives import LIFE_FIELDS, RESOURCES, Lives
from gpusonde.analysis.memory.segments import Segment, in_order_of_making
from gpusonde.analysis.memory.survey import Survey
from gpusonde.events.memory import SWAPCHAIN, MemoryEvent
from gpusonde.events.origins import LOCALITIES, Shape
from gpusonde.text import one_line
from gpusonde.trace.journal import Journal

_SHAPE_FIELDS = {
    **dict.fromkeys(("usage", "format"), pa.string()),
    **dict.fromkeys(("width", "height", "depth", "levels", "layers"), pa.uint32()),
}
RESOURCE_SCHEMA = pa.schema(
    {
        "resource": pa.uint64(),
        "process": pa.uint32(),
        "device": pa.uint32(),
        "kind": pa.string(),
        "name": pa.string(),
        "size": pa.uint64(),
        "bound": pa.uint64(),
        **_SHAPE_FIELDS,
        "block": pa.uint64(),
        "offset": pa.uint64(),
        "locality": pa.string(),
        "created_ns": pa.int64(),
        "destroyed_ns": pa.int64(),
    }
    | LIFE_FIELDS
)


def _shape_values(journal: Journal, number: int) -> list[object]:
    shape = journal.shapes.get(number, Shape(0))
    values = (getattr(shape, name) or None for name in _SHAPE_FIELDS)
    return [one_line(each) if isinstance(each, str) else each for each in values]


def resource_table(resources: Lives, survey: Survey) -> pa.Table:
    rows, journal = resources.rows, survey.journal
    found, own = resources.rows_of(MemoryEvent.BIND, MemoryEvent.UNBIND)
    is_binding, sizes = rows["event"][found] == MemoryEvent.BIND, rows["size"][found]
    bound = np.zeros(len(resources), np.uint64)
    np.add.at(bound, own[is_binding], sizes[is_binding])
    np.subtract.at(bound, own[~is_binding], sizes[~is_binding])
    last_binding = np.zeros(len(resources), np.intp)
    last_binding[own[is_binding]] = found[is_binding]
    is_unbound, local = bound == 0, rows["local"][last_binding]
    is_uncounted = is_unbound | np.isin(rows["block"][last_binding], survey.imports)
    columns = {
        "kind": pa.array(resources["name"], pa.string()),
        "name": resources.names(),
        "size": np.where(resources["size"] == 0, bound, resources["size"]),
        "bound": bound,
        "block": pa.array(rows["block"][last_binding], mask=is_unbound),
        "offset": pa.array(rows["offset"][last_binding], mask=is_unbound),
        "locality": pa.array(LOCALITIES).take(pa.array(local.astype(np.uint8), mask=is_uncounted)),
        "created_ns": resources["time_ns"],
        "destroyed_ns": resources.end_times(),
        "at_peak": survey.is_at_peak(resources, local) & ~is_uncounted,
        "leaked": resources.is_endless & (resources["name"] != SWAPCHAIN.encode()),
        "within_frame": survey.is_within_frame(resources),
        **look_up(resources["shape"], _SHAPE_FIELDS, lambda e: _shape_values(journal, e)),
        **resources.place_columns(journal),
    }
    return resources.table(RESOURCE_SCHEMA, columns)


def all_resources(survey: Survey) -> Iterator[pa.Table]:
    def table_of(segment: Segment) -> pa.Table:
        return resource_table(Lives(segment, RESOURCES), survey)

    return in_order_of_making(survey.reader, table_of, with_history=False)
