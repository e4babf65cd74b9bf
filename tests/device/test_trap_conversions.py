"""A NaN or an infinity that no operation made is found where it becomes an integer that is used."""

import numpy as np
import pytest
from running import run_compute
from trapping import BOTH, instrumented, kernel_with_constants, reports, site_lines

from gpusonde.events.site_kinds import NAN

CONVERTED = "converted to an integer: "
UNSEEN = "constant or unset floats that are converted to integers"
X = "float x = v[1] + NAN; "


def unseen(code):
    made, _ = instrumented(code.read_bytes(), False)
    return made.out_of_scope


@pytest.mark.parametrize(
    ("body", "value"),
    [
        ("u[2] = uint(z / z + v[1]);", "nan"),
        ("u[2] = int(v[1] - INF) + 1;", "-inf"),
        ("u[2] = uint(v[1] * (1.0lf / 0.0lf));", "inf"),
        ("u[2] = uint(float16_t(v[1]) + float16_t(NAN));", "nan"),
        (X + "v[2] = float(int(x));", "nan"),
        (X + "v[2] = v[uint(x) & 1];", "nan"),
        (X + "atomicAdd(u[2], uint(x));", "nan"),
        (X + "uint k = uint(x); if (v[1] > 0) u[2] = k;", "nan"),
        (X + "u[2] = mix(uint(x), 0, v[1] > 5);", "nan"),
        ("uvec2 k = uvec2(vec2(v[1], NAN)); u[2] = k.y;", "nan"),
    ],
)
def test_a_constant_is_found_once_where_it_is_converted(body, value):
    np.float32([0, 1]).tofile("input")
    code = kernel_with_constants(body)
    result = run_compute(code, "--no-prefix", *BOTH, status=1, **{"in": "input"})
    assert (result.lines, len(site_lines(result))) == ([CONVERTED + value], 1)
    assert unseen(code) == []


@pytest.mark.parametrize(
    "body",
    [
        "u[2] = uint(z + v[1]);",
        "u[2] = uint(max(-INF, v[1]));",
        X + "uint unused = uint(x); u[2] = 1;",
        X + "if (v[1] > 5) u[2] = uint(x);",
        X + "uint k = uint(x); if (v[1] > 5) u[2] = k;",
        X + "u[2] = mix(uint(x), 0, v[1] > 0);",
        "uvec2 k = uvec2(vec2(v[1], NAN)); u[2] = k.x;",
    ],
)
def test_a_conversion_that_is_guarded_or_unused_is_no_alarm(body):
    code = kernel_with_constants(body)
    assert (reports(code, [0, 1], *BOTH, status=0), unseen(code)) == ([], [])


@pytest.mark.parametrize(
    "body",
    [
        "uint k = uint(x); if (v[1] > 0) k = 0; u[2] = k;",
        "u[2] = guarded(uint(x));",
        "if (uint(x) < 3 && v[1] > 5) u[2] = 1;",
        "uint k = uint(x);" + "".join(f"if (v[1] > {n}) u[{n}] = k;" for n in range(2, 8)),
    ],
)
def test_the_scope_names_a_conversion_whose_guard_cannot_be_followed(body):
    guarded = "uint guarded(uint k) { return v[1] > 0 ? 0 : k; }"
    code = kernel_with_constants(X + body, guarded)
    assert reports(code, [0, 1], *BOTH, status=0) == []
    assert unseen(code) == [(NAN, UNSEEN)]
    assert unseen(kernel_with_constants("float x = v[1] + z; " + body, guarded)) == []


def test_a_nan_that_was_reported_where_it_arose_is_not_reported_at_its_conversion():
    np.float32([0, -1]).tofile("input")
    code = kernel_with_constants("u[2] = uint(sqrt(v[1]) + (v[1] > 5 ? NAN : 1));")
    result = run_compute(code, "--no-prefix", *BOTH, status=1, **{"in": "input"})
    assert (result.lines, len(site_lines(result))) == (["sqrt(-1) = nan"], 1)


def test_the_verdict_names_a_conversion_that_is_not_tested():
    code = kernel_with_constants(X + "uint k = uint(x); if (v[1] == 0) k = 0; u[2] = k;")
    result = run_compute(code, "--fail-on", "nan")
    assert f"not looked at: {UNSEEN}" in result.stderr
