"""The contents of case.json. Words stand for Vulkan's enumerants, in the order of their values."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

FORMAT = "gpusonde case"
VERSION = 1
MOST_BYTES = 64 << 30
MOST_DESCRIPTORS = 1 << 20

Word = Annotated[int, Meta(ge=0, le=(1 << 32) - 1)]
Count = Annotated[int, Meta(ge=1, le=MOST_DESCRIPTORS)]
Offset = Annotated[int, Meta(ge=0, le=MOST_BYTES)]
Size = Annotated[int, Meta(ge=1, le=MOST_BYTES)]
Level = Annotated[int, Meta(ge=0, le=31)]
Name = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*$")]
Hex = Annotated[str, Meta(max_length=1 << 17, pattern=r"^([0-9a-fA-F]{2})*\Z")]

DescriptorType = Literal[
    "sampler",
    "combined image sampler",
    "sampled image",
    "storage image",
    "uniform texel buffer",
    "storage texel buffer",
    "uniform buffer",
    "storage buffer",
]
ViewType = Literal["1d", "2d", "3d", "cube", "1d array", "2d array", "cube array"]
Filter = Literal["nearest", "linear"]
AddressMode = Literal[
    "repeat", "mirrored repeat", "clamp to edge", "clamp to border", "mirror clamp to edge"
]
CompareOp = Literal[
    "never", "less", "equal", "less or equal", "greater", "not equal", "greater or equal", "always"
]
Border = Literal[
    "float transparent black",
    "int transparent black",
    "float opaque black",
    "int opaque black",
    "float opaque white",
    "int opaque white",
]
Reduction = Literal["weighted average", "min", "max"]
Robustness = Literal[
    "robustBufferAccess", "robustBufferAccess2", "robustImageAccess", "robustImageAccess2"
]
# A component's letter is at its VkComponentSwizzle.
SWIZZLES = "_01rgba"


class _Part(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Device(_Part, frozen=True):
    name: Name
    driver: Name = ""
    subgroup_size: Word = 0

    def __str__(self) -> str:
        return f"{self.name}, {self.driver}" if self.driver else self.name


class Buffer(_Part, frozen=True):
    """Bytes that lay side by side in the program's memory. Ranges that overlapped share one."""

    size: Size
    name: Name = ""
    is_written: bool = False
    address: Annotated[int, Meta(ge=0)] = 0  # where it began, if the shader may reach it so
    holds_addresses: bool = False


class Image(_Part, frozen=True):
    """One aspect of the levels and layers that the dispatch could see, counted from the first."""

    format: Name
    dimensions: Literal[1, 2, 3]
    extent: tuple[Count, Count, Count]
    layers: Count
    levels: Annotated[tuple[Level, ...], Meta(min_length=1)]  # those that have a file
    name: Name = ""
    aspect: Literal["color", "depth", "stencil"] = "color"
    written_levels: tuple[Level, ...] = ()

    def extent_of(self, level: int) -> tuple[int, int, int]:
        width, height, depth = (max(side >> level, 1) for side in self.extent)
        return width, height, depth


class View(_Part, frozen=True):
    image: Word
    type: ViewType
    format: Name
    swizzle: Annotated[str, Meta(pattern=rf"^[{SWIZZLES}]{{4}}\Z")] = "____"
    level: Level = 0
    levels: Count = 1
    layer: Word = 0
    layers: Count = 1


class Sampler(_Part, frozen=True):
    mag_filter: Filter
    min_filter: Filter
    mipmap_mode: Filter
    address_modes: tuple[AddressMode, AddressMode, AddressMode]
    border: Border = "float transparent black"
    compare_op: CompareOp | None = None
    reduction: Reduction = "weighted average"
    is_unnormalised: bool = False
    lod_bias: float = 0
    anisotropy: float = 0
    min_lod: float = 0
    max_lod: float = 0


class Range(_Part, frozen=True):
    buffer: Word
    offset: Offset
    size: Size
    format: Name = ""  # of a texel buffer


class Descriptor(_Part, frozen=True):
    """With no range, view or sampler it is a null descriptor."""

    element: Word = 0
    range: Range | None = None
    view: View | None = None
    sampler: Word | None = None


class Binding(_Part, frozen=True):
    set: Annotated[int, Meta(ge=0, le=255)]
    binding: Annotated[int, Meta(ge=0, le=(1 << 16) - 1)]
    type: DescriptorType
    descriptors: tuple[Descriptor, ...]  # an element that is not here was not valid
    name: Name = ""
    count: Count = 1
    writes: bool = False

    def __str__(self) -> str:
        return f"set {self.set}, binding {self.binding}"


class PushedAddress(_Part, frozen=True):
    offset: Word
    name: Name = ""


class Manifest(_Part, frozen=True):
    format: str
    version: Annotated[int, Meta(ge=1)]
    kernel: Name
    launch: Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
    device: Device
    entry: Name
    groups: tuple[Word, Word, Word]
    has_outputs: bool
    base_group: tuple[Word, Word, Word] = (0, 0, 0)
    constants: dict[Word, Hex] = {}
    push_constants: Hex = ""
    pushed_addresses: tuple[PushedAddress, ...] = ()
    required_subgroup_size: Word = 0
    subgroup_size_may_vary: bool = False
    has_full_subgroups: bool = False
    features: tuple[Robustness, ...] = ()
    bindings: tuple[Binding, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    images: tuple[Image, ...] = ()
    samplers: tuple[Sampler, ...] = ()
    checksums: dict[str, Word] = {}
