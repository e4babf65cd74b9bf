"""What a shader assumes of its subgroup or its quad. Each bug has a correct twin."""

import re

import pytest
from building import compile_source
from checking import MATRICES, checked, clean, matrix_prelude, texts, written
from descriptor_scripts import COVER, glsl, run_script
from device_needs import usual_subgroup_size
from running import command, observe

import gpusonde

EXTENSIONS = "".join(
    f"#extension GL_KHR_shader_subgroup_{each} : require\n"
    for each in ("basic", "ballot", "shuffle", "shuffle_relative", "quad", "arithmetic")
)
# Whole subgroups on every device.
SIZE = 128
LANES = "uint lane = gl_SubgroupInvocationID, size = gl_SubgroupSize, x = i + one;\n"
# Each on a line of its own, the bug first.
READS = {
    "subgroupShuffleXor": (
        "for (uint s = size; s > 0; s /= 2) x += subgroupShuffleXor(x, s); data[i] = x;",
        "for (uint s = size / 2; s > 0; s /= 2) x += subgroupShuffleXor(x, s); data[i] = x;",
    ),
    "subgroupShuffleDown": (
        "for (uint s = size / 2; s > 0; s /= 2) x += subgroupShuffleDown(x, s); data[i] = x;",
        "for (uint s = size / 2; s > 0; s /= 2) x += subgroupShuffleDown(x, s); if (lane == 0) data[i] = x;",  # noqa: E501
    ),
    "subgroupShuffleUp": (
        "data[i] = subgroupShuffleUp(vec2(x), 1).y > 3 ? 1 : 2;",
        "{ uint t = subgroupShuffleUp(x, 1); if (lane >= 1) x += t; data[i] = x; }",
    ),
    "subgroupShuffle": (
        "if (lane != 1) data[i] = subgroupShuffle(x, one);",
        "{ uint t = subgroupShuffle(x, one); if (lane != 1) data[i] = t; }",
    ),
    "subgroupBroadcast": (
        "if (lane > 0) data[i] = subgroupBroadcast(x, 0);",
        "if (lane > 0) data[i] = subgroupBroadcast(x, 1) + subgroupBroadcastFirst(x);",
    ),
    "subgroupQuadSwap": (
        "if (lane % 2 == 0) data[i] = subgroupQuadSwapHorizontal(x);",
        "if (lane % 2 == 0) data[i] = subgroupQuadSwapVertical(x);",
    ),
    "subgroupQuadBroadcast": (
        "if (lane % 4 != 3) data[i] = subgroupQuadBroadcast(x, 3);",
        "if (lane % 4 != 3) data[i] = subgroupQuadBroadcast(x, 2);",
    ),
}
SETTINGS = {"size": SIZE, "declarations": EXTENSIONS, "bytes": 4 * SIZE}


def lines_of(side):
    return LANES + "\n".join(f"x = i + one; {each[side]}" for each in READS.values())


def findings_of(body, *options, **settings):
    checked("subgroups", body, "-o", "trace", *options, **SETTINGS | settings)
    return sorted(gpusonde.open("trace").findings, key=lambda each: each.line)


@pytest.mark.parametrize("optimise", [False, True])
def test_each_read_of_a_lane_that_is_not_there_is_found_at_its_line(optimise):
    body = lines_of(0).replace("data[i] =", "data[i] +=")
    found = findings_of(body, optimise=optimise)
    assert [each.line for each in found] == list(range(2, 2 + len(READS)))
    size = usual_subgroup_size()
    assert (
        found[0].message
        == f"subgroupShuffleXor read an inactive or absent lane, in subgroups of {size}"
    )
    assert [each.message.split()[0] for each in found] == list(READS)
    assert found[1].count == SIZE - SIZE // size


@pytest.mark.parametrize("optimise", [False, True])
def test_their_twins_are_clean_and_keep_their_results(optimise):
    body = lines_of(1).replace("data[i] =", "data[i] +=")
    clean("subgroups", body, optimise=optimise, **SETTINGS)
    results = list(written())
    clean("loops", body, optimise=optimise, **SETTINGS)
    assert results == list(written())


def test_a_subgroup_that_is_not_full_has_absent_lanes():
    [found] = findings_of("data[i] = subgroupShuffleXor(i + one, 1);", size=3)
    assert (found.count, found.invocation) == (1, (2, 0, 0))


def test_the_value_is_followed_through_calls_and_to_shared_memory_and_branches():
    declarations = (
        EXTENSIONS + "shared uint s[128]; uint next(uint x) { return subgroupShuffleDown(x, 1); }"
    )
    for use in ("s[i] = next(i);", "if (next(i) > 200) data[0] = 1;", "data[next(i) % 8] = 1;"):
        assert texts(checked("subgroups", use, **SETTINGS | {"declarations": declarations}))


@pytest.mark.driver_independent
def test_among_more_reads_than_a_mark_has_bits_only_the_guilty_one_is_named():
    reads = [f"x += subgroupShuffleXor(x, {256 if at == 21 else 1});" for at in range(24)]
    [found] = findings_of(LANES + "\n".join(reads) + "data[i] = x;")
    assert found.line == 2 + 21


def test_a_lane_that_must_be_uniform_is_found_to_vary():
    body = "data[i] = subgroupBroadcast(i, LANE);\ndata[i] += subgroupQuadBroadcast(i, QUAD);"
    broadcast, quad = findings_of(body.replace("LANE", "i % 2").replace("QUAD", "i % 2"))
    assert (
        broadcast.message
        == "the lane of subgroupBroadcast varies: 1 here, and 0 in another invocation"
    )
    assert quad.message.startswith("the lane of subgroupQuadBroadcast varies")
    twin = body.replace("LANE", "data[128] + one").replace("QUAD", "i / 4 % 2")
    clean("subgroups", twin, **SETTINGS | {"bytes": 1024})


_ARRAYS = """#extension GL_EXT_nonuniform_qualifier : require
layout(binding = 0) buffer Target { uint target[]; };
layout(binding = 1) readonly buffer Source { uint word; } sources[2];
layout(binding = 2) uniform utexture2D textures[2];"""


def indexing(index, status):
    body = f"""uint i = gl_GlobalInvocationID.x; target[i] = sources[{index}].word;
    target[i] += texelFetch(textures[{index}], ivec2(0), 0).x;"""
    script = f"""buffer t 256; buffer a 4; buffer b 4; image m; view v m
    setlayout l 0:storage 1:storage:2 2:sampled:2; layout p l; set s l
    write s 0 t; write s 1 a b; write s 2 v v
    pipeline k p {glsl(_ARRAYS, body, size=16)}; use k; bind p 0 s; dispatch 2; submit"""
    return run_script(script, "--fail-on", "subgroups", status=status)[0]


def test_a_descriptors_index_that_varies_needs_its_decoration():
    indexing("i % 2", 1)
    names = [
        re.match(r"the index of (\w+) lacks NonUniform", e.message)[1]
        for e in gpusonde.open("trace").findings
    ]
    assert names == ["sources", "textures"]


@pytest.mark.parametrize("index", ["nonuniformEXT(i % 2)", "gl_WorkGroupID.x", "i / 16"])
def test_an_index_that_is_decorated_or_uniform_is_clean(index):
    assert indexing(index, 0).findings == []


def test_a_cooperative_matrix_needs_its_whole_subgroup():
    settings = {
        "declarations": matrix_prelude() + EXTENSIONS,
        "size": 16,
        "bytes": 1024,
        **MATRICES,
    }
    body = "TILE t = TILE(1); if (WHO) coopMatStore(t, data, WHERE, 8, ROWS);"
    in_part = body.replace("WHO", "i != 3").replace("WHERE", "0")
    assert texts(checked("subgroups", in_part, **settings))[0].startswith(
        "only part of the subgroup"
    )
    scattered = body.replace("WHO", "true").replace("WHERE", "i * 8")
    assert (
        "place of a cooperative matrix varies"
        in texts(checked("subgroups", scattered, **settings))[0]
    )
    twin = body.replace("WHO", "gl_SubgroupID == zero").replace("WHERE", "gl_SubgroupID * 64")
    clean("subgroups", twin, **settings)


# Its edges cross quads, so some invocations are helpers.
_TRIANGLE = """#version 460
void main() { gl_Position = vec4(vec2[](vec2(-.9, -.8), vec2(.7, -.3), vec2(.1, .9))[gl_VertexIndex], 0, 1); }"""  # noqa: E501
_FRAGMENT = """#version 460
#extension GL_EXT_demote_to_helper_invocation : enable
layout(location = 0) out vec4 colour;
void main() {{ uint x = uint(gl_FragCoord.x); float v = gl_FragCoord.x * gl_FragCoord.y; colour = vec4(0);
{}
}}"""  # noqa: E501


def drawing(body, status):
    shaders = {
        "vert": compile_source("t.vert", _TRIANGLE),
        "frag": compile_source("t.frag", _FRAGMENT.format(body)),
    }
    return observe(command("graphics", **shaders), "--fail-on", "subgroups", status=status)


@pytest.mark.parametrize(
    "body",
    ["if (x % 2 == 0) colour.r = dFdx(v);", "if (x % 2 == 0) discard; colour.r = fwidth(v);"],
)
def test_a_derivative_in_a_quad_that_has_diverged_is_found(body):
    assert set(texts(drawing(body, 1))) == {"a derivative where the quad has diverged"}


def test_derivatives_are_clean_where_quads_stay_whole_or_nothing_uses_them():
    body = """float d = dFdx(v); if (x % 2 == 0) colour.r = d;
    if (x / 2 % 2 == 0) colour.g = dFdy(v);
    for (uint n = 0; n < x / 2 % 3; n++) colour.b += fwidth(v * n);
    if (x % 2 == 0) { float unused = dFdx(v); }
    colour.a = dFdx(v); if (x % 2 == 0) discard;"""
    assert drawing(body, 0).findings == []


@pytest.mark.parametrize(("levels", "status"), [(2, 1), (1, 0)])
def test_an_implicit_level_of_detail_matters_only_with_several_levels(levels, status):
    declarations = (
        "layout(binding = 0) uniform sampler2D picture; layout(location = 0) out vec4 colour;"
    )
    body = """colour = vec4(0);
    if (uint(gl_FragCoord.x) % 2 == 0) colour = texture(picture, gl_FragCoord.xy);"""
    script = f"""buffer b 4096; texture t b width=4 height=4 levels={levels}; subview v t; sampler n
    setlayout l 0:combined; layout p l; set s l; write s 0 v/n; image c format=rgba8; view target c
    pipeline k p {glsl("", COVER, "test.vert")} {glsl(declarations, body, "test.frag")} target=1
    pass target; use k; bind p 0 s; draw; endpass; submit"""
    result, _ = run_script(script, "--fail-on", "subgroups", status=status)
    assert len(set(texts(result))) == status
