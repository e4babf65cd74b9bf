"""Turns groups of host events into rows of the memory table."""

from collections.abc import Iterable, Mapping

import numpy as np

from gpusonde.events.memory import MEMORY_ROW, MemoryEvent
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.records import Group

# A group, which of its events to keep, the kind of row, and the row's columns.
Part = tuple[Group, Array | bool, MemoryEvent, Mapping[str, object]]
# For a runtime that tells only whether memory is the device's or the host's.
DEVICE_HEAP, HOST_HEAP = 0, 1


def heap_columns(is_local: Array) -> dict[str, Array]:
    return {"local": is_local, "heap": np.where(is_local, DEVICE_HEAP, HOST_HEAP)}


def send_memory(parts: Iterable[Part], devices: Devices, sink: Sink) -> None:
    """Sends the rows of all the parts, in the order of their events. Unknown devices get none."""
    kept = [
        (group, wanted & (devices.numbers(group) >= 0), event, columns)
        for group, wanted, event, columns in parts
    ]
    events = [group.rows[wanted] for group, wanted, _, _ in kept]
    if not any(map(len, events)):
        return
    order = np.concatenate(events).argsort(kind="stable")
    # For each kept event, part after part, its row in the result.
    places = order.argsort()
    rows = np.zeros(len(places), MEMORY_ROW)
    rows["name"] = b""
    # Column by column, since NumPy copies whole rows slowly where they hold objects.
    for group, wanted, event, columns in kept:
        own, places = np.split(places, [wanted.sum()])
        for name, values in {"event": event, **devices.origin(group), **columns}.items():
            rows[name][own] = values[wanted] if isinstance(values, np.ndarray) else values
    sink.memory(rows)
