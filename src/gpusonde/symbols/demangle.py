"""C++ and Rust names as their source spells them."""

import ctypes
import re
from contextlib import suppress
from functools import cache

_RUST_ESCAPES = {"LT": "<", "GT": ">", "LP": "(", "RP": ")", "RF": "&", "BP": "*", "C": ","}


@cache
def demangle(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    with suppress(OSError):
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        function.restype = ctypes.c_char_p
        name = (function(name.encode(), None, None, None) or name.encode()).decode()
    return _plain_rust(name)


def _plain_rust(name: str) -> str:
    """Rust's older mangling is C++'s, with escapes in its names and a hash at the end."""
    path, is_rust = re.subn(r"::h[0-9a-f]{16}$", "", name)
    if not is_rust:
        return name
    return re.sub(
        r"(?:\b_)?\$(?:u([0-9a-f]{2})|([A-Z]{1,2}))\$",
        lambda each: chr(int(each[1], 16)) if each[1] else _RUST_ESCAPES.get(each[2], each[0]),
        path.replace("..", "::"),
    )
