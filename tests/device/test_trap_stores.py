"""A NaN or an infinity that no operation made is found where it leaves the shader."""

import numpy as np
import pytest
from checking import MATRICES
from running import require_valid, run_compute
from trapping import (
    BOTH,
    instrumented,
    kernel_with_constants,
    matrix_kernel,
    reports,
    site_lines,
    stage,
)


def formats(code, outputs_only=False):
    made, found = instrumented(code.read_bytes(), outputs_only)
    require_valid(made.code)
    return found


@pytest.mark.parametrize(
    ("declarations", "body", "expected"),
    [
        ("", "v[0] += z / z;", "stored v[0] = nan"),
        ("", "v[0] = v[1] > 0 ? NAN : 1;", "stored v[0] = nan"),
        ("", "v[0] = NAN; v[2] = NAN;", "stored v[0] = nan"),
        ("", "v[0] = float(float16_t(v[1]) + float16_t(NAN));", "stored v[0] = nan"),
        ("", "v[0] = float(v[1] * (0.0lf / 0.0lf));", "stored v[0] = nan"),
        (
            "const vec2 t[] = {vec2(1), vec2(2, NAN)};",
            "v[0] = t[int(v[1])].y;",
            "stored v[0] = nan",
        ),
        ("float g = NAN;", "v[0] = g * 2;", "stored v[0] = nan"),
        ("float f() { return NAN; }", "v[0] = f();", "stored v[0] = nan"),
        ("void f(out float x) { x = NAN; }", "float x; f(x); v[0] = x;", "stored v[0] = nan"),
        ("void put(float x) { v[0] = x; }", "put(NAN);", "stored v[0] = nan"),
        ("shared float s;", "s = NAN; barrier(); v[0] = s;", "stored v[0] = nan"),
        ("", "uint bits = 0x7fc00000; v[0] = uintBitsToFloat(bits);", "stored v[0] = nan"),
        ("", "v[0] = uintBitsToFloat(floatBitsToUint(v[1] + NAN));", "stored v[0] = nan"),
        ("", "u[0] = floatBitsToUint(v[1] + NAN);", "stored u[0] = nan"),
        ("", "u[0] = packHalf2x16(vec2(v[1], NAN));", "stored u[0] = (1, nan)"),
        ("", "atomicMax(u[0], floatBitsToUint(v[1] + NAN));", "stored u[0] = nan"),
        ("", "atomicCompSwap(u[0], 0, floatBitsToUint(v[1] + NAN));", "stored u[0] = nan"),
        (
            "",
            "float m = NAN; for (int i = 0; i < v[0]; i++) m = 1; v[0] = m;",
            "stored v[0] = nan",
        ),
    ],
)
def test_a_constant_is_found_once_where_it_is_stored(declarations, body, expected):
    np.float32([0, 1]).tofile("input")
    code = kernel_with_constants(body, declarations)
    result = run_compute(code, "--no-prefix", *BOTH, status=1, **{"in": "input"})
    assert (result.lines, len(site_lines(result))) == ([expected], 1)


@pytest.mark.parametrize(
    "body",
    [
        "float m = -INF; for (int i = 0; i < 2; i++) m = max(m, v[i]); v[2] = m;",
        "uint bits = 0xff800000; v[2] = max(uintBitsToFloat(bits), v[1]);",
        "v[2] = exp(v[1] - INF);",
        "v[2] = v[1] > 5 ? NAN : 1;",
        "float unused = v[1] + NAN; v[2] = v[1];",
        "vec2 pair = vec2(v[1], NAN); v[2] = pair.x;",
        "u[2] = floatBitsToUint(v[1] + NAN) >> 31; u[3] = 0xffffffff;",
        "atomicMin(u[1], floatBitsToUint(v[0] + INF));",
        "atomicCompSwap(u[1], 7, floatBitsToUint(v[0] + NAN));",
    ],
)
def test_a_constant_that_is_discarded_is_no_alarm(body):
    assert reports(kernel_with_constants(body), [0, 1], *BOTH, status=0) == []


@pytest.mark.parametrize(("value", "found"), [(np.nan, ["stored v[0] = nan"]), (2, [])])
def test_a_specialisation_constant_counts_as_the_pipeline_gives_it(value, found):
    code = kernel_with_constants(
        "v[0] = v[1] * scale;", "layout(constant_id = 0) const float scale = 1;"
    )
    np.float32([value, 0, 0, 0]).tofile("constants")
    assert reports(code, [0, 1], *BOTH, status=len(found), constants="constants") == found


@pytest.mark.parametrize(
    ("body", "value", "expected"),
    [
        ("v[0] = sqrt(v[1]) + (v[1] > 5 ? NAN : 1);", -1, "sqrt(-1) = nan"),
        ("v[0] = max(-INF, v[1] * 10);", 1e38, "1e+38 * 10 = inf"),
        ("float a[2]; a[u[0]] = sqrt(v[1]); v[0] = a[u[0]];", -1, "sqrt(-1) = nan"),
    ],
)
def test_what_was_reported_where_it_arose_is_not_reported_again(body, value, expected):
    np.float32([0, value]).tofile("input")
    result = run_compute(
        kernel_with_constants(body), "--no-prefix", *BOTH, status=1, **{"in": "input"}
    )
    assert (result.lines, len(site_lines(result))) == ([expected], 1)


def test_nor_is_what_another_invocation_reported_and_passed_through_shared_memory():
    body = """uint i = gl_LocalInvocationIndex;
        s[i] = sqrt(v[i]); barrier();
        v[8 + i] = s[5];"""
    np.float32([1, 1, 1, 1, 1, -1, 1, 1]).tofile("input")
    code = kernel_with_constants(body, "shared float s[8];", size=8)
    result = run_compute(code, "--no-prefix", *BOTH, status=1, submits=3, **{"in": "input"})
    assert (set(result.lines), site_lines(result)) == ({"sqrt(-1) = nan"}, ["a.comp:2"])


def test_a_later_launch_that_loads_it_does_not_hide_the_store():
    code = kernel_with_constants(
        "s = NAN; barrier();\nfloat x = v[0];\nv[0] = x + s;", "shared float s;"
    )
    result = run_compute(code, *BOTH, status=1, dispatches=2)
    assert site_lines(result) == ["a.comp:3", "a.comp:2"]


@pytest.mark.parametrize(
    ("call", "found"),
    [
        ("atomicAdd(v[0], NAN)", ["stored v[0] = nan"]),
        ("atomicExchange(v[0], NAN)", ["stored v[0] = nan"]),
        ("atomicMax(v[0], INF)", ["stored v[0] = inf"]),
        ("atomicMax(v[0], -INF)", []),
    ],
)
def test_an_atomic_is_judged_by_what_it_leaves_in_memory(call, found):
    code = kernel_with_constants(
        f"{call};", extensions="EXT_shader_atomic_float EXT_shader_atomic_float2"
    )
    settings = {"with": "atomic_float"}
    # A constant infinity is a finding only for those who ask about outputs.
    options = ["--trap-outputs"] if "INF" in call else []
    assert reports(code, [1], *BOTH, *options, status=len(found), **settings) == found


def test_a_cooperative_matrix_of_constants():
    code = matrix_kernel("coopMatStore(F(0.0 / 0.0), v, 0, 8, ROWS);")
    assert reports(code, [0], *BOTH, **MATRICES) == ["stored v[0] = [... nan ...]"]


def test_only_outputs_are_tested_in_the_bits_of_an_integer_too():
    made = kernel_with_constants("u[0] = floatBitsToUint(sqrt(v[1]));")
    assert reports(made, [0, -1], "--trap-outputs", *BOTH) == ["stored u[0] = nan"]
    # A vec4 often carries an integer in its last component.
    copied = kernel_with_constants("u[0] = floatBitsToUint(v[1]);")
    assert reports(copied, [0, np.nan], "--trap-outputs", *BOTH, status=0) == []


@pytest.mark.parametrize(
    ("declarations", "body", "is_tested"),
    [
        ("", "float x; if (v[1] > 0) x = 1; v[0] = x;", True),
        ("float g;", "v[0] = g;", True),
        ("shared float s;", "v[0] = s;", True),
        ("", "float x; if (v[1] > 0) x = 1; else x = 2; v[0] = x;", False),
        ("", "float sum = 0; for (int i = 0; i < 9; i++) sum += v[i] * 0.5; v[0] = sum;", False),
        ("", "int n; v[0] = v[1] * n;", False),
        ("", "v[0] = v[1] == NAN ? 1 : 2;", False),
    ],
)
def test_a_store_costs_a_test_only_if_such_a_value_can_reach_it(declarations, body, is_tested):
    found = formats(kernel_with_constants(body, declarations))
    assert any(each.startswith("stored") for each in found) == is_tested


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("frag", "colour = vec4(0.0 / 0.0);", "stored colour"),
        ("frag", "colour += vec4(1);", "stored colour"),
        ("frag", "imageStore(picture, ivec2(0), vec4(0.0 / 0.0));", "stored to an image"),
        ("vert", "gl_Position = vec4(0.0 / 0.0);", "stored gl_Position"),
    ],
)
def test_outputs_and_images(name, body, expected):
    declarations = """layout(location = 0) out vec4 colour;
        layout(binding = 0, rgba32f) uniform image2D picture;"""
    assert formats(stage(name, body, declarations=declarations))[-1].startswith(expected)
