"""Tells whether a process has a Dawn from before its compiler learned the ranges of integers.

A later one leaves out its clamp on `a[min(i, 3)]`, which then looks just as `a[i]` does. Neither a
module nor Vulkan gives Dawn's release, but its library holds the name of each of its toggles.
"""

import mmap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# Dawn has since dropped the first, so a release that drops the second too does not pass for old.
_OLD_TOGGLE = b"use_tint_ir"
_RANGE_TOGGLE = b"integer_range_analysis"


def clamps_every_index(files: Iterable[str]) -> bool:
    """`files` are the program's, and its libraries'. False if it cannot be told."""
    has_old = False
    for name in files:
        with (
            suppress(OSError, ValueError),
            Path(name).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if data.find(_RANGE_TOGGLE) >= 0:
                return False
            has_old = has_old or data.find(_OLD_TOGGLE) >= 0
    return has_old
