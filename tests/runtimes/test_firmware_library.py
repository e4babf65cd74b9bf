"""The C library, through each compiler and on QEMU."""

import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from boards import (
    EXAMPLE,
    GCC,
    LIBRARY,
    SOURCES,
    STRICT,
    compile_command,
    firmware,
    qemu,
    with_main,
)
from building import CLANG
from elftools.elf.elffile import ELFFile
from running import cli, execute

FORMATS = (SOURCES / "formats.c").read_text()
WRAPPED = ["malloc", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign", "free"]
COLLECTED = ("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections")
PLACED = "__start_gpusonde_sites = .; KEEP(*(gpusonde_sites)) __stop_gpusonde_sites = .;"
HEAP = """void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), free(void *);
void *aligned_alloc(size_t, size_t), *memalign(size_t, size_t);
int posix_memalign(void **, size_t, size_t);"""


def run(elf, *options, status=0):
    result = cli("run", "--elf", elf, *options, "--", *qemu(elf), stdin=subprocess.DEVNULL)
    assert result.status == status, result.stderr
    return result


def with_heap(body, *flags, **options):
    wraps = (f"-Wl,--wrap={each}" for each in WRAPPED)
    others = (LIBRARY / "gpusonde_wrap.c", SOURCES / "heap.c", SOURCES / "bump.c")
    return firmware(with_main(body, HEAP), *COLLECTED, *wraps, *flags, others=others, **options)


def loaded(path):
    """The bytes of each section that takes room on the device."""
    with path.open("rb") as stream:
        sections = ELFFile(stream).iter_sections()
        return {each.name: each.data() for each in sections if each["sh_flags"] & 2}


def sizes(path):
    return {name: len(data) for name, data in loaded(path).items() if data}


@cache
def what_printf_gives():
    assert execute("cc", SOURCES / "formats.c", "-o", "hosted").status == 0
    return execute("./hosted").lines


@pytest.mark.parametrize("name", ["app.c", "app.cpp"])
@pytest.mark.parametrize(
    ("compiler", "bits", "flags"),
    [
        (GCC, 32, ()),
        (GCC, 64, ("-O0",)),
        (GCC, 32, ("-O2", "-flto", *COLLECTED)),
        (CLANG, 32, ("-O0",)),
        (CLANG, 64, ("-O2", *COLLECTED)),
    ],
)
def test_text_equals_that_of_printf(name, compiler, bits, flags):
    result = run(firmware(FORMATS, *flags, name=name, compiler=compiler, bits=bits), "--no-prefix")
    assert (result.lines, result.notices) == (what_printf_gives(), [])


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_templates_inline_functions_and_lambdas(compiler):
    source = """#include <gpusonde.h>
template <class T> void show(T value) { GPUSONDE_PRINTF("%g", value); }
inline void shared() { GPUSONDE_PRINTF("%p %d", (void *)16, true); }
extern "C" int main() {
    show(1.5f), show(0.1), shared(), shared();
    [](int x) { GPUSONDE_PRINTF("lambda %d", x); }(3);
    return 0;
}"""
    lines = run(firmware(source, name="app.cpp", compiler=compiler)).lines
    assert lines == [
        "app.cpp:2 1.5",
        "app.cpp:2 0.1",
        *["app.cpp:3 0x10 1"] * 2,
        "app.cpp:6 lambda 3",
    ]


@pytest.mark.parametrize("core", ["thumbv6m", "thumbv7em"])
def test_it_compiles_for_cortex_m_and_needs_no_libc(core):
    command = [
        CLANG,
        f"--target={core}-none-eabi",
        "-ffreestanding",
        "-Os",
        f"-I{LIBRARY}",
        *STRICT,
    ]
    sources = [SOURCES / "formats.c", LIBRARY / "gpusonde.c", LIBRARY / "gpusonde_wrap.c"]
    assert execute(*command, "-std=c99", "-c", *sources).stderr == ""
    assert execute(*command, "-xc++", "-c", sources[0], "-o", "cpp.o").stderr == ""
    needed = execute("llvm-nm-22", "-uj", "gpusonde.o").lines
    assert needed
    assert all("gpusonde" in each for each in needed)


@pytest.mark.parametrize("compiler", [GCC, CLANG])
@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ('GPUSONDE_PRINTF("%d", 1.5);', "double"),
        ('GPUSONDE_PRINTF("%d %d", 1);', "argument"),
        (f'GPUSONDE_PRINTF("{"x" * 256}");', "at most 255 bytes"),
        ('GPUSONDE_LOG(GPUSONDE_KERNEL, 6, "x");', "from 1 to 5"),
    ],
)
def test_the_compiler_checks_each_use(compiler, statement, complaint):
    source = with_main(statement).encode()
    command = [*compile_command(compiler), *STRICT, "-Os", "-c", "-xc", "-", "-o", "app.o"]
    result = execute(*command, input=source)
    assert result.status
    assert any(complaint in line for line in result.stderr.lower().splitlines() if "error" in line)


@pytest.mark.parametrize("name", ["app.c", "app.cpp"])
@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_formats_and_file_names_are_not_loaded(compiler, name):
    source = with_main('GPUSONDE_PRINTF("a secret %d %.1s", 1, "s");')
    if name == "app.cpp":
        source = source.replace("int main", 'extern "C" int main')
    elf = firmware(source, "-O0", compiler=compiler, name=name)
    assert b"a secret" in elf.read_bytes()
    assert not re.search(rb"a secret|app\.c|ABCDEF", b"".join(loaded(elf).values()))


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_what_is_switched_off_leaves_no_code_or_data(compiler):
    kept = 'GPUSONDE_LOG(GPUSONDE_SYNC, 2, "kept");'
    more = """GPUSONDE_LOG(GPUSONDE_SYNC, 3, "%s %d", "gone", ++*(volatile int *)0x80200000);
        GPUSONDE_ALLOCATED(GPUSONDE_DEVICE_LOCAL, 64, 8);
        GPUSONDE_FREED(GPUSONDE_DEVICE_LOCAL, 64);"""
    off = ("-DGPUSONDE_STATISTICS_ENABLE=0", "-DGPUSONDE_LOG_LEVEL=2")
    shims = {"compiler": compiler, "others": (LIBRARY / "gpusonde_wrap.c",)}
    without = firmware(with_main(kept), *COLLECTED, *off, compiler=compiler)
    switched_off = firmware(with_main(kept + more), *COLLECTED, *off, **shims)
    switched_on = firmware(with_main(kept + more), *COLLECTED, compiler=compiler)
    assert sizes(switched_off) == sizes(without)
    assert sum(sizes(switched_on).values()) > sum(sizes(without).values()) + 100
    assert sizes(switched_off.with_name("gpusonde_wrap.o")) == {}
    assert not [name for name in sizes(switched_off.with_name("gpusonde.o")) if "alloc" in name]


@pytest.mark.parametrize(("compiler", "bits"), [(GCC, 32), (CLANG, 64)])
def test_the_shims_count_each_call_once(compiler, bits):
    body = """void *a = malloc(1), *b = calloc(2, 5), *c = aligned_alloc(64, 100), *d;
        a = realloc(a, 1000);
        if (posix_memalign(&d, 64, 10000) || realloc(a, 1 << 20)) return 9;
        free(a), free(b), free(NULL), b = realloc(c, 0), free(d);
        if (!memalign(16, 7)) return 9;"""
    elf = with_heap(body, compiler=compiler, bits=bits)
    result = run(elf, "-o", "trace", "--fail-on", "leak", status=1)
    assert result.rows == [("HOST_LOCAL", 11110, 11118, 11111, 7), ("DEVICE_LOCAL", 0, 0, 0, 0)]
    assert "allocating 1 MiB" in result.notices[0]
    assert [line[:26] for line in run(elf, "--log", "Error").log] == ["[Alloc] could not allocate"]
    assert not [each for each in result.notices if "no live allocation" in each]
    assert re.search(r"main \(\S*app.c:5\)", cli("memory", "trace").stdout.split("Leaked")[1])


@pytest.mark.parametrize("compiler", [GCC, CLANG])
@pytest.mark.parametrize(
    ("constants", "source", "is_harmed"),
    [
        ("_sidata = .;", "", True),
        ("_etext = .;", "_sidata = LOADADDR(.data);", False),
        (f"{PLACED} _sidata = .;", "", False),
    ],
)
def test_scripts_that_copy_data_from_flash(compiler, constants, source, is_harmed):
    script = f"""ENTRY(_start)
    MEMORY {{ FLASH (rx) : ORIGIN = 0x80000000, LENGTH = 1M
              RAM (rw) : ORIGIN = 0x80100000, LENGTH = 1M }}
    SECTIONS {{
        .text : {{ KEEP(*(.text.start)) *(.text* .rodata* .srodata*) . = ALIGN(4); {constants} }}
            > FLASH
        .data : {{ _sdata = .; *(.data* .sdata*) }} > RAM AT > FLASH
        {source}
        .bss : {{ *(.bss* .sbss*) }} > RAM AT > RAM
        stack_top = 0x80200000;
    }}"""
    declarations = "extern volatile int _sidata[], _sdata[]; volatile int answer = 42;"
    body = '_sdata[0] = _sidata[0]; GPUSONDE_PRINTF("%d", answer);'
    result = run(firmware(with_main(body, declarations), compiler=compiler, script=script))
    assert (result.lines != ["app.c:1 42"]) == is_harmed
    assert ["_sidata = LOADADDR(.data)" in each for each in result.notices] == [True] * is_harmed


def test_a_wide_bit_field_and_a_terminal_line_end():
    declarations = "struct { __extension__ unsigned long long wide : 40; } bits = {1ull << 35};"
    body = 'GPUSONDE_PRINTF("%llu\\r\\n", bits.wide);'
    assert run(firmware(with_main(body, declarations), "-Wno-format")).lines == [
        f"app.c:1 {1 << 35}"
    ]


@pytest.mark.parametrize("compiler", [GCC, CLANG])
def test_the_shims_under_lto_with_the_allocator_left_out_of_it(compiler):
    body = (
        "void *volatile kept = malloc(20), *volatile freed = malloc(10); free(freed); (void)kept;"
    )
    assert run(with_heap(body, "-flto", compiler=compiler)).rows[0] == (
        "HOST_LOCAL",
        30,
        30,
        10,
        20,
    )


def test_a_long_string_is_cut_and_said_to_be():
    body = f'GPUSONDE_PRINTF("%s|%s|%s", "{"a" * 128}", "{"b" * 129}", none);'
    result = run(firmware(with_main(body, "const char *volatile none;")), "--no-prefix")
    assert result.lines == [f"{'a' * 128}|{'b' * 125}...|(null)"]
    assert result.notices == ["app.c:1: 1 string cut to 128 B"]


def test_an_interrupt_that_prints_never_splits_a_frame():
    handler = """#define ALARM ((volatile uint32_t *)0x2004000)
    static volatile int ticks;
    __attribute__((interrupt, aligned(4))) static void on_timer(void) {
        GPUSONDE_PRINTF("tick %d", ticks++);
        ALARM[0] = *(volatile uint32_t *)0x200bff8 + 37;
    }"""
    body = """__asm__ volatile("csrw mtvec, %0; csrs mie, %1; csrsi mstatus, 8" : : "r"(on_timer), "r"(128));
        for (int step = 0; step < 2000; step++) GPUSONDE_PRINTF("step %d", step);
        __asm__ volatile("csrci mstatus, 8");"""  # noqa: E501
    elf = firmware(with_main(body, handler))
    command = qemu(elf, "-icount", "shift=0")
    result = cli("run", "--elf", elf, "--no-prefix", "--", *command, stdin=subprocess.DEVNULL)
    ticks = [line for line in result.lines if line.startswith("tick")]
    assert ticks == [f"tick {each}" for each in range(max(len(ticks), 50))]
    assert (len(result.lines) - len(ticks), result.notices) == (2000, [])


def test_the_example_matches_numpy_and_a_count_by_hand():
    state, values = 1, []
    for _ in range(16 * 8 + 8 * 4 + 3 * 16):
        state = (state * 1664525 + 1013904223) % (1 << 32)
        values.append(state >> 24)
    first, second, inputs = np.split(np.array(values, np.uint8).view(np.int8), [128, 160])
    hidden = np.clip(inputs.reshape(3, 16).astype(int) @ first.reshape(16, 8) >> 8, 0, 127)
    scores = hidden @ second.reshape(8, 4)
    path = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    result = execute("make", "-sf", EXAMPLE / "Makefile", env=path, stdin=subprocess.DEVNULL)
    assert (result.status, result.notices, "warning" in result.stderr) == (0, [], False)
    assert [line.split(": ")[1] for line in result.lines] == [
        " ".join(map(str, each)) for each in scores
    ]
    assert ["running classify_dispatch" in line for line in result.log] == [True] * 6
    # The weights, and for each sample an input, the hidden layer and the scores, two at a time.
    weights, total = 16 * 8 + 8 * 4, 3 * (16 + 8 + 16)
    assert result.rows[1] == ("DEVICE_LOCAL", weights + 24, weights + total, weights + total, 0)
