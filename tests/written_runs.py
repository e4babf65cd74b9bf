"""Traces of launches with any bindings, for what takes two devices or a great many launches."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from digesting import hashed_places
from written_launches import launches

from gpusonde.events.bindings import (
    ArrayElement,
    Binding,
    BindingRows,
    Kind,
    PushConstants,
    State,
)
from gpusonde.events.coverage import Plan, Use
from gpusonde.events.digests import DIGEST_ROW
from gpusonde.events.origins import Device, Kernel
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import DIGEST
from gpusonde.events.sites import Site
from gpusonde.events.targets import Target
from gpusonde.trace.tables import SCHEMAS
from gpusonde.trace.writer import TraceWriter

PROCESS = 7
# Each launch stores so many words through each of its outputs.
WORDS = 64
_SITES = [
    Site(
        DIGEST,
        "0" * 8,
        n,
        "",
        (),
        binding=(0, n),
        target=Target(f"set 0, binding {n}", "", "uint32"),
    )
    for n in range(4)
]


def reading(offset=0, length=4 * WORDS, **columns):
    """By default a range of resource 1, which is at the start of block 1."""
    row = Binding(PROCESS, 0, 0, 0, "", Kind.STORAGE_BUFFER, True, False, 0, 1, 0, State.BOUND)
    return row._replace(**{"resource": 1, "block": 1, "offset": offset, "range": length} | columns)


def writing(*place, **columns):
    return reading(*place, **{"reads": False, "writes": True} | columns)


@dataclass
class Launch:
    bindings: list[Binding] = field(default_factory=list)  # numbered in this order
    value: int = 0  # stands for what it stored
    constants: bytes = b""
    submit: int = 1
    kernel: int = 1
    is_scattered: bool = False  # its stores do not go to the first words
    elements: list[tuple[int, Binding]] = field(default_factory=list)  # changes to array 1


def write_run(folder, run, members=(), device="one", has_bindings=True, threads=1):
    writer = TraceWriter(Path(folder), ["app"], False, Sink())
    writer.start()
    writer.coverage(Plan(digests=True, bindings=has_bindings))
    writer.coverage(Use("vulkan", PROCESS, runs_shaders=True, has_launched=True))
    writer.device(Device(0, PROCESS, "vulkan", device))
    for number in sorted({each.kernel for each in run}):
        name = f"step{number}"
        writer.kernel(Kernel(number, PROCESS, name, (name,), (), push_members=tuple(members)))
    submit = {"time_ns": 0, "process": PROCESS, "type": "api", "event": "submit"}
    submits = [submit | {"thread": each} for each in range(threads)]
    writer.log(pa.RecordBatch.from_pylist(submits, SCHEMAS["log"]))
    columns = {name: [getattr(each, name) for each in run] for name in ("kernel", "submit")}
    writer.launches(launches(len(run), **columns))
    rows, digests = BindingRows(), []
    leading = hashed_places(np.arange(WORDS), 4).sum(dtype=np.uint32)
    for number, launch in enumerate(run, 1):
        for binding, row in enumerate(launch.bindings):
            own = row.binding if row.kind == Kind.ADDRESS else binding
            rows.bindings.append(row._replace(launch=number, binding=own))
            if row.writes and row.kind != Kind.ADDRESS:
                places = 0 if launch.is_scattered else leading
                digests.append((PROCESS, number, binding, launch.value, places, WORDS, *[0] * 7))
        for element, row in launch.elements:
            contents = row[Binding._fields.index("state") :]
            rows.array_elements.append(ArrayElement(PROCESS, number, 1, element, *contents))
        if launch.constants:
            rows.push_constants.append(PushConstants(PROCESS, number, launch.constants))
    if has_bindings:
        writer.bindings(rows)
    writer.digests(np.array(digests, DIGEST_ROW), _SITES)
    writer.close()
