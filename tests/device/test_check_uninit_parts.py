"""--check uninit, where only part of something is set or only part of it counts."""

from pathlib import Path

import pytest
from building import compile_source, compute, shader
from checking import MATRICES, SUBGROUPS, checked, clean, matrix_prelude, texts, written
from running import command, observe, run_compute

CLEAN, FOUND, INCOMPLETE = 0, 1, 125
TYPES = """struct Pair { uint a; uvec2 b; };
shared Pair pair;
shared uint row[100], word;
shared uvec4 quad;
layout(binding = 0) buffer Whole { uint whole[100]; };
"""


@pytest.mark.parametrize(
    ("body", "is_set", "is_unset"),
    [
        ("mat2 m; m[0] = vec2(one); data[0] = uint(transpose(m)[1][PART]);", 0, 1),
        ("mat2 m; m[0] = vec2(one); data[0] = uint((m * 2.0)[PART].x);", 0, 1),
        ("mat2 m; m[0].x = 1; m[1].x = one; data[0] = uint((m * vec2(one))[PART]);", 0, 1),
        ("mat3x2 m; m[2] = vec2(one); data[0] = uint((vec2(one) * m)[PART]);", 2, 0),
        ("mat2 m; m[1] = vec2(one); data[0] = uint((mat2(one) * m)[PART].x);", 1, 0),
        ("vec3 v; v.z = one; data[0] = uint(outerProduct(vec2(one), v)[PART].x);", 2, 0),
        ("Pair p; p.b.y = one; pair = p; barrier(); data[0] = pair.b.PART;", "y", "x"),
        ("pair.a = one; barrier(); Pair p = pair; data[0] = p.PART;", "a", "b.x"),
        ("uint a[100]; a[70] = one; row = a; barrier(); data[0] = row[PART];", 70, 71),
        ("row[70] = one; barrier(); uint a[100] = row; data[0] = a[PART];", 70, 71),
        ("quad.z = one; barrier(); uvec4 v = quad; data[0] = v.PART;", "z", "w"),
        ("uint a[100]; for (uint n = 0; n < PART; n++) a[n] = n; whole = a;", 100, 99),
        ("uint w; w = w & ~0xFFu | one; w = w & PART | zero & 0xF00; data[0] = w;", 0xFF, 0xFFF),
        ("uint w; w = w & ~0xFFu | one; data[0] = w & PART;", 0xFF, 0xFFF),
        ("word = word & ~0xFFu | one; barrier(); data[0] = word & PART;", 0xFF, 0xFFF),
        (
            "uint w; for (int n = 0; n < PART; n++) w = bitfieldInsert(w, one, n * 4, 4);"
            "data[0] = w;",
            8,
            7,
        ),
        ("uvec2 v; v.x = one; data[0] = unpackUint2x32(packUint2x32(v)).PART;", "x", "y"),
        ("uint x; word = 0; atomicAdd(word, PART); barrier(); data[0] = word;", "one", "x"),
        ("uint x; atomicExchange(word, PART); barrier(); data[0] = word;", "one", "x"),
    ],
)
def test_each_part_is_followed(body, is_set, is_unset):
    clean("uninit", body.replace("PART", str(is_set)), declarations=TYPES)
    (text,) = texts(checked("uninit", body.replace("PART", str(is_unset)), declarations=TYPES))
    assert text.startswith("unset value from `")


def test_arithmetic_on_a_partly_filled_word_is_a_gap_where_it_is_used():
    body = "uint w; w = w & ~0xFFu | one; uint r = w * 3;\ndata[0] = %s;"
    result = checked("uninit", body % "r", status=INCOMPLETE)
    said = "test.comp:2: 1 invocation not checked for uninit: a value is stored to data[0], which"
    assert f"{said} comes from" in result.stderr
    clean("uninit", body % "zero == 0 ? 1 : r")


def with_tiles(body, status):
    declarations = f"""{matrix_prelude()}{SUBGROUPS}
    #define FACTOR(use) coopmat<float16_t, gl_ScopeSubgroup, 8, 8, use>
    #define COLUMNS gl_CooperativeMatrixLayoutColumnMajor
    shared f16vec2 edge[32]; shared float results[64];"""
    return checked("uninit", body, size=8, declarations=declarations, status=status, **MATRICES)


@pytest.mark.parametrize(
    ("factor", "layout", "is_set", "is_unset"),
    [
        ("a", "ROWS", "5 * 8 + 7", "6 * 8"),
        ("b", "COLUMNS", "7 * 8 + 5", "6"),
        # The unset lines lie along the sum, and so spoil all of it.
        ("a", "COLUMNS", None, "0"),
        ("b", "ROWS", None, "0"),
    ],
)
def test_the_unset_edge_of_a_tile_spoils_only_its_own_results(factor, layout, is_set, is_unset):
    body = f"""if (i < 6) for (uint n = 0; n < 4; n++) edge[i * 4 + n] = f16vec2(one);
    barrier();
    FACTOR(gl_MatrixUseA) a = FACTOR(gl_MatrixUseA)(1);
    FACTOR(gl_MatrixUseB) b = FACTOR(gl_MatrixUseB)(1);
    coopMatLoad({factor}, edge, 0, 4, {layout});
    TILE sums = coopMatMulAdd(a, b, TILE(0)) * 2.0;
    for (int n = 0; n < sums.length(); n++) sums[n] += 1;
    coopMatStore(sums, results, 0, 8, ROWS);
    barrier(); data[i] = uint(results[%s]);"""
    if is_set:
        with_tiles(body % is_set, CLEAN)
        assert written()[0] == 17
    assert "unset value from `edge`" in texts(with_tiles(body % is_unset, FOUND))[0]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("coopMatLoad(m, results, 0, 8, ROWS);", FOUND),
        ("results[i] = 1; barrier(); coopMatLoad(m, results, 0, 0, ROWS);", CLEAN),
        ("results[i] = 1; barrier(); coopMatLoad(m, results, 0, 8, ROWS);", FOUND),
        ("for (int n = 0; n < m.length(); n++) m[n] = n;", CLEAN),
        ("for (int n = 1; n < m.length(); n++) m[n] = n;", FOUND),
    ],
)
def test_a_tile_that_is_stored_to_a_buffer(body, status):
    with_tiles(f"TILE m; {body} coopMatStore(m, data, 0, 8, ROWS);", status)


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
@pytest.mark.parametrize(
    ("before", "within", "status"), [("", "uint x;", FOUND), ("uint x;", "", CLEAN)]
)
@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_variable_that_is_declared_in_a_loop(separator, before, within, status, flag):
    lines = [before, "for (uint n = 0; n < dispatch + 2; n++) {", within]
    lines += ["if (n == 0) x = 1;", "data[n] = x;", "}"]
    # Without #line, so that the lines are those of the embedded source.
    source = f"""#version 450
    layout(binding = 0) buffer Data {{ uint data[]; }};
    layout(push_constant) uniform Constants {{ uint dispatch; }};
    void main() {{
    {separator.join(lines)}
    }}"""
    run_compute(compile_source("loop.comp", source, flag), "--fail-on=uninit", status=status)


@pytest.mark.parametrize("flag", ["-g", "-gVS"])
def test_a_variable_of_an_outer_loop_stays_set_in_the_inner_one(flag):
    body = """
    for (uint n = 0; n < dispatch + 2; n++) {
        uint other = 2, x[2];
        for (uint m = 0; m < dispatch + 2; m++) {
            if (m == 0 %s) x[1] = other;
            data[m] = x[1];
        }
    }"""
    run_compute(compute(body % "", flag), "--fail-on=uninit")
    run_compute(compute(body % "&& n == 0", flag), "--fail-on=uninit", status=FOUND)


def drawn(stage, body, status, **settings):
    """`c` is a colour whose last two components are unset."""
    source = f"""#version 450
    layout(location = 0) out vec4 result;
    layout(constant_id = 0) const uint shade = 0;
    void main() {{ vec4 c; c.xy = vec2(0.5); {body} }}"""
    stages = {"vert": shader("stage.vert"), stage: compile_source(f"colour.{stage}", source)}
    program = command("graphics", **stages, **settings)
    return observe(program, "--fail-on=uninit", "--no-messages", status=status)


@pytest.mark.parametrize("render_pass", [0, 1])
@pytest.mark.parametrize(
    ("body", "settings", "status"),
    [
        ("result = c;", {}, FOUND),
        ("c.z = 1; result = c;", {}, FOUND),
        ("c.zw = vec2(1); result = c;", {}, CLEAN),
        ("result = c;", {"red": 1}, CLEAN),
        ("result.x = c.x; result.w = c.w;", {"red": 1}, CLEAN),
        ("result = c.wzyx;", {"red": 1}, FOUND),
        ("result = c;", {"red": 1, "blend": 1}, FOUND),
        ("result = c;", {"write_mask": 3}, CLEAN),
    ],
)
def test_the_components_of_a_colour_that_the_pipeline_uses(body, settings, status, render_pass):
    drawn("frag", body, status, **settings, **{"pass": render_pass})


def test_the_programs_own_specialisation_constants_stay():
    drawn("frag", "c.x = shade / 255.0; result = c;", CLEAN, red=1, constant=77, out="out")
    assert Path("out").read_bytes()[0] == 77


def test_an_unset_component_for_an_unknown_attachment_is_a_gap():
    library = {"supply": "library", "with": "library"}
    result = drawn("frag", "result = c;", INCOMPLETE, **library)
    assert "an unset component is stored to result, which is not known to have" in result.stderr
    drawn("frag", "result = c.xyxy;", CLEAN, **library)


def test_every_component_of_a_position_counts():
    drawn("vert", "gl_Position = c;", FOUND)
    drawn("vert", "gl_Position = c.xyxy;", CLEAN)


@pytest.mark.parametrize(
    ("qualifier", "arguments", "status"),
    [
        ("r32ui", "ivec2(1), c", CLEAN),
        ("r32ui", "ivec2(1), c.yxxx", FOUND),
        ("r32ui", "ivec2(c.xy) & 1, c.xxxx", FOUND),
        ("r32ui", "ivec2(1), imageLoad(target, ivec2(c.xy) & 1)", FOUND),
        # The view has another format, so the test of the stored texel is all that this shows.
        ("rgba8ui", "ivec2(1), c.xxxy", FOUND),
        ("rgba8ui", "ivec2(1), c.xxxx", CLEAN),
        ("set = 0", "ivec2(1), c", INCOMPLETE),
        ("set = 0", "ivec2(1), c.xxxx", CLEAN),
    ],
)
def test_the_components_of_a_texel_that_its_format_has(qualifier, arguments, status):
    access = "writeonly" * (qualifier == "set = 0")
    source = f"""#version 450
    layout(binding = 1, {qualifier}) {access} uniform uimage2D target;
    void main() {{ uvec4 c; c.x = 1; imageStore(target, {arguments}); }}"""
    program = command("images", shader=compile_source("texel.comp", source))
    observe(program, "--fail-on=uninit", status=status)
