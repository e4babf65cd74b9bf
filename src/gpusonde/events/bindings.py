"""The tables of what launches bind: descriptors, large arrays of them, and push constants."""

from dataclasses import dataclass, field
from typing import NamedTuple

# An array with more descriptors than this is one row of a launch.
MOST_LISTED = 16
# As an element: the row stands for a whole array.
WHOLE_ARRAY = -1
# As a set: the row is of a device address among the push constants, and its binding is the offset.
PUSHED = -1


class Kind:
    STORAGE_BUFFER = "storage buffer"
    UNIFORM_BUFFER = "uniform buffer"
    INLINE_BLOCK = "inline uniform block"
    TEXEL_BUFFER = "texel buffer"
    STORAGE_IMAGE = "storage image"
    SAMPLED_IMAGE = "sampled image"
    INPUT_ATTACHMENT = "input attachment"
    SAMPLER = "sampler"
    STRUCTURE = "acceleration structure"
    ADDRESS = "address"
    OTHER = "other"


IMAGE_KINDS = (Kind.STORAGE_IMAGE, Kind.SAMPLED_IMAGE, Kind.INPUT_ATTACHMENT)


class State:
    BOUND = "bound"
    NULL = "null"
    UNWRITTEN = "unwritten"
    DESTROYED = "destroyed"  # its resource, that one's memory, its view, its sampler or its set
    UNBOUND = "unbound"  # no set was bound at that number, or the set has no such binding
    DISTURBED = "disturbed"  # a later command has made the set's binding undefined
    MISTYPED = "mistyped"  # it has another type than the shader needs
    UNKNOWN = "unknown"  # gpusonde could not tell


# A shader must not use a descriptor that is in one of these.
BAD_STATES = frozenset(
    (State.UNWRITTEN, State.DESTROYED, State.UNBOUND, State.DISTURBED, State.MISTYPED)
)


class Binding(NamedTuple):
    """One descriptor that a launch's shaders use, as it was at the submit."""

    process: int
    launch: int
    set: int
    binding: int
    variable: str  # the shader's name for it
    kind: str
    reads: bool  # whether a shader may
    writes: bool
    element: int
    descriptors: int  # how many the binding has
    array: int  # from 1 in each process, for WHOLE_ARRAY; see `ArrayElement`
    state: str
    resource: int = 0  # as in the memory table, or 0
    name: str = ""
    block: int = 0
    block_offset: int = 0  # of the resource
    offset: int = 0  # within a buffer, with any dynamic offset
    range: int = 0
    level: int = 0  # the first of an image's view
    layer: int = 0


class ArrayElement(NamedTuple):
    """What an element of a large array holds from this launch on. Before its first row, nothing."""

    process: int
    launch: int
    array: int
    element: int
    state: str
    resource: int = 0
    name: str = ""
    block: int = 0
    block_offset: int = 0
    offset: int = 0
    range: int = 0
    level: int = 0
    layer: int = 0


class PushConstants(NamedTuple):
    process: int
    launch: int
    data: bytes  # from offset 0 to the end of what its shaders declare


@dataclass(slots=True)
class BindingRows:
    """Of some launches, in their order."""

    bindings: list[Binding] = field(default_factory=list)
    array_elements: list[ArrayElement] = field(default_factory=list)
    push_constants: list[PushConstants] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.bindings) + len(self.array_elements) + len(self.push_constants)

    def extend(self, other: "BindingRows") -> None:
        self.bindings += other.bindings
        self.array_elements += other.array_elements
        self.push_constants += other.push_constants


# By the name of each table, which is also that of its list in `BindingRows`.
ROW_TYPES = {"bindings": Binding, "array_elements": ArrayElement, "push_constants": PushConstants}
