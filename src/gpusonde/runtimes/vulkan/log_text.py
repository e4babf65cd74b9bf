"""The layer's events as rows of the log."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from gpusonde.events.log_filter import LogFilter
from gpusonde.events.origins import Locality
from gpusonde.events.sink import Sink
from gpusonde.printf import cells
from gpusonde.printf.cells import Array, Cells
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.log_rows import by_value, hexadecimal, log_rows, plain_field, send_log
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks
from gpusonde.runtimes.vulkan import names
from gpusonde.runtimes.vulkan.kernels import KernelHandles
from gpusonde.runtimes.vulkan.labels import Labels
from gpusonde.runtimes.vulkan.objects import Objects
from gpusonde.runtimes.vulkan.selection import COMPONENT, OBJECTS
from gpusonde.text import readable_size

_WHOLE_SIZE = (1 << 64) - 1
_DESCRIBED: dict[str, Callable[[int], str]] = {
    "version": names.version_name,
    "result": names.result_name,
    "sharing": names.sharing_name,
    "memory_flags": partial(names.flag_names, "VkMemoryPropertyFlagBits"),
    "command": names.launch_command,
    "format": partial(names.enumerant_name, "VkFormat"),
    "object_type": partial(names.enumerant_name, "VkObjectType"),
    "locality": lambda local: Locality.of(bool(local)).value,
    "budget": lambda budget: readable_size(budget) if budget else "unknown",
}


class LogText:
    def __init__(
        self,
        objects: Objects,
        devices: Devices,
        stacks: Stacks,
        kernels: KernelHandles,
        labels: Labels,
        log: LogFilter,
    ) -> None:
        self._devices = devices
        self._keeps = partial(log.keeps, COMPONENT)
        self._stacks = stacks
        self._kernels = kernels
        self._labels = labels
        self._objects = objects
        self._frames = 0

    def send(self, groups: Mapping[str, Group], sink: Sink) -> None:
        send_log(groups, self._keeps, lambda group: self._rows(group, sink), sink)

    def _rows(self, group: Group, sink: Sink) -> pa.RecordBatch:
        template, device = group.event.template, self._devices.numbers(group)
        texts: dict[str, Cells] = {"device": cells.whole_number(np.maximum(device, 0))}
        columns = self._devices.log_columns(group)
        if "caller" in group.event.kinds:
            stacks = self._stacks.callers(group, sink)
            columns["stack"] = pa.array(stacks, mask=stacks == 0)
        if "{bytes}" in template:
            columns["bytes"] = size = self._bytes(group)
            texts["bytes"] = cells.whole_number(size)
        if "{label}" in template:
            labels = self._labels.at(group)
            columns["label"] = pa.array(labels, pa.string(), mask=labels == b"")
            texts["label"] = _quoted(", under ", labels)
        if "{bound}" in template:
            texts["bound"], columns["kernel"] = self._bound(group)
        if "{frame}" in template:
            texts["frame"] = cells.whole_number(np.arange(len(group)) + self._frames + 1)
            self._frames += len(group)
        return log_rows(
            group, lambda name: texts[name] if name in texts else self._field(group, name), columns
        )

    def _field(self, group: Group, name: str) -> Cells:
        kind = group.event.kinds[name]
        if kind in OBJECTS:
            noun = cells.literal(f"{OBJECTS[kind][1]} ")
            return noun + _name_or_handle(self._names(group, name), group[name])
        if kind in _DESCRIBED:
            return by_value(_DESCRIBED[kind], group[name])
        return plain_field(group, name)

    def _names(self, group: Group, field: str) -> Array:
        # The line that tells of a new kernel gives its handle, by which the program may name it.
        if field in ("pipeline", "shader") and group.event.name != field:
            return self._kernels.names(self._kernels.of_field(group, field))
        return self._objects.names(group, field)

    def _bound(self, group: Group) -> tuple[Cells, pa.Array]:
        """The text for what is bound at each event, and its name for the `kernel` column."""
        known = self._kernels.names(self._kernels.bound(group))
        noun = cells.choose(["pipeline ", "shader object "], group["is_object"].astype(np.intp))
        text = noun + _name_or_handle(known, group["bound"])
        return text, pa.array(known, pa.string(), mask=known == b"")

    def _bytes(self, group: Group) -> Array:
        """How many bytes each event allocates, frees, fills or copies."""
        if "bytes" in group.event.kinds:
            return group["bytes"]
        if group.event.name == "free":
            return self._objects.facts(group, "memory")["size"]
        if group.event.name == "fill":
            rest = self._objects.facts(group, "buffer")["size"] - group["offset"]
            return np.where(group["size"] == _WHOLE_SIZE, rest // 4 * 4, group["size"])
        pairs = np.column_stack([self._objects.facts(group, "image")["format"], group["aspect"]])
        distinct, choice = np.unique(pairs, axis=0, return_inverse=True)
        blocks = np.array([names.texel_block(*each) for each in distinct.tolist()], np.uint64)
        size, *extent = blocks[choice.ravel()].T
        for axis, texels in zip(("width", "height", "depth"), extent, strict=True):
            size = size * ((group[axis] + texels - 1) // texels)
        # VK_REMAINING_ARRAY_LAYERS counts as one.
        total: Array = size * np.where(group["layers"] == 0xFFFFFFFF, 1, group["layers"])
        return total


def _quoted(lead: str, texts: Array) -> Cells:
    quoted = cells.literal(f'{lead}"') + cells.from_bytes(texts) + cells.literal('"')
    return cells.only(quoted, texts != b"")


def _name_or_handle(known: Array, handles: Array) -> Cells:
    return _quoted("", known) + cells.only(hexadecimal(handles), known == b"")
