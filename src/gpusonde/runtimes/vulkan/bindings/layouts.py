"""The layouts of descriptor sets and of pipelines."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.runtimes.vulkan.bindings.descriptor_types import (
    COMBINED_IMAGE_SAMPLER,
    INLINE_UNIFORM_BLOCK,
    SAMPLER,
    STORAGE_BUFFER_DYNAMIC,
    UNIFORM_BUFFER_DYNAMIC,
)
from gpusonde.runtimes.vulkan.bindings.handles import SharedHandles
from gpusonde.runtimes.vulkan.bindings.resources import Object, object_type

_SET_LAYOUT, _PIPELINE_LAYOUT = map(object_type, ("DESCRIPTOR_SET_LAYOUT", "PIPELINE_LAYOUT"))
_DYNAMIC_BUFFERS = (UNIFORM_BUFFER_DYNAMIC, STORAGE_BUFFER_DYNAMIC)
# VkDescriptorBindingFlagBits
_AFTER_BIND_BIT, _WHILE_PENDING_BIT, _PARTIAL_BIT, _VARIABLE_COUNT_BIT = 0x1, 0x2, 0x4, 0x8
_INDEPENDENT_SETS_BIT = 0x2  # of VkPipelineLayoutCreateFlagBits


class _Declared(NamedTuple):
    binding: int
    type: int
    descriptors: int
    stages: int
    flags: int
    has_samplers: bool


@dataclass(frozen=True, slots=True)
class LayoutBinding:
    # A set's descriptors are numbered through, so a write that runs past a binding goes on in the
    # next, as Vulkan has it.
    start: int
    descriptors: int
    is_variable: bool
    has_samplers: bool  # immutable ones
    is_immutable: bool  # it is such samplers and no more, so it is never written
    inline_bytes: int
    first_dynamic: int | None  # its place among the set's dynamic offsets
    stages: int
    type: int
    flags: int

    @property
    def is_partially_bound(self) -> bool:
        return bool(self.flags & _PARTIAL_BIT)

    @property
    def allows_late_writes(self) -> bool:
        """Whether a descriptor may change after its submit. An inline block keeps its size."""
        return bool(self.flags & (_AFTER_BIND_BIT | _WHILE_PENDING_BIT)) and not self.inline_bytes


@dataclass(frozen=True)
class SetLayout:
    """Two are equal if Vulkan calls them identically defined."""

    flags: int
    bindings: dict[int, LayoutBinding]
    dynamic_count: int = field(compare=False)
    # Of each binding in a descriptor buffer.
    offsets: dict[int, int] = field(default_factory=dict, compare=False)
    # Only for cases: the immutable ones, by binding and element.
    samplers: dict[tuple[int, int], Object] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class PipelineLayout:
    sets: list[SetLayout | None]
    push_ranges: frozenset[tuple[int, int, int]]
    has_independent_sets: bool

    def is_compatible(self, other: "PipelineLayout", number: int) -> bool:
        """For that set. Where a set may be left out of either, it is taken to be the same."""
        if self is other or self.has_independent_sets or other.has_independent_sets:
            return True
        pairs = zip(self.sets[: number + 1], other.sets, strict=False)
        has_same_sets = all(a is b or a is None or b is None or a == b for a, b in pairs)
        return has_same_sets and self.push_ranges == other.push_ranges


# One that a command gives inline, where there is no handle.
UNKNOWN_LAYOUT = PipelineLayout([], frozenset(), has_independent_sets=True)


def _set_layout(flags: int, declared: list[_Declared]) -> SetLayout:
    bindings, start, dynamic_count = {}, 0, 0
    for each in sorted(declared):
        if not each.descriptors:
            continue
        is_inline, is_dynamic = each.type == INLINE_UNIFORM_BLOCK, each.type in _DYNAMIC_BUFFERS
        has_samplers = each.has_samplers and each.type in (SAMPLER, COMBINED_IMAGE_SAMPLER)
        bindings[each.binding] = LayoutBinding(
            start=start,
            descriptors=1 if is_inline else each.descriptors,
            is_variable=bool(each.flags & _VARIABLE_COUNT_BIT),
            has_samplers=has_samplers,
            is_immutable=has_samplers and each.type == SAMPLER,
            inline_bytes=each.descriptors if is_inline else 0,
            first_dynamic=dynamic_count if is_dynamic else None,
            stages=each.stages,
            type=each.type,
            flags=each.flags,
        )
        start += bindings[each.binding].descriptors
        dynamic_count += each.descriptors if is_dynamic else 0
    return SetLayout(flags, bindings, dynamic_count)


class Layouts:
    """Those of one device, by their handles."""

    def __init__(self) -> None:
        self.of_sets: dict[int, SetLayout] = {}
        self.of_pipelines: dict[int, PipelineLayout] = {}
        self._shared = SharedHandles()
        self._declared: defaultdict[int, list[_Declared]] = defaultdict(list)
        self._push_ranges: defaultdict[int, set[tuple[int, int, int]]] = defaultdict(set)

    def layout_binding(
        self, layout: int, binding: int, kind: int, count: int, stages: int, flags: int, fixed: int
    ) -> None:
        self._declared[layout].append(_Declared(binding, kind, count, stages, flags, bool(fixed)))

    def set_layout(self, layout: int, flags: int) -> None:
        made = _set_layout(flags, self._declared.pop(layout, []))
        self._shared.add(self.of_sets, _SET_LAYOUT, layout, made)

    def binding_offset(self, layout: int, binding: int, offset: int) -> None:
        self.of_sets[layout].offsets[binding] = offset

    def push_range(self, layout: int, stages: int, offset: int, size: int) -> None:
        self._push_ranges[layout].add((stages, offset, size))

    def pipeline_layout(self, layout: int, flags: int, handles: bytes) -> None:
        made = PipelineLayout(
            [self.of_sets.get(each) for each in memoryview(handles).cast("Q")],
            frozenset(self._push_ranges.pop(layout, ())),
            bool(flags & _INDEPENDENT_SETS_BIT),
        )
        self._shared.add(self.of_pipelines, _PIPELINE_LAYOUT, layout, made)

    def forget(self, kind: int, handle: int) -> None:
        if self._shared.outlasts_destroy(kind, handle):
            return
        if kind == _SET_LAYOUT:
            self.of_sets.pop(handle, None)
        elif kind == _PIPELINE_LAYOUT:
            self.of_pipelines.pop(handle, None)
