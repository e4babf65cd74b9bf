"""What the tables refer to by number, and the run's coverage and notices: a JSON object a line."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from gpusonde.events.coverage import (
    Coverage,
    CoverageEntry,
    Followed,
    OutOfScope,
    Plan,
    Proof,
    Tested,
    Use,
)
from gpusonde.events.notices import Code, Missed, Notice, Weight
from gpusonde.events.origins import Address, Device, Kernel, Place, ShaderInfo, Shape, Stack
from gpusonde.events.site_kinds import kind_named
from gpusonde.events.sites import Site
from gpusonde.events.suppressions import Suppressed
from gpusonde.events.targets import ELEMENTS
from gpusonde.text import one_line
from gpusonde.trace import first_release
from gpusonde.wire.iree import WIDEST_ROW

_Entry = TypeVar("_Entry")
# Of a row of a complex tensor.
_MOST_COMPONENTS = 2 * WIDEST_ROW
# The interpreter's own functions, and the code of it that has no name.
_INTERPRETER = re.compile(r"_?Py[A-Za-z]*_|cfunction_|method_vectorcall|(lib)?python[0-9.]*[.+]")
# JSON's escapes for a backslash, for a pair of surrogates, and for one alone.
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(?P<lone>\\ud[89a-f]..)", re.IGNORECASE)


class Symbol(NamedTuple):
    address: Address
    places: Sequence[Place]


JournalEntry = Site | Device | Kernel | ShaderInfo | Shape | Stack | Symbol | Notice | CoverageEntry
_COVERAGE_KINDS: dict[str, type[CoverageEntry]] = {
    "plan": Plan,
    "use": Use,
    "tested": Tested,
    "out_of_scope": OutOfScope,
    "followed": Followed,
    "proof": Proof,
    "suppressed": Suppressed,
}
_KIND_NAMES: dict[type, str] = {
    Site: "site",
    Device: "device",
    Kernel: "kernel",
    ShaderInfo: "shader",
    Shape: "shape",
    Stack: "stack",
    Symbol: "symbol",
    Notice: "notice",
    **{kind: name for name, kind in _COVERAGE_KINDS.items()},
}


@dataclass
class _StoredNotice:
    """It carries its row of the table, so it means the same to a release that has another."""

    weight: Weight
    text: str
    finding: str
    code: str = first_release.TEXT_ONLY
    fields: dict[str, Any] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)
    explains_silence: bool = False


@dataclass
class _SharedFields:
    """The fields of a notice that code may rely on."""

    process: int | None = None
    shader: str | None = None
    count: int | None = None
    site: int | None = None
    file: str = ""
    line: int = 0
    checks: list[str] = field(default_factory=list)


def journal_line(entry: JournalEntry) -> bytes:
    if isinstance(entry, Site):
        value = asdict(entry) | {"kind": entry.kind.name}
    elif isinstance(entry, Notice):
        value = asdict(_stored_notice(entry))
    elif isinstance(entry, Stack | Symbol):
        value = entry._asdict()
    elif isinstance(entry, ShaderInfo):
        value = asdict(entry)
        del value["code"]
    else:
        value = asdict(entry)
    return json.dumps({_KIND_NAMES[type(entry)]: value}).encode() + b"\n"


def _stored_notice(notice: Notice) -> _StoredNotice:
    code = notice.code
    return _StoredNotice(
        code.weight,
        notice.text,
        notice.checks[0] if code.weight is Weight.FINDING else "",
        code.name,
        dict(notice.fields),
        [each.value for each in code.misses],
        code.explains_silence,
    )


def _loaded_notice(stored: _StoredNotice) -> Notice:
    _checked(stored.fields, _SharedFields)
    misses = tuple(each for each in Missed if each.value in stored.misses)
    if len(misses) < len(set(stored.misses)):
        # A later release missed something that this one has no name for.
        misses = tuple(Missed)
    code = Code(
        stored.code,
        stored.weight,
        lambda **_: stored.text,
        misses,
        explains_silence=stored.explains_silence,
    )
    if stored.finding:
        return Notice(code, stored.fields | {"checks": [stored.finding]})
    return Notice(code, stored.fields)


@dataclass
class Journal:
    sites: list[Site] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    shaders: dict[str, ShaderInfo] = field(default_factory=dict)
    kernels: dict[int, Kernel] = field(default_factory=dict)
    stacks: dict[int, list[Address]] = field(default_factory=dict)
    python_frames: dict[int, list[Place]] = field(default_factory=dict)
    shapes: dict[int, Shape] = field(default_factory=dict)
    symbols: dict[Address, list[Place]] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)

    def read(self, data: bytes) -> None:
        """A last line with no end was cut short by a kill. Later kinds of line are ignored."""
        for line in data.split(b"\n")[:-1]:
            ((kind, value),) = json.loads(_without_lone_surrogates(line.decode())).items()
            self._add(kind, value)
        if self.coverage.plan is None:
            self.notices = [first_release.with_meaning(each, self.sites) for each in self.notices]
            self.coverage.uses = first_release.uses_of(self.devices)

    def _add(self, kind: str, value: dict[str, Any]) -> None:
        if kind == "site":
            site = _checked(
                value | {"kind": kind_named(one_line(_checked(value["kind"], str)))}, Site
            )
            self.sites.append(site)
            for number in (site.line, *(site.binding or ())):
                _require_word(number)
            if not all(0 < each.components <= _MOST_COMPONENTS for each in site.arguments):
                raise ValueError("an argument has an impossible number of components")
            if site.target and site.target.type not in ELEMENTS:
                raise ValueError("a target has an unknown type of element")
        elif kind == "device":
            device = _checked(value, Device)
            self.devices.append(replace(device, component=one_line(device.component)))
        elif kind == "shader":
            shader = _checked(value, ShaderInfo)
            if shader.name or shader.id not in self.shaders:
                self.shaders[shader.id] = shader
        elif kind == "kernel":
            kernel = _checked(value, Kernel)
            self.kernels[kernel.number] = _with_checked_members(kernel)
        elif kind == "stack":
            _require_word(value["number"])
            self.stacks[value["number"]] = _checked(value["addresses"], list[Address])
            self.python_frames[value["number"]] = _checked_places(value.get("python", []))
        elif kind == "shape":
            shape = _checked(value, Shape)
            self.shapes[shape.number] = shape
            for number in (shape.width, shape.height, shape.depth, shape.levels, shape.layers):
                _require_word(number)
        elif kind == "symbol":
            self.symbols[_checked(value["address"], Address)] = _checked_places(value["places"])
        elif kind == "notice":
            self.notices.append(_loaded_notice(_checked(value, _StoredNotice)))
        elif kind == "plan" and "invocation_filters" not in value:
            self.coverage.add(first_release.with_later_fields(_checked(value, Plan)))
        elif kind in _COVERAGE_KINDS:
            self.coverage.add(_checked(value, _COVERAGE_KINDS[kind]))

    def places(self, stack: int) -> list[Place]:
        """Innermost first. Code that no symbol names is shown as its library and offset.

        Python's frames stand in for those of its interpreter.
        """
        native = [
            (function or str(address), file, line)
            for address in self.stacks.get(stack, ())
            for function, file, line in self.symbols.get(address, [("", "", 0)])
        ]
        if python := self.python_frames.get(stack):
            return [*takewhile(lambda place: not _INTERPRETER.match(place[0]), native), *python]
        return native


def addresses_to_symbolise(stack: Stack) -> list[Address]:
    """Not those that Python's frames stand in for: an interpreter's DWARF takes seconds to read."""
    if not stack.python:
        return list(stack.addresses)
    return list(takewhile(lambda each: not _INTERPRETER.match(str(each)), stack.addresses))


def _without_lone_surrogates(line: str) -> str:
    """Returns JSON with `?` for each, since one from a path that is not UTF-8 cannot be shown."""
    return _ESCAPE.sub(lambda escape: "?" if escape["lone"] else escape[0], line)


def _with_checked_members(kernel: Kernel) -> Kernel:
    for each in kernel.push_members:
        for number in (each.offset, each.components, each.size):
            _require_word(number)
    members = (
        e._replace(name=one_line(e.name), type=one_line(e.type)) for e in kernel.push_members
    )
    return replace(kernel, push_members=tuple(members))


def _checked_places(value: object) -> list[Place]:
    places = _checked(value, list[Place])
    for _, _, line in places:
        _require_word(line)
    return places


def _checked(value: object, kind: type[_Entry]) -> _Entry:
    """Leaves out fields that a later release has added."""
    # Only a reader needs it.
    import msgspec

    return msgspec.convert(value, kind)


def _require_word(number: int) -> None:
    if not 0 <= number < 1 << 32:
        raise ValueError("a number is out of its range")
