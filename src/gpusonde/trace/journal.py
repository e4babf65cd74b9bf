"""What the tables refer to by number, and the run's notices: one JSON object to a line."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, TypeVar

from gpusonde.events.notices import Notice, Weight
from gpusonde.events.origins import Address, Detail, Device, Limit, ShaderInfo, Stack
from gpusonde.passes.sites import Site
from gpusonde.printf.types import Scalar, ValueType

_Entry = TypeVar("_Entry", Site, Device, ShaderInfo)
# A function, a file and a line. Any of them may be empty.
Place = tuple[str, str, int]


def journal_line(
    entry: Site | Device | ShaderInfo | Stack | Notice | tuple[Address, Sequence[Place]],
) -> bytes:
    if isinstance(entry, Site | Device | ShaderInfo):
        kind, value = type(entry).__name__.lower().removesuffix("info"), asdict(entry)
    elif isinstance(entry, Stack | Notice):
        kind, value = type(entry).__name__.lower(), entry._asdict()
    else:
        kind, value = "symbol", {"address": entry[0], "places": entry[1]}
    return json.dumps({kind: value}).encode() + b"\n"


@dataclass
class Journal:
    sites: list[Site] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    shaders: dict[str, ShaderInfo] = field(default_factory=dict)
    stacks: dict[int, list[Address]] = field(default_factory=dict)
    symbols: dict[Address, list[Place]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    def read(self, data: bytes) -> None:
        """A last line with no end was cut short by a kill. Later kinds of line are ignored."""
        for line in data.split(b"\n")[:-1]:
            ((kind, value),) = json.loads(line).items()
            self._add(kind, value)

    def _add(self, kind: str, value: dict[str, Any]) -> None:
        if kind == "site":
            arguments = value["arguments"]
            value["arguments"] = tuple(
                ValueType(Scalar(a), int(b), str(c)) for a, b, c in arguments
            )
            self.sites.append(_build(Site, value))
        elif kind == "device":
            value["detail"] = Detail(value.get("detail", Device.detail))
            for key in value.keys() & {"largest_allocation", "most_allocations", "largest_cached"}:
                value[key] = Limit(str(value[key][0]), int(value[key][1]))
            self.devices.append(_build(Device, value))
        elif kind == "shader":
            if value["name"] or value["id"] not in self.shaders:
                self.shaders[value["id"]] = _build(ShaderInfo, value)
        elif kind == "stack":
            self.stacks[value["number"]] = [Address(*each) for each in value["addresses"]]
        elif kind == "symbol":
            self.symbols[Address(*value["address"])] = [tuple(each) for each in value["places"]]
        elif kind == "notice":
            self.notices.append(Notice(Weight(value["weight"]), value["text"], value["finding"]))

    def places(self, stack: int) -> list[Place]:
        """Innermost first. Code that no symbol names is shown as its library and offset."""
        return [
            (function or str(address), file, line)
            for address in self.stacks.get(stack, ())
            for function, file, line in self.symbols.get(address, [("", "", 0)])
        ]


def _build(kind: type[_Entry], value: dict[str, Any]) -> _Entry:
    """Leaves out fields that a later release has added."""
    known = {each.name: each.type for each in fields(kind) if each.name in value}
    for name, wanted in known.items():
        if wanted in (int, str) and type(value[name]) is not wanted:
            raise ValueError(f"a {name} has the wrong type")
    return kind(**{name: value[name] for name in known})
