"""Builds firmware for QEMU's virt machine, and runs it there."""

import hashlib
import subprocess
from functools import cache
from pathlib import Path

from building import BUILT, CLANG, TESTS, is_stale, locked

import gpusonde

LIBRARY = Path(gpusonde.__file__).with_name("include")
EXAMPLE = TESTS.parent / "examples" / "firmware"
SOURCES = TESTS / "firmware"
GCC = "riscv64-unknown-elf-gcc"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")

# As Renode writes one.
LOG = """(monitor) start
23:59:58.5000 [INFO] board: Machine started.
23:59:59.2500 [INFO] core1: simprint: "scores: 10
    and a "second" line", 0 (0x0)
23:59:59.9000 [WARNING] core1: simprint: "retries: ", 2 (0x2)
00:00:00.1000 [NOISY] core1: simprint: "idle", 0 (0x0)
00:00:01.0000 [INFO] core1: simprint: "[[ iree_hal_allocator_t memory statistics ]]", 0 (0x0)
00:00:01.0001 [INFO] core1: simprint: "  HOST_LOCAL:   64B peak /   96B allocated /   96B freed /  0B live", 0 (0x0)
00:00:01.0002 [INFO] core1: simprint: "DEVICE_LOCAL: 5000B peak / 7000B allocated / 6900B freed / 100B live", 0 (0x0)
00:00:01.5000 [INFO] core1: simprint: "main returned: ", 0 (0x0)
"""  # noqa: E501


def compile_command(compiler=GCC, bits=32):
    target = {
        GCC: ["-misa-spec=2.2"],
        CLANG: [f"--target=riscv{bits}-unknown-elf"],
    }[compiler]
    core = [f"-march=rv{bits}imac" + "_zicsr" * (compiler == CLANG), "-mcmodel=medany"]
    abi = "-mabi=ilp32" if bits == 32 else "-mabi=lp64"
    return [compiler, *target, *core, abi, "-ffreestanding", f"-I{LIBRARY}"]


def _language(source):
    if source.suffix == ".cpp":
        return ["-std=c++11", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]
    return ["-std=c99"]


def firmware(
    text,
    *flags,
    name="app.c",
    compiler=GCC,
    bits=32,
    others=(),
    port=EXAMPLE / "virt.c",
    script=None,
):
    """`text` is compiled as a file called `name`. `others` are compiled without LTO."""
    key = repr((text, flags, name, compiler, bits, others, port, script))
    folder = BUILT / "firmware" / hashlib.sha256(key.encode()).hexdigest()[:16]
    target, sources = folder / "app.elf", [port, LIBRARY / "gpusonde.c", *others]
    command = compile_command(compiler, bits)
    with locked(f"firmware-{folder.name}"):
        if is_stale(target, [*sources, *LIBRARY.iterdir(), EXAMPLE / "virt.ld"]):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
            (folder / "app.ld").write_text(script or (EXAMPLE / "virt.ld").read_text())
            own = ["-Os", "-g", *STRICT, *(each for each in flags if not each.startswith("-Wl"))]
            objects = []
            for source in [Path(name), *sources]:
                objects.append(f"{source.stem}.o")
                alone = ["-fno-lto"] * (source in others)
                _check([*command, *own, *alone, *_language(source), "-c", source], folder)
            link = ["-nostdlib", "-Tapp.ld", "-Wl,--fatal-warnings"]
            link += ["-lgcc"] if compiler == GCC else ["-fuse-ld=lld"]
            link += [each for each in flags if each.startswith(("-Wl", "-flto"))]
            _check([*command, *objects, *link, "-o", target], folder)
    return target


def _check(command, folder):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:3000]


def with_main(body, declarations=""):
    """`body` begins at line 1."""
    start = f"#include <gpusonde.h>\n{declarations}\n"
    return f"{start}int main(void) {{\n#line 1\n{body}\nreturn 0;\n}}\n"


def qemu(elf, *options):
    bits = 32 * elf.read_bytes()[4]
    return [f"qemu-system-riscv{bits}", "-M", "virt", "-nographic", *options, "-bios", str(elf)]


@cache
def uart_output(elf, *options):
    return subprocess.run(
        qemu(elf, *options), stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=180
    ).stdout
