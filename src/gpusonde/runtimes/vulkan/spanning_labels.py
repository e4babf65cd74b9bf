"""Debug labels that begin in one command buffer, and end in a later one of the same queue."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from gpusonde.printf.cells import Array
from gpusonde.runtimes.launches.history import CommandList
from gpusonde.runtimes.records import Group

# Some programs never end their labels.
_MOST_OPEN = 64


class SpanningLabels:
    def __init__(self) -> None:
        # By recording: the labels that it leaves open, and the launches before which it ends one.
        self._begun: defaultdict[int, list[str]] = defaultdict(list)
        self._ends: defaultdict[int, list[int]] = defaultdict(list)
        # By queue, the outermost first.
        self._open: dict[Hashable, list[str]] = {}

    def record_left_open(self, group: Group, labels: Array) -> None:
        for recording, label in zip(group["recording"].tolist(), labels, strict=True):
            self._begun[recording].append(label.decode())

    def record_ends(self, group: Group) -> None:
        recordings, ordinals = group["recording"].tolist(), group["ordinal"].tolist()
        for recording, ordinal in zip(recordings, ordinals, strict=True):
            self._ends[recording].append(ordinal)

    def forget(self, recording: int) -> None:
        self._begun.pop(recording, None)
        self._ends.pop(recording, None)

    def submit(self, queue: Hashable, recording: int, commands: CommandList) -> CommandList:
        """Returns the launches, with the queue's label on each that has none of its own."""
        outer, ends = self._open.get(queue, []), self._ends.get(recording, [])
        still_open = outer[: max(len(outer) - len(ends), 0)] + self._begun.get(recording, [])
        self._open[queue] = still_open[-_MOST_OPEN:]
        if not outer:
            return commands
        rows = commands.rows.copy()
        ended = np.searchsorted(ends, np.arange(len(rows)), side="right")
        inherited = np.array([*reversed(outer), ""], object).take(ended, mode="clip")
        rows["label"] = np.where(rows["label"] == "", inherited, rows["label"])
        return CommandList(rows, commands.objects)
