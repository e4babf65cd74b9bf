"""How the OpenMP runtime finds the probe, and the probe's events."""

from enum import IntEnum

from gpusonde.wire.events import Event, LogType

LIBRARY = "libgpusonde_openmp.so"
# The plugins' memory manager keeps freed blocks up to this size. 0 turns it off.
THRESHOLD_VARIABLE = "LIBOMPTARGET_MEMORY_MANAGER_THRESHOLD"
DEFAULT_THRESHOLD = 8192
# In `duration`: the work was not waited for, or its time cannot be told from another's.
NO_DURATION = (1 << 64) - 1


class Allocation(IntEnum):
    DEVICE = 0
    HOST = 1
    RUNTIME = 2  # on the device, but the runtime's own


_ALLOC, _KERNEL, _TRANSFER = LogType.ALLOC, LogType.KERNEL, LogType.DATA_TRANSFER
_COPY = "caller address:hex bytes host:hex duration"

# fmt: off
EVENTS = (
    Event("device", LogType.INIT, 1, "cached text", "device {device} started: {text}"),
    Event("device_ended", LogType.DEINIT, 1, "", "device {device} ended"),
    Event("image", LogType.MODULE, 1, "image:hex bytes",
          "loaded image {image} of {bytes} B on device {device}"),

    Event("allocate", _ALLOC, 1, _COPY + " kind",
          "allocated {bytes} B{kind} at {address} on device {device} in {duration}, {caller}"),
    Event("allocate_failed", LogType.ERROR, 1, "caller bytes kind",
          "could not allocate {bytes} B{kind} on device {device}, {caller}"),
    Event("free", _ALLOC, 1, "caller address:hex",
          "freed {bytes} B at {address} on device {device}, {caller}"),
    Event("associate", _ALLOC, 1, "caller address:hex bytes host:hex",
          "associated {bytes} B at host {host} with {address} on device {device}, {caller}"),
    Event("disassociate", _ALLOC, 1, "caller host:hex",
          "disassociated host {host} from device {device}, {caller}"),

    Event("to_device", _TRANSFER, 1, _COPY,
          "copied {bytes} B from host {host} to device {device} in {duration}, {caller}"),
    Event("from_device", _TRANSFER, 1, _COPY,
          "copied {bytes} B from device {device} to host {host}{time_back}, {caller}"),
    Event("between_devices", _TRANSFER, 1, "caller other bytes duration",
          "copied {bytes} B from device {device} to device {other} in {duration}, {caller}"),

    # If it was `enqueued`, this comes at its construct's end, and the duration runs until then.
    Event("kernel", _KERNEL, 1, "caller teams launch enqueued duration",
          "{outcome} {caller} on device {device} with {teams}{kernel_time}"),
    Event("launch", _KERNEL, 2, "caller teams launch traced",
          "launching {caller} on device {device} with {teams}"),
    Event("kernel_traced", _KERNEL, 2, "launch start elapsed:duration",
          "launch {launch} took {elapsed} by the trace of device {device}"),
    Event("region", LogType.INTERFACE, 2, "caller construct duration",
          "{construct} on device {device} took {duration}, {caller}"),

    Event("library", LogType.TOOL, 5, "start:hex end:hex bias:hex text",
          "{text} is at {start} to {end}"),
)
# fmt: on
