"""The adapter's records, as devices, totals, messages, launches and log rows."""

import math
from typing import Any

import numpy as np

from gpusonde.events.coverage import Use
from gpusonde.events.kernel_suffix import suffix_part
from gpusonde.events.launches import new_launches
from gpusonde.events.memory import totals_rows
from gpusonde.events.messages import Messages
from gpusonde.events.notices import Code, Missed, Weight
from gpusonde.events.origins import Detail, Device, Kernel
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import TENSOR
from gpusonde.events.sites import Site, shader_id
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.runtimes.context import RunContext
from gpusonde.text import one_line
from gpusonde.wire.events import LogType
from gpusonde.wire.iree import COMPONENT, unpack
from gpusonde.wire.ring import Stage

_Fields = dict[str, Any]
TENSOR_UNREADABLE = Code(
    "tensor_unreadable", Weight.PROBLEM, "tensor {name!r} cannot be read: {error}"
)
NO_STATISTICS = Code(
    "no_statistics",
    Weight.PROBLEM,
    "this IREE was built without allocator statistics",
    (Missed.ALLOCATIONS,),
)


class IreeDecoder:
    def __init__(self, context: RunContext, process: int) -> None:
        self._context = context
        self._process = process
        self._names: dict[int, str] = {}
        self._devices: dict[int, Device] = {}
        self._kernel_numbers: dict[tuple[str, str], int] = {}
        self._queues: dict[int, int] = {}

    def decode(self, record: bytes, sink: Sink) -> None:
        kind, fields, data = unpack(record)
        if kind == "device":
            self._names[fields["key"]] = fields["name"]
        elif kind == "totals":
            self._totals(fields, sink)
        elif kind == "invocation":
            self._launch(fields, sink)
            self._log_invocation(fields, sink)
        elif kind == "tensor":
            sink.messages(self._tensor(fields, data))
        else:
            sink.notice(TENSOR_UNREADABLE(name=fields["name"], error=fields["error"]))
        # Every capture reads the totals. On Vulkan, it is the layer that sees the work.
        if kind != "totals" and self._names[fields["key"]] != "vulkan":
            sink.coverage(Use(COMPONENT, self._process))

    def _totals(self, fields: _Fields, sink: Sink) -> None:
        if not self._context.selection.memory:
            return
        if not fields["rows"]:
            sink.notice(NO_STATISTICS(process=self._process))
            return
        totals = dict(zip((False, True), fields["rows"], strict=True))
        sink.memory(totals_rows(fields["time_ns"], self._device(fields["key"], sink), totals))

    def _device(self, key: int, sink: Sink) -> Device:
        if key not in self._devices:
            number, name = next(self._context.device_numbers), self._names[key]
            self._devices[key] = Device(
                number, self._process, COMPONENT, name, detail=Detail.TOTALS
            )
            sink.device(self._devices[key])
        return self._devices[key]

    def _kernel(self, fields: _Fields, sink: Sink) -> Kernel:
        key, kernels = (fields["model"], fields["name"]), self._context.kernels
        if key not in self._kernel_numbers:
            added = kernels.add(self._process, [fields["name"]], suffix_part(fields["model"]))
            self._kernel_numbers[key] = added.number
            kernels.send(added.number, sink)
        return kernels.by_number[self._kernel_numbers[key]]

    def _launch(self, fields: _Fields, sink: Sink) -> None:
        if not (fields["launch"] and self._context.selection.launches):
            return
        rows = new_launches(1)
        rows["process"], rows["device"] = self._process, self._device(fields["key"], sink).number
        rows["launch"], rows["kernel"] = fields["launch"], self._kernel(fields, sink).number
        rows["command"], rows["submitted"] = b"invoke", fields["start"]
        # Each thread that invokes counts as a queue, since their invocations may overlap.
        rows["queue"] = self._queues.setdefault(fields["thread"], len(self._queues))
        if self._context.selection.timing:
            rows["start"], rows["duration"] = fields["start"], fields["duration"]
        sink.launches(rows)

    def _log_invocation(self, fields: _Fields, sink: Sink) -> None:
        log_type = LogType.ERROR if fields["error"] else LogType.KERNEL
        if not self._context.selection.log.level(COMPONENT, log_type.value):
            return
        from gpusonde.events.log import log_batch

        name = self._kernel(fields, sink).name if fields["launch"] else one_line(fields["name"])
        device = self._devices.get(fields["key"])
        text = (
            f"invoked {name} on {self._names[fields['key']]} in {fields['duration'] / 1e6:.3f} ms"
        )
        row = {
            "time_ns": fields["time_ns"],
            "process": self._process,
            "thread": fields["thread"],
            "device": device and device.number,
            "component": COMPONENT,
            "type": log_type.value,
            "level": 1,
            "event": "invocation",
            "text": one_line(f"{text}: {fields['error']}" if fields["error"] else text),
            "duration_ns": fields["duration"],
            "kernel": name,
        }
        sink.log(log_batch([row]))

    def _tensor(self, fields: _Fields, data: bytes) -> Messages:
        values, scalar = np.frombuffer(data, fields["stored"]), Scalar(fields["stored"])
        components = fields["row"] * (2 if fields["type"].startswith("complex") else 1)
        heading = "x".join([*map(str, fields["shape"]), fields["type"]])
        is_empty = not math.prod(fields["shape"])
        site = Site(
            TENSOR,
            shader_id(fields["name"].encode()),
            fields["operand"],
            heading if is_empty else f"{heading}={PLACEHOLDER}",
            () if is_empty else (ValueType(scalar, components),),
            shader_name=fields["name"],
        )
        if scalar.bits < 32:
            # As a shader writes them.
            unsigned = values.view(f"u{values.itemsize}")
            values = values.astype(np.float32) if scalar.is_float else unsigned.astype(np.uint32)
        rows = np.arange(max(len(values) // components, 1), dtype=np.uint32)
        zeros = np.zeros_like(rows)
        # The place in the tensor of each message's first element: its column, then its row.
        y, x = np.divmod(fields["first"] + rows * fields["row"], max([1, *fields["shape"]][-1], 1))
        return Messages(
            self._context.sites.sites,
            process=zeros + self._process,
            site=zeros + self._context.sites.number(site),
            stage=np.full(len(rows), Stage.TENSOR, np.uint8),
            x=x,
            y=y,
            z=zeros,
            dispatch=zeros,
            starts=rows.astype(np.intp) * site.words,
            words=values.view(np.uint32),
        )
