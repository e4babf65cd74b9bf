"""Two commands that share memory, with nothing that orders them. A finding's notice keeps this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpusonde.events.resource_ranges import Resource
from gpusonde.text import counted, one_line

if TYPE_CHECKING:
    from gpusonde.events.sites import Site


@dataclass(frozen=True)
class Party:
    """One of the two: a shader of a launch, a launch's indirect arguments, or a transfer."""

    writes: bool
    action: str = ""  # a shader's, such as `read values[]`
    command: str = ""  # a transfer's, such as vkCmdCopyBuffer
    kernel: str = ""
    launch: int | None = None
    frame: int = 0
    queue: int = 0  # counted from 0 on its device, in the order of their first use
    stage: str = ""
    location: str = ""
    code: str = ""
    recorded_at: tuple[str, ...] = ()  # the program's calls, the innermost first

    @property
    def noun(self) -> str:
        return "write" if self.writes else "read"

    def text(self, shows_queue: bool) -> str:
        parts = [
            f"{self.kernel or 'a kernel'}, launch {self.launch}" if self.launch else self.command
        ]
        if self.frame > 1:
            parts.append(f"frame {self.frame}")
        if shows_queue:
            parts.append(f"on queue {self.queue}")
        if self.location:
            parts.append(f"{self.action} at {self.location}")
        elif self.launch:
            parts.append("read it as indirect arguments")
        else:
            parts.append("wrote it" if self.writes else "read it")
        return ", ".join(parts) + _recorded(self.recorded_at, "; recorded at ")


@dataclass(frozen=True)
class SharedMemory:
    """What both touched."""

    resource: Resource  # as the later one has it
    count: int  # of bytes, or of texels
    start: int | None = None  # in a buffer: the first byte, and the end of the last
    end: int | None = None
    texel: tuple[int, int, int, int] | None = None  # the first one's x, y, layer or z, and level
    alias: Resource | None = None  # as the earlier one has it, if that is another

    def __str__(self) -> str:
        if self.texel:
            x, y, z, level = self.texel
            place = f"({x}, {y}, {z})" if z else f"({x}, {y})"
            place += f" of level {level}" if level else ""
            return f"both touch {counted(self.count, 'texel')}, from {place}, of {self.resource}"
        text = f"bytes {self.start} to {self.end} of {self.resource}"
        if self.count != (self.end or 0) - (self.start or 0):
            text = f"{self.count:,} of the {text}"
        if self.alias:
            text += f"; the first reaches them through {self.alias}"
        return f"both touch {text}"


@dataclass(frozen=True)
class NearestBarrier:
    command: str
    faults: tuple[str, ...]
    recorded_at: tuple[str, ...] = ()

    def __str__(self) -> str:
        where = _recorded(self.recorded_at, " at ")
        return f"the nearest barrier is {self.command}{where}, but {', and '.join(self.faults)}"


@dataclass(frozen=True)
class Hazard:
    earlier: Party
    later: Party
    memory: SharedMemory
    barrier: NearestBarrier | None = None  # None if there is none between the two
    masks: dict[str, str] = field(default_factory=dict, hash=False)  # of a barrier that would do

    @property
    def kind(self) -> str:
        return f"{self.later.noun} after {self.earlier.noun}"

    @property
    def crosses_queues(self) -> bool:
        return self.earlier.queue != self.later.queue

    @property
    def lines(self) -> list[str]:
        lines = [
            f"first: {self.earlier.text(self.crosses_queues)}",
            f"then: {self.later.text(self.crosses_queues)}",
            str(self.memory),
        ]
        if self.barrier:
            lines.append(str(self.barrier))
        elif self.crosses_queues:
            lines.append("no semaphore or fence lies between them")
        else:
            lines.append("no barrier lies between them")
        if self.crosses_queues:
            stage = self.masks.get("dstStageMask")
            lines.append(f"fix: signal a semaphore after the first, and wait for it at {stage}")
        else:
            masks = ", ".join(f"{name} {flag}" for name, flag in self.masks.items())
            lines.append(f"fix: a barrier between them, with {masks}")
        return [one_line(each) for each in lines]


@dataclass
class CountedHazard:
    """The first hazard between two lines, on its way to a notice."""

    hazard: Hazard
    sites: tuple[Site | None, Site | None]  # of the earlier and the later, if they are shaders
    stacks: tuple[bytes, ...]  # as the probe sent them: of the two, and of the barrier
    kernels: tuple[int, ...]  # the numbers of the two, or 0
    count: int = 1
    process: int = 0
    # The numbers of those stacks, and of the ones that made the resource and its alias.
    stack_numbers: tuple[int, ...] = ()

    @property
    def key(self) -> tuple[object, ...]:
        parties = self.hazard.earlier, self.hazard.later
        own = zip(self.sites, parties, self.stack_numbers, strict=False)
        return tuple(site or (party.command, party.writes, stack) for site, party, stack in own)


def _recorded(places: tuple[str, ...], lead: str) -> str:
    return lead + " < ".join(places) if places else ""
