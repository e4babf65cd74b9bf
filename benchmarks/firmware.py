"""What the firmware library costs the device, and how fast the host reads it."""

from pathlib import Path

import boards
from elftools.elf.elffile import ELFFile

from benchmarks.measuring import GPUSONDE, execute, medians, report, require

_MESSAGES = 1000
_FRAMES = 2_000_000
_SOURCE = Path(__file__).with_name("message_cost.c")
# A format and its two values. Text costs more for each character, and a frame does not.
_CASES = {
    "typical": ('"layer %u: checksum %d"', "step", "(int)(step*2654435761u)"),
    "short": ('"i=%u x=%d"', "step", "(int)step/2"),
}


def firmware(folder: Path) -> None:
    for name, case in _CASES.items():
        _message_cost(folder, name, *case)
    _code_size(folder)
    _decoding(folder)


def _message_cost(folder: Path, name: str, text: str, first: str, second: str) -> None:
    defines = (f"-DFORMAT={text}", f"-DFIRST={first}", f"-DSECOND={second}")
    elf = boards.firmware(_SOURCE.read_text(), *defines)
    (folder / "capture").write_bytes(boards.uart_output(elf, "-icount", "shift=0"))
    outcome = execute([GPUSONDE, "import", folder / "capture", "--elf", elf, "--no-prefix"], folder)
    *lines, counts = outcome.stdout.read_text().splitlines()
    require(lines[:_MESSAGES] == lines[_MESSAGES:], "frames and text give different lines")
    ours, theirs = (int(each) / _MESSAGES for each in counts.split())
    basis = f"{theirs:.0f} against {ours:.0f} for {lines[_MESSAGES // 2]!r}"
    report(f"firmware, {name}: fewer instructions than text", theirs / ours, "x", basis, least=3)


def _code_size(folder: Path) -> None:
    command = [*boards.compile_command(), "-Os", "-c", "-o", folder / "part.o"]
    sizes = []
    for name in ("gpusonde.c", "gpusonde_wrap.c"):
        execute([*command, boards.LIBRARY / name], folder)
        with (folder / "part.o").open("rb") as stream:
            sections = ELFFile(stream).iter_sections("SHT_PROGBITS")
            sizes.append(sum(each["sh_size"] for each in sections if each["sh_flags"] & 2))
    basis = f"{sizes[0]} B, and {sizes[1]} B of shims"
    report("firmware: the library at -Os", sum(sizes) / 1000, "kB", basis, most=1.5)


def _decoding(folder: Path) -> None:
    def loop(count: int) -> Path:
        body = f'for (int i = 0; i < {count}; i++) GPUSONDE_PRINTF("i=%d x=%d", i, i * 3);'
        return boards.firmware(boards.with_main(body))

    elf, capture = loop(_FRAMES), folder / "capture"
    size = capture.write_bytes(boards.uart_output(elf))
    each = (size - len(boards.uart_output(loop(1)))) / (_FRAMES - 1)
    report("firmware: a message of two integers on the wire", each, "B", "", most=14)

    def printed() -> float:
        outcome = execute([GPUSONDE, "import", capture, "--elf", elf], folder)
        require(outcome.occurrences(b"x") == _FRAMES, "the import lost messages")
        return outcome.seconds

    seconds = medians(3, printed=printed)["printed"]
    basis = f"{_FRAMES:,} to text in {seconds:.2f} s, as a whole process"
    report("firmware: frames decoded each second", _FRAMES / seconds / 1e6, "M", basis, least=0.5)
