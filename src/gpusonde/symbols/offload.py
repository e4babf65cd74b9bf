"""Which kernel a call into LLVM Offload launches. No callback says, and there may be no DWARF.

The caller passes the address of a symbol that is named after the kernel. Only x86-64 code is read.
"""

import re
from typing import Any

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection

from gpusonde.symbols.table import SymbolTable

_REGION = rb"\.__omp_offloading_[0-9a-f]+_[0-9a-f]+_(\w+?)_l(\d+)(?:_\d+)?\.region_id(?=\0)"
_OUTLINED = re.compile(r"\.?omp_(?:outlined|task_entry).*")

# The fifth argument of __tgt_target_kernel is set within this many bytes of the call.
_SET_UP_BYTES = 64
_R8 = 8
_REX_R, _REX_B = 4, 1
# A lea or a load relative to rip; a move of a constant; a move from a register to r8.
_RELATIVE = re.compile(
    rb"(?=([\x48\x4c])[\x8d\x8b]([\x05\x0d\x15\x1d\x25\x2d\x35\x3d])(....))", re.S
)
_CONSTANT = re.compile(rb"(?=([\x48\x49])\xc7([\xc0-\xc7])(....))", re.S)
_TO_R8 = re.compile(rb"([\x49\x4d])\x89([\xc0\xc8\xd0\xd8\xe0\xe8\xf0\xf8])")


def without_outlining(function: str) -> str:
    """The name of the function that a parallel region was lifted from, where the name keeps it."""
    return _OUTLINED.sub("", function) or function


class Kernels:
    def __init__(self, elf: ELFFile, symbols: SymbolTable) -> None:
        self._elf: Any = elf
        self._symbols = symbols
        self._kernels: dict[int, tuple[str, int]] = {}
        if elf["e_machine"] != "EM_X86_64":
            return
        for address, name in symbols.matching(re.compile(_REGION)):
            self._kernels[address] = name[1].decode(), int(name[2])
        # A shared library loads the address from its table of offsets.
        relocations = self._elf.get_section_by_name(".rela.dyn")
        if self._kernels and isinstance(relocations, RelocationSection):
            dynamic = self._elf.get_section(relocations["sh_link"])
            for each in filter(lambda each: each["r_info_sym"], relocations.iter_relocations()):
                address = dynamic.get_symbol(each["r_info_sym"])["st_value"]
                if address in self._kernels:
                    self._kernels[each["r_offset"]] = self._kernels[address]

    def launched_at(self, address: int) -> tuple[str, int] | None:
        """The kernel's function and line, for the last byte of a call."""
        start = self._symbols.start_of(address) if self._kernels else None
        if start is None:
            return None
        self._elf.stream.seek(next(self._elf.address_offsets(start)))
        code = self._elf.stream.read(address - start)
        loads = self._loads(code, start)
        # An earlier call would have used r8 up. Without this a later `target update` could match.
        near = max(len(code) - _SET_UP_BYTES, self._after_last_call(code), 0)
        sources = [(place + 1, _R8) for place, register, _ in loads if register == _R8]
        sources += [(each.start(), _register(each)) for each in _TO_R8.finditer(code)]
        place, wanted = max(sources, default=(-1, _R8))
        found = [kernel for at, register, kernel in loads if register == wanted and at < place]
        return found[-1] if found and place > near else None

    def _loads(self, code: bytes, start: int) -> list[tuple[int, int, tuple[str, int]]]:
        """Each place where a register gets a kernel's address."""
        loads = [
            (each.start(), _register(each), start + each.end(3) + _signed(each[3]))
            for each in _RELATIVE.finditer(code)
        ]
        loads += [
            (each.start(), each[2][0] & 7 | 8 * (each[1][0] & _REX_B), _signed(each[3]))
            for each in _CONSTANT.finditer(code)
        ]
        return [
            (place, register, self._kernels[value])
            for place, register, value in sorted(loads)
            if value in self._kernels
        ]

    def _after_last_call(self, code: bytes) -> int:
        """Just past the last direct call before the one that `code` ends in."""
        calls = re.finditer(rb"\xe8...[\xff\x00]", code[:-4], re.S)
        return max((each.end() for each in calls), default=0)


def _register(instruction: re.Match[bytes]) -> int:
    """The one that the ModR/M byte's middle field names."""
    return instruction[2][0] >> 3 & 7 | 8 * bool(instruction[1][0] & _REX_R)


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
