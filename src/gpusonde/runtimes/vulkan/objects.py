"""What each handle stood for at each event. Drivers reuse handles, often at once."""

from collections.abc import Mapping
from functools import cache
from itertools import repeat

import numpy as np

from gpusonde.events.last_values import LastValueMap, combine
from gpusonde.printf.cells import Array
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.shared_serials import SharedSerials
from gpusonde.runtimes.vulkan.names import enumerant_value
from gpusonde.runtimes.vulkan.selection import OBJECTS, RESOURCES

_FACTS = np.dtype(
    [
        ("serial", "u8"),
        ("size", "u8"),
        ("format", "u8"),
        ("heap", "u1"),
        ("local", bool),
        ("is_import", bool),
    ]
)
# For each field of an event, the fact that it gives.
_FACT_FIELDS = {
    "bytes": "size",
    "size": "size",
    "format": "format",
    "heap": "heap",
    "local": "local",
}
_BINDABLE = ("memory", "buffer", "image", "structure")


@cache
def object_type(kind: str) -> int:
    return enumerant_value("VkObjectType", f"VK_OBJECT_TYPE_{OBJECTS[kind][0]}")


def object_keys(group: Group, field: str) -> Array:
    """A key for the object in this field. Handles of different types or devices may be equal."""
    kind = group.event.kinds[field]
    return combine(group[field], group.head["device"], object_type(kind))


def named_keys(group: Group) -> Array:
    return combine(group["handle"], group.head["device"], group["type"])


class Objects:
    def __init__(self, context: RunContext, shared: SharedSerials | None) -> None:
        self._context = context
        self._shared = shared
        self._facts = LastValueMap(np.zeros(1, _FACTS))
        self._names = LastValueMap(np.array([b""], object))

    def advance(self, groups: Mapping[str, Group]) -> None:
        facts, names = [], []
        serials = self._serials(groups)
        for kind, (_, _, beginnings, end) in OBJECTS.items():
            for name in (*beginnings.split(), end):
                if name not in groups:
                    continue
                group = groups[name]
                keys = object_keys(group, kind)
                facts.append((group.rows, keys, self._facts_of(group, serials.get(name))))
                names.append((group.rows, keys, np.full(len(group), b"", object)))
        if named := groups.get("name"):
            names.append((named.rows, named_keys(named), named.text))
        self._facts.advance(facts)
        self._names.advance(names)

    def _facts_of(self, group: Group, serials: Array | None) -> Array:
        """An end has no serials."""
        facts = np.zeros(len(group), _FACTS)
        if serials is None:
            return facts
        for field in _FACT_FIELDS.keys() & group.event.kinds.keys():
            facts[_FACT_FIELDS[field]] = group[field]
        facts["is_import"] = group.event.name == "import"
        facts["serial"] = serials
        return facts

    def _serials(self, groups: Mapping[str, Group]) -> dict[str, Array]:
        """By the name of each event that begins objects: their numbers in the memory table."""
        serials: dict[str, Array] = {}
        calls: list[tuple[int, tuple[str, str], tuple[int, tuple[int, int]]]] = []
        for kind, (_, _, beginnings, _) in OBJECTS.items():
            for name in filter(groups.__contains__, beginnings.split()):
                own = groups[name]
                if self._shared and kind in _BINDABLE:
                    serials[name] = np.zeros(len(own), np.int64)
                    keys = zip(own.head["device"].tolist(), own[kind].tolist(), strict=True)
                    calls += zip(own.rows.tolist(), repeat((name, kind)), enumerate(keys))
                elif kind in (*_BINDABLE, *RESOURCES):
                    serials[name] = np.arange(len(own)) + self._context.take_serials(len(own))
                else:
                    serials[name] = np.zeros(len(own), np.int64)
        # In the order of the calls, so that the numbers are the same whichever side comes first.
        for _, (name, kind), (place, (device, handle)) in sorted(calls):
            assert self._shared
            serials[name][place] = self._shared.for_events(device, object_type(kind), handle)
        return serials

    def facts(self, group: Group, field: str) -> Array:
        return self.facts_at(self._rows(group, field), object_keys(group, field))

    def names(self, group: Group, field: str) -> Array:
        return self.names_at(self._rows(group, field), object_keys(group, field))

    def facts_at(self, rows: Array, keys: Array) -> Array:
        return self._facts.before(rows, keys)

    def names_at(self, rows: Array, keys: Array) -> Array:
        return self._names.before(rows, keys)

    def _rows(self, group: Group, field: str) -> Array:
        """The rows at which to look up the object in this field."""
        _, _, beginnings, _ = OBJECTS[group.event.kinds[field]]
        if group.event.name in beginnings.split():
            # It speaks of the new object, not of the handle's last owner.
            return group.rows + 1
        return group.rows
