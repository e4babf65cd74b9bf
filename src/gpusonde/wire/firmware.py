"""What firmware/gpusonde.c sends, and what firmware/gpusonde_sites.h leaves in the ELF file."""

from enum import IntEnum
from typing import Any

VERSION = 1
COMPONENT = "firmware"

# No UTF-8 text has either byte.
MARKER, TIMED_MARKER = 0xF6, 0xF7
SITE_SHIFT, SEQUENCE_SHIFT = 8, 22
MAX_SITES = 1 << SEQUENCE_SHIFT - SITE_SHIFT
SEQUENCES = 1 << 32 - SEQUENCE_SHIFT
CHECK_BYTES = 2
CHECK_FACTOR = 0x9E3779B1
STRING_BYTES = 128

# Sites that every firmware has. The last two each take one number for each locality.
HELLO, EXIT, ALLOCATED, FREED, FIRST_SITE = 0, 1, 2, 4, 8

SITES_SECTION = "gpusonde_sites"
TYPES_SECTION = ".gpusonde.types"
FORMATS_SECTION = ".gpusonde.formats"
KIND_BITS = 3
LOG_LEVELS = 8


class Kind(IntEnum):
    BITS_32 = 1
    BITS_64 = 2
    FLOAT = 3
    DOUBLE = 4
    POINTER = 5
    STRING = 6


def mix(state: Any, word: Any) -> Any:
    """One step of a frame's checksum, on integers or on arrays of them."""
    state = (state ^ word) * CHECK_FACTOR & 0xFFFFFFFF
    return state ^ state >> 16


def text_hash(line: int, file: bytes, format_text: bytes) -> int:
    return _hash(format_text, 256) + 0x2545F491 * (
        _hash(b"\0" + file[::-1], 64) * 0x165667B1 + line
    )


def site_hash(text: int, log: int, high_kinds: int, low_kinds: int) -> int:
    return _join(CHECK_FACTOR, log, high_kinds, low_kinds, text) & 0x7FFFFFFF


def _hash(text: bytes, length: int) -> int:
    values = list(text[:length].ljust(length, b"\0"))
    for factor in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35, 0x27D4EB2F):
        if len(values) > 1:
            values = [_join(factor, *values[at : at + 4]) for at in range(0, len(values), 4)]
    return values[0]


def _join(factor: int, first: int, second: int, third: int, fourth: int) -> int:
    return (((first * factor + second) * factor + third) * factor + fourth) & 0xFFFFFFFF
