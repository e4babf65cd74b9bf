"""What the collector keeps of descriptors in buffers and heaps, where a device shows too little."""

import gc
from itertools import count

from gpusonde.events.bindings import Binding
from gpusonde.runtimes.vulkan.binding_doubts import Doubt
from gpusonde.runtimes.vulkan.bindings.descriptors import Descriptor
from gpusonde.runtimes.vulkan.bindings.in_memory import arrays, catalogue
from gpusonde.runtimes.vulkan.bindings.in_memory.arrays import MemoryArray, MemoryArrays
from gpusonde.runtimes.vulkan.bindings.in_memory.catalogue import Catalogue, agreed_contents
from gpusonde.runtimes.vulkan.bindings.in_memory.device_writes import DeviceWrites
from gpusonde.runtimes.vulkan.bindings.in_memory.mappings import (
    HeapMappings,
    Heaps,
    HeapState,
    Source,
)
from gpusonde.runtimes.vulkan.bindings.in_memory.places import DescriptorType, Range, Span
from gpusonde.runtimes.vulkan.bindings.in_memory.reads import MOST_BYTES, MemoryReads
from gpusonde.runtimes.vulkan.bindings.in_memory.variables import (
    HeapUses,
    HeapVariable,
    ResourceType,
)
from gpusonde.runtimes.vulkan.bindings.resources import BUFFER, WHOLE_SIZE, Resources
from gpusonde.runtimes.vulkan.bindings.uses import Uses
from gpusonde.wire.vulkan_calls import MOST_CALL_DATA, MappingSource

STORAGE = (True, DescriptorType.STORAGE_BUFFER)
MEMORY_HANDLE, BUFFER_HANDLE, QUEUE = 1, 2, 3
ADDRESS, SIZE, POINTER = 1 << 32, 1 << 24, 1 << 40


def one_buffer():
    """It lies 4096 bytes into its block. Each object's number is its handle."""
    resources = Resources(lambda _, handle: handle)
    resources.memory(MEMORY_HANDLE)
    add_buffer(resources, BUFFER_HANDLE)
    return resources


def add_buffer(resources, handle):
    resources.resource(BUFFER, handle, SIZE)
    resources.bind_memory(BUFFER, handle, MEMORY_HANDLE, 4096)
    resources.address(handle, ADDRESS)


def mapped_reads():
    resources = one_buffer()
    writes = DeviceWrites(resources)
    reads = MemoryReads(resources, writes)
    reads.map_memory(MEMORY_HANDLE, 0, WHOLE_SIZE, POINTER)
    return resources, writes, reads


def requested(reads, *ranges):
    reads.forget_reads(QUEUE)
    for each in ranges:
        reads.plan(QUEUE, each)
    return memoryview(reads.requests(QUEUE)).cast("Q").tolist()


def use_array(all_arrays, place, word):
    data = word.to_bytes(4, "little") * 20
    array = all_arrays.of(Span(STORAGE, place * len(data), 20, 4, 4), data)
    list(all_arrays.update(array, data))
    return array.number


def live(kind):
    return sum(isinstance(each, kind) for each in gc.get_objects())


def test_endless_descriptors_take_bounded_memory_and_those_in_use_stay(monkeypatch):
    monkeypatch.setattr(catalogue, "GENERATION", 100)
    made, before = Catalogue(one_buffer()), live(Descriptor)
    for index in range(2000):
        made.describe_range(*STORAGE, ADDRESS + index, 4, index.to_bytes(4, "little"))
        made.describe_range(*STORAGE, ADDRESS, 8, b"same")
        assert made.origins(STORAGE, bytes(4))
    assert live(Descriptor) - before <= 200
    assert agreed_contents(made.origins(STORAGE, b"\1\0\0\0")) == Doubt.STRANGE_BYTES


def test_equal_samplers_are_bound_but_have_no_name():
    resources = one_buffer()
    made = Catalogue(resources)
    for handle in (7, 8):
        resources.sampler(handle)
        resources.samplers[handle].name = f"sampler {handle}"
        made.describe_sampler(False, handle, b"bytes")
    origins = made.origins((False, DescriptorType.SAMPLER), b"bytes")
    assert agreed_contents(origins)[:3] == ("bound", 0, "")
    assert agreed_contents(origins[1:])[:3] == ("bound", 0, "sampler 8")


def test_endless_arrays_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(arrays, "MOST_ELEMENTS", 200)
    resources, ended = one_buffer(), []
    all_arrays = MemoryArrays(resources, Catalogue(resources), count(1), ended.append)
    for index in range(500):
        use_array(all_arrays, place=index, word=index)
    assert (live(MemoryArray), ended) == (10, [])
    all_arrays.end_submit()
    assert sorted(ended) == list(range(1, 491))


def test_an_array_that_two_places_share_does_not_change_within_a_submit():
    resources = one_buffer()
    all_arrays = MemoryArrays(resources, Catalogue(resources), count(1), [].append)
    assert use_array(all_arrays, place=0, word=7) == 1
    all_arrays.end_submit()
    assert use_array(all_arrays, place=1, word=7) == 1
    assert use_array(all_arrays, place=0, word=8) == 2
    all_arrays.end_submit()
    assert use_array(all_arrays, place=0, word=9) == 2


def test_nothing_is_read_outside_a_buffer_or_its_mapping():
    _, _, reads = mapped_reads()
    outside = Range(ADDRESS - 8, 16), Range(ADDRESS + SIZE - 8, 16), Range(ADDRESS, MOST_BYTES + 1)
    assert requested(reads, *outside) == []
    start = POINTER + 4096
    chunks = [start, MOST_CALL_DATA, start + MOST_CALL_DATA, 8]
    assert requested(reads, Range(ADDRESS, MOST_CALL_DATA + 8)) == chunks
    reads.map_memory(MEMORY_HANDLE, 4096 + 64, 32, POINTER)
    ranges = (Range(ADDRESS + offset, 16) for offset in (56, 80, 88))
    assert requested(reads, *ranges) == [POINTER + 16, 16]
    reads.unmap_memory(MEMORY_HANDLE)
    assert requested(reads, Range(ADDRESS + 80, 16)) == []


def test_a_store_through_an_alias_casts_doubt_until_that_is_destroyed():
    resources, writes, reads = mapped_reads()
    add_buffer(resources, 9)
    first, second = Range(ADDRESS, 4), Range(ADDRESS + 4, 4)
    requested(reads, first, second)
    reads.read_bytes(QUEUE, b"abcdefgh")
    row = Binding(
        1, 1, 0, 0, "", "", True, False, 0, 1, 0, "bound", 9, "", MEMORY_HANDLE, 4096, 4, 4
    )
    writes.add_stores([row], [])
    assert reads.bytes_of(second) == b"efgh"
    writes.add_stores([row._replace(writes=True)], [])
    assert (reads.bytes_of(first), reads.bytes_of(second)) == (b"abcd", Doubt.DEVICE_WRITES)
    writes.forget(BUFFER, 9)
    assert reads.bytes_of(second) == b"efgh"


def test_each_stage_of_a_linked_pipeline_has_its_own_mappings():
    def uses(*bindings):
        kind = ResourceType.READ_WRITE_BUFFER, DescriptorType.STORAGE_BUFFER
        return Uses(heap=HeapUses(tuple(HeapVariable(0, each, *kind, 1) for each in bindings)))

    mappings = HeapMappings({3: [uses(0, 2), uses(1, 2)]}.get)
    for library in (1, 2):
        mappings.heap_stage(library)
        for types, offset in ((0x80, library * 1024), (0x40, 0)):
            source = bytes(MappingSource(offset=offset, array_stride=16))
            mappings.heap_mapping(library, 0, 0, 3, types, Source.CONSTANT_OFFSET, source)
        mappings.heap_library(3, library)
    state = HeapState(Heaps(Range(ADDRESS, SIZE)), b"", {STORAGE: 16})
    first, second, shared = (state.place_of(mappings.of((3,)), 0, each) for each in range(3))
    assert (first.address, second.address) == (ADDRESS + 1024, ADDRESS + 2048 + 16)
    assert shared == Doubt.SEVERAL_PLACES


def test_one_index_may_serve_an_image_and_its_sampler():
    variable = HeapVariable(0, 0, ResourceType.COMBINED, DescriptorType.SAMPLED_IMAGE, 1)
    mappings = HeapMappings(lambda _: [Uses(heap=HeapUses((variable,)))])
    mappings.heap_stage(1)
    source = MappingSource(index_stride=64, sampler_index_stride=32, packs_indices=True)
    mappings.heap_mapping(1, 0, 0, 1, 0x10, Source.PUSH_INDEX, bytes(source))
    heaps = Heaps(Range(ADDRESS, SIZE), Range(2 * ADDRESS, SIZE))
    sizes = {(True, DescriptorType.SAMPLED_IMAGE): 64, (True, DescriptorType.SAMPLER): 32}
    state = HeapState(heaps, (3 << 20 | 5).to_bytes(4, "little"), sizes)
    span = state.place_of(mappings.of((1,)), 0, 0)
    assert (span.address, span.samplers.address) == (ADDRESS + 5 * 64, 2 * ADDRESS + 3 * 32)
