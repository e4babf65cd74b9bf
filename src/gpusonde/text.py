"""Small pieces of wording that every view shares."""

import re
from collections.abc import Sequence

# C0 and C1 controls start terminal escapes, and the bidirectional overrides reorder a line.
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}" for code in _CONTROLS}
_ESCAPES_BUT_LAYOUT = {code: text for code, text in _ESCAPES.items() if chr(code) not in "\n\t"}

_SIZE = re.compile(r"(\d{1,20}(?:\.\d+)?) ?(?:([KMGT])(?:I?B)?|B)?", re.IGNORECASE)
_UNITS = ["", "K", "M", "G", "T", "P", "E"]


def printable(text: str) -> str:
    """Users' text with control characters spelled out. Newlines and tabs stay."""
    return text.translate(_ESCAPES_BUT_LAYOUT)


def one_line(text: str) -> str:
    """Users' text with every control character spelled out."""
    return text.translate(_ESCAPES)


def utf8(text: str) -> bytes:
    """Returns the text for output. A path that is not UTF-8 has its stray bytes spelled out."""
    return text.encode(errors="backslashreplace")


def shortened(text: str, longest: int) -> str:
    """The text, or its first `longest` characters and an ellipsis."""
    if len(text) > longest:
        return text[:longest] + "…"
    return text


def counted(count: int, noun: str, plural: str = "") -> str:
    """`1 leak` or `1,200 leaks`. `plural` is for a noun that takes more than s or es."""
    if count != 1:
        noun = plural or f"{noun}{'es' if noun.endswith(('s', 'x', 'ch')) else 's'}"
    return f"{count:,} {noun}"


def parse_size(text: str) -> int:
    """Bytes from `4096`, `64K` or `1.5G`. Units are powers of 1024."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size; write it like 4096, 64K, 256M or 1G")
    return int(float(match[1]) * 1024 ** _UNITS.index((match[2] or "").upper()))


def size_option(size: int) -> str:
    """A size as `parse_size` reads it, in the largest unit that keeps it whole."""
    if not size:
        return "0"
    power = max(power for power in range(len(_UNITS)) if size % 1024**power == 0)
    return f"{size // 1024**power}{_UNITS[power]}"


def readable_size(size: int) -> str:
    """`512 B` or `1.5 MiB`."""
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.4g} {_UNITS[power]}iB" if power else f"{size} B"


def share(part: int, whole: int) -> str:
    """`29%`. A share that is only near 0% or 100% is not rounded to it."""
    percent = 100 * part / whole if whole else 0
    if 0 < percent < 1:
        return "under 1%"
    if 99 < percent < 100:
        return "over 99%"
    if 100 < percent < 101:
        return "over 100%"
    return f"{percent:.0f}%"


def percentage(ratio: float) -> str:
    """Two digits, as in `0.031%` or `67%`, or all that come before the point."""
    percent = 100 * ratio
    if percent >= 99.5:
        return f"{percent:,.0f}%"
    return f"{percent:.2g}%" if percent >= 0.0001 or not percent else "under 0.0001%"


def place_text(function: str, file: str, line: int) -> str:
    """`main (app.c:7)`, or as much of that as is known."""
    if file:
        return one_line(f"{function} ({file}:{line})")
    if line:
        return one_line(f"{function} (line {line})")
    return one_line(function)


def some_of(items: Sequence[str], most: int = 12) -> str:
    """The first `most` items with commas between them, and a count of the rest."""
    text = ", ".join(items[:most])
    if len(items) > most:
        text += f" and {len(items) - most:,} more"
    return text


def joined_by_and(items: Sequence[str]) -> str:
    """`a`, `a and b` or `a, b and c`."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last
