"""The files under --include-dir, used as their pages say."""

import re
from pathlib import Path

import pytest
from boards import compile_command
from running import cli, command, execute

C_CONSTANTS = {
    "GPUSONDE_INIT": 1,
    "GPUSONDE_KERNEL": 2,
    "GPUSONDE_DATA_TRANSFER": 3,
    "GPUSONDE_SYNC": 4,
    "GPUSONDE_DEINIT": 5,
    "GPUSONDE_ERROR": 6,
    "GPUSONDE_DEVICE": 7,
    "GPUSONDE_INTERFACE": 8,
    "GPUSONDE_ALLOC": 9,
    "GPUSONDE_TOOL": 10,
    "GPUSONDE_MODULE": 11,
    "GPUSONDE_HOST_LOCAL": 0,
    "GPUSONDE_DEVICE_LOCAL": 1,
    "GPUSONDE_STATISTICS_ENABLE": 1,
    "GPUSONDE_LOG_LEVEL": 5,
}
C_USES = """
int (*exits)(int) = gpusonde_exit;
void (*writes)(const void *, size_t) = gpusonde_port_write;
uint64_t (*tells_time)(void) = gpusonde_port_nanoseconds;
uintptr_t (*enters)(void) = gpusonde_port_enter;
void (*leaves)(uintptr_t) = gpusonde_port_leave;
enum gpusonde_log_type type = GPUSONDE_KERNEL;

void use(enum gpusonde_locality locality, void *address, size_t size) {
    GPUSONDE_PRINTF("plain");
    GPUSONDE_PRINTF("%d %s", 1, "text");
    GPUSONDE_LOG(GPUSONDE_KERNEL, 1, "plain");
    GPUSONDE_LOG(GPUSONDE_MODULE, 5, "%d", 1);
    GPUSONDE_ALLOCATED(locality, address, size);
    GPUSONDE_FREED(locality, address);
}
"""
GLSL_ASSERTION = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "{include}"
void main() {{ gpusonde_assert(gl_GlobalInvocationID.x > 0, ("x=%u", gl_GlobalInvocationID.x)); }}
"""
HLSL_ASSERTION = """#include "{include}"
[numthreads(1, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {{ gpusonde_assert(id.x > 0, ("x=%u", id.x)); }}
"""


@pytest.fixture(scope="module")
def includes():
    return Path(cli("--include-dir").stdout.strip())


def compiled(includes, *arguments):
    compiler, *flags = compile_command()
    result = execute(compiler, f"-I{includes}", *flags, "-Wall", "-Werror", *arguments)
    assert result.status == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "settings", [{}, {"GPUSONDE_STATISTICS_ENABLE": 0, "GPUSONDE_LOG_LEVEL": 2}]
)
def test_the_names_in_gpusonde_h(includes, settings):
    lines = ["#include <gpusonde.h>", C_USES]
    for name, value in (C_CONSTANTS | settings).items():
        lines.append(f'_Static_assert({name} == {value}, "{name}");')
    Path("use.c").write_text("\n".join(lines))
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    compiled(includes, *definitions, "-c", "use.c", includes / "gpusonde.c")


def test_the_shims_and_their_settings(includes):
    settings = ["-DGPUSONDE_HEAP_LOCALITY=our_locality", "-DGPUSONDE_THREAD_LOCAL=our_storage"]
    words = set(
        re.findall(r"\w+", compiled(includes, *settings, "-E", includes / "gpusonde_wrap.c"))
    )
    assert {"our_locality", "our_storage"} <= words
    for name in (
        "malloc",
        "calloc",
        "realloc",
        "aligned_alloc",
        "memalign",
        "posix_memalign",
        "free",
    ):
        assert f"__wrap_{name}" in words


@pytest.mark.parametrize(
    ("include", "name", "source"),
    [
        ("gpusonde.glsl", "a.comp", GLSL_ASSERTION),
        ("gpusonde.hlsli", "a.comp.hlsl", HLSL_ASSERTION),
        ("gpusonde.slang", "a.comp.hlsl", HLSL_ASSERTION),
    ],
    ids=["glsl", "hlsl", "slang"],
)
def test_the_shader_includes(includes, include, name, source):
    # Not through the cache of built shaders, which would miss a change to an include.
    Path(name).write_text(source.format(include=include))
    built = execute("glslangValidator", "-V", "-e", "main", f"-I{includes}", name, "-o", "a.spv")
    assert built.status == 0, built.stdout
    result = cli("run", "--fail-on", "assert", "--", *command("compute", shader="a.spv"))
    assert result.status == 1
    assert "assert: x=0" in result.stdout
