"""The formatter against libc, and what it does where C's printf would be undefined."""

import ctypes
import random

import numpy as np
import pytest

from gpusonde.printf import cells
from gpusonde.printf.columns import MIN_FAST_ROWS, format_column
from gpusonde.printf.grammar import parse_format
from gpusonde.printf.render import render
from gpusonde.printf.template import make_template
from gpusonde.printf.types import Scalar, ValueType

LIBC = ctypes.CDLL(None)


def snprintf(format_text, value):
    buffer = ctypes.create_string_buffer(2048)
    LIBC.snprintf(buffer, ctypes.c_size_t(len(buffer)), format_text.encode(), value)
    return buffer.value.decode()


def texts(columns, rows):
    return [cells.squeeze(row).decode() for row in cells.to_matrix(columns, rows)]


def both_paths(format_text, values):
    (specifier,) = parse_format(format_text)
    few = np.array_split(values, len(values) // (MIN_FAST_ROWS - 2) + 1)
    yield texts(format_column(specifier, values), len(values))
    yield [text for part in few for text in texts(format_column(specifier, part), len(part))]


def random_specifier(chance):
    flags = "".join(flag for flag in "-+ #0" if chance.random() < 0.2)
    width = chance.choice(["", "", chance.randint(1, 24)])
    precision = chance.choice(
        ["", "", ".", f".{chance.randint(0, 9)}", f".{chance.randint(0, 20)}"]
    )
    return f"%{flags}{width}{precision}"


def awkward_floats(generator, kind):
    limits = np.finfo(kind)
    with np.errstate(all="ignore"):
        powers = (10.0 ** generator.integers(-12, 23, 12)).astype(kind)
        parts = [
            [
                0,
                np.nan,
                np.inf,
                limits.max,
                limits.tiny,
                limits.smallest_subnormal,
                0.5,
                2.5,
                0.125,
            ],
            np.frombuffer(generator.bytes(24 * limits.bits // 8), kind),
            generator.normal(size=24) * 10.0 ** generator.integers(-7, 9, 24),
            generator.integers(0, 4096, 24) / 2.0 ** generator.integers(0, 12, 24),  # ties
            (generator.integers(0, 1000, 12) + 0.5) / 10.0 ** generator.integers(0, 8, 12),
            *(powers, np.nextafter(powers, kind(0)), powers * kind(0.99999949)),
        ]
        values = np.concatenate([np.asarray(part).astype(kind) for part in parts])
    return np.concatenate([values, -values[:16]])


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("conversion", "fFeEgGaA")
def test_floats_agree_with_libc(kind, conversion):
    seed = ord(conversion) * 100 + np.finfo(kind).bits
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    for lead in ["%", *(random_specifier(chance) for _ in range(40))]:
        values = awkward_floats(generator, kind)
        if "#" in lead and conversion in "gG":
            # glibc before 2.37 drops the zeros where rounding carries into a new power of ten.
            values = values[[not f"{abs(float(each)):.20e}".startswith("9") for each in values]]
        expected = [snprintf(lead + conversion, ctypes.c_double(each)) for each in values]
        for found in both_paths(lead + conversion, values):
            assert found == expected, lead + conversion


@pytest.mark.parametrize("kind", [np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("conversion", "diuoxXb")
def test_integers_agree_with_libc(kind, conversion):
    seed, limits = ord(conversion), np.iinfo(kind)
    chance, generator = random.Random(seed), np.random.default_rng(seed)
    length, argument = ("ll", ctypes.c_int64) if limits.bits == 64 else ("", ctypes.c_int32)
    for lead in ["%", "%08", *(random_specifier(chance) for _ in range(40))]:
        noise = generator.integers(limits.min, limits.max, 60, kind)
        edges = np.array([0, 1, 9999, 10000, limits.min, limits.max], kind)
        values = np.append(edges, noise >> generator.integers(0, limits.bits, 60, kind))
        format_text = lead + length + conversion
        expected = [snprintf(format_text, argument(each)) for each in values.tolist()]
        for found in both_paths(format_text, values):
            assert found == expected, format_text


def formatted(format_text, *arguments):
    """Each argument is a string, or a NumPy scalar or vector."""
    types, words = [], b""
    for each in arguments:
        if isinstance(each, str):
            types.append(ValueType(Scalar.TEXT, text=each))
        else:
            types.append(ValueType(Scalar(each.dtype.name), each.size))
            words += each.tobytes()
    template = make_template(format_text, tuple(types))
    columns = render(template, np.frombuffer(words, np.uint32), np.zeros(1, np.intp), "\n")
    return texts(columns, 1)[0], template.problems


@pytest.mark.parametrize(
    ("format_text", "arguments", "expected", "problem"),
    [
        ("%d %u", [np.float32(1.5), np.uint32(7)], "1.5 7", "'%d' is given float32"),
        ("%f %u", [np.int32(-3), np.uint32(7)], "-3 7", "'%f' is given int32"),
        ("%x", [np.float32(1)], "3f800000", "'%x' is given float32"),
        ("%u %u", [np.uint64(1 << 40), np.uint32(7)], "1099511627776 7", "is given uint64"),
        ("%lu %u", [np.uint32(5), np.uint32(7)], "5 7", "'%lu' is given uint32"),
        ("%v2d|%d", [np.int32([1, 2, 3]), np.int32(4)], "1, 2|4", "is given int32x3"),
        ("%v3d|%d", [np.int32([1, 2]), np.int32(4)], "1, 2, 0|4", "is given int32x2"),
        ("%f", [np.float32([1, 2])], "1.000000, 2.000000", "is given float32x2"),
        ("%s", [np.int32(4)], "4", "'%s' is given int32"),
        ("%d and %d", [np.int32(1)], "1 and %d", "takes 2 values but is given 1"),
        ("only %d\n", [np.int32(1), np.float32(0.1)], "only 1 0.1", "takes 1 value but is given 2"),
        ("%q %d", [np.int32(1), np.int32(2)], "1 2", "'%q' is not a specifier"),
        ("50% of %d", [np.int32(3)], "50% of 3", "'% o' is taken as text"),
        ("%ld %lu", [np.uint32(4e9), np.int32(-1)], "4000000000 -1", "'%ld' is given uint32"),
        ("100%", [], "100%", "'%' is not a specifier"),
        ("%99999d", [np.int32(1)], "1", "is not a specifier"),
    ],
)
def test_a_wrong_format_shows_true_values(format_text, arguments, expected, problem):
    text, problems = formatted(format_text, *arguments)
    assert text == expected + "\n"
    assert any(problem in each for each in problems)


@pytest.mark.parametrize(
    ("format_text", "arguments", "expected"),
    [
        ("line\n", [], "line"),
        ("line\n\n", [], "line"),
        ("", [], ""),
        ("a\nb\t100%%", [], "a\nb\t100%"),
        ("%c%c %-4s|%5.2s|", [np.int32(72), np.uint32(0xE9), "ab", "xyz"], "Hé ab  |   xy|"),
        ("%ul %lu", [np.uint64(255), np.uint64(255)], "ff 255"),
        ("%5.1v2f", [np.float32([1, 22])], "  1.0,  22.0"),
        ("\x1b[2J%c%s", [np.int32(27), "\x07\u202e"], "\\x1b[2J\\x1b\\x07\\u202e"),
    ],
)
def test_sound_formats(format_text, arguments, expected):
    assert formatted(format_text, *arguments) == (expected + "\n", ())
