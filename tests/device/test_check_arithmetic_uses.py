"""An undefined result is a finding only if it is used."""

import numpy as np
import pytest
from building import compute
from checking import optimised
from running import command

import gpusonde

DECLARATIONS = """layout(binding = 0) buffer Floats { float v[]; };
struct Pair { vec2 first; float second; };
float kept;
shared float common_value;
float pick(float a, float b, bool takes_a) { return takes_a ? a : b; }
void set(out float target, float value) { target = value; }
void mend(inout Pair pair, bool stays) { if (!stays) pair.second = 1; }"""
# Each uses BAD only if `on`. No driver need make a NaN of it.
USES = [
    "OUT = mix(1.0, BAD, on);",
    "float x = BAD; if (on) OUT = x;",
    "float x = BAD; if (!on) x = 1; OUT = x;",
    "float x = BAD; if (on) OUT = x > 0 ? 1 : 2;",
    "float x = BAD; if (on && x > 5) OUT = 3;",
    "bool big = BAD > 5, off = !on; OUT = float(off || big);",
    "float x = BAD; int k = int(x); if (on) OUT = k;",
    "float x = BAD; if (on) OUT = v[int(x) & 1];",
    "float x = BAD, y = max(x, 0); OUT = mix(1.0, y, on);",
    "float x = BAD, sum = 0; for (int n = 0; n < v[1]; n++) sum += x; OUT = sum;",
    "float x = BAD; for (int n = 1; n > v[1]; n--) x = n; OUT = x;",
    "float x = BAD; if (on) common_value = x; barrier(); OUT = common_value;",
    "kept = BAD; if (!on) kept = 1; OUT = kept;",
    "vec2 p = vec2(1, BAD); OUT = p[int(on)];",
    "vec2 p = vec2(1, BAD); OUT = (p * 2)[int(on)];",
    "vec3 p = vec3(BAD, 1, 2); p[int(on)] = 0; OUT = dot(p, p);",
    "vec3 p = vec3(BAD, 1, 2).zyx; OUT = on ? p.z : length(p.xy);",
    "float a[2] = {1, BAD}; OUT = a[int(on)];",
    "mat2 m = mat2(1, 2, 3, BAD); OUT = m[int(on)][int(on)];",
    "OUT = pick(BAD, 1, on);",
    "float x; set(x, BAD); OUT = on ? x : 1;",
    "float x = BAD; if (!on) set(x, 1); OUT = x;",
    "Pair p = Pair(vec2(1), BAD); mend(p, on); OUT = p.first.x + p.second;",
    "float whole, part = modf(BAD, whole); OUT = on ? whole : 1;",
    "float x = BAD, t = 2 - x; if (t < 0) t = 2 + x; OUT = on ? t : -1;",
    "float x = BAD, t = 1; if (x > 5) t = sin(v[0]); OUT = on ? t : -1;",
    "uint r = 0; if (7 / uint(zero) > 2) r = 1; OUT = on ? r : 0;",
    "float x = BAD, t = x > 5 ? sin(v[0]) : cos(v[0]); if (on) OUT = t;",
    "OUT = (1u << uint(zero + 32)) & (on ? ~0u : 0u);",
    "OUT = (uvec2(7 / uint(zero)) * uvec2(1, on)).y;",
    "uint q = 7 / uint(zero); if (!on) q = 0; OUT = q;",
    "uint k = uint(zero - 1); if (!on) k = 0; OUT = k;",
]


def findings(lines, on, optimise=False, declarations=DECLARATIONS):
    """Each of `lines` is a block, from line 2, with a zero that no other has."""
    body = "bool on = v[1] > 0;"
    for at, each in enumerate(lines):
        own = each.replace("BAD", "atan(zero, zero)").replace("OUT", f"v[{128 + at}]")
        body += f"\n{{ float zero = v[{2 + at}]; {own} }}"
    np.float32([0, on]).tofile("input")
    code = compute(body, declarations=declarations)
    program = command("compute", shader=optimised(code) if optimise else code, **{"in": "input"})
    return gpusonde.run(program, check="arithmetic").findings


@pytest.mark.parametrize("optimise", [False, True])
def test_a_result_is_followed_through_variables_calls_and_branches(optimise):
    assert {each.line for each in findings(USES, 1, optimise)} == set(range(2, len(USES) + 2))
    assert not findings(USES, 0, optimise)


def test_a_call_is_judged_by_the_use_of_its_own_result():
    declarations = DECLARATIONS + "\n#line 99\nfloat angle(float x) { return atan(x, x); }"
    lines = ["float a = angle(zero), b = angle(zero + 1); OUT = on ? a : b;"]
    assert [each.line for each in findings(lines, 1, declarations=declarations)] == [99]
    assert not findings(lines, 0, declarations=declarations)


def test_discarded_results_take_neither_the_values_nor_the_blame_of_the_used_one():
    lines = [
        "float x = sqrt(zero - 2); if (on) OUT = x;",
        "kept = mix(0.0, sqrt(zero - 3), on);",
        "OUT = kept + sqrt(zero - 4);",
        "float x = sqrt(zero - 5); if (on) OUT = x;",
    ]
    assert [(e.line, e.message) for e in findings(lines, 0)] == [
        (4, "operand is negative: sqrt(-4)")
    ]


def test_what_is_computed_from_an_undefined_result_is_no_further_bug():
    lines = [
        "kept = sqrt(zero - 1);",
        "kept = max(kept, 0) + kept;",
        "OUT = 7 / (int(kept) ^ int(kept));",
    ]
    (finding,) = findings(lines, 0)
    assert [each.line for each in finding.occurrences] == [2]


def test_a_test_for_a_nan_is_a_guard():
    lines = [
        "float x = max(uintBitsToFloat(uint(zero) - 1), 1); OUT = isnan(x) ? 1 : 2;",
        "float x = sqrt(zero - 1); OUT = x != x ? 1 : 2;",
    ]
    assert not findings(lines, 0)


def test_a_result_that_is_lost_from_sight_counts_unless_its_operand_was_a_nan():
    kept = "float large[99]; large[int(zero)] = RESULT; OUT = large[int(zero)];"
    of_nan = "max(uintBitsToFloat(uint(zero) - 1), 1)"
    lines = [kept.replace("RESULT", "BAD"), kept.replace("RESULT", of_nan), f"OUT = {of_nan};"]
    assert {each.line for each in findings(lines, 0)} == {2, 4}
