"""The probe's allocations as rows of the memory table."""

from collections.abc import Iterator, Mapping

import numpy as np

from gpusonde.events.last_values import LastValueMap, combine
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.sink import Sink
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.level_zero.names import result_name
from gpusonde.runtimes.memory_rows import DEVICE_HEAP, HOST_HEAP, Part, heap_columns
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks
from gpusonde.wire.level_zero import MemoryKind

_BLOCK = np.dtype(
    [("serial", "u8"), ("size", "u8"), ("device", "u2"), ("local", bool), ("is_import", bool)]
)


class Memory:
    def __init__(self, context: RunContext, stacks: Stacks) -> None:
        self._context = context
        self._stacks = stacks
        self._live = LastValueMap(np.zeros(1, _BLOCK))
        self._made: dict[str, Array] = {}
        self._freed = np.zeros(0, _BLOCK)

    def advance(self, groups: Mapping[str, Group]) -> Array:
        """Returns the size of each freed block, or 0 if it was not live."""
        changes = []
        for name in ("allocate", "import"):
            if made := groups.get(name):
                self._made[name] = self._new_blocks(made)
                is_handle = np.isin(made["kind"], (MemoryKind.PHYSICAL, MemoryKind.IMAGE))
                changes.append((made.rows, combine(made["address"], is_handle), self._made[name]))
        if freed := groups.get("free"):
            keys = combine(freed["address"], freed["is_handle"])
            changes.append((freed.rows, keys, np.zeros(len(freed), _BLOCK)))
        self._live.advance(changes)
        if freed:
            self._freed = self._live.before(freed.rows, keys)
            # A free names no device.
            freed.head["device"] = self._freed["device"]
        return self._freed["size"]

    def _new_blocks(self, made: Group) -> Array:
        blocks = np.zeros(len(made), _BLOCK)
        blocks["serial"] = np.arange(len(made)) + self._context.take_serials(len(made))
        blocks["size"], blocks["device"] = made["bytes"], made.head["device"]
        if made.event.name == "import":
            blocks["is_import"] = True
        else:
            blocks["local"] = made["local"]
        return blocks

    def parts(self, groups: Mapping[str, Group], sink: Sink) -> Iterator[Part]:
        """For the groups that `advance` last had."""
        if group := groups.get("device"):
            own = {"size": group["memory"], "heap": DEVICE_HEAP, "local": True}
            yield group, True, MemoryEvent.HEAP, own
            yield group, True, MemoryEvent.HEAP, {"size": group["host_memory"], "heap": HOST_HEAP}
        for name, event in (("allocate", MemoryEvent.ALLOCATE), ("import", MemoryEvent.IMPORT)):
            if group := groups.get(name):
                stacks = {"stack": self._stacks.numbers(group, sink)}
                yield group, True, event, _block_columns(self._made[name]) | stacks
        if group := groups.get("free"):
            is_import, columns = self._freed["is_import"], _block_columns(self._freed)
            yield group, (self._freed["serial"] != 0) & ~is_import, MemoryEvent.FREE, columns
            yield group, is_import, MemoryEvent.RELEASE, columns
        if group := groups.get("allocate_failed"):
            errors = [result_name(each).encode() for each in group["result"].tolist()]
            failure = {"size": group["bytes"], "name": np.array(errors, object)}
            failure["stack"] = self._stacks.numbers(group, sink)
            yield group, True, MemoryEvent.FAIL, failure | heap_columns(group["local"] != 0)


def _block_columns(blocks: Array) -> dict[str, Array]:
    return {"block": blocks["serial"], "size": blocks["size"], **heap_columns(blocks["local"])}
