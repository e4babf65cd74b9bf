"""Builds the probes. Run as `python -m probes.build`, it rebuilds them inside a checkout."""

import json
import os
import platform
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gpusonde.wire import layer, level_zero, openmp, vulkan_events
from probes.codegen import bindings, capabilities, launches, registry, vulkan, wire

SOURCES = Path(__file__).parent
PACKAGED_PROBES = "src/gpusonde/_probes"
GENERATED = SOURCES.parent / "build" / "generated"

# By the name of each probe's folder: its library, and its events.
_PROBES = {
    "vulkan": (layer.LIBRARY, vulkan_events.EVENTS),
    "openmp": (openmp.LIBRARY, openmp.EVENTS),
    "level_zero": (level_zero.LIBRARY, level_zero.EVENTS),
}
_FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-pthread"),
    *("-shared", "-fPIC", "-fvisibility=hidden"),
    # The loader unloads a layer with its last instance, but the connection must outlive that.
    "-Wl,-z,nodelete",
)


def obstacle() -> str:
    """Why no probe can be built here. Empty if they can, and then a failure to is an error."""
    if platform.system() != "Linux":
        return "they are for Linux"
    with suppress(OSError):
        trial = [*_compiler(), "-shared", "-xc", "-", "-o", os.devnull]
        source = b"#include <pthread.h>\nint trial;\n"
        if subprocess.run(trial, input=source, capture_output=True, check=False).returncode == 0:
            return ""
    return "no C compiler works"


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


def generate() -> None:
    registry.write_headers(GENERATED)
    _write_lines("wire.h", wire.wire_header())
    for probe, (_, events) in _PROBES.items():
        _write_lines(f"{probe}_events.h", wire.events_header(events))
    _write_lines("vulkan_calls.h", wire.calls_header())
    _write_lines("vulkan_commands.h", vulkan.commands_header())
    _write_lines("vulkan_tables.c", vulkan.tables_source())
    _write_lines("vulkan_launches.c", launches.launches_source())
    _write_lines("vulkan_capabilities.c", capabilities.capabilities_source())
    _write_lines("vulkan_results.c", vulkan.results_source())


def _write_lines(name: str, lines: Iterable[str]) -> None:
    (GENERATED / name).write_text("\n".join(lines) + "\n")


def compile_probes(destination: Path, flags: Sequence[str] = ()) -> None:
    manifest = destination / layer.MANIFEST
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps(vulkan.manifest(), indent=2))
    commands = {number: each.name for number, each in enumerate(launches.launch_commands())}
    (destination / layer.NAMES).write_text(json.dumps(vulkan.names() | {"launch": commands}))
    for probe, (library, _) in _PROBES.items():
        _compile(probe, destination / library, flags)


def _compile(probe: str, library: Path, flags: Sequence[str]) -> None:
    sources = [*SOURCES.glob("common/*.c"), *SOURCES.glob(f"{probe}/**/*.c")]
    sources += GENERATED.glob(f"{probe}_*.c")
    command = [*_compiler(), *_FLAGS]
    command += [*shlex.split(os.environ.get("CFLAGS", "")), *flags]
    command += [f"-I{SOURCES}", f"-I{GENERATED}", *map(str, sorted(sources))]
    subprocess.run([*command, "-ldl", "-o", library], check=True)


def build_probes(destination: Path) -> None:
    generate()
    compile_probes(destination)


if __name__ == "__main__":
    bindings.write_bindings(SOURCES.parent)
    build_probes(SOURCES.parent / PACKAGED_PROBES)
