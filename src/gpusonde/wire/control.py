"""Messages on the control socket: a `Header`, the kind's structure, then any trailing bytes."""

import ctypes
from enum import IntEnum

PROTOCOL_VERSION = 13
# Names an abstract Unix socket, which leaves nothing behind when its owner is killed. Where runs
# are nested it names one for each, the innermost first, and a probe takes the first that answers.
SOCKET_VARIABLE = "GPUSONDE_SOCKET"
SOCKET_SEPARATOR = ":"
MAX_EVENT_KINDS = 128

_U8 = ctypes.c_uint8
_U32 = ctypes.c_uint32
_U64 = ctypes.c_uint64


class Message(IntEnum):
    HELLO = 1  # Hello; answered by Settings
    DEVICE = 2  # DeviceKey, then the device's name
    NOTICE = 3  # Notice
    RING = 4  # RingInfo, with the descriptor to map
    RING_CLOSED = 5  # DeviceKey
    EVENT_RING = 6  # only the descriptor to map
    SHADER = 7  # ShaderKey, then SPIR-V
    SHADER_NAME = 8  # ShaderKey, then its debug name
    SHADER_GONE = 9  # ShaderKey
    INSTRUMENT = 10  # InstrumentRequest; answered by Instrumented and SPIR-V, or by nothing
    WAKE = 11  # a ring needs reading now
    FLUSH = 12  # answered once all that the rings hold has been written out
    REPLY = 13
    RECORD = 14  # in a form that the sender's runtime defines
    KERNEL_PART = 15  # KernelPart, then the entry point's name
    KERNEL = 16  # KernelKey, after its last part
    KERNEL_NAME = 17  # KernelKey, then its debug name
    IS_KERNEL_WANTED = 18  # KernelKey; answered by one byte
    CATCH_UP = 19  # answered once the messages before it have been handled
    KERNEL_CONSTANT = 20  # KernelConstant, then its bytes; for the last KERNEL_PART
    CAPABILITY = 21  # DeviceKey, then the name of something that the device's shaders may use
    # ReplaceRequest, then for each stage an OfferedStage, its entry point's name and each
    # OfferedConstant. Answered, for each stage that is replaced, by a ReplacedStage, SPIR-V, and
    # that SPIR-V without its prints.
    REPLACE = 22
    STAND_IN = 23  # StandIn
    LIMIT = 24  # DeviceLimit, then its name
    APPLICATION = 25  # Application, then its name and its engine's
    CALLS = 26  # see vulkan_calls.py
    DESCRIPTOR_TABLE = 27  # TableRequest; answered by the table, or by nothing
    FOOTPRINTS = 28  # FootprintsHead, then those of its batch
    DESCRIPTOR_READS = 29  # ReadsRequest; answered by each MemoryRead
    ENVIRONMENT = 30  # InstanceKey, then each NAME=VALUE with a zero after it
    IDENTITY = 31  # DeviceIdentity, then the device's name, a zero and the driver's
    PLAN_SNAPSHOT = 32  # PlanRequest; answered by a SnapshotPlan and its lists, or by nothing
    SNAPSHOT = 33  # SnapshotKey, with the descriptor to map
    SNAPSHOT_GONE = 34  # SnapshotKey
    ARM_SNAPSHOTS = 35  # ArmRequest; answered by an Arming
    # These two come from the collector of an inner run, in place of HELLO.
    PROCESS_TAKEN = 40  # ProcessKey; answered by nothing
    ASK_OUTER_RUN = 41  # ProcessKey; answered by OuterRunState


class RuntimeId(IntEnum):
    VULKAN = 0
    OPENMP = 1
    IREE = 2
    LEVEL_ZERO = 3


# The names of the runtimes in the log.
COMPONENTS = ("vulkan", "omptarget", "level_zero", "iree", "firmware")


class Sharing(IntEnum):
    """The ways to let both the device and the collector reach a ring, in order of preference."""

    IMPORT = 0
    DMA_BUF = 1
    OPAQUE_FD = 2
    COPY = 3


class Problem(IntEnum):
    """What a probe could not do. The collector supplies the words."""

    NONE = 0
    INSTANCE_FAILED = 1
    DEVICE_FAILED = 2
    NO_BUFFER_ADDRESS = 3
    EXT_BUFFER_ADDRESS = 4
    DEVICE_GROUP = 5
    UNKNOWN_STRUCTURE = 6
    FEATURES_REFUSED = 7
    NO_RING = 8
    STAGE_CANNOT_STORE = 9
    DRIVER_REFUSED_SHADER = 10
    MODULE_IDENTIFIER = 11
    SHADER_BINARY = 12
    PIPELINE_BINARY = 13
    PIPELINE_CAPTURED = 14
    NO_EVENT_RING = 15
    NO_DEVICE_SCOPE = 16
    NO_TARGET_CALLBACKS = 17
    THREAD_SANITIZER = 18
    PROTECTED_QUEUE = 19
    DEVICE_LOST = 20
    PIPELINE_FAILED = 21
    SUBMIT_FAILED = 22
    UNKNOWN_PIPELINE = 23
    OUT_OF_MEMORY = 24
    NAMED_TOO_LATE = 25
    TOO_MANY_SITES = 26
    NO_TRACING_LAYER = 27
    REPLACEMENT_FAILED = 28
    NO_CODE_TO_REPLACE = 29
    NO_WORKSPACE = 30
    TOO_MANY_BUFFERS = 31
    NOT_FILLED = 36
    NO_FOOTPRINTS = 40
    NO_STAMPS = 41
    NO_SUBGROUP_SIZE = 48


class Header(ctypes.Structure):
    _fields_ = (("kind", _U32), ("size", _U32))


class Hello(ctypes.Structure):
    _fields_ = (("version", _U32), ("runtime", _U32))


class Settings(ctypes.Structure):
    """What the collector asks of a probe. Each byte is a switch."""

    _fields_ = (
        ("ring_slots", _U32),
        ("ring_slots_without_printf", _U32),
        ("first_sharing", _U32),
        ("first_launch", _U32),
        ("last_launch", _U32),
        ("first_frame", _U32),
        ("last_frame", _U32),
        ("connected", _U8),
        ("is_ring_size_given", _U8),
        ("launches", _U8),
        ("numbers", _U8),
        ("selects_kernels", _U8),
        ("launch_stacks", _U8),
        ("messages", _U8),
        ("shares_memory", _U8),
        ("cuts", _U8),
        ("subgroup_size", _U8),  # or 0 for the usual one
        ("tells_shapes", _U8),
        ("instrument_every_shader", _U8),
        ("replaces", _U8),
        ("lists_buffers", _U8),
        ("bindings", _U8),
        ("guards_descriptors", _U8),
        ("has_tables", _U8),
        ("watches_memory", _U8),
        ("hazards", _U8),
        ("stamps", _U8),
        ("digests", _U8),
        ("follows_workgroups", _U8),
        ("fills_memory", _U8),
        ("sync", _U8),
        ("timing", _U8),
        ("stacks", _U8),
        ("callers", _U8),
        ("durations", _U8),
        ("budgets", _U8),
        ("any_event", _U8),
        ("events", _U8 * MAX_EVENT_KINDS),
    )


class ProcessKey(ctypes.Structure):
    _fields_ = (("process", _U32),)


class OuterRunState(ctypes.Structure):
    """Whether it records anything just now, and whether it has a device of that process."""

    _fields_ = (("is_recording", _U8), ("has_device", _U8))


class Application(ctypes.Structure):
    _fields_ = (("name_size", _U32), ("can_name_objects", _U32))


class DeviceKey(ctypes.Structure):
    _fields_ = (("device", _U32),)


class InstanceKey(ctypes.Structure):
    _fields_ = (("instance", _U64),)


class DeviceIdentity(ctypes.Structure):
    _fields_ = (
        ("instance", _U64),
        ("device", _U32),
        ("vendor_id", _U32),
        ("device_id", _U32),
        ("driver_id", _U32),
        ("driver_version", _U32),
        ("is_cpu", _U32),
        ("device_uuid", _U8 * 16),
        ("driver_uuid", _U8 * 16),
        ("compiler_uuid", _U8 * 16),
    )


class Notice(ctypes.Structure):
    _fields_ = (("problem", _U32), ("device", _U32), ("detail", ctypes.c_int64))


class RingInfo(ctypes.Structure):
    """The descriptor holds the counters and then the slots.

    `counters_address` is where shaders count, which may be in the device's own memory instead.
    """

    _fields_ = (
        ("device", _U32),
        ("sharing", _U32),
        ("counters_address", _U64),
        ("slots_address", _U64),
        ("slots", _U32),
        ("counters_size", _U32),
    )


class ShaderKey(ctypes.Structure):
    _fields_ = (("shader", _U64),)


class KernelKey(ctypes.Structure):
    _fields_ = (("kernel", _U32),)


class KernelPart(ctypes.Structure):
    """A stage, or else a kernel that this one links as a library."""

    _fields_ = (
        ("shader", _U64),
        ("kernel", _U32),
        ("stage", _U32),
        ("library", _U32),
        ("device", _U32),
    )


class KernelConstant(ctypes.Structure):
    _fields_ = (("kernel", _U32), ("constant", _U32))


class InstrumentRequest(ctypes.Structure):
    _fields_ = (
        ("shader", _U64),
        ("device", _U64),
        ("bank", _U32),  # of launch words
        ("may_come_again", _U32),  # for another bank, even once its module is gone
    )


class ReplaceRequest(ctypes.Structure):
    _fields_ = (("device", _U32), ("obstacle", _U32))


class OfferedStage(ctypes.Structure):
    _fields_ = (("shader", _U64), ("stage", _U32), ("entry_size", _U32), ("constant_count", _U64))


class OfferedConstant(ctypes.Structure):
    _fields_ = (("constant", _U64), ("bits", _U64))


class DeviceLimit(ctypes.Structure):
    _fields_ = (("device", _U64), ("value", ctypes.c_int64))


class ReplacedStage(ctypes.Structure):
    _fields_ = (("place", _U32), ("size", _U32), ("plain_size", _U32))


class StandIn(ctypes.Structure):
    _fields_ = (("shader", _U64), ("original", _U64))


class Instrumented(ctypes.Structure):
    _fields_ = (("site_count", _U32), ("digest_targets", _U32))
