"""Narrows a log to some kernels and frames."""

from collections import Counter
from collections.abc import Mapping
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel
from gpusonde.printf.cells import Array

PRESENT = "present"


class LogNarrower:
    """Give it every batch of one log, in order, since it counts the presents."""

    def __init__(self, wanted: LaunchFilter, kernels: Mapping[int, Kernel]) -> None:
        self.presents: Counter[int] = Counter()  # by process
        self._wanted = wanted
        self._kernels = kernels
        self._keeps_name = cache(self._is_wanted)

    def narrow(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if not self._wanted:
            return batch
        kept = np.ones(len(batch), bool)
        processes = batch["process"].fill_null(0).to_numpy()
        for process in np.unique(processes).tolist():
            rows = np.flatnonzero(processes == process)
            if span := self._wanted.frames:
                frames = self._frames(process, batch["event"].take(rows))
                kept[rows] &= (span[0] <= frames) & (frames <= span[1])
            if self._wanted.kernels:
                kept[rows] &= self._of_kernels(process, batch["kernel"].take(rows))
        return batch.filter(kept)

    def _frames(self, process: int, events: pa.Array) -> Array:
        """A present is the last event of its frame."""
        is_present = pc.equal(events, PRESENT).fill_null(False).to_numpy(zero_copy_only=False)
        frames: Array = self.presents[process] + 1 + np.cumsum(is_present) - is_present
        self.presents[process] += int(is_present.sum())
        return frames

    def _of_kernels(self, process: int, names: pa.Array) -> Array:
        distinct = names.drop_null().unique().to_pylist()
        wanted = pa.array([e for e in distinct if self._keeps_name(process, e)], pa.string())
        kept: Array = pc.is_in(names, wanted).to_numpy(zero_copy_only=False)
        return kept

    def _is_wanted(self, process: int, name: str) -> bool:
        """The log has the name that a kernel had at the time, and it may have got others since."""
        own = [each for each in self._kernels.values() if each.process == process]
        meant = [each for each in own if each.name == name]
        if not meant:
            meant = [each for each in own if each.is_called(name)]
            meant = [each for each in meant if each.base_name != name or each.was_alone]
        return (
            any(map(self._wanted.keeps_kernel, meant)) if meant else self._wanted.keeps_name(name)
        )
