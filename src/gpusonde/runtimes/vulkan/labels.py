"""The innermost debug label of each command buffer, as it is recorded."""

from collections.abc import Mapping

import numpy as np

from gpusonde.events.last_values import LastValueMap, combine
from gpusonde.printf.cells import Array
from gpusonde.runtimes.records import Group

_RESETS = ("begin", "commands_destroyed")
# The end of another command buffer's label comes as two events, and leaves the depth as it was.
_DEPTH_STEPS = {"label_begin": 1, "label_end": -1, "outer_label_end": 1}


class Labels:
    def __init__(self) -> None:
        self._depths = LastValueMap(np.zeros(1, np.int64))
        self._labels = LastValueMap(np.array([b""], object))

    def advance(self, groups: Mapping[str, Group]) -> None:
        self._advance_depths(groups)
        labels = []
        if group := groups.get("label_begin"):
            # The label belongs to the depth that follows its event.
            labels.append((group.rows, self._label_keys(group, group.rows + 1), group.text))
        if group := groups.get("label_end"):
            no_labels = np.full(len(group), b"", object)
            labels.append((group.rows, self._label_keys(group, group.rows), no_labels))
        self._labels.advance(labels)

    def _advance_depths(self, groups: Mapping[str, Group]) -> None:
        parts = [
            (group.rows, group["commands"], np.full(len(group), _DEPTH_STEPS.get(name, 0)))
            for name, group in groups.items()
            if name in _DEPTH_STEPS or name in _RESETS
        ]
        self._depths.advance([])
        if not parts:
            return
        rows, commands, steps = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((rows, commands))
        rows, commands, steps = rows[order], commands[order], steps[order]
        # A run of steps starts at a reset, or goes on from the batch before.
        starts_run = np.append(True, commands[1:] != commands[:-1]) | (steps == 0)
        carried = np.where(steps == 0, 0, self._depths.before(rows, commands))
        totals = np.cumsum(steps)
        run = np.maximum.accumulate(np.where(starts_run, np.arange(len(rows)), 0))
        self._depths.advance([(rows, commands, totals + (carried - totals + steps)[run])])

    def _label_keys(self, group: Group, rows: Array) -> Array:
        return combine(group["commands"], self._depths.before(rows, group["commands"]))

    def at(self, group: Group) -> Array:
        """The innermost debug label at each event, as bytes. Empty if there is none."""
        return self._labels.before(group.rows, self._label_keys(group, group.rows))

    def left_open(self, group: Group) -> Array:
        """The label that each `label_left_open` event stands for, as bytes."""
        return self._labels.before(group.rows, combine(group["commands"], group["depth"]))
