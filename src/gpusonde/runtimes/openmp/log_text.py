"""The probe's events as rows of the log."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from gpusonde.events.log_filter import LogFilter
from gpusonde.events.sink import Sink
from gpusonde.printf import cells
from gpusonde.printf.cells import Array, Cells
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.log_rows import by_value, log_rows, plain_field, send_log
from gpusonde.runtimes.openmp.regions import Regions
from gpusonde.runtimes.openmp.tool import COMPONENT
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks
from gpusonde.text import counted
from gpusonde.wire.openmp import NO_DURATION, Allocation

# By ompt_target_t. The same constructs with nowait are 8 higher.
_CONSTRUCTS = {1: "target", 2: "target enter data", 3: "target exit data", 4: "target update"}
_NOWAIT = 8


def _construct(kind: int) -> str:
    name = _CONSTRUCTS.get(kind & ~_NOWAIT, "a construct")
    if kind & _NOWAIT:
        return f"{name} nowait"
    return name


def _teams(count: int) -> str:
    return counted(count, "team") if count else "the runtime's choice of teams"


def _kind(kind: int) -> str:
    if kind == Allocation.RUNTIME:
        return " for the runtime's own table"
    return " of host memory" if kind == Allocation.HOST else ""


_DESCRIBED = {"construct": _construct, "teams": _teams, "kind": _kind}


def _has_time(group: Group) -> Array:
    has_time: Array = group["duration"] != NO_DURATION
    return has_time


def _time(group: Group, phrases: tuple[str, ...], choice: Array) -> Cells:
    """A phrase for each event, and then its duration if it has one."""
    durations = cells.only(plain_field(group, "duration"), _has_time(group))
    return cells.choose(phrases, choice.astype(np.intp)) + durations


def _outcome(group: Group) -> Cells:
    return cells.choose(("enqueued", "ran"), _has_time(group).astype(np.intp))


def _kernel_time(group: Group) -> Cells:
    choice = np.where(_has_time(group), 1 + group["enqueued"], 0)
    return _time(group, ("", " in ", " in at most "), choice)


def _time_back(group: Group) -> Cells:
    return _time(group, (" behind its kernel", " in "), _has_time(group))


_PHRASES = {"outcome": _outcome, "kernel_time": _kernel_time, "time_back": _time_back}


class LogText:
    def __init__(self, stacks: Stacks, regions: Regions, devices: Devices, log: LogFilter) -> None:
        self._devices = devices
        self._keeps = partial(log.keeps, COMPONENT)
        self._stacks = stacks
        self._regions = regions

    def send(self, groups: Mapping[str, Group], blocks: Mapping[str, Array], sink: Sink) -> None:
        send_log(groups, self._keeps, lambda e: self._rows(e, blocks.get(e.event.name), sink), sink)

    def _rows(self, group: Group, blocks: Array | None, sink: Sink) -> pa.RecordBatch:
        kinds, columns = group.event.kinds, self._devices.log_columns(group)
        texts = {"device": cells.whole_number(np.maximum(group.head["device"], 1) - 1)}
        if "{bytes}" in group.event.template:
            columns["bytes"] = size = group["bytes"] if blocks is None else blocks["size"]
            texts["bytes"] = cells.whole_number(size)
        if "duration" in kinds:
            columns["duration_ns"] = pa.array(group["duration"], mask=~_has_time(group))
        if "host" in kinds:
            columns["host_address"] = pa.array(group["host"], mask=group["host"] == 0)
        if "caller" in kinds:
            stacks = self._stacks.callers(group, sink)
            distinct, choice = np.unique(stacks, return_inverse=True)
            columns["stack"] = pa.array(stacks, mask=stacks == 0)
            texts["caller"] = cells.choose(self._regions.places(distinct.tolist()), choice)
            if "teams" in kinds:
                kernels, choice = self._regions.kernels(stacks, sink)
                names = [each.name if each else None for each in kernels]
                columns["kernel"] = pa.array(names, pa.string()).take(choice)

        def read(name: str) -> Cells:
            if name in _DESCRIBED:
                return by_value(_DESCRIBED[name], group[name])
            if name in _PHRASES:
                return _PHRASES[name](group)
            return texts[name] if name in texts else plain_field(group, name)

        return log_rows(group, read, columns)
