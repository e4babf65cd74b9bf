"""Which of the layer's events a run needs: those to log, and those that their text depends on."""

from gpusonde.runtimes.context import EventSelection
from gpusonde.wire.vulkan_events import EVENTS

COMPONENT = "vulkan"
# For each kind of object: its VkObjectType, its noun, and the events that begin and end it.
OBJECTS = {
    "queue": ("QUEUE", "queue", "", ""),
    "commands": ("COMMAND_BUFFER", "command buffer", "commands", "commands_destroyed"),
    "memory": ("DEVICE_MEMORY", "memory", "allocate import", "free"),
    "buffer": ("BUFFER", "buffer", "buffer", "buffer_destroyed"),
    "image": ("IMAGE", "image", "image", "image_destroyed"),
    "structure": (
        "ACCELERATION_STRUCTURE_KHR",
        "acceleration structure",
        "structure",
        "structure_destroyed",
    ),
    "swapchain": ("SWAPCHAIN_KHR", "swapchain", "swapchain", "swapchain_destroyed"),
    "module": ("SHADER_MODULE", "shader module", "module", "module_destroyed"),
    "pipeline": ("PIPELINE", "pipeline", "pipeline", "pipeline_destroyed"),
    "shader": ("SHADER_EXT", "shader object", "shader", "shader_destroyed"),
}
RESOURCES = ("buffer", "image", "structure", "swapchain")

_TOTALS = ("heap", "allocate", "allocate_failed", "free", "ring_held")
_BINDINGS = ("bind_buffer", "bind_image", "sparse_range")
_DETAIL = ("present", "submit", "library")
# What it takes to name a buffer by an address in it, and by the call that made it.
_FOR_FINDINGS = ("buffer_address", "bind_buffer", "library")
_WORK = (
    *("kernel", "compiling", "launch", "draws_with", "execute", "recording_ended"),
    *("semaphore", "batch_awaits", "batch_signals", "batch_runs", "batch"),
    *("awaiting_fence", "awaiting_semaphore", "awaiting_idle", "fence_given_up"),
    *("fence_reached", "semaphore_reached", "idle", "device_lost"),
)
_KERNELS = {"pipeline", "shader"}
_TIMES = ("launch_time", "batch_timed")
_DIGESTS = ("digests_awaited", "digest", "digests_sent")
_LABELS = ("begin", "label_begin", "label_end", "outer_label_end", "label_left_open")


def wanted_events(selection: EventSelection) -> set[str]:
    logged = [event for event in EVENTS if selection.log.keeps(COMPONENT, event)]
    wanted = {event.name for event in logged}
    objects = {kind for event in logged for kind in event.kinds.values()}
    has_labels = selection.launches or selection.numbers
    if has_labels or any("{label}" in event.template for event in logged):
        wanted.update(_LABELS)
    if "caller" in objects:
        wanted.add("library")
    names_kernels = any("bound" in event.kinds for event in logged) or objects & _KERNELS
    if selection.work or selection.launches or names_kernels:
        wanted.update(_WORK)
    if selection.timing:
        wanted.update(_TIMES)
    if selection.digests or selection.precision_limit:
        wanted.update(_DIGESTS)
    if selection.memory_detail:
        wanted.update(_DETAIL)
    if selection.memory:
        wanted.update(_TOTALS, _BINDINGS)
    if selection.bindings:
        wanted.update(_FOR_FINDINGS)
    if selection.memory or selection.bindings:
        objects.update(("memory", *RESOURCES))
    for kind in objects & OBJECTS.keys():
        _, _, beginnings, end = OBJECTS[kind]
        wanted.update(("name", *beginnings.split(), *end.split()))
    if wanted:
        wanted.update(("device", "device_destroyed"))
    return wanted
