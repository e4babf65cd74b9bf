"""One descriptor, and what it stands for at a submit."""

from dataclasses import dataclass

from gpusonde.events.bindings import State
from gpusonde.runtimes.vulkan.bindings.descriptor_types import UNKNOWN_TYPE, Types, suits
from gpusonde.runtimes.vulkan.bindings.resources import Object, Resource, View

# The columns that a `Binding` and an `ArrayElement` have from `state` on.
Contents = tuple[str, int, str, int, int, int, int, int, int]


def empty_contents(state: str, size: int = 0) -> Contents:
    return state, 0, "", 0, 0, 0, size, 0, 0


@dataclass(slots=True)
class Descriptor:
    """It is never changed, so sets may share it."""

    resource: Resource | None = None
    offset: int = 0
    range: int = 0
    view: View | None = None
    sampler: Object | None = None
    state: str = State.BOUND  # for as long as all its objects live
    type: int = UNKNOWN_TYPE  # with which it was written
    layout: int = 0  # of an image

    def used_as(self, suitable: Types) -> "Descriptor":
        """A mutable descriptor may hold something that the shader cannot use."""
        return self if suits(self.type, suitable) else MISTYPED

    def objects(self) -> list[Object]:
        block = self.resource.block if self.resource else None
        return [each for each in (self.resource, block, self.view, self.sampler) if each]

    def contents(self, dynamic_offset: int = 0) -> Contents:
        resource, view, sampler = self.resource, self.view, self.sampler
        state = State.DESTROYED if sampler and sampler.is_destroyed else self.state
        if resource is None:
            return state, 0, sampler.name if sampler else "", 0, 0, 0, 0, 0, 0
        block = resource.block
        if resource.is_destroyed or (block and block.is_destroyed) or (view and view.is_destroyed):
            state = State.DESTROYED
        return (
            state,
            resource.number,
            resource.name or (view.name if view else ""),
            block.number if block else 0,
            resource.block_offset,
            self.offset + dynamic_offset,
            self.range,
            view.level if view else 0,
            view.layer if view else 0,
        )


NULL = Descriptor(state=State.NULL)
UNWRITTEN = Descriptor(state=State.UNWRITTEN)
MISTYPED = Descriptor(state=State.MISTYPED)
UNKNOWN = Descriptor(state=State.UNKNOWN)
# It was written with a handle that stood for nothing.
DANGLING = Descriptor(state=State.DESTROYED)
# It refers to nothing that gpusonde follows, as an immutable sampler does.
OPAQUE = Descriptor()
