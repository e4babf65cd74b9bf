"""What two runs bind otherwise, as text and as records."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from gpusonde.analysis.comparison.bindings.result import (
    MOVES,
    BindingDifference,
    Bound,
    ConstantDifference,
    Difference,
    Reason,
    Row,
)
from gpusonde.analysis.comparison.result import Comparison
from gpusonde.events.bindings import PUSHED, WHOLE_ARRAY, Binding, State
from gpusonde.text import counted, one_line

_PREDICATES = {
    Reason.VIEW: "is another mip level or layer",
    Reason.RANGE: "has another range",
    Reason.OVERLAP: "overlaps another of its bindings in one run",
    Reason.OVERWRITE: "overwrites, in one run, an output that no launch has read",
    Reason.SOURCE: "does not read the same bytes of earlier outputs",
    Reason.BUFFER: "is in another buffer",
    Reason.OFFSET: "is bound at another offset",
}
_MEETINGS = {Reason.OVERLAP: "overlaps", Reason.OVERWRITE: "overwrites", Reason.SOURCE: "reads"}
_MOVED_ALONE = (
    "No input has moved with it, as one would if an allocator had merely chosen other places."
)


def launch_text(launch: Row) -> str:
    text = f"launch {launch['launch']}, {launch['kernel'] or 'an unknown kernel'}"
    if (launch["frame"] or 0) > 1:
        text += f", frame {launch['frame']}"
    if launch["label"]:
        text += f', under "{launch["label"]}"'
    return text


def _slot_text(row: Binding) -> str:
    text = f"set {row.set}, binding {row.binding}"
    if row.set == PUSHED:
        text = f"the address at byte {row.binding} of the push constants"
    elif row.descriptors > 1 and row.element != WHOLE_ARRAY:
        text += f", element {row.element}"
    return f"{one_line(row.variable)} ({text})" if row.variable else text


def subject_text(difference: Difference) -> str:
    if isinstance(difference, ConstantDifference):
        return f"push constant {one_line(difference.values[0].name)}"
    return _slot_text(difference.sides[0].binding)


def _predicate(difference: Difference, names: Sequence[str]) -> str:
    if isinstance(difference, ConstantDifference):
        own, other = (each.text for each in difference.values)
        return f"is {own} in {names[0]} and {other} in {names[1]}"
    if difference.reason == Reason.STATE:
        own, other = (one_line(each.binding.state) for each in difference.sides)
        return f"is {own} in {names[0]} and {other} in {names[1]}"
    if difference.reason == Reason.RANGE and (lost := max(difference.outside)):
        name = names[difference.outside.index(lost)]
        stores = counted(difference.stores, "store")
        return f"has a range so short in {name} that {lost:,} of its {stores} fall outside it"
    return _PREDICATES[difference.reason]


def _summary(difference: Difference, names: Sequence[str]) -> str:
    """Such as `launch 1, fill: result (set 0, binding 1) is bound at another offset`."""
    launch = launch_text(difference.launches[0])
    return f"{launch}: {subject_text(difference)} {_predicate(difference, names)}"


def _held_text(bound: Bound) -> str:
    state = one_line(bound.binding.state)
    if bound.range is None:
        return state
    return str(bound.range) if state == State.BOUND else f"{bound.range}; {state}"


def side_text(difference: Difference, side: int) -> str:
    """What one run has there."""
    if isinstance(difference, ConstantDifference):
        return difference.values[side].text
    own, met = difference.sides[side], difference.meets[side]
    text = _held_text(own)
    if difference.reason not in _MEETINGS:
        return text
    if met is None:
        return text
    text += f"; it {_MEETINGS[difference.reason]} {_slot_text(met.binding)}"
    if met.launch["launch"] != own.launch["launch"]:
        text += f" of {launch_text(met.launch)}"
    text += f", which has {met.range.label}" if met.range else ""
    if met.binding.resource != own.binding.resource:
        text += (
            f". The two buffers begin at bytes {own.binding.block_offset} and "
            f"{met.binding.block_offset} of one block"
        )
    return text


def _names(result: Comparison) -> list[str]:
    return [run.name for run in result.runs]


def cause_lines(result: Comparison) -> Iterator[str]:
    """For the verdict, after its first lines."""
    bindings, names = result.bindings, _names(result)
    if bindings.cause:
        is_likely = bindings.cause in bindings.differences or not bindings.has_other_allocation
        words = "The likely cause is" if is_likely else "The cause may be"
        yield f"{words} at {_summary(bindings.cause, names)}."
    elif bindings.differences:
        yield f"The cause is at {_summary(bindings.differences[0], names)}."
    if bindings.placed_otherwise and not result.has_difference:
        launches = counted(bindings.placed_otherwise, "launch")
        see = "; see below" if bindings.unconfirmed else ""
        yield f"Only the placement differs: the buffers of {launches} lie in other places{see}."


def _entries(differences: Sequence[Difference], names: Sequence[str]) -> Iterator[str]:
    for each in differences:
        yield _summary(each, names)
        if isinstance(each, BindingDifference):
            for side, name in enumerate(names):
                yield f"  {name}: {side_text(each, side)}"


def binding_paragraphs(result: Comparison) -> Iterator[str]:
    bindings, names = result.bindings, _names(result)
    launches = counted(bindings.differing, "launch")
    scope = "Up to there, what" if result.parting else "What"
    sections = (
        (f"{scope} is bound differs in {launches}:", bindings.differences),
        ("What it reads has changed, which may be the cause:", bindings.suspects),
        (
            "These are right only if the host and its copies use the new places, which gpusonde "
            "cannot see:",
            bindings.unconfirmed,
        ),
    )
    for heading, differences in sections:
        if differences:
            lines = list(_entries(differences, names))
            is_wrong = differences is bindings.differences
            if is_wrong and any(each.reason in MOVES for each in differences):
                lines.append(_MOVED_ALONE)
            yield heading + "\n" + textwrap.indent("\n".join(lines), "  ")


def _bound_record(bound: Bound | None) -> dict[str, Any] | None:
    if bound is None:
        return None
    made_at = bound.range.resource.made_at if bound.range else ""
    return bound.binding._asdict() | {"kernel": bound.launch["kernel"], "made_at": made_at or None}


def _side_record(difference: Difference, side: int) -> dict[str, Any]:
    if isinstance(difference, ConstantDifference):
        launch, value = difference.launches[side], difference.values[side]
        record = {name: launch[name] for name in ("process", "launch", "kernel")}
        return record | {"member": value.name, "offset": value.member.offset, "value": value.text}
    record = _bound_record(difference.sides[side]) or {}
    outside = difference.outside[side] if difference.stores else None
    return record | {"stores_outside": outside, "meets": _bound_record(difference.meets[side])}


def binding_records(result: Comparison) -> Iterator[dict[str, Any]]:
    bindings = result.bindings
    cause = bindings.cause or next(iter(bindings.differences), None)
    for role, differences in (
        ("difference", bindings.differences),
        ("suspect", bindings.suspects),
        ("placement", bindings.unconfirmed),
    ):
        for each in differences:
            yield {
                "record": "push_constant" if each.reason == Reason.CONSTANT else "binding",
                "role": role,
                "reason": each.reason.value,
                "is_cause": each is cause,
                "text": _summary(each, _names(result)),
                "a": _side_record(each, 0),
                "b": _side_record(each, 1),
            }
