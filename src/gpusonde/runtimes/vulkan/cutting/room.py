"""Hands out the room of a snapshot, and lists the copies that fill it."""

from array import array
from collections.abc import Iterable
from typing import NamedTuple

from gpusonde.cases.contents import Piece
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.wire.snapshots import (
    SNAPSHOT_ALIGNMENT,
    SnapshotCopy,
    SnapshotPlan,
    SnapshotStage,
    SnapshotTransition,
)


class Placed(NamedTuple):
    size: int
    before: int
    after: int  # 0 if nothing writes to it


class Room:
    def __init__(self) -> None:
        self.size = SNAPSHOT_ALIGNMENT
        self.pieces: dict[Piece, Placed] = {}
        self.transitions: list[SnapshotTransition] = []
        self._copies: list[SnapshotCopy] = []
        self._held: set[int] = set()

    def place(self, size: int, is_written: bool, copies: Iterable[SnapshotCopy]) -> Placed:
        """The copies' targets count from the start of this part."""
        before = self._take(size)
        placed = Placed(size, before, self._take(size) if is_written else 0)
        stages = {SnapshotStage.HAS_INPUTS: placed.before, SnapshotStage.HAS_OUTPUTS: placed.after}
        for each in copies:
            for stage, start in stages.items():
                if start:
                    own = SnapshotCopy.from_buffer_copy(each)
                    own.target_offset, own.stage = start + each.target_offset, stage
                    self._copies.append(own)
        return placed

    def hold(self, resource: Resource) -> None:
        self._held |= {each.handle for each in (resource, resource.block) if each}

    def plan(self, snapshot: int) -> bytes:
        counts = len(self._copies), len(self.transitions), len(self._held)
        parts = SnapshotPlan(self.size, snapshot, *counts), *self._copies, *self.transitions
        return b"".join(map(bytes, parts)) + array("Q", self._held).tobytes()

    def _take(self, size: int) -> int:
        start = self.size
        self.size += -(-size // SNAPSHOT_ALIGNMENT) * SNAPSHOT_ALIGNMENT
        return start
