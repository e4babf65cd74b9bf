"""The names under which a program's own files keep its shaders."""

import mmap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpusonde.spirv.ir.module import after_preamble
from gpusonde.spirv.ir.spec import HEADER_WORDS, MAGIC
from gpusonde.symbols.demangle import demangle

# ELF64's own layouts, read as arrays: pyelftools takes seconds over a large table of symbols.
_ELF_64 = b"\x7fELF\x02"
_HEADER = np.dtype({"names": ["sections", "count"], "formats": ["u8", "u2"], "offsets": [40, 60]})
_SECTION = np.dtype(
    {
        "names": ["type", "flags", "address", "offset", "size", "link"],
        "formats": ["u4", "u8", "u8", "u8", "u8", "u4"],
        "offsets": [4, 8, 16, 24, 32, 40],
        "itemsize": 64,
    }
)
_SYMBOL = np.dtype(
    {
        "names": ["name", "section", "address", "size"],
        "formats": ["u4", "u2", "u8", "u8"],
        "offsets": [0, 6, 8, 16],
    }
)
_PROGBITS, _SYMBOL_TABLES, _IS_CODE = 1, (2, 11), 0x4
# A program may add a capability or an execution mode before it hands a shader over.
_MOST_ADDED_BYTES = 256


class _Array(NamedTuple):
    name: str
    contents: memoryview


def _arrays_in(path: str) -> Iterator[_Array]:
    with Path(path).open("rb") as stream:
        image = mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ)
    if image[: len(_ELF_64)] != _ELF_64:
        return
    start, count = np.frombuffer(image, _HEADER, 1)[0].tolist()
    sections = np.frombuffer(image, _SECTION, count, start)
    tables = sections[np.isin(sections["type"], _SYMBOL_TABLES)].tolist()
    *_, offset, size, link = max(tables, key=lambda table: table[4])
    symbols = np.frombuffer(image, _SYMBOL, size // _SYMBOL.itemsize, offset)
    is_data = (sections["type"] == _PROGBITS) & (sections["flags"] & _IS_CODE == 0)
    symbols = symbols[np.isin(symbols["section"], np.flatnonzero(is_data))]
    symbols = symbols[(symbols["size"] > 4 * HEADER_WORDS) & (symbols["size"] % 4 == 0)]
    own = sections[symbols["section"]]
    starts = symbols["address"] - own["address"] + own["offset"]
    magic, names = np.uint32(MAGIC).tobytes(), int(sections["offset"][link])
    for start, (name, _, _, size) in zip(starts.tolist(), symbols.tolist(), strict=True):
        if image[start : start + 4] == magic:
            text = image[names + name : image.find(b"\0", names + name)].decode(errors="replace")
            yield _Array(text, memoryview(image)[start : start + size])


class EmbeddedShaders:
    def __init__(self, paths: Iterable[str]) -> None:
        self._arrays: list[_Array] = []
        for path in paths:
            # It may be gone, cut short, or without symbols.
            with suppress(OSError, ValueError, IndexError):
                self._arrays += _arrays_in(path)

    def name_of(self, code: bytes) -> str:
        """Empty if no array holds the shader."""
        body = code[4 * after_preamble(code) :]
        for name, contents in self._arrays:
            is_near = 0 <= len(code) - len(contents) <= _MOST_ADDED_BYTES
            if is_near and contents[4 * after_preamble(contents) :].tobytes() == body:
                return demangle(name)
        return ""
