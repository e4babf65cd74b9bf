"""Joins a format to its arguments' true types, and notes where they disagree."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gpusonde.printf.grammar import FLOAT_CONVERSIONS, Specifier, parse_format
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.text import counted, printable

# Not in the grammar: a float in the shortest form that reads back exactly.
SHORTEST = "r"
# Nor is this: a bool as a word.
TRUTH = "t"
# Nor this: one of the phrases in the specifier's source.
CHOICE = "?"
# Stands for a value in a message that a pass has worded.
PLACEHOLDER = "%_"

_LENGTH_BITS = {"hh": 8, "h": 16, "l": 64, "ll": 64, "j": 64, "z": 64, "t": 64}


class Field(NamedTuple):
    """One component of one argument, with a specifier that suits its type."""

    specifier: Specifier
    scalar: Scalar
    word: int | None  # where it is among the record's values; None for a zero that pads a vector


class Template(NamedTuple):
    """A message without its final newline."""

    pieces: tuple[str | Field, ...]
    problems: tuple[str, ...]


@lru_cache(maxsize=4096)
def make_template(format_text: str, arguments: tuple[ValueType, ...]) -> Template:
    return bind(parse_format(format_text), arguments)


def bind(parsed: list[str | Specifier], arguments: tuple[ValueType, ...]) -> Template:
    wanted = sum(1 for piece in parsed if isinstance(piece, Specifier) and piece.conversion)
    spare = len(arguments) - wanted
    builder = _Builder(arguments)
    for index, piece in reversed(list(enumerate(parsed))):
        # With too few values, "50% of" is prose, and not the space flag on %o.
        if spare < 0 and isinstance(piece, Specifier) and piece.source.startswith("% "):
            builder.problems.append(f"'{piece.source}' is taken as text (%% prints a %)")
            parsed[index], spare = piece.source, spare + 1
    for piece in parsed:
        if isinstance(piece, str):
            builder.add_text(piece)
        elif not piece.conversion:
            builder.problems.append(f"'{piece.source}' is not a specifier (%% prints a %)")
            # It takes a value only if one is spare, so that later values keep their places.
            if spare > 0:
                builder.add_value(piece)
                spare -= 1
            else:
                builder.add_text(piece.source)
        elif builder.has_value():
            builder.add_value(piece)
        else:
            builder.add_text(piece.source)
    if spare:
        builder.problems.append(
            f"the format takes {counted(len(arguments) - spare, 'value')} "
            f"but is given {len(arguments)}"
        )
    builder.strip_newlines()
    while builder.has_value():
        builder.add_text(" " if builder.pieces else "")
        builder.add_value(Specifier(""))
        builder.strip_newlines()
    return Template(tuple(builder.pieces), tuple(builder.problems))


@lru_cache(maxsize=4096)
def natural_template(format_text: str, arguments: tuple[ValueType, ...]) -> Template:
    """Shows each value in the way that suits its type."""
    builder = _Builder(arguments)
    for piece in re.split("(%.)", format_text):
        if piece == PLACEHOLDER and builder.has_value():
            builder.add_value(Specifier("", source=piece))
        else:
            builder.add_text("%" if piece == "%%" else piece)
    return Template(tuple(builder.pieces), ())


class _Builder:
    def __init__(self, arguments: Sequence[ValueType]) -> None:
        self.pieces: list[str | Field] = []
        self.problems: list[str] = []
        self._arguments = list(reversed(arguments))
        self._word = 0

    def has_value(self) -> bool:
        return bool(self._arguments)

    def add_text(self, text: str) -> None:
        earlier = self.pieces.pop() if self.pieces and isinstance(self.pieces[-1], str) else ""
        if joined := f"{earlier}{printable(text)}":
            self.pieces.append(joined)

    def strip_newlines(self) -> None:
        if self.pieces and isinstance(last := self.pieces[-1], str):
            self.pieces.pop()
            self.add_text(last.rstrip("\n"))

    def add_value(self, specifier: Specifier) -> None:
        value = self._arguments.pop()
        if specifier.conversion and not _agrees(specifier, value):
            self.problems.append(f"'{specifier.source}' is given {value}")
        if value.scalar is Scalar.TEXT:
            text = value.text[: specifier.precision if specifier.conversion == "s" else None]
            align = text.ljust if "-" in specifier.flags else text.rjust
            self.add_text(align(specifier.width))
            return
        is_choice = value.text and value.scalar is Scalar.UINT32
        suited = (
            Specifier(CHOICE, source=value.text) if is_choice else _suit(specifier, value.scalar)
        )
        for component in range(specifier.vector or value.components):
            word = self._word + component * value.scalar.words
            self.add_text(", " if component else "")
            present = component < value.components
            self.pieces.append(Field(suited, value.scalar, word if present else None))
        self._word += value.words


def _agrees(specifier: Specifier, value: ValueType) -> bool:
    conversion, scalar = specifier.conversion, value.scalar
    if (specifier.vector or 1) != value.components:
        return False
    if conversion == "s" or scalar.is_text:
        return conversion == "s" and scalar.is_text
    if conversion in FLOAT_CONVERSIONS or scalar.is_float:
        return conversion in FLOAT_CONVERSIONS and scalar.is_float
    if conversion == "p":
        return scalar.bits == 64
    # Signedness is not compared: SPIR-V's is only a hint, and DXC passes unsigned values to %d.
    room = _LENGTH_BITS.get(specifier.length, 32)
    return scalar.bits == 64 if room == 64 else scalar.bits <= room


def _suit(specifier: Specifier, scalar: Scalar) -> Specifier:
    """The specifier itself, or the nearest one that shows a value of this type truly."""
    conversion = specifier.conversion
    if scalar is Scalar.STRING:
        return specifier._replace(conversion="s", flags="-" if "-" in specifier.flags else "")
    if scalar.is_float:
        if conversion and conversion in FLOAT_CONVERSIONS + "xXob":
            return specifier
        return specifier._replace(conversion=SHORTEST, precision=None)
    is_too_long = conversion in tuple("diu") and _LENGTH_BITS.get(specifier.length, 0) > scalar.bits
    if conversion and conversion not in FLOAT_CONVERSIONS + "s" and not is_too_long:
        return specifier
    if scalar is Scalar.BOOL and specifier.source == PLACEHOLDER:
        return Specifier(TRUTH)
    natural = "p" if scalar is Scalar.POINTER else "d" if scalar.is_signed else "u"
    return specifier._replace(conversion=natural, precision=None)
