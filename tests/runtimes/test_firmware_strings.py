"""The firmware library reads and sends no byte of a string that printf would not read."""

import itertools
import subprocess

import pytest
from boards import GCC, firmware, qemu, uart_output, with_main
from building import CLANG
from running import cli

BUILDS = pytest.mark.parametrize(
    ("name", "compiler", "bits", "level"),
    [
        ("app.c", GCC, 32, "-Os"),
        ("app.c", CLANG, 64, "-O0"),
        ("app.cpp", GCC, 64, "-O0"),
        ("app.cpp", CLANG, 32, "-O2"),
    ],
)
# QEMU's 128 MiB of memory end at END, so a read from there on traps, and ends the run.
EDGE = """static char *volatile END = (char *)0x88000000;
__attribute__((aligned(4))) static void on_trap(void) { *(volatile int *)0x100000 = 0x93333; }
static char *last(int count) {
    __asm__ volatile("csrw mtvec, %0" : : "r"(on_trap));
    for (int index = 1; index <= count; index++) ((volatile char *)END)[-index] = 'x';
    return END - count;
}"""


def built(calls, declarations, name, compiler, bits, level):
    source = with_main("\n".join(f"GPUSONDE_PRINTF({each});" for each in calls), declarations)
    if name.endswith(".cpp"):
        source = source.replace("int main", 'extern "C" int main')
    return firmware(source, level, "-Wno-format", name=name, compiler=compiler, bits=bits)


def shown(elf):
    result = cli("run", "--elf", elf, "--no-prefix", "--", *qemu(elf), stdin=subprocess.DEVNULL)
    assert result.status == 0, result.stderr
    return result


@BUILDS
def test_a_precision_ends_the_read_and_a_pointer_is_not_followed(name, compiler, bits, level):
    cases = {
        '"%.4s", last(4)': "xxxx",
        '"[%.s%.0s%.*s]", END, END, 0, END': "[]",
        '"%.*s %.*s", 3, last(3), -1, "all"': "xxx all",
        '"%.*s", sizeof(int), last(4)': "xxxx",
        '"%*.*s|%-*.2s|%*s", 3, 1, last(1), 3, last(2), 1, "wide"': "  x|xx |wide",
        '"%.012s", last(12)': "x" * 12,
        '"%.128s", last(128)': "x" * 128,
        '"%.*s", 128, last(128)': "x" * 128,
        '"%p %12p|%-12p|%*p", END, END, END, 2, END': "0x88000000   0x88000000|0x88000000  |0x88000000",  # noqa: E501
        '"%%s %%%.1s %%.9s %%%%%p", last(1), END': "%s %x %.9s %%0x88000000",
        '"%lld %.3f %hhx %.2s %s", 1ll, 2.0, 3, last(2), "s.1"': "1 2.000 3 xx s.1",
        r'"\045" ".\x32s", last(2)': "xx",
        f'"{"%.1s" * 15}%p", {"last(1), " * 15}END': "x" * 15 + "0x88000000",
        f'"{"-" * 251}%.1s", last(1)': "-" * 251 + "x",
    }
    for flag, width in itertools.product(("", "-", "0", "+ #"), ("", "1", "17")):
        cases[f'"[%{flag}{width}.2s]", last(2)'] = f"[%{flag}{width}.2s]" % "xx"
    result = shown(built(cases, EDGE, name, compiler, bits, level))
    assert (result.lines, result.notices) == (list(cases.values()), [])


@BUILDS
def test_a_string_that_no_conversion_is_known_to_read_is_left_alone(name, compiler, bits, level):
    calls = ['"%d", *last(1), END', r'"a\0%s", END', '"%2$s %1$p", END, "b"', '"%x", END']
    calls += ['"%\'d %m %p %s", 1, END, "b"', '"%", END']
    assert len(shown(built(calls, EDGE, name, compiler, bits, level)).lines) == len(calls)


@BUILDS
def test_what_lies_behind_a_string_stays_off_the_wire(name, compiler, bits, level):
    calls = ['"%.4s", text', '"%.*s", 4, text', '"%8p", text']
    sent = uart_output(built(calls, 'char text[] = "nameSECRET";', name, compiler, bits, level))
    assert (sent.count(b"name"), b"SECR" in sent) == (2, False)


def test_a_string_is_cut_only_if_its_precision_allows_more():
    calls = ['"%.129s", last(129)', '"%.999s", last(129)', '"%.*s", 200, last(129)']
    result = shown(built(calls, EDGE, "app.c", GCC, 32, "-Os"))
    assert result.lines == ["x" * 125 + "..."] * 3
    assert ["cut to 128 B" in each for each in result.notices] == [True] * 3
