"""Messages as a table that stands on its own, with text and values in place of raw words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.lookups import kernel_names, look_up
from gpusonde.events.arrow import message_texts
from gpusonde.events.messages import Messages
from gpusonde.events.sites import Site
from gpusonde.text import one_line
from gpusonde.wire.ring import Stage

MESSAGE_SCHEMA = pa.schema(
    {"text": pa.string(), "file": pa.string()}
    | dict.fromkeys(("line", "x", "y", "z"), pa.uint32())
    | {"stage": pa.string(), "site": pa.string(), "values": pa.list_(pa.float64())}
    | {"process": pa.uint32(), "dispatch": pa.uint32(), "label": pa.string()}
    | {"kernel": pa.string(), "launch": pa.uint64(), "render_pass": pa.uint64()}
    | dict.fromkeys(("frame", "set", "binding"), pa.uint32())
    | {"kind": pa.string()}
)
_SITE_FIELDS = (
    dict.fromkeys(("site", "kind", "file"), pa.string())
    | dict.fromkeys(("line", "set", "binding"), pa.uint32())
    | {"components": pa.int32()}  # how many numbers each of its messages has
)
_STAGES = pa.array([each.name.lower() for each in Stage])


class DispatchLabels:
    """The debug label that each numbered dispatch was recorded under, for older traces."""

    def __init__(self, log: pa.Table | None = None) -> None:
        self._keys, self._labels = pa.array([], pa.uint64()), pa.array([], pa.string())
        if log is not None:
            process, dispatch = (log[name].to_numpy() for name in ("process", "dispatch"))
            self._keys = pa.array(process.astype(np.uint64) << 32 | dispatch.astype(np.uint64))
            self._labels = log["label"].combine_chunks()

    def of(self, batch: Messages) -> pa.Array:
        """The label of each message's dispatch. Null where it is unknown."""
        keys = batch.process.astype(np.uint64) << 32 | batch.dispatch
        return self._labels.take(pc.index_in(pa.array(keys), self._keys))


def message_table(batch: Messages, labels: DispatchLabels) -> pa.RecordBatch:
    """A row of MESSAGE_SCHEMA for each message."""
    columns = look_up(batch.site, _SITE_FIELDS, lambda number: _site_values(batch.sites[number]))
    columns |= {
        "text": message_texts(batch),
        "stage": _STAGES.take(batch.stage),
        "values": _values(batch, columns.pop("components").to_numpy()),
        "process": batch.process,
        "dispatch": pa.array(batch.dispatch, mask=batch.dispatch == 0),
        "label": labels.of(batch),
    }
    for axis in "xyz":
        columns[axis] = getattr(batch, axis) if batch.has_ids else pa.nulls(len(batch), pa.uint32())
    return pa.record_batch(columns | _origin_columns(batch), schema=MESSAGE_SCHEMA)


def _site_values(site: Site) -> tuple[object, ...]:
    components = sum(each.components for each in site.arguments if not each.scalar.is_text)
    file, binding = one_line(site.file) or None, site.binding or (None, None)
    return site.location, site.kind.name, file, site.line or None, *binding, components


def _origin_columns(batch: Messages) -> dict[str, pa.Array]:
    numbered = ("launch", "render_pass", "frame")
    origins = batch.origins
    if origins is None:
        names = ("kernel", *numbered)
        return {name: pa.nulls(len(batch), MESSAGE_SCHEMA.field(name).type) for name in names}
    used, choice = np.unique(origins.choice, return_inverse=True)
    rows = origins.rows[used]
    columns = kernel_names(rows["kernel"], origins.kernels)
    columns["label"] = pa.array([one_line(each) or None for each in rows["label"]], pa.string())
    for name in numbered:
        columns[name] = pa.array(np.ascontiguousarray(rows[name]), mask=rows[name] == 0)
    return {name: column.take(choice) for name, column in columns.items()}


def _values(batch: Messages, counts: np.typing.NDArray[np.int32]) -> pa.ListArray:
    """A list of each message's numbers, as doubles. `counts` are the lengths of the lists."""
    bounds = np.concatenate([[0], np.cumsum(counts)])
    flat = np.zeros(bounds[-1])
    for number, rows in batch.by_site():
        arguments = batch.arguments(batch.sites[number], rows)
        columns = [column for each in arguments if each.dtype != object for column in each.T]
        with np.errstate(invalid="ignore"):
            for index, column in enumerate(columns):
                flat[bounds[:-1][rows] + index] = column
    return pa.ListArray.from_arrays(bounds.astype(np.int32), flat)
