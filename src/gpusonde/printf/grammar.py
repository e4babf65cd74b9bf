"""Splits a format into literal text and specifiers."""

import re
from typing import NamedTuple

# Widths and precisions past this would let one format take any amount of memory.
MAX_WIDTH = 999

FLOAT_CONVERSIONS = "aAeEfFgG"

_SPECIFIER = re.compile(
    r"""%(?:
        %
      | (?P<flags>[-+ \#0]*) (?P<width>\d{0,3}) (?:\.(?P<precision>\d{0,3}))?
        (?:v(?P<vector>[234]))?
        (?: (?P<long_hex>ul)
          | (?P<length>hh|hl|h|ll|l|j|z|t|L)? (?P<conversion>[diouxXbaAeEfFgGcsp]) )
      | (?P<bad>[-+\#\d.*]* (?:v\d+)? [hl]* [A-Za-z]?)
    )""",
    re.VERBOSE | re.ASCII,
)


class Specifier(NamedTuple):
    conversion: str  # empty for a specifier that the grammar does not allow
    flags: str = ""
    width: int = 0
    precision: int | None = None
    vector: int = 0
    length: str = ""
    source: str = ""


def parse_format(text: str) -> list[str | Specifier]:
    pieces: list[str | Specifier] = []
    position = 0
    for match in _SPECIFIER.finditer(text):
        pieces += [text[position : match.start()], _piece(match)]
        position = match.end()
    return [piece for piece in (*pieces, text[position:]) if piece]


def _piece(match: re.Match[str]) -> str | Specifier:
    if match[0] == "%%":
        return "%"
    if match["bad"] is not None:
        return Specifier("", source=match[0])
    # The validation layer reads %ul as 64-bit hexadecimal, and shaders rely on it.
    length, conversion = ("l", "x") if match["long_hex"] else match.group("length", "conversion")
    return Specifier(
        conversion,
        match["flags"],
        int(match["width"] or 0),
        None if match["precision"] is None else int(match["precision"] or 0),
        int(match["vector"] or 0),
        length or "",
        match[0],
    )
