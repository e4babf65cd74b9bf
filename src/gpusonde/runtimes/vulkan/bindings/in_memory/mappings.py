"""How the stages of kernels with descriptor heaps map their bindings to places."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.in_memory.places import (
    Address,
    DescriptorType,
    Embedded,
    Format,
    Inline,
    Place,
    Range,
    Span,
)
from gpusonde.runtimes.vulkan.bindings.in_memory.variables import HeapVariable, ResourceType
from gpusonde.runtimes.vulkan.bindings.uses import ADDRESS_BYTES, Uses
from gpusonde.wire.vulkan_calls import MappingSource

_INDEX_BYTES = 4
# An index that serves a combined image has the image's in these bits, and the sampler's above.
_IMAGE_INDEX_BITS = 20


class Source(IntEnum):
    """Those of VkDescriptorMappingSourceEXT that the host can follow."""

    CONSTANT_OFFSET = 0
    PUSH_INDEX = 1
    HEAP_DATA = 4
    PUSH_DATA = 5
    PUSH_ADDRESS = 6


class Heaps(NamedTuple):
    resources: Range | None = None
    samplers: Range | None = None

    def over(self, inherited: "Heaps") -> "Heaps":
        return Heaps(self.resources or inherited.resources, self.samplers or inherited.samplers)

    def without(self, replaced: "Heaps") -> "Heaps":
        return Heaps(*(None if new else own for own, new in zip(self, replaced, strict=True)))


class _Mapping(NamedTuple):
    set: int
    bindings: range
    resource_types: int
    source: int
    data: MappingSource

    def covers(self, variable: HeapVariable) -> bool:
        is_there = variable.set == self.set and variable.binding in self.bindings
        return is_there and bool(variable.resource_types & self.resource_types)


@dataclass
class MappedKernel:
    # By set and binding: each variable that is there, in any stage, with its mapping.
    bindings: defaultdict[tuple[int, int], list[tuple[HeapVariable, _Mapping | None]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    indexes_heap: bool = False


class HeapMappings:
    """Those of one device, by the ids of its kernels."""

    def __init__(self, stages_of: Callable[[int], list[Uses | None]]) -> None:
        self._stages_of = stages_of
        self._stages: dict[int, list[list[_Mapping]]] = {}
        self._kernels: dict[tuple[int, ...], MappedKernel] = {}

    def heap_stage(self, kernel: int) -> None:
        self._stages.setdefault(kernel, []).append([])

    def heap_mapping(
        self, kernel: int, number: int, first: int, count: int, types: int, source: int, data: bytes
    ) -> None:
        own = MappingSource.from_buffer_copy(data)
        self._stages[kernel][-1].append(
            _Mapping(number, range(first, first + count), types, source, own)
        )

    def heap_library(self, kernel: int, library: int) -> None:
        self._stages.setdefault(kernel, []).extend(self._stages.get(library, ()))

    def of(self, kernels: tuple[int, ...]) -> MappedKernel | None:
        """For a pipeline, or for shader objects together. None if they use no heaps."""
        if self._stages.keys().isdisjoint(kernels):
            return None
        if kernels not in self._kernels:
            self._kernels[kernels] = MappedKernel()
            for kernel in kernels:
                self._add_stages(self._kernels[kernels], kernel)
        return self._kernels[kernels]

    def _add_stages(self, mapped: MappedKernel, kernel: int) -> None:
        stages, all_mappings = self._stages_of(kernel), self._stages.get(kernel, [])
        # The collector has no stage whose code it lacks, and then cannot pair the others.
        if len(stages) != len(all_mappings):
            all_mappings = [[] for _ in stages]
        for uses, mappings in zip(stages, all_mappings, strict=True):
            mapped.indexes_heap |= bool(uses and uses.heap.indexes_heap)
            for variable in uses.heap.variables if uses else ():
                found = [each for each in mappings if each.covers(variable)]
                own = mapped.bindings[variable.set, variable.binding]
                own += [(variable, each) for each in found] or [(variable, None)]


class HeapState(NamedTuple):
    """All that decides the places of a launch's bindings."""

    heaps: Heaps
    pushed: bytes
    sizes: Mapping[Format, int]

    def place_of(self, kernel: MappedKernel, number: int, binding: int) -> Place:
        places = {self._place(*each) for each in kernel.bindings.get((number, binding), ())}
        return places.pop() if len(places) == 1 else Doubt.SEVERAL_PLACES

    def _place(self, variable: HeapVariable, mapping: _Mapping | None) -> Place:
        if mapping is None:
            return Doubt.NOT_BOUND
        data = mapping.data
        if mapping.source in (Source.CONSTANT_OFFSET, Source.PUSH_INDEX):
            return self._in_heap(variable, mapping)
        if mapping.source == Source.PUSH_DATA:
            size = len(self.pushed) - data.push_offset
            return Inline(size, is_pushed=True) if size > 0 else Doubt.NOT_BOUND
        if mapping.source == Source.PUSH_ADDRESS:
            address = self._pushed_number(data.push_offset, ADDRESS_BYTES)
            is_structure = variable.resource_types == ResourceType.STRUCTURE
            return Doubt.NOT_BOUND if address is None else Address(address, is_structure)
        if mapping.source == Source.HEAP_DATA:
            offset, heap = self._pushed_number(data.push_offset, _INDEX_BYTES), self.heaps.resources
            if offset is None or heap is None:
                return Doubt.NOT_BOUND
            return Address(heap.address + data.offset + offset)
        return Doubt.INDIRECT

    def _in_heap(self, variable: HeapVariable, mapping: _Mapping) -> Place:
        data, kind = mapping.data, variable.descriptor_type
        if not variable.descriptors:
            return Doubt.INDEXES_HEAP
        if kind == DescriptorType.SAMPLER and data.embeds_sampler:
            return Embedded(variable.descriptors)
        index, sampler_index = self._indices(variable, mapping)
        if index is None:
            return Doubt.NOT_BOUND
        first = variable.binding - mapping.bindings.start
        offset = data.offset + index * data.index_stride + first * data.array_stride
        span = self._span(kind, offset, variable.descriptors, data.array_stride)
        has_samplers = variable.resource_types == ResourceType.COMBINED and not data.embeds_sampler
        if isinstance(span, Doubt) or not has_samplers or kind != DescriptorType.SAMPLED_IMAGE:
            return span
        if sampler_index is None:
            return Doubt.NOT_BOUND
        stride = data.sampler_array_stride
        offset = data.sampler_offset + sampler_index * data.sampler_index_stride + first * stride
        samplers = self._span(DescriptorType.SAMPLER, offset, variable.descriptors, stride)
        return samplers if isinstance(samplers, Doubt) else span._replace(samplers=samplers)

    def _indices(self, variable: HeapVariable, mapping: _Mapping) -> tuple[int | None, int | None]:
        """The variable's own, and that of a combined image's sampler."""
        if mapping.source == Source.CONSTANT_OFFSET:
            return 0, 0
        index = self._pushed_number(mapping.data.push_offset, _INDEX_BYTES)
        if index is None or variable.resource_types != ResourceType.COMBINED:
            return index, None
        if mapping.data.packs_indices:
            return index % (1 << _IMAGE_INDEX_BITS), index >> _IMAGE_INDEX_BITS
        return index, self._pushed_number(mapping.data.sampler_push_offset, _INDEX_BYTES)

    def _span(self, kind: int, offset: int, count: int, stride: int) -> Span | Doubt:
        heap = self.heaps.samplers if kind == DescriptorType.SAMPLER else self.heaps.resources
        if heap is None:
            return Doubt.NOT_BOUND
        if (size := self.sizes.get((True, kind))) is None:
            return Doubt.STRANGE_BYTES
        span = Span((True, kind), heap.address + offset, count, stride if count > 1 else 0, size)
        return span if offset + span.range.size <= heap.size else Doubt.NOT_BOUND

    def _pushed_number(self, offset: int, size: int) -> int | None:
        data = self.pushed[offset : offset + size]
        return int.from_bytes(data, "little") if len(data) == size else None
