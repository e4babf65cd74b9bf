"""What an ELF file says of an address in it."""

import ctypes
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile

from gpusonde.symbols.dwarf import Dwarf, Frame

_SYMBOL_LAYOUTS = {
    32: [("name", "u4"), ("value", "u4"), ("size", "u4"), ("rest", "u4")],
    64: [("name", "u4"), ("rest", "u4"), ("value", "u8"), ("size", "u8")],
}


def symbolise(path: str, offsets: Iterable[int]) -> dict[int, list[Frame]]:
    """The frames at each offset, innermost first: more than one where functions were inlined."""
    found: dict[int, list[Frame]] = {}
    # The file may be gone, or use a form that pyelftools cannot read. Offsets are shown then.
    with suppress(Exception), Path(path).open("rb") as stream:
        elf = ELFFile(stream)
        found = {offset: [Frame(name)] for offset, name in _function_names(elf, offsets).items()}
        if elf.has_dwarf_info(strict=True):
            dwarf = Dwarf(elf.get_dwarf_info())
            for offset, frames in found.items():
                name = frames[0].function
                described = [
                    each._replace(function=each.function or name) for each in dwarf.frames(offset)
                ]
                found[offset] = described or frames
    return {
        offset: [each._replace(function=demangle(each.function)) for each in frames]
        for offset, frames in found.items()
    }


def _function_names(elf: ELFFile, offsets: Iterable[int]) -> dict[int, str]:
    names = dict.fromkeys(offsets, "")
    table = elf.get_section_by_name(".symtab") or elf.get_section_by_name(".dynsym")
    if table is None:
        return names
    # As an array, since pyelftools takes seconds to walk a large library's symbols.
    layout = np.dtype(_SYMBOL_LAYOUTS[elf.elfclass]).newbyteorder("<" if elf.little_endian else ">")
    symbols = np.frombuffer(table.data(), layout)
    for offset in names:
        around = (symbols["value"] <= offset) & (offset < symbols["value"] + symbols["size"])
        if around.any():
            names[offset] = table.stringtable.get_string(int(symbols["name"][around.argmax()]))
    return names


@cache
def demangle(name: str) -> str:
    if not name.startswith("_Z"):
        return name
    with suppress(OSError):
        function = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
        function.restype = ctypes.c_char_p
        return str((function(name.encode(), None, None, None) or name.encode()).decode())
    return name
