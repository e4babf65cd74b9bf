"""Each rule of --check arithmetic, with a bug and its correct twin."""

import numpy as np
import pytest
from building import compute
from running import command, observe

import gpusonde

NAN = "operand is a NaN: "
NEGATIVE = "operand is negative: "
CROSSED = "lower bound is above the upper: "
NO_STEP = "first edge is not below the second: "
NEGATIVE_REMAINDER = "remainder with a negative operand, which needs maintenance8: "
FIELD = "bit field passes the end of 32 bits: "
TOO_LARGE = "exponent is too large: "
SINGULAR = "matrix is singular: inverse() of a matrix whose determinant is 0"
# No compiler can fold these.
VALUES = (
    "int n = int(dispatch), least = n - 0x7FFFFFFF - 1, power; uint u = dispatch; float z = n, "
    "nan = uintBitsToFloat(u + 0x7FC00000), inf = uintBitsToFloat(u + 0x7F800000);"
)
# Each has an expression, the X that breaks it, the nearest X that does not, and the message.
WORDS = [
    ("pow(z + X, 2.0)", "-1", "0", "base is negative: pow(-1, 2)"),
    ("pow(z, z + X)", "0", "1e-30", "zero to a power that is not positive: pow(0, 0)"),
    ("pow(z, z + X)", "-2", "2", "zero to a power that is not positive: pow(0, -2)"),
    ("atan(z, z + X)", "0", "-1", "both operands are zero: atan(0, 0)"),
    ("mod(z + 3, z + X)", "0", "-2", "division by zero: mod(3, 0)"),
    ("sqrt(X)", "z - 1", "uintBitsToFloat(u + 0x80000000)", NEGATIVE + "sqrt(-1)"),
    ("sqrt(X)", "-inf", "uintBitsToFloat(u - 1)", NEGATIVE + "sqrt(-inf)"),
    ("sqrt(z + vec3(1, 4, -9)).X", "z", "y", NEGATIVE + "sqrt((1, 4, -9))"),
    ("inversesqrt(z + X)", "-1", "0", NEGATIVE + "inversesqrt(-1)"),
    ("log(z + X)", "-1", "0", NEGATIVE + "log(-1)"),
    ("log2(z + X)", "-1", "0", NEGATIVE + "log2(-1)"),
    ("asin(z + X)", "-1.5", "-1", "operand is outside [-1, 1]: asin(-1.5)"),
    ("acos(z + X)", "1.0000001", "1", "operand is outside [-1, 1]: acos(1.0000001)"),
    ("acosh(z + X)", "0.5", "1", "operand is below 1: acosh(0.5)"),
    ("acosh(z + X)", "-2", "2", "operand is below 1: acosh(-2)"),
    ("atanh(z + X)", "-1", "0.99", "operand is outside (-1, 1): atanh(-1)"),
    ("normalize(vec3(z, z, X)).x", "0", "1", "vector is zero: normalize((0, 0, 0))"),
    ("inverse(mat2(z + 1, 2, 2, X))[1].x", "4", "5", SINGULAR),
    ("sign(X)", "nan", "inf", NAN + "sign(nan)"),
    ("min(X, 1.0)", "nan", "inf", NAN + "min(nan, 1)"),
    ("max(vec2(z), vec2(nan, 1)).X", "x", "y", NAN + "max((0, 0), (nan, 1))"),
    ("clamp(X, 0.0, 1.0)", "nan", "-inf", NAN + "clamp(nan, 0, 1)"),
    ("clamp(z, z + 2, X)", "1", "2", CROSSED + "clamp(0, 2, 1)"),
    ("clamp(z, z - 2, X)", "-3", "-1", CROSSED + "clamp(0, -2, -3)"),
    ("clamp(z, z, X)", "-1", "uintBitsToFloat(u + 0x80000000)", CROSSED + "clamp(0, 0, -1)"),
    ("clamp(n, n + X, 1)", "2", "-2", CROSSED + "clamp(0, 2, 1)"),
    ("clamp(u, u + X, 1u)", "~0u", "1", CROSSED + "clamp(0, 4294967295, 1)"),
    ("smoothstep(z + 1, X, z)", "1", "2", NO_STEP + "smoothstep(1, 1, 0)"),
    ("smoothstep(z + X, 1, z)", "2", "-2", NO_STEP + "smoothstep(2, 1, 0)"),
    ("smoothstep(0, 1, X)", "nan", "inf", NAN + "smoothstep(0, 1, nan)"),
    ("packUnorm4x8(vec4(0, 0, 0, X))", "nan", "inf", NAN + "packUnorm4x8((0, 0, 0, nan))"),
    ("packSnorm4x8(vec4(X, 0, 0, 0))", "nan", "inf", NAN + "packSnorm4x8((nan, 0, 0, 0))"),
    ("packUnorm2x16(vec2(0, X))", "nan", "inf", NAN + "packUnorm2x16((0, nan))"),
    ("packSnorm2x16(vec2(0, X))", "nan", "inf", NAN + "packSnorm2x16((0, nan))"),
    ("ldexp(z, n + X)", "129", "128", TOO_LARGE + "ldexp(0, 129)"),
    ("ldexp(z + 4, n + X)", "126", "125", TOO_LARGE + "ldexp(4, 126)"),
    ("ldexp(z + 4, n + X)", "1000", "-1000", TOO_LARGE + "ldexp(4, 1000)"),
    ("frexp(X, power)", "inf", "z", "operand is not finite: frexp(inf)"),
    ("(frexp(X, power), power)", "nan", "z", "operand is not finite: frexp(nan)"),
    ("(least + X) / (n - 1)", "0", "1", "division overflows: -2147483648 / -1"),
    ("(n + X) % 3", "-7", "7", NEGATIVE_REMAINDER + "-7 % 3"),
    ("7 % (n + X)", "-3", "3", NEGATIVE_REMAINDER + "7 % -3"),
    ("bitfieldExtract(u, n + 28, X)", "5", "4", FIELD + "bitfieldExtract(0, 28, 5)"),
    ("bitfieldExtract(ivec2(n), n + X, 1).y", "-1", "0", FIELD + "bitfieldExtract((0, 0), -1, 1)"),
    ("bitfieldInsert(u, 1u, 0, n + X)", "33", "32", FIELD + "bitfieldInsert(0, 1, 0, 33)"),
]
OTHER_WIDTHS = [
    ("sqrt(float16_t(z + X))", "-1", "0", NEGATIVE + "sqrt(-1)"),
    ("clamp(float16_t(z + 1), float16_t(z + X), 2.0hf)", "3", "2", CROSSED + "clamp(1, 3, 2)"),
    ("max(f16vec2(X), 0.0hf).y", "nan", "inf", NAN + "max((nan, nan), (0, 0))"),
    ("ldexp(float16_t(z + 4), n + X)", "14", "13", TOO_LARGE + "ldexp(4, 14)"),
    ("sqrt(dvec2(z + X, 1)).x", "-1", "0", NEGATIVE + "sqrt((-1, 1))"),
    ("min(double(X), 1.0lf)", "nan", "inf", NAN + "min(nan, 1)"),
    ("clamp(z, z + X, 1.0lf)", "1.0000000001lf", "1.0lf", CROSSED + "clamp(0, 1.0000000001, 1)"),
    ("ldexp(z + 1.0lf, n + X)", "1024", "1023", TOO_LARGE + "ldexp(1, 1024)"),
    ("inverse(dmat2(z + 1, 2, 2, X))[0].x", "4", "5", SINGULAR),
    (
        "packDouble2x32(uvec2(0, u + X))",
        "0x7FF00000",
        "0x7FE00000",
        "result is not finite: packDouble2x32((0, 2146435072))",
    ),
    ("int8_t(n + X) / int8_t(n - 1)", "-128", "-127", "division overflows: -128 / -1"),
    ("int16_t(n + X) % int16_t(3)", "-7", "7", NEGATIVE_REMAINDER + "-7 % 3"),
    ("clamp(int16_t(n), int16_t(n + X), int16_t(1))", "2", "-2", CROSSED + "clamp(0, 2, 1)"),
    ("clamp(n + 0l, n + X, 1l)", "(1l << 32)", "-1l", CROSSED + "clamp(0, 4294967296, 1)"),
    (
        "(int64_t(least) << X) / (n - 1l)",
        "32",
        "31",
        "division overflows: -9223372036854775808 / -1",
    ),
]


def messages(lines, size):
    """Each invocation runs one line, since it reports the values of only one finding."""
    cases = "".join(
        f"\nif (i == {at}) data[i] = floatBitsToUint(float({each}));"
        for at, each in enumerate(lines)
    )
    np.zeros(size, np.uint32).tofile("input")
    program = command("compute", shader=compute(VALUES + cases, size=size), **{"in": "input"})
    observe(program, "--check", "arithmetic", "-o", "trace")
    findings = gpusonde.open("trace").findings
    return {e.line - 2: [own.message for own in e.occurrences] for e in findings}


@pytest.mark.parametrize("rows", [WORDS, OTHER_WIDTHS], ids=["words", "other_widths"])
def test_each_bug_is_found_and_its_twin_is_not(rows):
    bugs = [expression.replace("X", bad) for expression, bad, _, _ in rows]
    twins = [expression.replace("X", good) for expression, _, good, _ in rows]
    expected = {at: [message] for at, (*_, message) in enumerate(rows)}
    assert messages(bugs + twins, size=128) == expected
