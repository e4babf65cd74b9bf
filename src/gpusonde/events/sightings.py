"""Which resource a report was about. A finding's notice keeps this for its first few reports."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.events.firings import Firing
from gpusonde.events.resource_ranges import Resource, ResourceRange


@dataclass(frozen=True)
class AccessedResource:
    """The buffer or the image that a site accessed. What does not apply or is unknown is None."""

    number: int  # as in the tables of resources and of bindings
    kind: str
    name: str = ""
    size: int | None = None
    made_at: str = ""  # the call that created it, such as model.c:120
    destroyed: bool = False  # before the launch was submitted
    # The descriptor, unless the access went through a device address.
    set: int | None = None
    binding: int | None = None
    element: int | None = None  # in an array of descriptors
    # What it held of a buffer, in bytes, or of an image. Draws may agree only on the resource.
    offset: int | None = None
    range: int | None = None
    level: int | None = None
    layer: int | None = None
    byte: int | None = None  # where the element lies, from the start of the buffer

    def __post_init__(self) -> None:
        if not 0 <= (self.size or 0) < 1 << 64:
            raise ValueError("a resource has an impossible size")

    def __str__(self) -> str:
        """A sentence."""
        remark = ", which was destroyed" if self.destroyed else ""
        if self.set is None:
            return f"the address is byte {self.byte} of {self._resource}{remark}{self._outside}"
        descriptor = f"set {self.set}, binding {self.binding}"
        if self.element is not None:
            descriptor = f"descriptor {self.element} of {descriptor}"
        if self.offset is None and self.level is None:
            return f"{descriptor} is in {self._resource}{remark}"
        extent = (each or 0 for each in (self.offset, self.range, self.level, self.layer))
        offset, length, level, layer = extent
        bound = ResourceRange(self._resource, offset, length, level, layer)
        text = f"{descriptor} is {bound}{remark}"
        if self.byte is None:
            return text
        return f"{text}; the element is at byte {self.byte} of the buffer{self._outside}"

    @property
    def _resource(self) -> Resource:
        return Resource(self.number, self.kind, self.name, self.size or 0, self.made_at)

    @property
    def _outside(self) -> str:
        if self.byte is not None and self.byte < 0:
            return ", before its start"
        if self.byte is not None and self.size and self.byte >= self.size:
            return f", past its end at {self.size}"
        return ""


class Span(NamedTuple):
    """Bytes of a block of memory, so that buffers which alias are one place.

    An image, and a buffer with no one block, is a space of its own: the negative of its number.
    """

    space: int
    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.space == other.space and self.start < other.end and other.start < self.end


class Writer(NamedTuple):
    """A kernel that may have stored what a load got."""

    kernel: int
    # Those before the load that could: the last, and each that reported a NaN or an infinity.
    launches: tuple[int, ...]


@dataclass(frozen=True)
class Sighting:
    firing: Firing
    resource: AccessedResource
    # All that the site could reach, and what it did. They are equal if its byte is not known.
    reach: Span
    spot: Span
    writers: tuple[Writer, ...] = ()  # only for a load of a NaN or an infinity
    stack: int = field(default=0, compare=False)  # of the call that made the resource
