"""Where a binding's descriptors are at one launch."""

from enum import IntEnum
from typing import NamedTuple

from gpusonde.runtimes.vulkan.binding_doubts import Doubt


class DescriptorType(IntEnum):
    """VkDescriptorType"""

    SAMPLER = 0
    COMBINED_IMAGE_SAMPLER = 1
    SAMPLED_IMAGE = 2
    STORAGE_IMAGE = 3
    UNIFORM_TEXEL_BUFFER = 4
    STORAGE_TEXEL_BUFFER = 5
    UNIFORM_BUFFER = 6
    STORAGE_BUFFER = 7
    INPUT_ATTACHMENT = 10
    STRUCTURE = 1000150000
    MUTABLE = 1000351000


# Whether a descriptor is for a heap, and its type. Bytes mean something only within one format.
Format = tuple[bool, int]


class Range(NamedTuple):
    """Of device addresses."""

    address: int
    size: int


class Span(NamedTuple):
    """Descriptors in memory, at even distances."""

    format: Format
    address: int
    descriptors: int
    stride: int
    size: int  # of one
    samplers: "Span | None" = None  # a heap has those of combined images apart

    @property
    def range(self) -> Range:
        return Range(self.address, (self.descriptors - 1) * self.stride + self.size)

    def split(self, data: bytes) -> list[bytes]:
        starts = (element * self.stride for element in range(self.descriptors))
        return [data[start : start + self.size] for start in starts]


class Address(NamedTuple):
    """A buffer or an acceleration structure that has no descriptor."""

    address: int
    is_structure: bool = False


class Inline(NamedTuple):
    """A uniform buffer that is itself in push data or in a descriptor buffer."""

    size: int
    is_pushed: bool = False


class Embedded(NamedTuple):
    """Samplers that are a part of the kernel or of its layout."""

    descriptors: int


Place = Span | Address | Inline | Embedded | Doubt
