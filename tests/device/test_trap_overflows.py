"""An overflow is a finding where it may have changed a result, though no infinity is stored."""

import re

import pytest
from checking import optimised
from trapping import BOTH, kernel, reports

import gpusonde

# A case has the floats `x` and `y`, and the same two numbers as the halves `g` and `h`.
# lavapipe 26.2.3 crashes in `exp` of a half, so `ldexp` stands in for it.
# The code, the operands with which its result is wrong, and a twin's, with which it is right.
OVERFLOWS = [
    ("normalize(f16vec3(g, h, 0)).x", (300, 0), (200, 0)),
    ("normalize(vec2(x, y)).x", (1e30, 1), (1e15, 1)),
    ("mix(1.0, normalize(vec2(x)).x, y > 0)", (1e30, 1), (1e30, 0)),
    ("faceforward(f16vec2(1), f16vec2(g, -h), f16vec2(g, h)).x", (300, -400), (30, -40)),
    ("inverse(mat2(x, 0, 0, y))[0].x", (1e30, 1e30), (1e15, 1e15)),
    ("smoothstep(x, y, 0.0)", (-3e38, 3e38), (-1e38, 1e38)),
    ("x / sqrt(pow(x, 2.0) + 1)", (1e30, 0), (1e15, 0)),
    ("x / pow(pow(x, y) + 2, 1 / y)", (1e30, 3), (1e10, 3)),
    ("exp(y) / (exp(x) + exp(y))", (89, 88), (89, 1)),
    ("exp(y) * (1 / (exp(x) + exp(y)))", (89, 88), (89, 1)),
    ("(exp(vec2(1, y)) * (1 / (exp(x) + 2))).y", (89, 88), (89, 1)),
    ("exp(y) / (1 + exp(x))", (89, 88), (89, 1)),
    ("y / cosh(x)", (90, 1e38), (90, 1e10)),
    ("y / (float(ldexp(g, int(x))) + 2)", (13, 1000), (13, 10)),
    ("y / sqrt(exp(x) + 2)", (90, 1e19), (90, 1)),
    ("g * g < h * h", (400, 600), (40, 600)),
    ("g * g < h * h * h", (400, 600), (400, -600)),
    ("exp(x) == exp(y)", (90, 100), (90, 1)),
    ("step(x * x, y * y)", (2e30, 1e30), (2e30, 1)),
    ("lessThan(vec2(1, x) * x, vec2(y, y) * y).y", (1e30, 2e30), (1e30, 2)),
    ("double(x) * 1e300lf < double(y) * 1e300lf", (1e30, 2e30), (1e30, 2)),
    ("float(g * g) < y", (300, 1e6), (300, 1e3)),
    ("length(f16vec2(g, 0)) < h", (300, 500), (300, 100)),
    ("distance(vec2(x), vec2(0)) < y", (1e20, 1e25), (1e20, 1e10)),
    ("sqrt(g * g) < 500.0hf", (300, 0), (30, 0)),
    ("min(length(f16vec2(g)), h)", (200, 1000), (200, 100)),
]
# Each makes an infinity, and its result is right.
LIMITS = [
    ("1 / (1 + exp(x))", (200, 0)),
    ("1 / (1 + 2 * exp(x))", (88.5, 0)),
    ("1 / (1 + pow(10, x))", (200, 0)),
    ("1 / (1 + pow(x, y))", (10, 200)),
    ("x / (1 + exp(-x))", (-3e38, 0)),
    ("h / (1.0hf + ldexp(g, int(x)))", (13, 6e4)),
    ("h * (1.0hf / (1.0hf + ldexp(g, int(x))))", (13, 6e4)),
    ("x * (2 - 2 / (exp(2 * x * x * x) + 1))", (1e20, 0)),
    ("1 / cosh(x)", (200, 0)),
    ("x / y <= 2 * x / y", (1, 0)),
    ("x * x < 1.0 / 0.0", (1e30, 0)),
    ("length(vec2(x)) < 3.4e38", (1e30, 0)),
    ("g * g < h ? sqrt(g * g) : 1.0hf", (300, 1000)),
    ("min(x * x, y * y) > 1", (1e30, 2e30)),
]


def found_and_noted(cases, optimise=False):
    """Runs each code with its operands. Returns the codes with a finding, and those with a note."""
    body, values = "", []
    for number, (code, (x, y)) in enumerate(cases):
        operands = f"float x = v[{2 * number}], y = v[{2 * number + 1}];"
        halves = "".join(
            f"float16_t {name} = float16_t({wide});"
            for name, wide in ("gx", "hy")
            if re.search(rf"\b{name}\b", code)
        )
        body += f"{{ {operands} {halves} v[{200 + number}] = float({code}); }}\n"
        values += [x, y]
    shader = optimised(kernel(body)) if optimise else kernel(body)
    reports(shader, values, "--trap-nan", "--trap-inf", "-o", "trace", "--force", status=0)
    trace = gpusonde.open("trace")
    found = {each.line for own in trace.findings for each in own.occurrences}
    noted = {each.line for each in trace.notes}
    return [{cases[line - 1][0] for line in lines} for lines in (found, noted)]


@pytest.mark.parametrize("optimise", [False, True], ids=["as written", "optimised"])
def test_an_overflow_is_a_finding_only_where_a_result_may_be_wrong(optimise):
    found, _ = found_and_noted([(code, wrong) for code, wrong, _ in OVERFLOWS], optimise)
    assert found == {code for code, *_ in OVERFLOWS}
    twins = [(code, right) for code, _, right in OVERFLOWS]
    found, noted = found_and_noted(twins + LIMITS, optimise)
    assert found == set()
    assert noted >= {code for code, _ in LIMITS}


def test_an_overflow_inside_a_function_is_named():
    code = kernel("v[1] = normalize(f16vec3(v[0], 0, 0)).x;")
    assert reports(code, [300], *BOTH) == ["the sum of squares in normalize((300, 0, 0)) = inf"]
