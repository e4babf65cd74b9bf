"""A WGSL shader with bugs that WebGPU's compilers guard, and twins that the user has guarded."""

import json
from pathlib import Path

from running import observe

import gpusonde

_DIVIDEND = ", for which WGSL gives the dividend"
_ZERO = ", for which WGSL gives 0"
_CLAMPS = ", so WGSL clamps it unless it is a NaN"
# Each has an expression, the result that WGSL defines, and the message.
BUGS = [
    ("7 / zero", 7, f"division by zero: 7 / 0{_DIVIDEND}"),
    ("8 % zero", 0, f"division by zero: 8 % 0{_ZERO}"),
    ("(vec2(4, 5) / vec2(one, zero)).y", 5, f"division by zero: (4, 5) / (1, 0){_DIVIDEND}"),
    ("-9 % i32(zero)", 0, f"division by zero: -9 % 0{_ZERO}"),
    ("least / -i32(one)", 1 << 31, f"division overflows: -2147483648 / -1{_DIVIDEND}"),
    ("u32(x - 2)", 0, f"conversion out of range: -2 does not fit uint32{_CLAMPS}"),
    (
        "vec2i(vec2(x, x - 3e9)).y",
        1 << 31,
        f"conversion out of range: (0, -3e+09) does not fit int32{_CLAMPS}",
    ),
]
TWINS = [
    ("7 / one", 7),
    ("7 / max(zero, 1)", 7),
    ("7 / select(zero, 1, zero == 0)", 7),
    ("safely(7, zero)", 7),
    ("select(7 / zero, 3, zero == 0)", 3),
    ("(vec2(4, 5) / vec2(one, zero)).x", 4),
    ("u32(x - 0.5)", 0),
    ("u32(max(x - 2, 0))", 0),
    ("u32(clamp(x - 2, 0, 4294967040))", 0),
    ("select(u32(x - 2), 6, x < 2)", 6),
    ("3u << ((zero + 33) & 31)", 6),
]
_SHADER = """@group(0) @binding(0) var<storage, read_write> data: array<u32, 64>;
fn safely(a: u32, b: u32) -> u32 {{ return a / select(b, 1, b == 0); }}
@compute @workgroup_size(32) fn main(@builtin(local_invocation_index) i: u32) {{
    let zero = data[0]; let one = data[1]; let x = f32(zero); let least = i32(one << 31);
{lines}
}}"""


def run(command, expressions):
    """Returns what each expression gave, and the findings. Each has an invocation to itself."""
    lines = (f"if i == {at} {{ data[{at + 2}] = u32({e}); }}" for at, e in enumerate(expressions))
    Path("a.wgsl").write_text(_SHADER.format(lines="\n".join(lines)))
    result = observe([*command, "a.wgsl"], "--check", "arithmetic", "-o", "trace", validate=False)
    (words,) = (
        json.loads(each) for each in result.stdout.splitlines() if each.startswith("[0, 1, ")
    )
    findings = gpusonde.open("trace").findings
    messages = {e.invocation[0]: e.message for finding in findings for e in finding.occurrences}
    return words[2:][: len(expressions)], messages


def assert_only_the_bugs_are_found(command, bugs=(), twins=()):
    bugs = [*BUGS, *bugs]
    rows = [*bugs, *TWINS, *twins]
    results, messages = run(command, [expression for expression, *_ in rows])
    assert messages == {at: message for at, (*_, message) in enumerate(bugs)}
    for given, (expression, expected, *_) in zip(results, rows, strict=True):
        assert expected in (given, None), expression
