"""Which operations get a site of --check arithmetic."""

import pytest
from building import compute
from instrumenting import instrument

from gpusonde.events.site_kinds import ARITHMETIC
from gpusonde.passes.inspection import Inspection


def problems(value, *features):
    code = compute(f"int n = int(i); float x = n; data[0] = floatBitsToUint(float({value}));")
    _, sites = instrument(code, Inspection(traps=(ARITHMETIC,), features=frozenset(features)))
    return [each.format.partition(":")[0] for each in sites if each.kind == ARITHMETIC]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("n / 2 + (n << 31) + bitfieldExtract(n, 28, 4) + clamp(n, -1, 1)", []),
        ("mod(x, 2.0) + pow(2.0, x) + atan(x, 1.0) + normalize(vec2(1, 2)).x", []),
        ("n / -1", ["division overflows"]),
        ("pow(x, 2.0)", ["base is negative"]),
        ("clamp(x, 0.0, 1.0)", ["operand is a NaN"]),
    ],
)
def test_what_constants_rule_out_is_not_tested(value, expected):
    assert problems(value) == expected


def test_maintenance8_defines_the_remainder_of_a_negative_number():
    assert problems("n % 3") == ["remainder with a negative operand, which needs maintenance8"]
    assert problems("n % 3", "maintenance8") == []
