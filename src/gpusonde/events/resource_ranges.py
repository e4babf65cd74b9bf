"""A range of a buffer or a view of an image, and the one wording that every view has for it."""

from dataclasses import dataclass, field, replace

from gpusonde.events.bindings import ArrayElement, Binding, Kind, State
from gpusonde.text import one_line, readable_size, shortened

BUFFER, IMAGE = "buffer", "image"
_LONGEST_NAME = 200
# What lies behind each kind of descriptor, if it is no buffer.
_RESOURCE_KINDS = {
    Kind.STORAGE_IMAGE: IMAGE,
    Kind.SAMPLED_IMAGE: IMAGE,
    Kind.INPUT_ATTACHMENT: IMAGE,
    Kind.STRUCTURE: Kind.STRUCTURE,
}


@dataclass(frozen=True)
class Resource:
    """A buffer, an image or an acceleration structure. What is not known is 0 or empty."""

    number: int  # as in the tables of memory and of bindings
    kind: str = BUFFER
    name: str = ""
    size: int = 0
    made_at: str = ""  # the call that created it, such as model.c:120

    @property
    def label(self) -> str:
        """`buffer "kv_cache"`, or without a name `buffer 7 (4 MiB)`."""
        if self.name:
            return f'{self.kind} "{shortened(one_line(self.name), _LONGEST_NAME)}"'
        size = f" ({readable_size(self.size)})" if self.size else ""
        return f"{self.kind} {self.number}{size}"

    def __str__(self) -> str:
        return f"{self.label}, made at {one_line(self.made_at)}" if self.made_at else self.label


@dataclass(frozen=True)
class ResourceRange:
    """What one descriptor holds. An image has a level and a layer in place of bytes."""

    resource: Resource
    offset: int = 0
    length: int = 0
    level: int = 0
    layer: int = 0
    is_destroyed: bool = False  # the resource, its memory, or the view that the descriptor has
    # The block of memory, and where the resource begins in it. The block is 0 if it is not known.
    block: int = field(default=0, repr=False)
    block_offset: int = field(default=0, repr=False)

    @property
    def end(self) -> int:
        return self.offset + self.length

    @property
    def label(self) -> str:
        """Such as `bytes 4096 to 8192 of buffer "kv_cache"`. The end is not included."""
        return self._part_text() + self.resource.label

    def __str__(self) -> str:
        """The label, and the call that made the resource."""
        return self._part_text() + str(self.resource)

    def _part_text(self) -> str:
        if self.resource.kind == BUFFER:
            return f"bytes {self.offset} to {self.end} of "
        parts = [f"level {self.level}"] if self.level else []
        parts += [f"layer {self.layer}"] if self.layer else []
        return f"{', '.join(parts)} of " if parts else ""

    def with_facts(self, known: Resource | None) -> "ResourceRange":
        """Adds the resource's size and its creating call. The name stays that of the launch."""
        if known is None:
            return self
        return replace(self, resource=replace(known, name=self.resource.name or known.name))


def range_of(row: Binding | ArrayElement, descriptor_kind: str) -> ResourceRange | None:
    """None if the descriptor has no resource. `descriptor_kind` is its binding's `kind`."""
    if not row.resource:
        return None
    resource = Resource(row.resource, _RESOURCE_KINDS.get(descriptor_kind, BUFFER), row.name)
    return ResourceRange(
        resource,
        row.offset,
        row.range,
        row.level,
        row.layer,
        row.state == State.DESTROYED,
        row.block,
        row.block_offset,
    )
