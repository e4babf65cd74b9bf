"""C declarations of what gpusonde.wire defines."""

import ctypes
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

from gpusonde.wire import (
    control,
    descriptor_tables,
    device_memory,
    digests,
    events,
    level_zero,
    openmp,
    ring,
    snapshots,
    unwritten,
    vulkan_calls,
    workspace,
)
from gpusonde.wire.events import BYTES_FIELD, TEXT_FIELD, Event

_PREFIXES = {
    control.Message: "MESSAGE",
    control.Sharing: "SHARING",
    control.Problem: "PROBLEM",
    control.RuntimeId: "RUNTIME",
    vulkan_calls.Point: "POINT",
    vulkan_calls.Recorded: "RECORDED",
    snapshots.SnapshotStage: "SNAPSHOT",
    snapshots.Drain: "DRAIN",
    snapshots.Arming: "ARMING",
    openmp.Allocation: "ALLOCATION",
    level_zero.Obstacle: "OBSTACLE",
    level_zero.MemoryKind: "MEMORY",
    level_zero.LaunchCommand: "COMMAND",
    level_zero.Awaited: "AWAITED",
}


def wire_header() -> Iterator[str]:
    yield "#pragma once\n#include <stdint.h>"
    for name in ("THRESHOLD_VARIABLE", "DEFAULT_THRESHOLD", "Allocation"):
        yield from _declare(name, getattr(openmp, name))
    enums = ("MemoryKind", "LaunchCommand", "Awaited", "Obstacle")
    for name in (*enums, "LOADER", "TRACING_LAYER", "TRACING_VARIABLE", "TEXEL_BITS"):
        yield from _declare(name, getattr(level_zero, name))
    of_checks = (workspace, digests, descriptor_tables, device_memory, unwritten)
    for module in (control, ring, *of_checks, snapshots, events, vulkan_calls):
        for name, value in vars(module).items():
            if not name.startswith("_") and value is not control.COMPONENTS:
                yield from _declare(name, value)


def _declare(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, int):
        yield f"#define {name} {value}u"
    elif isinstance(value, str):
        yield f'#define {name} "{value}"'
    elif isinstance(value, tuple):
        yield f"#define {name} {{{', '.join(f'{each}u' for each in value)}}}"
    elif isinstance(value, type) and issubclass(value, IntEnum) and value in _PREFIXES:
        members = ", ".join(f"{_PREFIXES[value]}_{each.name} = {each.value}" for each in value)
        yield f"typedef enum {{ {members} }} {name};"
    elif isinstance(value, type) and issubclass(value, ctypes.Structure):
        fields = " ".join(_field(each[0], each[1]) for each in value._fields_)
        yield f"typedef struct {{ {fields} }} {name};"
        yield f'_Static_assert(sizeof({name}) == {ctypes.sizeof(value)}, "{name}");'


def _field(name: str, kind: Any) -> str:
    if issubclass(kind, ctypes.Array):
        return _field(f"{name}[{kind._length_}]", kind._type_)
    if issubclass(kind, ctypes.Structure):
        return f"{kind.__name__} {name};"
    return f"{'int' if kind(-1).value < 0 else 'uint'}{ctypes.sizeof(kind) * 8}_t {name};"


def events_header(table: Sequence[Event]) -> Iterator[str]:
    yield '#pragma once\n#include "common/events.h"'
    yield f"enum {{ {', '.join(f'EVENT_{each.name.upper()}' for each in table)} }};"
    yield f'_Static_assert({len(table)} <= MAX_EVENT_KINDS, "too many kinds of event");'
    for event in table:
        number = f"EVENT_{event.name.upper()}"
        parameters = ["uint32_t device", *(f"uint64_t {name}" for name in event.numbers)]
        trailing = "NULL, 0"
        if TEXT_FIELD in event.kinds:
            parameters.append("const char *text")
            trailing = "text, event_text_size(text)"
        elif BYTES_FIELD in event.kinds:
            parameters += ["const void *data", "size_t data_size"]
            trailing = "data, data_size"
        fields = f"(const uint64_t[]){{{', '.join(event.numbers) or 0}}}, {len(event.numbers)}"
        yield f"static inline void emit_{event.name}({', '.join(parameters)}) {{"
        yield f"    if (settings.events[{number}])"
        yield f"        event_write({number}, device, {fields}, {trailing});\n}}"


def calls_header() -> Iterator[str]:
    yield '#pragma once\n#include "common/connection.h"\n#include "vulkan/core/calls.h"'
    for kind, (name, fields) in enumerate(vulkan_calls.CALLS.items()):
        numbers = fields.removesuffix(BYTES_FIELD).split()
        parameters, size, data = ["CallLog *log", *(f"uint64_t {e}" for e in numbers)], "0", "NULL"
        if fields.endswith(BYTES_FIELD):
            parameters += ["const void *data", "size_t data_size"]
            size, data = "data_size", "data"
        call = f"(ForwardedCall){{{kind}, {size}, {{{', '.join(numbers) or 0}}}}}"
        yield f"static inline void call_{name}({', '.join(parameters)}) {{"
        yield f"    if (settings.bindings)\n        calls_add(log, {call}, {data});\n}}"
