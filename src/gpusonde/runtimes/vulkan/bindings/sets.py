"""Descriptor sets, and the writes and copies that fill them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from gpusonde.runtimes.vulkan.bindings import descriptors
from gpusonde.runtimes.vulkan.bindings.descriptor_types import (
    SAMPLER,
    STRUCTURE,
    UNKNOWN_TYPE,
    Types,
)
from gpusonde.runtimes.vulkan.bindings.descriptors import Descriptor
from gpusonde.runtimes.vulkan.bindings.layouts import LayoutBinding, Layouts, SetLayout
from gpusonde.runtimes.vulkan.bindings.resources import Resources, View, range_in

if TYPE_CHECKING:
    from gpusonde.runtimes.vulkan.bindings.arrays import LargeArray

_NO_LAYOUT = SetLayout(0, {}, 0)


@dataclass(slots=True, eq=False)
class DescriptorSet:
    layout: SetLayout
    variable_count: int = 0
    # By their numbers in the layout.
    written: dict[int, Descriptor] = field(default_factory=dict)
    is_known: bool = True
    is_freed: bool = False
    # Only for cases: the bytes of inline blocks, by their numbers in the layout.
    inline: dict[int, bytes] | None = None
    # Once a launch has used a large array: those by binding and suitable types, and
    # what was written since.
    arrays: dict[tuple[int, Types], LargeArray] | None = None
    changed: set[int] | None = None

    def count_of(self, binding: LayoutBinding) -> int:
        is_counted = binding.is_variable and not binding.inline_bytes
        return self.variable_count if is_counted else binding.descriptors


def with_bytes_at(whole: bytes, offset: int, part: bytes) -> bytes:
    return whole[:offset].ljust(offset, b"\0") + part + whole[offset + len(part) :]


def unknown_set() -> DescriptorSet:
    return DescriptorSet(_NO_LAYOUT, is_known=False)


class DescriptorSets:
    """Those of one device, by their handles."""

    def __init__(self, layouts: Layouts, resources: Resources) -> None:
        self.by_handle: dict[int, DescriptorSet] = {}
        self.target = unknown_set()  # of writes and copies
        self._layouts = layouts
        self._resources = resources
        self._pools: defaultdict[int, set[int]] = defaultdict(set)

    def allocate_set(self, handle: int, pool: int, layout: int, variable_count: int) -> None:
        known = self._layouts.of_sets.get(layout)
        self.by_handle[handle] = DescriptorSet(known, variable_count) if known else unknown_set()
        self._pools[pool].add(handle)

    def free_set(self, pool: int, handle: int) -> None:
        self._pools[pool].discard(handle)
        self._free(handle)

    def empty_pool(self, pool: int) -> None:
        for handle in self._pools.pop(pool, ()):
            self._free(handle)

    def _free(self, handle: int) -> None:
        if freed := self.by_handle.pop(handle, None):
            freed.is_freed = True

    def target_set(self, handle: int) -> None:
        self.target = self.by_handle.get(handle) or unknown_set()

    def lose_writes(self) -> None:
        self.target.is_known = False

    def write_buffer(
        self,
        binding: int,
        element: int,
        handle: int,
        offset: int,
        size: int,
        kind: int = UNKNOWN_TYPE,
    ) -> None:
        if buffer := self._resources.buffers.get(handle):
            size = range_in(buffer, offset, size)
            self._put(binding, element, Descriptor(buffer, offset, size, type=kind))
        else:
            self._put(binding, element, _lacking(handle))

    def write_texel_buffer(
        self, binding: int, element: int, handle: int, kind: int = UNKNOWN_TYPE
    ) -> None:
        view = self._resources.buffer_views.get(handle)
        self._put(binding, element, _of_view(view, kind) if view else _lacking(handle))

    def write_image(
        self,
        binding: int,
        element: int,
        handle: int,
        sampler: int,
        kind: int = UNKNOWN_TYPE,
        layout: int = 0,
    ) -> None:
        view = self._resources.image_views.get(handle)
        descriptor = _of_view(view, kind, layout) if view else _lacking(handle)
        declared = _first_from(self.target.layout, binding)
        # Beside an immutable sampler, the one that is written may be anything.
        if view and sampler and declared and not declared.has_samplers:
            descriptor.sampler = self._resources.samplers.get(sampler)
            descriptor = descriptor if descriptor.sampler else descriptors.DANGLING
        self._put(binding, element, descriptor)

    def write_sampler(self, binding: int, element: int, handle: int) -> None:
        sampler = self._resources.samplers.get(handle)
        descriptor = Descriptor(sampler=sampler, type=SAMPLER) if sampler else _lacking(handle)
        self._put(binding, element, descriptor)

    def write_structure(self, binding: int, element: int, handle: int) -> None:
        own = self._resources.structures.get(handle)
        descriptor = Descriptor(own, 0, own.size, type=STRUCTURE) if own else _lacking(handle)
        self._put(binding, element, descriptor)

    def write_inline(self, binding: int, offset: int, data: bytes) -> None:
        if declared := _first_from(self.target.layout, binding):
            blocks = self.target.inline = self.target.inline or {}
            blocks[declared.start] = with_bytes_at(blocks.get(declared.start, b""), offset, data)

    def write_other(self, binding: int, element: int) -> None:
        self._put(binding, element, descriptors.OPAQUE)

    def copy(
        self, binding: int, element: int, handle: int, from_binding: int, first: int, count: int
    ) -> None:
        source = self.by_handle.get(handle) or unknown_set()
        declared = _first_from(source.layout, from_binding)
        target = _first_from(self.target.layout, binding)
        if not (declared and target and source.is_known):
            self.lose_writes()
        elif declared.inline_bytes:
            if source.inline and declared.start in source.inline:
                self.write_inline(binding, element, source.inline[declared.start][first:][:count])
        else:
            absent = descriptors.OPAQUE if declared.is_immutable else descriptors.UNWRITTEN
            for index in range(count):
                copied = source.written.get(declared.start + first + index, absent)
                if target.has_samplers and copied.sampler:
                    copied = replace(copied, sampler=None)
                self._put(binding, element + index, copied)

    def _put(self, binding: int, element: int, descriptor: Descriptor) -> None:
        target = self.target
        if declared := _first_from(target.layout, binding):
            target.written[declared.start + element] = descriptor
            if target.changed is not None:
                target.changed.add(declared.start + element)


def _first_from(layout: SetLayout, binding: int) -> LayoutBinding | None:
    """Where an update of that binding begins, since one with no descriptors is skipped."""
    return layout.bindings.get(binding) or next(
        (each for number, each in layout.bindings.items() if number > binding), None
    )


def _of_view(view: View, kind: int, layout: int = 0) -> Descriptor:
    return Descriptor(view.resource, view.offset, view.range, view, type=kind, layout=layout)


def _lacking(handle: int) -> Descriptor:
    return descriptors.DANGLING if handle else descriptors.NULL
