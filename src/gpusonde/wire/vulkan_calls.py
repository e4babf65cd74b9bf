"""The calls that decide what a launch binds, as the Vulkan layer forwards them.

A message is a `CallsHead`, its calls, and then the data of those that have some, in their order.
They travel on the socket and not as events, so that a submit can get an answer at once.
"""

import ctypes
from enum import IntEnum

MOST_CALLS = 1024
MOST_CALL_DATA = 1 << 15
CALL_FIELDS = 7


class Point(IntEnum):
    """A pipeline bind point."""

    GRAPHICS = 0
    COMPUTE = 1
    RAYS = 2
    LAST = 3  # whichever was bound last, for commands that the device generates
    NONE = 4


class Recorded(IntEnum):
    """A command that bears on hazards."""

    LAUNCH = 0
    PIPELINE_BARRIER = 1
    WAIT_EVENTS = 2
    COPY_BUFFER = 3
    FILL_BUFFER = 4
    UPDATE_BUFFER = 5
    COPY_QUERY_POOL_RESULTS = 6
    COPY_BUFFER_TO_IMAGE = 7
    COPY_IMAGE_TO_BUFFER = 8
    COPY_IMAGE = 9
    BLIT_IMAGE = 10
    RESOLVE_IMAGE = 11
    CLEAR_COLOR_IMAGE = 12
    CLEAR_DEPTH_STENCIL_IMAGE = 13


class Scopes(ctypes.Structure):
    """Of one barrier, with the flags of synchronization2, which include the older ones."""

    _fields_ = tuple(
        (name, ctypes.c_uint64)
        for name in ("source_stages", "source_accesses", "target_stages", "target_accesses")
    )


class ImageBox(ctypes.Structure):
    """A count with all its bits set stands for all that remains."""

    _fields_ = tuple(
        (name, ctypes.c_uint32)
        for name in (
            *("aspects", "level", "levels", "layer", "layers"),
            *("x", "y", "z", "width", "height", "depth"),
        )
    )


class ImageBarrier(ctypes.Structure):
    _fields_ = (("scopes", Scopes), ("box", ImageBox), ("discards", ctypes.c_uint32))


class CallsHead(ctypes.Structure):
    _fields_ = (("device", ctypes.c_uint32), ("count", ctypes.c_uint32))


class ForwardedCall(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint32),
        ("data_size", ctypes.c_uint32),
        ("fields", ctypes.c_uint64 * CALL_FIELDS),
    )


class MappingSource(ctypes.Structure):
    """The members of VkDescriptorMappingSourceDataEXT, whichever of them its source has."""

    _fields_ = tuple(
        (name, ctypes.c_uint32)
        for name in (
            *("offset", "push_offset", "index_stride", "array_stride"),
            *("sampler_offset", "sampler_push_offset", "sampler_index_stride"),
            *("sampler_array_stride", "embeds_sampler", "packs_indices"),
        )
    )


class ReadsRequest(ctypes.Structure):
    _fields_ = (
        ("queue", ctypes.c_uint64),
        ("device", ctypes.c_uint32),
        ("unused", ctypes.c_uint32),
    )


class MemoryRead(ctypes.Structure):
    """Of the program's own memory."""

    _fields_ = (("pointer", ctypes.c_uint64), ("size", ctypes.c_uint64))


# One line gives the layer `call_<name>(log, fields...)`, and needs a method of that name in one of
# the parts of runtimes/vulkan/bindings/tracker.py. `data` comes last. A `type` is a VkObjectType.
CALLS = {
    "memory": "handle",
    "resource": "type handle size",
    "structure": "handle buffer offset size",
    "buffer_view": "handle buffer offset size",
    "image_view": "handle image level layer",
    "sampler": "handle",
    "bind_memory": "type handle memory offset",
    "address": "buffer address",
    "name": "type handle data",
    "destroy": "type handle",
    # A layout's parts come before it.
    "layout_binding": "layout binding type count stages flags has_samplers",
    "set_layout": "layout flags",
    "push_range": "layout stages offset size",
    "pipeline_layout": "layout flags data",
    "allocate_set": "handle pool layout variable_count",
    "free_set": "pool handle",
    "empty_pool": "pool",
    # Writes and copies go to the last target. An element may lie in a later binding.
    "target_set": "handle",
    "target_push": "commands point layout number",
    "write_buffer": "binding element buffer offset size type",
    "write_texel_buffer": "binding element view type",
    "write_image": "binding element view sampler type layout",
    "write_sampler": "binding element sampler",
    "write_structure": "binding element structure",
    "write_other": "binding element",
    "lose_writes": "",
    "copy": "binding element source source_binding source_element count",
    # A kernel is the probe's id for it, or 0.
    "bind_pipeline": "commands point kernel",
    "bind_shader": "commands point stage kernel",
    # The data is the sets' handles, and then the dynamic offsets.
    "bind_sets": "commands point layout first count data",
    "push_constants": "commands points offset data",
    # A vendor's extension changes what is bound: in one command buffer, or in all.
    "unfollowed_commands": "commands",
    "unfollowed_device": "",
    "launch": "commands point",
    "execute": "commands secondary",
    "reset": "commands",
    # One for each command buffer that has launches, and then one for their batch.
    "submit": "commands first count",
    "end_batch": "first",
    "end_device": "",
    # Descriptor buffers and heaps. The data of a `describe_` call is the descriptor's bytes, and
    # its `type` a VkDescriptorType.
    "enable_descriptor_memory": "",
    "describe_range": "is_for_heap type address size data",
    "describe_structure": "is_for_heap address data",
    "describe_sampler": "is_for_heap sampler data",
    "describe_view": "type view sampler data",
    "describe_image": "type image level layer data",
    "structure_address": "structure address",
    "binding_offset": "layout binding offset",
    "bind_descriptor_buffers": "commands data",
    "set_offset": "commands point layout number buffer offset",
    "bind_samplers": "commands point layout number",
    "bind_heap": "commands is_for_samplers address size",
    # A mapping is of the kernel's last stage, and its data is a `MappingSource`.
    "heap_stage": "kernel",
    "heap_mapping": "kernel set first count types source data",
    "heap_library": "kernel library",
    "transfer": "buffer offset size",
    "transfer_to_address": "address size",
    "transfer_anywhere": "",
    "map_memory": "memory offset size pointer",
    "unmap_memory": "memory",
    # A submit plans for its command buffers, sends a `ReadsRequest`, and then reads in that order.
    "plan_reads": "queue commands",
    "read_bytes": "queue data",
    "hold_back": "queue",  # the submit waits for a signal that only the host or later work gives
    "end_reads": "queue",  # once the submit has returned
    # Only for cases and the checks of device memory. Each follows the call that makes its object.
    "image_shape": "image format width height depth levels layers",
    "view_shape": "view data",  # an ImageBox
    "view_format": "view format",
    # Only for cases.
    "subgroup_size": "size",
    "image_facts": "image type samples can_be_copied",
    "view_facts": "view type format data",  # a VkComponentMapping
    "sampler_facts": "sampler data",  # SamplerFacts
    "immutable_sampler": "layout binding element sampler",
    "write_inline": "binding offset data",
    # The last three are those of a VkPipelineRobustnessCreateInfo.
    "compute_facts": "kernel subgroup_size may_vary is_full storage uniform images",
    # Only for hazards. The data of a command is its call stack, and its parts come after it.
    "command": "commands kind data",
    "buffer_access": "commands writes buffer offset size",
    "address_access": "commands writes address size",
    # The data is an ImageBox, here and in the next. Its extent is in the texels of `source`.
    "image_access": "commands writes image source data",
    "texel_access": "commands writes buffer offset image row_length image_height data",
    # These come before their launch. Without `is_sure` it may read fewer.
    "indirect_arguments": "commands buffer offset size stride count is_sure",
    "unknown_access": "commands",
    "memory_barrier": "commands data",  # Scopes, as in the next
    "buffer_barrier": "commands buffer offset size data",
    "image_barrier": "commands image data",  # an ImageBarrier
    "after_event": "commands event",
    "set_event": "commands event stages",
    "reset_event": "commands event",  # or 0 for the host
    "subpass_dependency": "render_pass source target data",  # Scopes
    "begin_pass": "commands render_pass",
    "next_subpass": "commands",
    "end_pass": "commands",
    # A batch begins, and a `TableRequest` ends it. `first` is the number of the first launch.
    "begin_batch": "queue",
    "batch_waits": "semaphore value stages",
    "batch_runs": "commands first frame submit",
    "batch_signals": "semaphore value stages",
    "batch_fence": "fence",
    "timeline": "semaphore value",
    "host_signals": "semaphore value",
    "shared_outside": "handle",  # a fence or a semaphore
    "present": "swapchain image semaphore fence",
    "acquire": "swapchain image semaphore fence",
    "fence_reached": "fence",
    "semaphore_reached": "semaphore value",
    "event_reached": "event",
    "queue_idle": "queue",  # or 0 for all
}
