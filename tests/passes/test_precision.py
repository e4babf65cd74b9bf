"""What the precision check adds to a shader, and what it admits to leaving out."""

import pytest
from building import compile_source, compute
from checking import optimised
from instrumenting import instrument
from rounding import HALVES, PATHS, RELAXED, along, losing
from running import require_valid

from gpusonde.events.site_kinds import CHECK_KINDS, INF, NAN, PRECISION, ROUNDED
from gpusonde.passes.checks.precision.check import DECISIONS, SUMS_IN_INTEGERS, SUMS_IN_MEMORY
from gpusonde.passes.inspection import Inspection

ALONE = Inspection(traps=(PRECISION,))
EVERYTHING = Inspection(traps=(NAN, INF, *CHECK_KINDS.values()), digests=True)
HALF_BUFFER = "layout(binding = 1) buffer Halves { float16_t halves[]; };"


@pytest.mark.parametrize(
    "body",
    [
        "data[0] = floatBitsToUint(sqrt(float(data[1])));",
        "halves[0] = halves[1];",
        "data[0] = floatBitsToUint(float(halves[0]) * float(halves[1]));",
        "halves[0] = max(-halves[1], halves[2]);",
        "mediump uint small = data[0]; data[1] = small + small;",
    ],
)
def test_a_shader_that_rounds_nothing_to_16_bits_is_left_as_it_is(body):
    made, _ = instrument(compute(body, declarations=HALF_BUFFER), ALONE)
    assert (made.code, made.untested, made.out_of_scope, made.digest_targets) == (b"", [], [], 0)


@pytest.mark.parametrize("start", [HALVES, RELAXED], ids=["halves", "relaxed"])
@pytest.mark.parametrize("path", PATHS)
def test_the_module_is_valid_beside_every_other_check(path, start):
    shader = along(path, start)
    made, _ = instrument(optimised(shader) if start == RELAXED else shader, EVERYTHING)
    require_valid(made.code, "vulkan1.2")
    assert made.tested[PRECISION]
    assert not [each for each in made.untested if PRECISION in each.kinds]


def test_what_a_rounded_float_decides_is_named_as_not_looked_at():
    made, _ = instrument(losing("float r = lost > 0.5 ? 1.0 : 2.0;"), ALONE)
    assert (made.code, made.out_of_scope) == (b"", [(PRECISION, DECISIONS)])


@pytest.mark.parametrize(
    ("step", "subjects"),
    [
        ("halves[0] += float16_t(data[n]);", [SUMS_IN_MEMORY]),
        ("floats[0] = float16_t(floats[0]) + float16_t(data[n]);", [SUMS_IN_MEMORY]),
        ("imageStore(kept, ivec2(0), f16vec4(imageLoad(kept, ivec2(0)) + 1));", [SUMS_IN_MEMORY]),
        ("floats[0] += float16_t(data[n]);", []),
        ("data[1] = packFloat2x16(unpackFloat2x16(data[1]) + 1.hf);", [SUMS_IN_INTEGERS]),
        ("data[1] = packHalf2x16(vec2(n)); floats[0] = unpackHalf2x16(data[2]).x;", []),
    ],
)
def test_so_is_a_sum_of_halves_that_is_kept_in_memory(step, subjects):
    declarations = f"""{HALF_BUFFER}
        layout(binding = 2) buffer Floats {{ float floats[]; }};
        layout(binding = 3, rgba32f) uniform image2D kept;"""
    body = f"for (uint n = 0; n < data[0]; n++) {{ {step} }}"
    made, _ = instrument(compute(body, declarations=declarations), ALONE)
    assert made.out_of_scope == [(PRECISION, each) for each in subjects]


def test_so_is_a_packed_sum_in_a_shader_that_has_no_type_of_halves():
    body = """uint sum = 0;
        for (uint n = 0; n < data[0]; n++) sum = packHalf2x16(unpackHalf2x16(sum) + 0.75);
        data[1] = sum;"""
    made, _ = instrument(compute(body), ALONE)
    assert (made.code, made.out_of_scope) == (b"", [(PRECISION, SUMS_IN_INTEGERS)])


@pytest.mark.parametrize(
    ("declarations", "rest", "reason"),
    [
        (
            "#extension GL_EXT_shader_atomic_float : require\nshared float total;",
            "atomicAdd(total, float(lost)); barrier(); float r = total;",
            "cannot follow",
        ),
        (
            "layout(binding = 1) buffer Long { float all[100]; };",
            "float r = x, own[100]; own[i] = lost; all = own;",
            "too long",
        ),
    ],
)
def test_what_cannot_be_followed_is_a_gap(declarations, rest, reason):
    shader = losing(rest, declarations=declarations, flags=("-g", "--target-env", "vulkan1.2"))
    made, _ = instrument(shader, ALONE)
    (gap,) = made.untested
    assert (gap.location, reason in gap.reason) == ("test.comp:3", True)


def test_each_way_out_of_a_fragment_shader_is_a_target():
    source = """#version 460
    layout(location = 0) in mediump vec2 place;
    layout(location = 1) out mediump vec4 colour;
    layout(location = 2) out uint bits;
    layout(binding = 0) uniform mediump sampler2D picture;
    layout(binding = 1, rgba32f) uniform image2D kept;
    void main() {
        mediump vec4 texel = texture(picture, place) * fwidth(place.x);
        if (texel.a == 0) discard;
        colour = mod(texel, 0.5) + fract(texel);
        bits = packHalf2x16(texel.xy);
        imageStore(kept, ivec2(0), texel);
    }"""
    made, sites = instrument(compile_source("test.frag", source), ALONE)
    require_valid(made.code, "vulkan1.2")
    targets = [str(each.target) for each in sites if each.kind == ROUNDED]
    assert targets == ["colour (output 1)", "packed integers", "kept (set 0, binding 1)"]
