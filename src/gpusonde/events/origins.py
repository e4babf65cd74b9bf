"""What events refer to by number."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from gpusonde.events.kernel_suffix import endings
from gpusonde.spirv.source.push_member import PushMember
from gpusonde.text import one_line


class Locality(str, Enum):
    """Whether memory is local to the host or to the device."""

    HOST_LOCAL = "HOST_LOCAL"
    DEVICE_LOCAL = "DEVICE_LOCAL"

    @classmethod
    def of(cls, is_local: bool) -> "Locality":
        """The locality that a memory row's `local` column stands for."""
        return cls.DEVICE_LOCAL if is_local else cls.HOST_LOCAL

    @property
    def is_local(self) -> bool:
        """Whether the memory is local to the device."""
        return self is Locality.DEVICE_LOCAL


# The names, for looking up a whole `local` column at once.
LOCALITIES = (Locality.HOST_LOCAL.value, Locality.DEVICE_LOCAL.value)


class Limit(NamedTuple):
    name: str  # the runtime's own name for it
    value: int  # 0 if unknown


class Detail(str, Enum):
    """How much a device's runtime tells of its memory."""

    TOTALS = "totals"
    ALLOCATIONS = "allocations"
    BINDINGS = "bindings"  # also heaps, frames, and the resources in each allocation


@dataclass(frozen=True)
class Device:
    number: int
    process: int
    component: str
    name: str
    largest_allocation: Limit = Limit("", 0)  # noqa: RUF009
    most_allocations: Limit = Limit("", 0)  # noqa: RUF009
    # The runtime keeps a freed block of up to this size, for another request of the same size.
    largest_cached: Limit = Limit("", 0)  # noqa: RUF009
    detail: Detail = Detail.BINDINGS
    # If the runtime has an error of its own for a request over `largest_allocation`.
    too_large_error: str = ""
    largest_buffer: Limit = Limit("", 0)  # noqa: RUF009
    # Whether the making and the end of its buffers and images were followed.
    has_resources: bool = False
    subgroup_size: int = 0  # of its compute shaders, unless a pipeline requires another

    @property
    def lacks_resources(self) -> bool:
        """As in a trace of the first release."""
        return self.detail is Detail.BINDINGS and not self.has_resources


@dataclass(frozen=True)
class Shape:
    """What a resource is, but for its size. The numbers are 0 for one that has no texels."""

    number: int  # from 1
    usage: str = ""
    format: str = ""
    width: int = 0
    height: int = 0
    depth: int = 0
    levels: int = 0
    layers: int = 0


@dataclass(frozen=True)
class ShaderInfo:
    id: str
    name: str
    stages: list[str]
    size: int
    has_lines: bool
    sources: dict[str, str]  # each file's text, or nothing if it is not embedded
    is_saved: bool = False  # whether its trace has the module
    code: bytes = field(default=b"", repr=False)  # the module, only while the run lasts


@dataclass(frozen=True)
class Kernel:
    """What a launch runs: a pipeline, a shader object, a target region or a model's function."""

    number: int  # from 1 through the run
    process: int
    name: str  # in its process, only kernels with the same suffix have it too
    other_names: tuple[str, ...]  # those that select it too, the best first; none has the suffix
    shaders: tuple[str, ...]  # their ids
    # Specialisation constants: the shader's id, the constant's, and its bytes in hexadecimal.
    constants: tuple[tuple[str, int, str], ...] = ()
    suffix: str = ""  # in full, whether or not its name shows it; see kernel_suffix.py
    was_alone: bool = True  # whether it ever went by its base name, as rows of the log then do
    # Those of all its stages, by offset, if its run recorded bindings. See push_values.py.
    push_members: tuple[PushMember, ...] = ()

    @property
    def base_name(self) -> str:
        """Its name without a suffix."""
        return self.other_names[0] if self.other_names else self.name

    @property
    def exact_names(self) -> list[str]:
        """Its names with its suffix. They select it even in a run in which it has no namesake."""
        suffixed = (name + ending for ending in endings(self.suffix) for name in self.other_names)
        return [self.name, *suffixed]

    def is_called(self, name: str) -> bool:
        return name in self.other_names or name in self.exact_names


class Origin(NamedTuple):
    """What made a message. 0 stands for what is not known."""

    kernel: int = 0
    launch: int = 0
    render_pass: int = 0
    frame: int = 0
    label: str = ""


def origin_text(origin: Origin, kernels: Mapping[int, Kernel]) -> str:
    """Such as `blur, launch 7, frame 2, under "shadows"`. Empty if nothing is known."""
    parts = []
    if kernel := kernels.get(origin.kernel):
        parts.append(kernel.name)
    if origin.launch:
        parts.append(f"launch {origin.launch}")
    elif origin.render_pass:
        parts.append(f"the render pass from launch {origin.render_pass}")
    # A program that presents nothing stays in frame 1.
    if origin.frame > 1 or origin.render_pass:
        parts.append(f"frame {origin.frame}")
    if origin.label:
        parts.append(f'under "{origin.label}"')
    return one_line(", ".join(parts))


class Address(NamedTuple):
    """A place in code, in terms that outlive the process."""

    library: str
    offset: int  # as the library's own symbols count

    def __str__(self) -> str:
        return f"{self.library.rpartition('/')[2]}+{self.offset:#x}"


# A function, a file and a line. Any of them may be empty.
Place = tuple[str, str, int]


class Stack(NamedTuple):
    number: int  # from 1
    addresses: tuple[Address, ...]  # innermost first
    python: tuple[Place, ...] = ()  # likewise
