"""Traces with bindings in states and orders that no correct program gives."""

from pathlib import Path

from gpusonde.events.bindings import Binding, BindingRows, Kind, State
from gpusonde.events.coverage import Plan
from gpusonde.events.origins import Device, Kernel
from gpusonde.events.sink import Sink
from gpusonde.trace.writer import TraceWriter

PROCESS = 7


def binding(launch, number=0, **fields):
    """A row for a storage buffer that is read."""
    place = (PROCESS, launch, 0, number)
    row = Binding(*place, "data", Kind.STORAGE_BUFFER, True, False, 0, 1, 0, State.BOUND)
    return row._replace(**fields)


def write_bound(folder, launches, *rows, members=(), memory=None, kernels=("blur",), rank=None):
    """`rows` are `BindingRows`, and `kernels` the names of those from number 1."""
    writer = TraceWriter(Path(folder), ["app"], False, Sink())
    writer.manifest.rank = rank
    writer.start()
    writer.coverage(Plan(digests=True, bindings=True))
    writer.device(Device(0, PROCESS, "vulkan", "card"))
    for number, name in enumerate(kernels, 1):
        writer.kernel(Kernel(number, PROCESS, name, (name,), (), push_members=tuple(members)))
    if memory is not None:
        writer.memory(memory)
    writer.launches(launches)
    for each in rows or [BindingRows()]:
        writer.bindings(each)
    writer.close()
