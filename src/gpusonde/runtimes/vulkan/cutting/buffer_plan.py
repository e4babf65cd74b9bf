"""Joins the ranges of a dispatch that overlap in memory, so that they do so in its case."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.cases.contents import Piece
from gpusonde.cases.manifest import Buffer
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.cutting.room import Room
from gpusonde.wire.snapshots import SnapshotCopy


class Reach(NamedTuple):
    """Bytes of one buffer."""

    resource: Resource
    offset: int
    size: int
    is_written: bool
    is_addressed: bool = False
    is_sure: bool = True  # otherwise only an address in another buffer may lead to it

    @property
    def start(self) -> tuple[int, int]:
        space, start = self.resource.place
        return space, start + self.offset


@dataclass
class _Joined:
    space: int
    start: int
    end: int
    reaches: list[Reach] = field(default_factory=list)

    @property
    def is_sure(self) -> bool:
        return any(each.is_sure for each in self.reaches)

    def copies(self) -> list[SnapshotCopy]:
        copies, done = [], self.start
        for each in self.reaches:
            start = each.start[1]
            if start + each.size > done:
                offset, size = each.offset + done - start, start + each.size - done
                copies.append(SnapshotCopy(each.resource.handle, offset, size, done - self.start))
                done += size
        return copies

    def buffer(self) -> Buffer:
        addresses = (
            each.resource.address + self.start - each.resource.place[1]
            for each in self.reaches
            if each.is_addressed
        )
        return Buffer(
            size=self.end - self.start,
            name=next((each.resource.name for each in self.reaches if each.resource.name), ""),
            is_written=any(each.is_written for each in self.reaches),
            address=next(addresses, 0),
        )


class BufferPlan:
    """Its buffers are numbered from `first`. Those that the shader is sure to reach come first."""

    def __init__(self, reaches: list[Reach], first: int, room: Room) -> None:
        joined = sorted(_joined(reaches), key=lambda each: not each.is_sure)
        self.buffers = [each.buffer() for each in joined]
        self.sure_count = sum(each.is_sure for each in joined)
        # The buffer and the offset of each.
        self.places: dict[Reach, tuple[int, int]] = {}
        for number, (own, buffer) in enumerate(zip(joined, self.buffers, strict=True), first):
            room.pieces[Piece(False, number)] = room.place(
                buffer.size, buffer.is_written, own.copies()
            )
            self.places |= {each: (number, each.start[1] - own.start) for each in own.reaches}


def _joined(reaches: list[Reach]) -> list[_Joined]:
    found: list[_Joined] = []
    for reach in sorted(reaches, key=lambda each: each.start):
        space, start = reach.start
        if not found or found[-1].space != space or found[-1].end <= start:
            found.append(_Joined(space, start, start))
        found[-1].end = max(found[-1].end, start + reach.size)
        found[-1].reaches.append(reach)
    order = {reach: at for at, reach in enumerate(reaches)}
    return sorted(found, key=lambda each: min(map(order.__getitem__, each.reaches)))
