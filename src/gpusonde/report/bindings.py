"""What a launch bound, in words: as lines for a terminal, and as cells for the page."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from rich.cells import cell_len

from gpusonde.analysis.bindings.by_launch import BoundLaunch, Pushed
from gpusonde.analysis.bindings.saved import SavedBindings
from gpusonde.events.bindings import WHOLE_ARRAY, Binding, Kind, State
from gpusonde.events.origins import origin_text
from gpusonde.events.push_values import PushValue
from gpusonde.events.resource_ranges import ResourceRange, range_of
from gpusonde.report.shortening import short_name
from gpusonde.report.text_table import GAP, padded
from gpusonde.spirv.source.push_member import ADDRESS, PushMember
from gpusonde.text import counted
from gpusonde.trace.reader import TraceReader

BINDING_COLUMNS = ("place", "variable", "kind", "access", "holds")
_ACCESS = {(True, True): "reads, writes", (True, False): "reads", (False, True): "writes"}
_UNUSED, _NAMELESS = "unused", "-"
_STATES = {
    State.NULL: "null: a null descriptor",
    State.UNWRITTEN: "unwritten: the descriptor was never written",
    State.DESTROYED: "destroyed: its set is gone, or what it referred to",
    State.UNBOUND: "unbound: no set with this binding was bound",
    State.DISTURBED: "disturbed: a later command left its set undefined",
    State.MISTYPED: "mistyped: the descriptor has another type than the shader needs",
    State.UNKNOWN: "unknown: gpusonde could not tell",
}
_ADDRESS_BYTES = 8
_LONGEST_CALL = 48
# Launches repeat one another, so most of their texts have been made before.
_REMEMBERED = 1 << 12
_FIRST_SHARED = Binding._fields.index("launch") + 1
_FIRST_HELD = Binding._fields.index("state")


class Cells(NamedTuple):
    head: tuple[str, str, str, str]  # all of BINDING_COLUMNS but the last
    holds: str


def why_no_bindings(reader: TraceReader) -> str:
    """For a trace without them. It follows the trace's name."""
    plan = reader.journal.coverage.plan
    if plan is None or plan.traps or plan.digests:
        return (
            "has no bindings, since an earlier release saved it; repeat the run with this one, and "
            "with --digest or a check such as --check bounds"
        )
    return "has no bindings; repeat the run with --digest, or a check such as --check bounds"


class BindingTexts:
    def __init__(self, saved: SavedBindings) -> None:
        self._saved = saved
        self._kernels = saved.reader.journal.kernels
        self._has_processes = len({each.process for each in self._kernels.values()}) > 1
        self._descriptor = lru_cache(_REMEMBERED)(self._descriptor_cells)

    def title(self, launch: BoundLaunch) -> str:
        """Such as `blur, launch 7, frame 2, size 4x1x1`."""
        text = origin_text(launch.origin, self._kernels)
        if launch.size:
            text += f", size {'x'.join(map(str, launch.size))}"
        return f"{text}, process {launch.process}" if self._has_processes else text

    def cells(self, launch: BoundLaunch) -> list[Cells]:
        return [*self._descriptors(launch.descriptors), *map(self._pushed, launch.pushed)]

    def _descriptors(self, rows: list[Binding]) -> Iterator[Cells]:
        for row, last in _runs_of_equal_elements(rows):
            if row.array and row.element == WHOLE_ARRAY:
                counts = self._saved.arrays.counts(row).items()
                states = ", ".join(f"{count:,} {state}" for state, count in counts)
                yield Cells(_head(row, last), f"{counted(row.descriptors, 'descriptor')}: {states}")
            else:
                yield self._descriptor(row[_FIRST_SHARED:], last)

    def _descriptor_cells(self, fields: tuple[object, ...], last: int) -> Cells:
        row = Binding._make((0, 0, *fields))
        if held := self._range(row):
            text = f"{held}{_block_text(held)}"
            return Cells(
                _head(row, last), text if row.state == State.BOUND else f"{row.state}: {text}"
            )
        return Cells(_head(row, last), _without_resource(row))

    def _range(self, row: Binding) -> ResourceRange | None:
        if (held := range_of(row, row.kind)) is None:
            return None
        known = self._saved.resources.completed(held.resource)
        return held.with_facts(replace(known, made_at=_short_call(known.made_at)))

    def _pushed(self, pushed: Pushed) -> Cells:
        value, member = pushed.value, pushed.value.member
        targets = [(row.binding, held) for row in pushed.addresses if (held := self._range(row))]
        if not targets:
            return _plain_push_cells(value)
        if member.size == _ADDRESS_BYTES and targets[0][0] == member.offset:
            held = targets[0][1]
            made = f", made at {held.resource.made_at}" if held.resource.made_at else ""
            return Cells(_push_head(member), f"{_address_text(held)}{made}{_block_text(held)}")
        texts = (f"from byte {byte}, the address of {_address_text(e)}" for byte, e in targets)
        return Cells(_push_head(member), "; ".join([value.text, *texts]))


def _runs_of_equal_elements(rows: list[Binding]) -> Iterator[tuple[Binding, int]]:
    """Each row with its last element. A program often fills an array with one placeholder."""
    first: Binding | None = None
    last = 0
    for row in rows:
        is_next = first is not None and row.element == last + 1 and last != WHOLE_ARRAY
        if first and is_next and _are_alike(first, row):
            last = row.element
            continue
        if first:
            yield first, last
        first, last = row, row.element
    if first:
        yield first, last


def _are_alike(a: Binding, b: Binding) -> bool:
    return (a.set, a.binding) == (b.set, b.binding) and a[_FIRST_HELD:] == b[_FIRST_HELD:]


def _head(row: Binding, last: int) -> tuple[str, str, str, str]:
    place = f"set {row.set}, binding {row.binding}"
    if row.element == WHOLE_ARRAY:
        place += "[]"
    elif row.descriptors > 1:
        place += f"[{row.element}]" if last == row.element else f"[{row.element}..{last}]"
    return (
        place,
        row.variable or _NAMELESS,
        row.kind,
        _ACCESS.get((row.reads, row.writes), _NAMELESS),
    )


def _without_resource(row: Binding) -> str:
    if row.state != State.BOUND:
        return _STATES.get(row.state, row.state)
    if row.element == WHOLE_ARRAY:
        return counted(row.descriptors, "descriptor")
    if row.kind == Kind.INLINE_BLOCK:
        return counted(row.range, "byte")
    return f'"{row.name}"' if row.name else State.BOUND


@lru_cache(_REMEMBERED)
def _short_call(call: str) -> str:
    """Without a line it is a function, and one of C++ can be longer than all the rest."""
    return short_name(call, _LONGEST_CALL)


def _block_text(held: ResourceRange) -> str:
    return f"; in block {held.block} at {held.block_offset}" if held.block else ""


def _address_text(held: ResourceRange) -> str:
    return f"{held.resource.label} + {held.offset}"


def _push_head(member: PushMember) -> tuple[str, str, str, str]:
    kind = f"{member.type} x{member.components}" if member.components > 1 else member.type
    access = "reads" if member.is_used else _UNUSED
    return f"push, byte {member.offset}", member.name or _NAMELESS, kind, access


@lru_cache(_REMEMBERED)
def _plain_push_cells(value: PushValue) -> Cells:
    is_wild = value.member.type == ADDRESS and value.member.is_used and any(value.data)
    text = f"{value.text}, which is in no known buffer" if is_wild else value.text
    return Cells(_push_head(value.member), text)


@lru_cache(_REMEMBERED >> 2)
def _aligned(heads: tuple[tuple[str, ...], ...]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*heads, strict=True)]
    return [GAP.join(map(padded, head, widths)) for head in heads]


def cell_lines(cells: list[Cells]) -> Iterator[str]:
    """Aligned among themselves."""
    heads = _aligned(tuple(each.head for each in cells))
    return (f"{head}{GAP}{each.holds}" for head, each in zip(heads, cells, strict=True))


def binding_lines(
    launches: Iterable[BoundLaunch], texts: BindingTexts, nothing: str
) -> Iterator[str]:
    """For each launch, its title and an indented line for each thing it bound, or `nothing`."""
    for launch in launches:
        lines = list(cell_lines(texts.cells(launch))) or [nothing]
        yield "\n  ".join([texts.title(launch), *lines]) + "\n"
