"""Builds the probes. Run as `python -m probes.build`, it rebuilds them inside a checkout."""

import json
import os
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpusonde.wire import layer, vulkan_events
from probes.codegen import registry, vulkan, wire

SOURCES = Path(__file__).parent
PACKAGED_PROBES = "src/gpusonde/_probes"
GENERATED = SOURCES.parent / "build" / "generated"

_FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-pthread"),
    *("-shared", "-fPIC", "-fvisibility=hidden"),
    # The loader unloads a layer with its last instance, but the connection must outlive that.
    "-Wl,-z,nodelete",
)


def generate() -> None:
    registry.write_headers(GENERATED)
    _write_lines("wire.h", wire.wire_header())
    _write_lines("vulkan_events.h", wire.events_header(vulkan_events.EVENTS))
    _write_lines("vulkan_commands.h", vulkan.commands_header())
    _write_lines("vulkan_tables.c", vulkan.tables_source())
    _write_lines("vulkan_results.c", vulkan.results_source())


def _write_lines(name: str, lines: Iterable[str]) -> None:
    (GENERATED / name).write_text("\n".join(lines) + "\n")


def compile_layer(destination: Path, flags: Sequence[str] = ()) -> None:
    manifest = destination / layer.MANIFEST
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps(vulkan.manifest(), indent=2))
    (destination / layer.NAMES).write_text(json.dumps(vulkan.names()))
    sources = [*SOURCES.glob("common/*.c"), *SOURCES.glob("vulkan/*.c")]
    sources += GENERATED.glob("vulkan_*.c")
    command = [*shlex.split(os.environ.get("CC", "cc")), *_FLAGS]
    command += [*shlex.split(os.environ.get("CFLAGS", "")), *flags]
    command += [f"-I{SOURCES}", f"-I{GENERATED}", *map(str, sorted(sources))]
    subprocess.run([*command, "-o", destination / layer.LIBRARY], check=True)


def build_probes(destination: Path) -> None:
    generate()
    compile_layer(destination)


if __name__ == "__main__":
    build_probes(SOURCES.parent / PACKAGED_PROBES)
