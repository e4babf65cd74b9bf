"""Watches in WGSL and Slang, whose compilers' debug info leaves much out."""

import sys
from pathlib import Path

import pytest
from building import PROGRAMS
from instrumenting import instrument
from running import execute, observe

from gpusonde.passes.inspection import Inspection
from gpusonde.passes.watches.condition import parse_condition
from gpusonde.request.parsers import parse_watch
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

WGSL = """struct Uniforms { t: f32, gain: f32, tint: vec4f }
struct Varyings { @builtin(position) pos: vec4f, @location(0) shade: f32 }
@group(0) @binding(0) var<uniform> u: Uniforms;
fn twice(x: f32) -> f32 {
    let y = x * 2.0;  // no return here
    return y;
}
fn unused(x: f32) -> f32 { return x + 1.0; }
@vertex fn vs(@builtin(vertex_index) i: u32) -> Varyings {
    let corner = vec2f(f32(i & 1u), f32(i >> 1u)) * 4.0 - 1.0;
    var out: Varyings;
    out.pos = vec4f(corner, 0.0, 1.0);
    out.shade = 0.5;
    return out;
}
@fragment fn fs(in: Varyings) -> @location(0) vec4f {
    let k = twice(u.t);
    let c = vec4f(k, u.gain, in.shade, 1.0);
    ENDING
}
"""
SLANG = """struct Light { float3 dir; float3 color; float power; };
struct Uniforms { float t; float gain; };
UNIFORM
uniform float bias;
RWStructuredBuffer<float> result;
float shade(Light light, float3 normal) {
    float facing = dot(light.dir, normal);
    return facing * light.power;
}
[shader("compute")] [numthreads(2, 1, 1)]
void main(uint3 id: SV_DispatchThreadID, uniform float scale) {
    BODY
}
"""
LIGHTS = """float3 dir = float3(id.x, u.t, 0);
    float3 color = float3(u.gain, 0, 1);
    float power = u.t * scale;
    Light l = {dir, color, power};
    float lit = shade(l, float3(1, 1, 0)) + bias;
    l.power = lit;
    result[id.x] = shade(l, dir);"""
GONE = "<optimised away>"


def watched(program, file, places, when):
    watches = [f"{file}:{each}" for each in places]
    options = [f"--watch={each}" for each in watches] + ([f"--when={when}"] if when else [])
    result = observe([sys.executable, *program], *options, "-o", "trace", "--force", validate=False)
    inspection = Inspection(tuple(map(parse_watch, watches)), when=when and parse_condition(when))
    modules = list(Path("trace").rglob("*.spv"))
    assert modules
    for each in modules:
        made, _ = instrument(each, inspection)
        if made.code:
            assert is_valid(made.code) or not is_valid(each.read_bytes())
    return result


def is_valid(code):
    module = Module(code)
    # An older spirv-val knows neither language.
    for each in module.all(Op.Source):
        module.words[each.offset + 1] = 0
    Path("checked.spv").write_bytes(module.words.tobytes())
    return execute("spirv-val", "--target-env", "vulkan1.3", "checked.spv").status == 0


def messages(result, who):
    """Each message of an invocation, as its line and its text."""
    found = (each.partition(f" {who} ") for each in result.lines if f" {who} " in each)
    return [(int(place.rpartition(":")[2]), text) for place, _, text in found]


def wgsl(*places, ending="return c;", when=None):
    Path("a.wgsl").write_text(WGSL.replace("ENDING", ending))
    result = watched([PROGRAMS / "wgpu_draw.py", "a.wgsl"], "a.wgsl", places, when)
    return messages(result, "[0,0,0]"), [each for each in result.notices if "--w" in each]


def slang(body, *places, level="default", uniform="ConstantBuffer<Uniforms> u;", when=None):
    Path("k.slang").write_text(SLANG.replace("BODY", body).replace("UNIFORM", uniform))
    result = watched([PROGRAMS / "slang_run.py", "k.slang", level], "k.slang", places, when)
    return messages(result, "[1,0,0]"), [each for each in result.notices if "--w" in each]


def test_each_wgsl_return_prints_once_on_its_own_line_in_every_entry_point():
    assert wgsl(5, 6, 13, 14, 18, 19, "19:k") == (
        [
            (13, "out.shade = 0.5"),
            (14, "return {pos = (-1, -1, 0, 1), shade = 0.5}"),
            (5, "y = 2"),
            (6, "return 2"),
            (18, "c = (2, 2, 0.5, 1)"),
            (19, "return (2, 2, 0.5, 1)"),
            (19, "k = 2"),
        ],
        [],
    )


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ("return c.bgra * 7.0;", [(19, "return (3.5, 14, 14, 7)")]),
        ("return\nc;", [(19, "return (2, 2, 0.5, 1)")]),
        (
            "var v = c;\nlet w = k * 3.0;\nreturn v;",
            [(19, "v = (2, 2, 0.5, 1)"), (20, "w = 6"), (21, "return (2, 2, 0.5, 1)")],
        ),
        (
            "if (k > 1.0) { return u.tint; }\n/* return */\nreturn c;",
            [(19, "condition = true"), (19, "return (5, 6, 7, 8)")],
        ),
        (
            "if (k > 5.0) {\nreturn c;\n} else {\nreturn vec4f(1.0);\n}",
            [(19, "condition = false"), (22, "return (1, 1, 1, 1)")],
        ),
        (
            "switch (i32(k)) {\ncase 1: { return u.tint; }\ndefault: { return c; }\n"
            "case 3: { return c * 2.0; }\n}",
            [(19, "selector = 2"), (21, "return (2, 2, 0.5, 1)")],
        ),
    ],
)
def test_the_forms_of_a_wgsl_return(ending, expected):
    assert wgsl(*range(19, 24), ending=ending)[0] == expected


def test_a_wgsl_line_that_no_entry_point_has_is_said_once():
    _, notices = wgsl(8, 3)
    assert [each.partition(": shader")[0] for each in notices] == [
        "--watch a.wgsl:3",
        "--watch a.wgsl:8",
    ]
    assert all("no code with a value on that line" in each for each in notices)


def test_wgsl_uniforms_and_arguments_beside_an_unknown_name():
    found, (notice,) = wgsl("5:u.gain", "18:u.t,nope,in.shade,u.tint.g,u.no", "18:u")
    assert found == [
        (5, "u.gain = 2"),
        (18, "u.t = 1, in.shade = 0.5, u.tint.g = 6"),
        (18, "u = {t = 1, gain = 2, tint = (5, 6, 7, 8)}"),
    ]
    assert "has no variable nope, u.no there; in scope: c, in, k" in notice


def test_a_wgsl_condition():
    assert wgsl(18, 19, when="u.t == 1 && c.z < k")[0] == [
        (18, "c = (2, 2, 0.5, 1)"),
        (19, "return (2, 2, 0.5, 1)"),
    ]
    assert wgsl(18, 19, when="u.t == 1 && c.z > k")[0] == []


@pytest.mark.parametrize(
    "uniform", ["ConstantBuffer<Uniforms> u;", "uniform Uniforms u;", "ParameterBlock<Uniforms> u;"]
)
def test_slang_uniforms(uniform):
    found, (notice,) = slang(LIGHTS, "14:u.t,nope,bias,scale", uniform=uniform)
    assert found == [(14, "u.t = 2, bias = 0.5, scale = 4")]
    assert "has no variable nope there" in notice


def test_slang_says_which_parts_were_optimised_away():
    assert slang(LIGHTS, 13, 15, "16:lit", "17:l")[0] == [
        (13, f"color = {GONE}"),
        (15, "l.dir = (1, 2, 0)"),
        (15, f"l.color = {GONE}"),
        (15, "l.power = 8"),
        (16, "lit = 24.5"),
        (17, f"l.dir = (1, 2, 0), l.color = {GONE}, l.power = 24.5"),
    ]


def test_a_slang_scope_has_only_its_own_functions_locals():
    _, notices = slang(LIGHTS, "16:facing", "7:lit")
    caller, callee = (set(each.partition("in scope: ")[2].split(", ")) for each in notices)
    assert caller - callee == {
        "color",
        "dir",
        "entryPointParams",
        "id",
        "l",
        "lit",
        "power",
        "scale",
    }
    assert callee - caller == {"facing", "light", "normal"}


def test_a_slang_value_that_is_gone_is_not_shown_by_an_earlier_one_or_a_part():
    body = """float x = u.t * bias;
        result[2] = x;
        x = u.gain * 5;
        float2 v = float2(bias, u.t);
        result[3] = length(v);
        v = float2(bias * 3, u.gain);
        v.y = 7 * u.t;
        result[id.x] = v.y;"""
    assert slang(body, "13:x", "14:x", "16:v", 17, "18:v")[0] == [
        (13, "x = 1"),
        (14, f"x = {GONE}"),
        (16, "v = (0.5, 2)"),
        (17, f"v = {GONE}"),
        (18, f"v.x = {GONE}, v.y = 14"),
    ]


@pytest.mark.parametrize(("level", "form"), [("default", "v = (2, {})"), ("none", "v.y = {}")])
def test_a_slang_loop(level, form):
    body = """float sum = bias; float2 v = float2(u.t, 1);
        for (int k = 0; k < int(u.t); k++) {
            v.y = k * 2;
            sum += v.x + v.y;
        }
        result[id.x] = sum;"""
    assert slang(body, 14, "14:sum", "17:sum", level=level)[0] == [
        *((14, form.format(0)), (14, "sum = 0.5"), (14, form.format(2)), (14, "sum = 2.5")),
        (17, "sum = 6.5"),
    ]


def test_a_slang_condition():
    assert slang(LIGHTS, 16, when="l.dir.x == 1 && lit > u.t")[0] == [(16, "lit = 24.5")]
    found, (notice,) = slang(LIGHTS, 16, when="l.color > 0")
    assert not found and notice.endswith("l.color was optimised away there")
