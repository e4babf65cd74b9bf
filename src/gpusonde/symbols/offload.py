"""The construct behind a call into LLVM Offload, from the call's arguments, on x86-64.

No callback names a kernel, and DWARF gives a call for `target data` an earlier statement's line.
"""

import re
from functools import partial
from typing import Any

from elftools.elf.elffile import ELFFile

from gpusonde.symbols import x86
from gpusonde.symbols.dwarf import Frame
from gpusonde.symbols.table import SymbolTable, bytes_at

_REGION = re.compile(
    rb"\.__omp_offloading_[0-9a-f]+_[0-9a-f]+_([^\0]+?)_l(\d+)(?:_\d+)?\.region_id(?=\0)"
)
_OUTLINED = re.compile(r"\.?omp_(?:outlined|task_entry).*")
# The text that an ident_t points to. Without -g its line is 0.
_SOURCE = re.compile(rb";([^\0]*);[^\0;]*;([1-9]\d*);\d+;;\0")
_SOURCE_OFFSET = 16
_LONGEST_SOURCE = 8192


def without_outlining(function: str) -> str:
    """The name of the function that a parallel region was lifted from, where the name keeps it."""
    return _OUTLINED.sub("", function) or function


class Constructs:
    def __init__(self, elf: ELFFile, symbols: SymbolTable) -> None:
        self._elf: Any = elf
        self._read = partial(bytes_at, elf)
        self._symbols = symbols
        self._kernels: dict[int, tuple[str, int]] = {}
        self._imports: dict[int, str] = {}
        self._pointers: dict[int, int] = {}
        if elf["e_machine"] == "EM_X86_64" and any(symbols.matching(re.compile(rb"__tgt_target"))):
            for address, name in symbols.matching(_REGION):
                self._kernels[address] = name[1].decode(), int(name[2])
            self._read_relocations()

    def corrected(self, frame: Frame, address: int) -> Frame:
        """The frame of the construct, where `address` is the last byte of a call for one."""
        extent = self._symbols.extent_of(address) if self._imports else None
        if extent is None:
            return frame
        call = x86.Call(self._read(*extent), extent[0], address + 1 - extent[0])
        callee = self._imports.get(call.slot(self._read) or 0, "")
        if not callee.startswith(("__tgt_target_kernel", "__tgt_target_data")):
            return frame
        ident = call.argument(x86.RDI, self._source_of)
        if ident and (source := self._source_of(ident)):
            file = frame.file or source[1].decode(errors="replace")
            frame = frame._replace(file=file, line=int(source[2]))
        if "kernel" in callee and (region := call.argument(x86.R8, self._kernels.get)):
            function, line = self._kernels[region]
            frame = frame._replace(function=function, line=line)
        return frame

    def _read_relocations(self) -> None:
        for section in self._elf.iter_sections("SHT_RELA"):
            dynamic = self._elf.get_section(section["sh_link"])
            for each in section.iter_relocations():
                if not each["r_info_sym"]:
                    self._pointers[each["r_offset"]] = each["r_addend"]
                    continue
                symbol = dynamic.get_symbol(each["r_info_sym"])
                self._imports[each["r_offset"]] = symbol.name
                # A shared library loads a kernel's address from its table of offsets.
                if kernel := self._kernels.get(symbol["st_value"]):
                    self._kernels[each["r_offset"]] = kernel

    def _source_of(self, ident: int) -> re.Match[bytes] | None:
        field = ident + _SOURCE_OFFSET
        text = self._pointers.get(field) or int.from_bytes(self._read(field, 8), "little")
        return _SOURCE.match(self._read(text, _LONGEST_SOURCE))
