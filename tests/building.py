"""Builds the programs and shaders that tests and benchmarks run. Each is built once."""

import fcntl
import hashlib
import json
import os
import platform
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gpusonde.wire.layer import LIBRARY
from probes import build as probes

TESTS = Path(__file__).parent
PROGRAMS = TESTS / "programs"
SHADERS = TESTS / "shaders"
BUILT = TESTS.parent / "build" / "tests"
CLANG = "clang-22"
OFFLOAD_FLAGS = ("-fopenmp", f"-fopenmp-targets={platform.machine()}-pc-linux-gnu")
FAULT_LAYER = "VK_LAYER_GPUSONDE_faults"
SANITIZERS = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g", "-O1")

_PRELUDE = """#version 460
#extension GL_EXT_debug_printf : require
"""
_COMPUTE = """#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = {size}) in;
layout(binding = 0) buffer Data {{ uint data[]; }};
layout(push_constant) uniform Constants {{ uint dispatch; uint submit; uvec2 address; }};
{declarations}
void main() {{ uint i = gl_GlobalInvocationID.x;
#line 1
{body}
}}
"""


@contextmanager
def locked(name):
    """Test workers run side by side."""
    BUILT.mkdir(parents=True, exist_ok=True)
    with (BUILT / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_stale(target, sources):
    return not target.exists() or target.stat().st_mtime < max(s.stat().st_mtime for s in sources)


def generated_headers():
    with locked("generated"):
        if not (probes.GENERATED / "vulkan_launches.c").exists():
            probes.generate()


def _compile(target, sources, *flags):
    generated_headers()
    with locked(target.name):
        if is_stale(target, [*sources, *PROGRAMS.glob("*.h")]):
            command = [
                "cc",
                "-D_GNU_SOURCE",
                "-O2",
                "-g",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-pthread",
            ]
            includes = [f"-I{probes.GENERATED}", f"-I{probes.SOURCES}"]
            subprocess.run([*command, *includes, *sources, *flags, "-o", target], check=True)
    return target


@cache
def program(name, sanitized=False):
    sources = [PROGRAMS / f"{each}.c" for each in (name, "harness", "gpu")]
    flags = ["-lvulkan", "-ldl", *(SANITIZERS if sanitized else ())]
    return _compile(BUILT / (name + "-sanitized" * sanitized), sources, *flags)


def library(name):
    """One of tests/programs that a test loads into its own process."""
    sources = [PROGRAMS / f"{each}.c" for each in (name, "harness", "gpu")]
    flags = ["-shared", "-fPIC", "-lvulkan", "-ldl"]
    return str(_compile(BUILT / f"lib{name}.so", sources, *flags))


def with_allocator(name):
    """A C++ program on the real VMA. Unoptimised, since VMA is slow to compile."""
    sources = [PROGRAMS / each for each in (f"{name}.cpp", "harness.c", "gpu.c")]
    flags = ["-O0", "-w", f"-I{os.environ['VMA_HEADERS']}", "-lvulkan", "-ldl", "-lstdc++", "-lm"]
    return str(_compile(BUILT / name, sources, *flags))


@cache
def fault_layer():
    """The folder that holds its manifest."""
    library = _compile(BUILT / "libfaults.so", [PROGRAMS / "fault_layer.c"], "-shared", "-fPIC")
    faked = ["EXT_shader_module_identifier", "KHR_pipeline_binary", "EXT_buffer_device_address"]
    layer = {
        "name": FAULT_LAYER,
        "type": "GLOBAL",
        "library_path": str(library),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "faults for tests",
        "device_extensions": [{"name": f"VK_{name}", "spec_version": "1"} for name in faked],
    }
    folder = BUILT / "fault-layer"
    with locked("fault-layer"):
        folder.mkdir(exist_ok=True)
        draft = BUILT / "faults.draft"
        draft.write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
        draft.replace(folder / "faults.json")
    return folder


@cache
def mutating_layer():
    """A folder for XDG_CONFIG_DIRS, whose implicit layers lie above gpusonde's."""
    source = PROGRAMS / "mutating_layer.c"
    layer = {
        "name": "VK_LAYER_TEST_mutations",
        "type": "GLOBAL",
        "library_path": str(_compile(BUILT / "libmutations.so", [source], "-shared", "-fPIC")),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "spoils a barrier",
        "disable_environment": {"NO_MUTATIONS": "1"},
    }
    manifest = BUILT / "mutating-layer" / "vulkan" / "implicit_layer.d" / "mutations.json"
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps({"file_format_version": "1.1.2", "layer": layer}))
    return manifest.parents[2]


@cache
def blind_driver():
    source = PROGRAMS / "blind_driver.c"
    return _compile(BUILT / "libblind.so", [source], "-shared", "-fPIC", "-ldl")


@cache
def sanitized_probes():
    folder = BUILT / "sanitized-probes"
    generated_headers()
    with locked("sanitized-probes"):
        sources = [*probes.SOURCES.rglob("*.[ch]"), *probes.GENERATED.glob("*.[ch]")]
        if is_stale(folder / LIBRARY, sources):
            probes.compile_probes(folder, SANITIZERS)
    return folder


@cache
def offloading(name, *flags):
    """An OpenMP program or library in tests/programs, for LLVM Offload's host plugin."""
    source = PROGRAMS / f"{name}.c"
    target = BUILT / "-".join([name, *(each.strip("-") for each in flags)])
    with locked(target.name):
        if is_stale(target, [source]):
            subprocess.run(
                [CLANG, "-Wall", *OFFLOAD_FLAGS, *flags, source, "-o", target], check=True
            )
    return target


def compile_source(name, source, *flags):
    """Compiles GLSL or HLSL as a file called `name`, with -g unless other flags are given."""
    flags = flags or ("-g",)
    if not any(each.startswith("--target-env") for each in flags):
        flags = (*flags, "--target-env", "vulkan1.2")
    key = repr((name, source, flags, os.environ["PATH"]))
    folder = BUILT / "shaders" / hashlib.sha256(key.encode()).hexdigest()[:16]
    target = folder / f"{name}.spv"
    with locked("shaders"):
        if not target.exists():
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(source)
            command = ["glslangValidator", "-V", *flags, name, "-o", target]
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert result.returncode == 0, result.stdout
    return target


def shader(name, *flags):
    """A file in tests/shaders."""
    return compile_source(name, (SHADERS / name).read_text(), *flags)


def compute(body, *flags, size=1, declarations=""):
    """A shader for programs/compute.c. `body` begins at test.comp:1, and `i` is its invocation."""
    source = _PRELUDE + _COMPUTE.format(size=size, declarations=declarations, body=body)
    return compile_source("test.comp", source, *flags)
