"""What one command may do to one range of memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpusonde.events.memory_uses import Medium, MemoryUse, Pattern, ShaderMemory
from gpusonde.runtimes.vulkan.bindings.image_shapes import Interval
from gpusonde.runtimes.vulkan.bindings.resources import Resource
from gpusonde.runtimes.vulkan.bindings.uses import Entry
from gpusonde.runtimes.vulkan.device_memory.records import Grant
from gpusonde.runtimes.vulkan.device_memory.windows import Window
from gpusonde.runtimes.vulkan.hazards.runs import NOTHING, Runs
from gpusonde.runtimes.vulkan.hazards.stages import Kind, Stage, stage_of_model
from gpusonde.spirv.analysis.accesses import Mode

_READS = {Medium.UNIFORM_BUFFER: Kind.UNIFORM, Medium.SAMPLED_TEXELS: Kind.SAMPLED}


class Way(NamedTuple):
    """All that decides which barriers order an access."""

    stage: Stage
    kind: Kind
    writes: bool
    is_atomic: bool = False
    also_reads: bool = False

    @property
    def read_kind(self) -> Kind | None:
        """That to which earlier writes must be visible."""
        if self.writes:
            return Kind.STORAGE if self.also_reads else None
        return self.kind


class Touch(NamedTuple):
    """What an access turned out to touch."""

    exact: Runs = NOTHING
    vague: Runs = NOTHING  # it may also have touched any part of this
    is_sure: bool = False  # it did touch some part of `vague`
    hull: Interval = (0, 0)  # of both

    @property
    def anything(self) -> Runs:
        return Runs.union([self.exact, self.vague])

    @classmethod
    def of(cls, exact: Runs = NOTHING, vague: Runs = NOTHING, is_sure: bool = False) -> "Touch":
        hulls = [each.hull for each in (exact, vague) if each] or [(0, 0)]
        return cls(exact, vague, is_sure, (min(hulls)[0], max(end for _, end in hulls)))


@dataclass(slots=True, eq=False)
class Access:
    way: Way
    resource: Resource
    space: int
    reach: tuple[Interval, ...]
    # A shader's use of memory. Without a grant, what it touches is not known.
    use: MemoryUse | None = None
    grant: Grant | None = None
    function: int = 0  # of the shader's entry point
    is_interlocked: bool = False
    # For any other command, what it touches. Without this, that is not known.
    find_touch: Callable[[], Touch] | None = None
    touch: Touch | None = None  # once it has been asked for

    def contest(self) -> None:
        if self.grant:
            self.grant.is_contested = True

    @property
    def patterns(self) -> list[tuple[int, Pattern]]:
        """Those of its stage, with their places in the use."""
        every = self.use.patterns if self.use else ()
        return [(place, each) for place, each in enumerate(every) if self.function in each.entries]


class Step(NamedTuple):
    """A command, as it was submitted once."""

    kind: int  # a `Recorded`
    stack: bytes
    queue: int  # counted from 0 on its device
    position: int  # among all the device's commands
    frame: int
    submit: int = 0
    launch: int = 0
    kernel: int = 0  # the probe's id for it


class Made(NamedTuple):
    """An access of a command that was submitted."""

    access: Access
    step: Step
    column: int  # the place in a clock that must be past `position`, for it to be ordered
    position: int


def shader_accesses(
    memory: ShaderMemory,
    use: MemoryUse,
    entries: Sequence[Entry],
    windows: Iterable[tuple[Window | None, Grant | None]],
) -> Iterator[Access]:
    if not memory.has_footprints:
        return
    writes, is_atomic = use.mode.writes, use.mode in (Mode.ATOMIC, Mode.ATOMIC_READ)
    kind = Kind.SHADER_WRITE if writes else _READS.get(use.medium, Kind.STORAGE)
    ways = [
        (Way(stage_of_model(model), kind, writes, is_atomic, use.also_reads), function)
        for key, model, function in entries
        if key == memory.module_key and function in use.entries
    ]
    for window, grant in windows:
        for way, function in ways if window else ():
            assert window
            place = window.resource, window.space, window.reach
            yield Access(way, *place, use, grant, function, memory.has_interlock)
