"""What an ELF file says of an address in it."""

from collections import defaultdict
from collections.abc import Iterable, Set
from contextlib import suppress
from pathlib import Path

from elftools.elf.elffile import ELFFile

from gpusonde.symbols.demangle import demangle
from gpusonde.symbols.dwarf import Dwarf, Frame
from gpusonde.symbols.offload import Constructs, without_outlining
from gpusonde.symbols.table import SymbolTable

# By file and version. One collector may write a trace for each of a thousand tests.
_known: defaultdict[tuple[str, int], dict[int, list[Frame]]] = defaultdict(dict)


def symbolise(path: str, offsets: Set[int]) -> dict[int, list[Frame]]:
    """The frames at each offset, innermost first: more than one where functions were inlined."""
    try:
        known = _known[path, Path(path).stat().st_mtime_ns]
    except OSError:
        return {}
    if new := offsets - known.keys():
        known |= _look_up(path, new)
    return {offset: known[offset] for offset in offsets if offset in known}


def _look_up(path: str, offsets: Iterable[int]) -> dict[int, list[Frame]]:
    found: dict[int, list[Frame]] = {}
    # The file may use a form that pyelftools cannot read. Offsets are shown then.
    with suppress(Exception), Path(path).open("rb") as stream:
        elf = ELFFile(stream)
        symbols = SymbolTable(elf)
        found = {offset: [Frame(symbols.name_at(offset))] for offset in offsets}
        dwarf = Dwarf(elf.get_dwarf_info()) if elf.has_dwarf_info(strict=True) else None
        constructs = Constructs(elf, symbols)
        for offset, (plain,) in found.items():
            frames = (dwarf.frames(offset) if dwarf else []) or [plain]
            frames = [each._replace(function=each.function or plain.function) for each in frames]
            frames[0] = constructs.corrected(frames[0], offset)
            found[offset] = frames
    return {
        offset: [
            each._replace(function=demangle(without_outlining(each.function))) for each in frames
        ]
        for offset, frames in found.items()
    }
