"""--check arithmetic."""

import pytest
from checking import checked, clean, texts

CONVERSION = "conversion out of range: "


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("7 / zero", "division by zero: 7 / 0"),
        ("-7 % int(zero)", "division by zero: -7 % 0"),
        ("(uvec2(4, 5) / uvec2(one, zero)).y", "division by zero: (4, 5) / (1, 0)"),
        ("7ul / uint64_t(zero)", "division by zero: 7 / 0"),
        ("3u << (zero + 32)", "shift of 32 bits by too many: 3 << 32"),
        ("3 >> (int(zero) - 1)", "shift of 32 bits by too many: 3 >> -1"),
        ("3ul << (zero + 64)", "shift of 64 bits by too many: 3 << 64"),
        ("uint(zero - 1.0)", f"{CONVERSION}-1 does not fit uint32"),
        ("uint(one * 4294967296.0)", f"{CONVERSION}4.2949673e+09 does not fit uint32"),
        ("int(one * 2147483648.0)", f"{CONVERSION}2.1474836e+09 does not fit int32"),
        ("int(uintBitsToFloat(zero - 1))", f"{CONVERSION}nan does not fit int32"),
        ("int8_t(one * 128.0)", f"{CONVERSION}128 does not fit int8"),
    ],
)
def test_the_operands_are_shown(value, expected):
    assert texts(checked("arithmetic", f"data[0] = uint({value});")) == [expected]


@pytest.mark.parametrize("optimise", [False, True])
def test_the_edges_and_what_is_thrown_away_are_clean(optimise):
    body = """data[0] = 3u << (zero + 31);
    data[1] = uint(zero - 0.9) + uint(one * 4294967040.0);
    data[2] = int(one * -2147483648.0);
    data[3] = mix(0, 7 / zero, zero != 0);
    data[4] = zero != 0 ? 7 % zero : 0;
    uint quotient = 9 / zero; if (zero > 0) data[5] = quotient;"""
    clean("arithmetic", body, optimise=optimise)


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "data[0] = (a / b).PART;",
        "data[0] = ((a / b).yx + one).yx.PART;",
        "uvec2 q = a / b; data[0] = q.PART;",
        "uvec2 q = a / b; uvec4 wide = uvec4(q, a); data[0] = (wide.wzyx * 2).wzyx.PART;",
        "uvec2 q = a / b; if (data[1] == 7) q = a; data[0] = q.PART;",
        "data[0] = mix(a, (a / b).yx, bvec2(b.PART == 0, true)).x;",
        "data[0] = ivec2(vec2(a) / vec2(b)).PART;",
    ],
)
def test_only_the_components_that_are_used_count(body, optimise):
    body = f"uvec2 a = uvec2(4, 5) * one, b = uvec2(one, zero); {body}"
    clean("arithmetic", body.replace("PART", "x"), optimise=optimise)
    checked("arithmetic", body.replace("PART", "y"), optimise=optimise)


@pytest.mark.parametrize(
    "body",
    [
        "uint q = 9 / zero; if (one > 0) data[0] = q;",
        "uint q = 1; if (one > 0) q = 9 / zero; data[0] = q;",
        "uint q; for (uint n = 0; n <= one; n++) { if (n > 0) data[0] = q; q = 9 / n; }",
        "uint q = 9 / zero; uint a[2] = {1, q}; data[0] = a[one];",
        "data[0] = floatBitsToUint(normalize(vec2(uvec2(4) / uvec2(one, zero))).x);",
    ],
)
def test_a_result_that_is_used_later(body):
    assert texts(checked("arithmetic", body))[0].startswith("division by zero")
