"""The part that runs in the program: it reads IREE's counters and tensors, and sends them on."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np

from gpusonde.runtimes.connection import AdapterConnection
from gpusonde.wire.control import SOCKET_VARIABLE, DeviceKey, Message, RuntimeId
from gpusonde.wire.iree import WIDEST_ROW, pack

_TOTALS = ("peak", "allocated", "freed")
# One message may not take more than its header can count, nor the collector much memory.
_PIECE_ELEMENTS = 1 << 20

# Kept until exit, since a device's counters outlive the modules on it.
_devices: list[Any] = []
# By process, since a forked child may inherit a lock that is held.
_locks: dict[int, threading.Lock] = {}


class _Reporter:
    def __init__(self) -> None:
        self.connection = AdapterConnection(RuntimeId.IREE)
        self.used: set[int] = set()
        self.launch_numbers = count(1)
        # Held from reading the counters to sending them, so that the last ones sent are the latest.
        self.lock = threading.RLock()

    def send(self, kind: str, key: int, data: bytes = b"", **fields: object) -> None:
        with self.lock:
            if key not in self.used:
                self.used.add(key)
                self.connection.send(Message.DEVICE, bytes(DeviceKey(key)))
                self.send("device", key, name=repr(_devices[key]))
            who = {"key": key, "time_ns": time.time_ns(), "thread": threading.get_native_id()}
            self.connection.ask(Message.RECORD, pack(kind, data, **who, **fields))


_reporters: dict[tuple[int, str | None], _Reporter] = {}


def _reporter() -> _Reporter:
    with _lock():
        key = os.getpid(), os.environ.get(SOCKET_VARIABLE)
        if key not in _reporters:
            _reporters[key] = _Reporter()
        return _reporters[key]


def _lock() -> threading.Lock:
    return _locks.setdefault(os.getpid(), threading.Lock())


def is_observed() -> bool:
    return _reporter().connection.is_open


def add_device(device: Any) -> int:
    """Returns the device's key, and keeps the device until exit."""
    with _lock():
        if not _devices:
            atexit.register(_report_and_release)
        if not any(each is device for each in _devices):
            _devices.append(device)
        return next(key for key, each in enumerate(_devices) if each is device)


def _report_and_release() -> None:
    report_all_totals()
    # IREE's bindings complain of any object that is still alive when Python ends.
    _devices.clear()
    for reporter in _reporters.values():
        reporter.connection.close()


def report_all_totals() -> None:
    """Sends the totals of each device, but not of those that a forked child only inherited."""
    if not _devices:
        return
    for key in sorted(_reporter().used):
        report_totals(key)


def _is_vulkan(key: int) -> bool:
    return key < len(_devices) and repr(_devices[key]) == "vulkan"


def report_totals(key: int) -> None:
    # On Vulkan IREE's counters are wrong, and the layer has the true ones.
    if key < len(_devices) and not _is_vulkan(key) and is_observed():
        with _reporter().lock:
            rows = []
            if counters := _devices[key].allocator.statistics:
                for row in ("host", "device"):
                    rows.append([counters[f"{row}_bytes_{each}"] for each in _TOTALS])
            _reporter().send("totals", key, rows=rows)


def invoke(key: int, model: str, name: str, call: Callable[[], Any]) -> Any:
    report_totals(key)
    # On Vulkan the launches are the dispatches, which the layer sees.
    launch = 0 if _is_vulkan(key) else next(_reporter().launch_numbers)
    facts = {"model": model, "name": name, "launch": launch, "start": time.time_ns()}
    start, error = time.perf_counter_ns(), ""
    try:
        return call()
    except Exception as raised:
        error = str(raised)
        raise
    finally:
        duration = time.perf_counter_ns() - start
        if is_observed():
            _reporter().send("invocation", key, b"", duration=duration, error=error, **facts)
        report_totals(key)


def report_tensors(key: int, name: str, views: Sequence[Any]) -> None:
    """IREE calls this for each flow.tensor.trace. It must not hold any of IREE's objects."""
    from iree.runtime import HalElementType

    for operand, view in enumerate(views):
        shape, where = list(view.shape), {"name": name, "operand": operand}
        try:
            dtype = HalElementType.map_to_dtype(view.element_type)
            values = view.map().asarray(shape, dtype).ravel()
        except (ValueError, TypeError, RuntimeError) as error:
            _reporter().send("unreadable", key, b"", error=str(error), **where)
            continue
        row = _row_length(shape)
        step = _PIECE_ELEMENTS // row * row
        for first in range(0, max(len(values), 1), step):
            piece = _storable(values[first : first + step])
            facts = {"shape": shape, "type": dtype.name, "stored": piece.dtype.name}
            _reporter().send("tensor", key, piece.tobytes(), row=row, first=first, **facts, **where)


def _row_length(shape: Sequence[int]) -> int:
    """How many elements go in one message: all, or an equal part of the last dimension."""
    size = int(np.prod(shape))
    if size <= WIDEST_ROW:
        return max(size, 1)
    return max(each for each in range(1, WIDEST_ROW + 1) if shape[-1] % each == 0)


def _storable(values: Any) -> Any:
    """The values in a type that a message can hold.

    A float32 holds bfloat16 and the 8-bit floats exactly. A complex number becomes a pair.
    """
    if values.dtype.kind == "c":
        return values.view(values.real.dtype)
    return values if values.dtype.isbuiltin == 1 else values.astype(np.float32)
