"""A snapshot is a block of memory that a dispatch's resources are copied to, before and after it.

The layer asks for a plan when a dispatch is recorded, since only then can it add commands. A launch
gets its number later, so at each submit the collector arms the snapshots of the launches it wants.
"""

import ctypes
from enum import IntEnum

_U32 = ctypes.c_uint32
_U64 = ctypes.c_uint64

# The copies begin here, after the `SnapshotWords`. Every size of a texel divides it.
SNAPSHOT_ALIGNMENT = 768


class SnapshotStage(IntEnum):
    EMPTY = 0
    HAS_INPUTS = 1
    HAS_OUTPUTS = 2


class Drain(IntEnum):
    """Whether the queue has finished all that was submitted to it before."""

    UNTRIED = 0
    DONE = 1
    FAILED = 2


class Arming(IntEnum):
    """The answer to an `ArmRequest`, in one byte."""

    GO_ON = 0
    DRAIN_FIRST = 1  # and then ask again
    FINISHED = 2  # no later launch is wanted


class SnapshotWords(ctypes.Structure):
    """The collector clears `stage` when it arms the snapshot, and the device raises it."""

    _fields_ = (("stage", _U32), ("spare", _U32))


class PlanRequest(ctypes.Structure):
    """About the last launch of a command buffer.

    Its number will be `lowest` if that is the next to be submitted, and `highest` if all that has
    been recorded so far goes first.
    """

    _fields_ = (
        ("commands", _U64),
        ("lowest", _U64),
        ("highest", _U64),
        ("indirect_buffer", _U64),
        ("indirect_offset", _U64),
        ("device", _U32),
        ("groups", _U32 * 3),
        ("base_group", _U32 * 3),
        ("runs_once", _U32),
        ("is_simultaneous", _U32),
        ("is_in_pass", _U32),
        ("is_conditional", _U32),
        ("can_draw", _U32),  # its queue family
    )


class SnapshotPlan(ctypes.Structure):
    """Its copies follow, then its transitions, and then the handles of the objects that it holds.

    The program may destroy those while its command buffer lives, since no shader need use them.
    """

    _fields_ = (
        ("size", _U64),
        ("snapshot", _U32),
        ("copies", _U32),
        ("transitions", _U32),
        ("held", _U32),
    )


class SnapshotCopy(ctypes.Structure):
    """From a buffer, or from whole layers of one level of an image if it has an aspect."""

    _fields_ = (
        ("source", _U64),
        ("source_offset", _U64),
        ("size", _U64),
        ("target_offset", _U64),
        *((name, _U32) for name in ("aspect", "level", "layer", "layers", "is_general")),
        *((name, _U32) for name in ("width", "height", "depth")),
        ("stage", _U64),  # the one that it is a part of
    )


class SnapshotTransition(ctypes.Structure):
    """Layers that must leave their layout to be copied."""

    _fields_ = (
        ("image", _U64),
        *((name, _U32) for name in ("aspects", "level", "layer", "layers")),
        ("layout", _U64),
    )


class SnapshotKey(ctypes.Structure):
    """`failure` is a VkResult, or a `Problem` if it is positive. Then no descriptor comes."""

    _fields_ = (("snapshot", _U32), ("failure", ctypes.c_int32))


class ArmRequest(ctypes.Structure):
    """About the batch whose calls came last."""

    _fields_ = (("queue", _U64), ("submit", _U64), ("device", _U32), ("drain", _U32))


class SamplerFacts(ctypes.Structure):
    _fields_ = (
        *((name, _U32) for name in ("mag_filter", "min_filter", "mipmap_mode")),
        ("address_modes", _U32 * 3),
        *((name, _U32) for name in ("compares", "compare_op", "border", "is_unnormalised")),
        *((name, _U32) for name in ("reduction", "is_extended")),
        # The bits of floats: the bias, the anisotropy or 0, and the least and greatest level.
        ("floats", _U32 * 4),
    )
