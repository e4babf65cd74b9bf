"""Reads the text of each option. A parser's ValueError says what to write instead."""

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gpusonde.events.checks import split_names
from gpusonde.events.log_filter import LogFilter, parse_log_filter
from gpusonde.events.site_kinds import TRAP_KINDS, SiteKind
from gpusonde.passes.filters import ANY, Box
from gpusonde.passes.inspection import Watch
from gpusonde.text import parse_size, size_option
from gpusonde.wire import ring

ALL_GROUPS = "all"
CHECK_NAMES = (*TRAP_KINDS, "all")
_LARGEST_ID = ANY[1]
_LARGEST_COUNT = (1 << 31) - 1
_MAX_VARIABLES = 16
_RANGE = re.compile(r"(\d*)\.\.(\d*)|(\d+)|", re.ASCII)
_WATCH = re.compile(r"(.+?)([:#])([0-9]{1,9})(?::(.*))?", re.DOTALL)
# A kernel may be called module:entry, so only these are taken for a place that was mistyped.
_MISTYPED = re.compile(r"^$|^[:#]|[:#]$|[:#][-0-9]")
_VARIABLE = re.compile(r"[^\W\d]\w*(\.\w+|\[[0-9]{1,9}\])*")
_SUBGROUP_SIZES = [str(1 << bits) for bits in range(8)]


def count_from(lowest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        try:
            count = int(text)
        except ValueError:
            raise ValueError(f"{text!r} is not a whole number") from None
        if not lowest <= count <= _LARGEST_COUNT:
            raise ValueError(f"{text!r} is not in the range from {lowest} to {_LARGEST_COUNT}")
        return count

    return parse


def parse_share(text: str) -> float:
    """Reads `5%` or `0.05`."""
    number = text.strip().removesuffix("%")
    try:
        share = float(number) / (1 if number == text.strip() else 100)
    except ValueError:
        raise ValueError(f"{text!r} is not a share; write it like 5% or 0.05") from None
    if not 0 < share < math.inf:
        raise ValueError(f"{text!r} is not a share above zero")
    if share > 1 and number == text.strip():
        raise ValueError(f"{text!r} is over 100%; if you mean {number}%, add the sign")
    return share


def parse_box(text: str) -> Box:
    """Reads `X[,Y[,Z]]`, where each is `N`, `A..B` or empty for any."""
    axes = text.split(",")
    if len(axes) > 3:
        raise ValueError(f"{text!r} has {len(axes)} parts, but an id has only x, y and z")
    return tuple(_parse_range(axis.strip()) for axis in axes)


def parse_groups(text: str) -> Box | str:
    """Reads a box, or `ALL_GROUPS`."""
    return ALL_GROUPS if text.strip() == ALL_GROUPS else parse_box(text)


def parse_span(text: str) -> tuple[int, int]:
    """Reads a range of launches or frames."""
    low, high = _parse_range(text.strip())
    if not text.strip() or not high:
        raise ValueError(f"{text!r} names none; write it like 7 or 7..9, counting from 1")
    return max(low, 1), high


def _parse_range(text: str) -> tuple[int, int]:
    """Reads `N`, `A..B`, `A..`, `..B` or nothing, as the lowest and highest value."""
    match = _RANGE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a number, a range such as 0..63, or empty for any")
    low, high = int(match[1] or match[3] or 0), int(match[2] or match[3] or _LARGEST_ID)
    if max(low, high) > _LARGEST_ID:
        raise ValueError(f"{text!r} is over the largest id, {_LARGEST_ID}")
    if low > high:
        raise ValueError(f"{text!r} is empty; write it as {high}..{low}")
    return low, high


def parse_check_kinds(texts: str | Iterable[str]) -> tuple[SiteKind, ...]:
    """Reads names that are separated by commas or spaces."""
    names = split_names(texts)
    for name in names:
        if name not in CHECK_NAMES:
            raise ValueError(f"{name!r} is not a check; choose from {', '.join(CHECK_NAMES)}")
    if "all" in names:
        names += TRAP_KINDS
    return tuple(kind for name, kind in TRAP_KINDS.items() if name in names)


def parse_log_filters(texts: Iterable[str]) -> LogFilter:
    return parse_log_filter(",".join(texts))


def parse_watches(texts: Iterable[str]) -> tuple[Watch, ...]:
    return tuple(dict.fromkeys(map(parse_watch, texts)))


def parse_watch(text: str) -> Watch:
    text = text.strip()
    match = _WATCH.fullmatch(text)
    if not match and not _MISTYPED.search(text):
        return Watch(text, 0)
    if not match or (match[2] == ":" and not int(match[3])):
        raise ValueError(
            f"{text!r} is not FILE:LINE, FILE:LINE:a,b, SHADER#INSTRUCTION or a kernel's name; "
            "lines count from 1"
        )
    variables = tuple(dict.fromkeys((match[4] or "").replace(",", " ").split()))
    for name in variables:
        if not _VARIABLE.fullmatch(name):
            raise ValueError(f"{name!r} is not a variable; write it like x, p.mass or a[2]")
    if len(variables) > _MAX_VARIABLES:
        raise ValueError(f"a watch takes up to {_MAX_VARIABLES} variables")
    if match[2] == "#":
        return Watch(match[1], 0, variables, int(match[3]))
    return Watch(match[1], int(match[3]), variables)


def round_up_slots(slots: int) -> int:
    """Only a power of two keeps positions and slots in step when the counters wrap at 2^32."""
    return 1 << (slots - 1).bit_length()


def ring_size_option(slots: int) -> str:
    return size_option(slots * ring.SLOT_BYTES)


def parse_ring_size(text: str) -> int:
    """The number of slots for a size such as `256M`."""
    slots = -(-parse_size(text) // ring.SLOT_BYTES)
    if not ring.MIN_SLOTS <= slots <= ring.MAX_SLOTS:
        lowest, highest = ring_size_option(ring.MIN_SLOTS), ring_size_option(ring.MAX_SLOTS)
        raise ValueError(f"{text!r} is out of range; give a size from {lowest} to {highest}")
    return round_up_slots(slots)


def parse_replacements(
    given: Iterable[str] | Mapping[str, str | os.PathLike[str]],
) -> tuple[tuple[str, str], ...]:
    if isinstance(given, Mapping):
        return tuple((name, os.fsdecode(file)) for name, file in given.items())
    return tuple(dict.fromkeys(map(parse_replacement, given)))


def parse_replacement(text: str, folder: Path = Path()) -> tuple[str, str]:
    """Returns the name and the file, either of which may have an `=` in it."""
    splits = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "="]
    splits = [(name.strip(), file.strip()) for name, file in splits]
    splits = [(name, file) for name, file in splits if name and file]
    if not splits:
        raise ValueError(f"{text!r} is not NAME=FILE, such as d0fba8ed=blur.comp")
    return next((each for each in splits if os.path.lexists(folder / each[1])), splits[0])


def parse_subgroup_size(text: str) -> int:
    if text.strip() not in _SUBGROUP_SIZES:
        raise ValueError(
            f"{text!r} is no size of a subgroup; give one of {', '.join(_SUBGROUP_SIZES)}"
        )
    return int(text)
