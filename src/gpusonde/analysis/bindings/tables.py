"""Bindings and push constants as tables that stand on their own, with null for what is not."""

from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.analysis.bindings.by_launch import BoundLaunch, Pushed, bound_launches
from gpusonde.analysis.bindings.resource_index import ResourceIndex
from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.analysis.lookups import kernel_names, look_up
from gpusonde.events.bindings import IMAGE_KINDS, PUSHED, WHOLE_ARRAY
from gpusonde.text import one_line
from gpusonde.trace.binding_tables import batch_of

BINDING_SCHEMA = pa.schema(
    {
        "launch": pa.uint64(),
        "kernel": pa.string(),
        "set": pa.int32(),
        "binding": pa.uint32(),
        "element": pa.int64(),
        "variable": pa.string(),
        "kind": pa.string(),
        "reads": pa.bool_(),
        "writes": pa.bool_(),
        "state": pa.string(),
        "resource": pa.uint64(),
        "name": pa.string(),
        "offset": pa.uint64(),
        "range": pa.uint64(),
        "level": pa.uint32(),
        "layer": pa.uint32(),
        "block": pa.uint64(),
        "block_offset": pa.uint64(),
        "descriptors": pa.uint32(),
        "process": pa.uint32(),
    }
)
PUSH_CONSTANT_SCHEMA = pa.schema(
    {
        "launch": pa.uint64(),
        "kernel": pa.string(),
        "member": pa.string(),
        "byte": pa.uint32(),
        "type": pa.string(),
        "reads": pa.bool_(),
        "text": pa.string(),
        "values": pa.list_(pa.float64()),
        "resource": pa.uint64(),
        "name": pa.string(),
        "offset": pa.uint64(),
        "process": pa.uint32(),
    }
)
_BATCH_ROWS = 1 << 13


def binding_batches(saved: SavedBindings) -> Iterator[pa.RecordBatch]:
    """Rows of BINDING_SCHEMA, in the order in which the launches were submitted."""
    return (_binding_table(stored, saved) for stored in saved.descriptors())


def element_batches(saved: SavedBindings) -> Iterator[pa.RecordBatch]:
    """Those of them that are of the elements of large arrays."""
    for stored in saved.descriptors():
        is_element = (stored["array"].to_numpy() != 0) & (stored["element"].to_numpy() >= 0)
        yield _binding_table(stored.filter(is_element), saved)


def _binding_table(stored: pa.RecordBatch, saved: SavedBindings) -> pa.RecordBatch:
    columns = dict(zip(stored.schema.names, stored.columns, strict=True))
    for name, is_null in _nulls(stored).items():
        columns[name] = pc.if_else(is_null, None, columns[name])
    numbers, last_name = stored["resource"].to_numpy(), saved.resources.last_name
    late = look_up(numbers, {"name": pa.string()}, lambda each: [last_name(each) or None])
    columns["name"] = pc.coalesce(columns["name"], late["name"])
    columns |= kernel_names(saved.kernels_of(stored), saved.reader.journal.kernels)
    return pa.record_batch(columns, schema=BINDING_SCHEMA)


def _nulls(stored: pa.RecordBatch) -> dict[str, pa.Array]:
    """Where each column has only a stand-in for no value."""
    is_address = stored["set"].to_numpy() == PUSHED
    lacks_resource = stored["resource"].to_numpy() == 0
    is_image = pc.is_in(stored["kind"], pa.array(IMAGE_KINDS)).to_numpy(zero_copy_only=False)
    lacks_bytes = is_image | (lacks_resource & (stored["range"].to_numpy() == 0))
    return {
        **dict.fromkeys(("set", "binding"), is_address),
        "element": is_address | (stored["element"].to_numpy() == WHOLE_ARRAY),
        **{name: pc.equal(stored[name], "") for name in ("variable", "name")},
        "resource": lacks_resource,
        **dict.fromkeys(("offset", "range"), lacks_bytes),
        **dict.fromkeys(("level", "layer"), ~is_image | lacks_resource),
        **dict.fromkeys(("block", "block_offset"), stored["block"].to_numpy() == 0),
    }


def push_constant_batches(saved: SavedBindings) -> Iterator[pa.RecordBatch]:
    """A row of PUSH_CONSTANT_SCHEMA for each launch and each member of its push constants."""
    resources, kernels = saved.resources, saved.reader.journal.kernels
    names = {number: one_line(each.name) for number, each in kernels.items()}
    rows = (
        _push_row(launch, names[launch.origin.kernel], pushed, resources)
        for launch in bound_launches(saved)
        for pushed in launch.pushed
    )
    while batch := list(islice(rows, _BATCH_ROWS)):
        yield batch_of(batch, PUSH_CONSTANT_SCHEMA)


def _push_row(
    launch: BoundLaunch, kernel: str, pushed: Pushed, resources: ResourceIndex
) -> tuple[object, ...]:
    value, member = pushed.value, pushed.value.member
    target: tuple[object, ...] = (None, None, None)
    for address in pushed.addresses[:1]:
        name = address.name or resources.last_name(address.resource) or None
        target = address.resource, name, address.offset
    declared = member.name or None, member.offset, member.type, member.is_used
    numbers = list(map(float, value.components))
    return launch.origin.launch, kernel, *declared, value.text, numbers, *target, launch.process
