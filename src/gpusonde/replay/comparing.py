"""Where a replay's outputs differ from the recorded ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpusonde.cases.contents import Contents, Piece, Pieces
from gpusonde.cases.element_types import leaves
from gpusonde.cases.formats import Format
from gpusonde.cases.variables import Variable, variables_of

_MOST_SHOWN = 5
_UNSIGNED_HALF_BITS = 15


class Values(NamedTuple):
    """One field of a variable. Texels that are packed have been taken apart."""

    before: np.ndarray
    recorded: np.ndarray
    replayed: np.ndarray
    format: Format | None = None
    mixed: frozenset[np.dtype] = frozenset()  # the types that its words stand in for


# Marks the elements that are near enough.
Admits = Callable[[Values], np.ndarray]


class Element(NamedTuple):
    place: tuple[int, ...]
    recorded: float
    replayed: float


@dataclass(frozen=True)
class Difference:
    variable: str
    binding: str  # such as `set 0, binding 1`
    type: str
    count: int  # of the elements that differ
    total: int
    largest: float  # among those that are finite on both sides, or NaN
    non_finite: int  # how many are not
    elements: tuple[Element, ...]  # the first few, of which those that are not finite lead


def is_identical(contents: Contents, outputs: Pieces) -> bool:
    return all(np.array_equal(data, outputs[piece]) for piece, data in contents.after.items())


def differences(contents: Contents, outputs: Pieces, admits: Admits | None) -> list[Difference]:
    """Two NaNs are equal. Each byte is judged once, by the first variable that has it."""
    after = contents.after
    rest = {e: outputs[e].copy() for e in after if not np.array_equal(after[e], outputs[e])}
    found: list[Difference] = []
    for variable in variables_of(contents) if rest else ():
        if variable.is_written and variable.piece in rest:
            found += _of_variable(variable, contents, rest, admits)
    for piece, data in rest.items():
        found += _outside_variables(piece, after[piece], data)
    return found


def _of_variable(
    variable: Variable, contents: Contents, rest: Pieces, admits: Admits | None
) -> Iterator[Difference]:
    sides = (leaves(variable.array_in(each)) for each in (contents.before, contents.after, rest))
    for (path, before), (_, recorded), (_, replayed) in zip(*sides, strict=True):
        own = (_unpacked(each, variable.format) for each in (before, recorded, replayed))
        values = Values(next(own), next(own), next(own), variable.format, variable.mixed)
        is_different = ~_are_equal(values.recorded, values.replayed)
        if admits and is_different.any():
            is_different &= ~admits(values)
        if is_different.any():
            yield _difference(variable.name + path, variable.place, values, is_different)
        replayed[...] = recorded


def _outside_variables(
    piece: Piece, recorded: np.ndarray, replayed: np.ndarray
) -> Iterator[Difference]:
    is_different = recorded != replayed
    if is_different.any():
        values = Values(recorded, recorded, replayed)
        yield _difference(
            str(piece), "outside every variable that is written", values, is_different
        )


def _unpacked(texels: np.ndarray, own: Format | None) -> np.ndarray:
    """A format names its components from the highest bits down."""
    if own is None or not own.is_packed or len(own.components) == 1 or texels.shape[-1] > 1:
        return texels
    widths, shift = [bits for _, bits in own.components], 8 * texels.itemsize
    if sum(widths) != shift:
        return texels
    parts = []
    for bits in widths:
        shift -= bits
        parts.append(_component(texels >> shift & (1 << bits) - 1, bits, own))
    return np.concatenate(parts, axis=-1)


def _component(field: np.ndarray, bits: int, own: Format) -> np.ndarray:
    if own.has_small_floats:
        # These are halves with no sign and a shorter mantissa.
        return (field.astype(np.uint16) << _UNSIGNED_HALF_BITS - bits).view(np.float16)
    if own.is_signed:
        sign = 1 << bits - 1
        return (field.astype(np.int32) ^ sign) - sign
    return field


def _are_equal(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    bits = np.dtype(f"u{one.itemsize}")
    equal: np.ndarray = one.view(bits) == other.view(bits)
    return equal | (np.isnan(one) & np.isnan(other)) if one.dtype.kind == "f" else equal


def _difference(name: str, binding: str, values: Values, is_different: np.ndarray) -> Difference:
    recorded, replayed = values.recorded[is_different], values.replayed[is_different]
    with np.errstate(invalid="ignore", over="ignore"):
        errors = np.abs(recorded.astype(np.float64) - replayed.astype(np.float64))
    errors = errors[np.isfinite(errors)]
    is_finite = np.isfinite(recorded) & np.isfinite(replayed)
    shown = np.argsort(is_finite, kind="stable")[:_MOST_SHOWN]
    firsts = np.flatnonzero(is_different)[shown]
    places = (tuple(map(int, np.unravel_index(each, is_different.shape))) for each in firsts)
    return Difference(
        variable=name,
        binding=binding,
        type=recorded.dtype.name,
        count=len(recorded),
        total=is_different.size,
        largest=float(errors.max()) if len(errors) else np.nan,
        non_finite=int(np.count_nonzero(~is_finite)),
        elements=tuple(map(Element, places, recorded[shown], replayed[shown])),
    )
