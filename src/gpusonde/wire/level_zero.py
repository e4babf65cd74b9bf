"""The Level Zero probe's libraries, constants and events."""

from enum import IntEnum

from gpusonde.wire.events import Event, LogType, unlogged

LIBRARY = "libgpusonde_level_zero.so"
LOADER = "libze_loader.so.1"
TRACING_LAYER = "libze_tracing_layer.so.1"
TRACING_VARIABLE = "ZE_ENABLE_TRACING_LAYER"

# By ze_image_format_layout_t. A format with planes has its average.
# fmt: off
TEXEL_BITS = (
    8, 16, 32, 16, 32, 32, 64, 64, 128, 32, 32, 16, 16, 16,  # 8 to 4_4_4_4
    8, 12, 16, 16, 16, 16, 32, 24, 32, 24, 16, 24, 32, 32,  # Y8 to P216
    8, 16, 16, 8, 8, 64, 32, 12, 12, 8, 16, 16, 24, 24, 24,  # P8 to BRGP
    24, 48, 96,  # 8_8_8 to 32_32_32
)
# fmt: on


class Obstacle(IntEnum):
    """Why the probe is not on the tracing layer, as the detail of Problem.NO_TRACING_LAYER."""

    LAYER_MISSING = 0
    OTHER_GETENV = 1
    SWITCHED_OFF = 2


class MemoryKind(IntEnum):
    UNKNOWN = 0  # the first four are ze_memory_type_t's
    HOST = 1
    DEVICE = 2
    SHARED = 3
    PHYSICAL = 4
    IMAGE = 5


class LaunchCommand(IntEnum):
    """Each is the rest of a name that begins with zeCommandListAppendLaunch."""

    KERNEL = 0
    KERNEL_WITH_PARAMETERS = 1
    KERNEL_WITH_ARGUMENTS = 2
    COOPERATIVE_KERNEL = 3
    KERNEL_INDIRECT = 4
    MULTIPLE_KERNELS_INDIRECT = 5


class Awaited(IntEnum):
    QUEUE = 0
    LIST = 1
    FENCE = 2
    EVENT = 3
    DEVICE = 4


_ALLOC, _MODULE, _TRANSFER = LogType.ALLOC, LogType.MODULE, LogType.DATA_TRANSFER

# fmt: off
EVENTS = (
    Event("init", LogType.INIT, 1, "text", "started by {text}"),
    Event("device", LogType.DEVICE, 1,
          "memory largest host_memory ticks_per_second clock_bits text",
          "device {device} is {text}, with {memory} B, and at most {largest} B in one allocation"),
    Event("context", LogType.DEVICE, 1, "context:hex", "created context {context}"),
    Event("context_destroyed", LogType.DEINIT, 1, "context:hex", "destroyed context {context}"),
    Event("queue", LogType.DEVICE, 2, "queue:hex", "created queue {queue} on device {device}"),
    Event("list", LogType.DEVICE, 2, "list:hex is_immediate",
          "created {is_immediate} list {list} on device {device}"),
    Event("destroyed", LogType.DEINIT, 2, "handle:hex text", "{text} of {handle}"),

    # Physical memory and images have their handles for addresses.
    Event("allocate", _ALLOC, 1, "kind local address:hex bytes duration data",
          "allocated {bytes} B of {kind} memory at {address} on device {device} in {duration}"),
    Event("allocate_failed", LogType.ERROR, 1, "kind local bytes result data",
          "could not allocate {bytes} B of {kind} memory on device {device}: {result}"),
    Event("import", _ALLOC, 1, "kind address:hex bytes data", "imported {bytes} B at {address}"),
    Event("free", _ALLOC, 1, "address:hex is_handle", "freed {freed} at {address}"),
    Event("reserve", _ALLOC, 2, "address:hex bytes", "reserved {bytes} B at {address}"),
    Event("map", _ALLOC, 2, "address:hex bytes physical:hex offset",
          "mapped {bytes} B at {address} to physical memory {physical} + {offset}"),
    Event("release", _ALLOC, 2, "address:hex bytes text", "{text} of {bytes} B at {address}"),
    Event("pin", _ALLOC, 1, "address:hex bytes", "pinned {bytes} B of host memory at {address}"),
    Event("unpin", _ALLOC, 1, "address:hex", "unpinned host memory at {address}"),

    Event("module", _MODULE, 1, "module:hex checksum:hex bytes is_native duration",
          "built module {module} from {bytes} B of {is_native} on device {device} in {duration}"),
    Event("build_failed", _MODULE, 1, "result text", "{text} failed: {result}"),
    Event("build_log", _MODULE, 1, "text", "build log: {text}"),
    Event("kernel", _MODULE, 2, "kernel:hex module:hex text",
          "created kernel {kernel} from module {module}: {text}"),
    unlogged("group_size", "kernel size_x size_y size_z"),

    # `launch`, `execute` and `wait` come before their call, which may hang or crash, and
    # `returned` comes after it. A size of 0 is the kernel's own. `stopwatch` is an event.
    Event("launch", LogType.KERNEL, 1,
          "list:hex is_immediate kernel command x y z size_x size_y size_z stopwatch data",
          "{added} {launch} in list {list}"),
    Event("execute", LogType.SYNC, 2, "queue:hex list:hex", "submitting list {list} to {queue}"),
    unlogged("wait", "awaited handle"),
    unlogged("returned", "result"),
    # The list's commands so far signal this event, or the queue's this fence or event.
    unlogged("signals", "owner is_queue handle is_launch"),
    unlogged("reached", "awaited handle"),
    unlogged("list_emptied", "list"),
    # `captured` comes before the `returned` of a call whose commands went into a graph.
    unlogged("capture_begun", "list graph"),
    unlogged("captured", "list"),
    unlogged("capture_ended", "list graph"),
    unlogged("instantiated", "graph executable"),
    unlogged("clock", "ticks"),
    unlogged("stopwatch", "stopwatch start end"),
    unlogged("unfollowed", "text"),
    unlogged("unknown_extension", "text"),

    Event("copy", _TRANSFER, 1,
          "list:hex is_immediate bytes source:hex source_kind target:hex target_kind data",
          "{added} a copy of {bytes} B from {source_kind}{source} to {target_kind}{target} "
          "in list {list}"),
    Event("fill", _TRANSFER, 1, "list:hex is_immediate bytes target:hex target_kind data",
          "{added} a fill of {bytes} B at {target_kind}{target} in list {list}"),
    Event("image_copy", _TRANSFER, 1, "list:hex is_immediate text",
          "{added} {text} in list {list}"),

    Event("submit", LogType.SYNC, 1, "queue:hex lists duration",
          "submitted to {queue} in {duration}; lists: {lists}"),
    Event("waited", LogType.SYNC, 1, "awaited handle:hex result duration",
          "waited {duration} for {awaited} {handle}: {result}"),
    Event("barrier", LogType.SYNC, 3, "list:hex is_immediate", "{added} a barrier in list {list}"),

    Event("error", LogType.ERROR, 1, "result text", "{text} returned {result}"),
    Event("library", LogType.TOOL, 5, "start:hex end:hex bias:hex text",
          "{text} is at {start} to {end}"),
)
# fmt: on
