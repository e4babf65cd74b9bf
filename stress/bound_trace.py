"""Adds bindings to the stored trace with every table, whose release had none."""

import json

import pyarrow as pa

from gpusonde.events.bindings import (
    PUSHED,
    WHOLE_ARRAY,
    ArrayElement,
    Binding,
    BindingRows,
    Kind,
    PushConstants,
    State,
)
from gpusonde.spirv.source.push_member import ADDRESS, PushMember
from gpusonde.trace.binding_tables import BINDING_SCHEMAS, store_tuples
from gpusonde.trace.folder import TABLE_FILES

_PROCESS, _BUFFER, _BLOCK = 15911, 4, 2
_MEMBERS = (
    PushMember("scale", 0, "float32", 2, 8, True),
    PushMember("where", 8, ADDRESS, 1, 8, True),
)


def with_bindings(journal: bytes) -> bytes:
    """The journal of a run that recorded them."""
    members = json.dumps(_MEMBERS).encode()
    journal = journal.replace(b'{"plan": {', b'{"plan": {"bindings": true, ')
    return journal.replace(b'"constants": []', b'"constants": [], "push_members": ' + members)


def _rows() -> BindingRows:
    rows, held = BindingRows(), (State.BOUND, _BUFFER, "", _BLOCK, 0, 0, 16)
    for launch in (1, 2, 3):
        own = _PROCESS, launch
        rows.bindings += [
            Binding(*own, 0, 0, "values", Kind.STORAGE_BUFFER, True, True, 0, 1, 0, *held),
            Binding(
                *own, 0, 1, "all", Kind.SAMPLED_IMAGE, True, False, WHOLE_ARRAY, 99, 1, held[0]
            ),
            Binding(*own, PUSHED, 8, "where", Kind.ADDRESS, True, True, 0, 1, 0, *held),
        ]
        rows.array_elements += [ArrayElement(*own, 1, element, *held) for element in (0, launch)]
        rows.push_constants.append(PushConstants(*own, bytes(range(16))))
    return rows


def stream_of(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return bytes(stream.getvalue())


def binding_files() -> dict[str, bytes]:
    """By their names."""
    rows = _rows()
    return {
        TABLE_FILES[table]: stream_of(pa.table(store_tuples(getattr(rows, table), table)))
        for table in BINDING_SCHEMAS
    }
