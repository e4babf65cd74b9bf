"""The launches that each command buffer holds, with those of its secondaries in their places."""

from collections import defaultdict

import numpy as np

from gpusonde.events.launches import UNKNOWN
from gpusonde.events.messages import rows_by_value
from gpusonde.printf.cells import Array
from gpusonde.runtimes.launch_history import RECORDED, CommandList
from gpusonde.runtimes.records import Group


def unknown_launches(count: int) -> CommandList:
    rows = np.zeros(count, RECORDED)
    rows["x"], rows["label"], rows["command"] = UNKNOWN, "", np.iinfo(np.uint32).max
    return CommandList(rows)


class CommandLists:
    """By the serial number of each recording."""

    def __init__(self) -> None:
        # Each part is the ordinals of some launches, and their rows.
        self._parts: defaultdict[int, list[tuple[Array, Array]]] = defaultdict(list)
        self._objects: defaultdict[int, set[int]] = defaultdict(set)
        self._whole: dict[int, CommandList] = {}

    def record(self, group: Group, kernels: Array, labels: Array, stacks: Array | int) -> None:
        rows = np.zeros(len(group), RECORDED)
        rows["kernel"], rows["label"], rows["stack"] = kernels, labels, stacks
        for name in ("command", "x", "y", "z", "render_pass"):
            rows[name] = group[name].astype(RECORDED[name])
        ordinals = group["ordinal"]
        for serial, own in rows_by_value(group["recording"]):
            self._parts[serial].append((ordinals[own], rows[own]))

    def record_objects(self, group: Group, kernels: Array) -> None:
        for serial, kernel in zip(group["recording"].tolist(), kernels.tolist(), strict=True):
            if kernel:
                self._objects[serial].add(kernel)

    def execute(self, outer: int, offset: int, render_pass: int, inner: int, label: str) -> None:
        rows = self.whole(inner).rows.copy()
        self._objects[outer] |= self.whole(inner).objects
        own_passes = rows["render_pass"]
        rows["render_pass"] = np.where(own_passes != 0, own_passes + offset, render_pass)
        rows["label"][rows["label"] == ""] = label
        self._parts[outer].append((np.arange(offset, offset + len(rows), dtype=np.uint64), rows))

    def end(self, serial: int) -> None:
        self._parts.pop(serial, None)
        self._objects.pop(serial, None)
        self._whole.pop(serial, None)

    def whole(self, serial: int) -> CommandList:
        """For a command buffer that is no longer being recorded."""
        if serial not in self._whole:
            parts = self._parts.pop(serial, [])
            objects = frozenset(self._objects.pop(serial, ()))
            if len(parts) == 1:
                self._whole[serial] = CommandList(parts[0][1], objects)
            elif parts:
                ordinals, rows = map(np.concatenate, zip(*parts, strict=True))
                self._whole[serial] = CommandList(rows[np.argsort(ordinals)], objects)
            else:
                self._whole[serial] = unknown_launches(0)
        return self._whole[serial]
