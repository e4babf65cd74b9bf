"""Two commands that share memory, with nothing that orders them. A finding's notice keeps this."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpusonde.events.kernel_suffix import MARK
from gpusonde.events.resource_ranges import Resource
from gpusonde.text import counted, one_line

if TYPE_CHECKING:
    from gpusonde.events.sites import Site

SEMAPHORE_WAIT = "a wait for a semaphore"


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
    submit: int = 0
    stage: str = ""
    location: str = ""
    code: str = ""
    recorded_at: tuple[str, ...] = ()  # the program's calls, the innermost first

    @property
    def noun(self) -> str:
        return "write" if self.writes else "read"

    @property
    def name(self) -> str:
        """Its command, or its kernel without a suffix."""
        return self.command or self.kernel.partition(MARK)[0]

    def text(self, other: Party) -> str:
        parts = [
            f"{self.kernel or 'a kernel'}, launch {self.launch}" if self.launch else self.command
        ]
        if self.frame > 1:
            parts.append(f"frame {self.frame}")
        if self.submit != other.submit:
            parts.append(f"in submit {self.submit}")
        if self.queue != other.queue:
            parts.append(f"on queue {self.queue}")
        if self.location:
            parts.append(f"{self.action} at {self.location}")
        elif self.launch:
            parts.append("read its indirect arguments")
        else:
            parts[0] = f"a {self.noun} by {self.command}"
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
    def signature(self) -> str:
        """What a suppression matches. It survives an edit of the program or of its shaders."""
        text = f"{self.kind}: {self.earlier.name}, then {self.later.name}"
        name = self.memory.resource.name
        return one_line(f"{text}, on {name}" if name else text)

    @property
    def lines(self) -> list[str]:
        lines = [
            f"first: {self.earlier.text(self.later)}",
            f"then: {self.later.text(self.earlier)}",
            str(self.memory),
            str(self.barrier or self._lack),
            f"fix: {self._fix}",
        ]
        return [one_line(each) for each in lines]

    @property
    def _lack(self) -> str:
        if self.earlier.queue != self.later.queue:
            return "no semaphore or fence lies between them"
        return "no barrier for that memory lies between them"

    @property
    def _fix(self) -> str:
        stage = self.masks.get("dstStageMask")
        if self.barrier and self.barrier.command == SEMAPHORE_WAIT:
            return f"add {stage} to the stage mask of that wait"
        if self.earlier.queue != self.later.queue:
            return f"signal a semaphore after the first, and wait for it at {stage}"
        masks = ", ".join(f"{name} {flag}" for name, flag in self.masks.items() if flag)
        text = f"a barrier between them for all that they share, with {masks}"
        if self.earlier.submit != self.later.submit:
            text += f"; or wait for submit {self.earlier.submit} before the other"
        return text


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
