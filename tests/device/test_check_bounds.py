"""--check bounds."""

import re

import numpy as np
import pytest
from building import compile_source, shader
from checking import MATRICES, checked, clean, matrix_prelude, texts, written
from running import command, observe, run_compute

WORDS = "layout(buffer_reference) buffer Words { uint at[]; };"
IMAGES = """#version 460
#extension GL_EXT_samplerless_texture_functions : require
layout(binding = 0) buffer Data { uint data[]; };
layout(binding = 1, r32ui) uniform uimage2D target;
layout(binding = 2) uniform utexture2D source;
void main() { int zero = int(data[0]);
#line 1
%s
}"""


def test_a_store_past_the_end_names_its_line_invocation_binding_and_launch():
    result = checked("bounds", "\ndata[i] = 5;", size=9, bytes=32, name="fill")
    assert result.lines == [
        "test.comp:2 [8,0,0] out of bounds: wrote data[8], but the length is 8 "
        "(set 0, binding 0) in the compute stage of fill, launch 1"
    ]
    assert list(written()) == [5] * 8


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    ("declarations", "value", "expected"),
    [
        ("", "data[zero + 8]", r"read data\[8\], but the length is 8"),
        ("", "data[int(zero) - 1]", r"read data\[-1\], but the length is 8"),
        ("", "atomicAdd(data[zero + 9], 1)", r"atomically changed data\[9\], but the length is 8"),
        ("shared uint s[4];", "s[zero + 4]", r"read s\[4\], but the length is 4"),
        ("uint p[3] = {1, 2, 3};", "p[zero + 3]", r"read \w+\[3\], but the length is 3"),
        ("shared uint s[2][3];", "s[0][zero + 3]", r"read s\[0\]\[3\], but the length is 3"),
        ("", "address[zero + 2]", r"read address\[2\], but the length is 2"),
        ("", "uvec3(one, 2, 3)[zero + 3]", "read component 3 of a vector, but the length is 3"),
        (
            "layout(constant_id = 0) const uint N = 5; shared uint s[N];",
            "s[zero + 5]",
            r"read s\[5\], but the length is 5",
        ),
        (
            "struct P { uint a; uvec2 b; }; shared P s[2]; uint b(P p) { return p.b.y; }",
            "b(s[zero + 2])",
            r"read s\[2\], but the length is 2",
        ),
    ],
)
def test_a_load_out_of_bounds_is_reported_and_gives_zero(declarations, value, expected, optimise):
    settings = {"declarations": declarations, "optimise": optimise, "bytes": 32}
    (text,) = texts(checked("bounds", f"data[0] = 40 + {value};", **settings))
    assert re.fullmatch(f"out of bounds: {expected}", text)
    assert written()[0] == 40


def test_a_store_out_of_one_array_does_not_reach_the_next():
    body = "s.b[0] = 3; s.a[zero + 2] = 9; data[0] = s.b[0];"
    result = checked("bounds", body, declarations="struct S { uint a[2], b[2]; }; shared S s;")
    assert texts(result) == ["out of bounds: wrote s.a[2], but the length is 2"]
    assert written()[0] == 3


def in_block(members, body, *flags, status, **settings):
    source = f"#version 450\nlayout(binding = 0) buffer Data {{ {members} }};\n"
    code = compile_source("block.comp", f"{source}void main() {{ {body} }}", "-g", *flags)
    return run_compute(code, "--fail-on", "bounds", status=status, out="out", **settings)


@pytest.mark.parametrize("version", ["vulkan1.0", "vulkan1.2"])
def test_a_block_of_fixed_size_that_is_larger_than_its_range(version):
    body = "v[7] = 3 + last; v[8] = 1;"
    result = in_block("uint v[64], last;", body, "--target-env", version, status=1, bytes=32)
    assert texts(result) == ["out of bounds: read last up to byte 260, but the bound range has 32"]
    assert [count for _, count in result.sites] == [1, 1]
    assert written()[7] == 3


def test_a_last_element_needs_no_room_for_its_padding():
    body = "v[gl_NumWorkGroups.x] = uvec3(7);"
    in_block("uvec3 v[];", body, status=0, bytes=28)
    assert list(written()[4:]) == [7, 7, 7]
    in_block("uvec3 v[];", body, status=1, bytes=24)


def test_a_far_member_at_a_null_address_is_not_loaded():
    declarations = "layout(buffer_reference) buffer Big { uint a[1 << 28]; uint last; };"
    body = "data[0] = 40 + Big(uvec2(zero)).last;"
    result = checked("bounds", body, declarations=declarations, address=1)
    assert "in no live buffer" in texts(result)[0]
    assert written()[0] == 40


def test_a_specialised_length_counts():
    np.array([9, 0, 0, 0], np.uint32).tofile("constants")
    declarations = "layout(constant_id = 0) const uint N = 5; shared uint s[N];"
    clean("bounds", "s[zero + 8] = 1;", declarations=declarations, constants="constants")


@pytest.mark.parametrize("optimise", [False, True])
def test_accesses_in_a_loops_header_and_step_leave_its_result_alone(optimise):
    body = "uint n = 0; do { data[n] = n + 1; } while (atomicAdd(data[7], 1) < 3 && ++n < 6);"
    clean("bounds", body, optimise=optimise, bytes=32)
    assert list(written()) == [1, 2, 3, 4, 0, 0, 0, 4]


def test_a_type_that_may_only_be_stored():
    source = """#version 460
    #extension GL_EXT_shader_16bit_storage : require
    layout(binding = 0) buffer Data { float16_t v[]; };
    void main() { v[0] = float16_t(float(v[gl_NumWorkGroups.x + 15]) + 2); }"""
    code = compile_source("half.comp", source)
    result = run_compute(code, "--check", "bounds", bytes=32, out="out")
    assert texts(result) == ["out of bounds: read v[16], but the length is 16"]
    assert np.fromfile("out", np.float16)[0] == 2


@pytest.mark.parametrize(
    ("statement", "verb"),
    [("data[0] = 40 + words.at[zero + 8];", "read"), ("words.at[zero + 8] = 1;", "wrote")],
)
def test_a_device_address_outside_every_live_buffer(statement, verb):
    body = f"Words words = Words(address); words.at[0] = 40; words.at[zero + 7] = 2; {statement}"
    (text,) = texts(checked("bounds", body, declarations=WORDS, address=1, bytes=32))
    assert re.fullmatch(
        f"out of bounds: {verb} 4 bytes at 0x\\w+, which are in no live buffer", text
    )
    assert list(written()) == [40, 0, 0, 0, 0, 0, 0, 2]


def test_a_null_address_does_not_crash_the_program():
    body = "data[0] = 40 + Words(uvec2(zero)).at[0];"
    result = checked("bounds", body, declarations=WORDS, address=1)
    assert "read 4 bytes at 0x0" in result.stdout
    assert written()[0] == 40


@pytest.mark.parametrize(("offset", "status"), [("uint64_t(at)", 1), ("at", 125)])
def test_an_address_of_a_type_that_may_only_be_stored(offset, status):
    source = f"""#version 460
    #extension GL_EXT_shader_16bit_storage : require
    #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference) buffer Halves {{ float16_t v[]; }};
    layout(push_constant) uniform Constants {{ uint at, submit; Halves halves; }};
    void main() {{ halves.v[0] = float16_t(float(halves.v[uint({offset} + 16)]) + 2); }}"""
    code = compile_source("half.comp", source)
    result = run_compute(code, "--fail-on", "bounds", address=1, bytes=32, status=status)
    assert (
        "read 2 bytes at" if status == 1 else "64-bit integers"
    ) in result.stdout + result.stderr


def with_images(body, status, **settings):
    code = compile_source("image.comp", IMAGES % body)
    program = command("images", shader=code, out="out", **settings)
    return observe(program, "--fail-on", "bounds", status=status)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            "imageStore(target, ivec2(zero + 8, 1), uvec4(1));",
            "wrote texel (8, 1) of target, but its size is (8, 4)",
        ),
        (
            "data[1] = imageLoad(target, ivec2(0, zero - 1)).x;",
            "read texel (0, -1) of target, but its size is (8, 4)",
        ),
        (
            "data[1] = imageAtomicAdd(target, ivec2(0, zero + 4), 1);",
            "atomically changed texel (0, 4) of target, but its size is (8, 4)",
        ),
        (
            "data[1] = texelFetch(source, ivec2(zero + 4, 0), 1).x;",
            "read texel (4, 0) of source, but its size is (4, 2)",
        ),
        (
            "data[1] = texelFetchOffset(source, ivec2(zero + 7, 0), 0, ivec2(1, 0)).x;",
            "read texel (8, 0) of source, but its size is (8, 4)",
        ),
        (
            "data[1] = texelFetch(source, ivec2(0), zero + 2).x;",
            "read level 2 of source, but it has 2",
        ),
    ],
)
def test_a_texel_outside_its_image(body, expected):
    assert texts(with_images(body, 1)) == [f"out of bounds: {expected}"]
    assert written()[1] == 0


def test_the_last_texel_is_inside():
    body = """data[1] = imageLoad(target, ivec2(zero + 7, 3)).x;
    data[2] = texelFetch(source, ivec2(zero + 3, 1), 1).x;"""
    with_images(body, 0)
    assert list(written()[:3]) == [0, 7, 7]


@pytest.mark.parametrize(
    ("first", "expected"),
    [(0, []), (1, ["out of bounds: wrote 64 elements from data[1], but the length is 64"])],
)
def test_all_of_a_cooperative_matrix_must_fit(first, expected):
    body = f"coopMatStore(TILE(3), data, zero + {first}, 8, ROWS);"
    settings = {"declarations": matrix_prelude(), "size": 8, "bytes": 256, **MATRICES}
    assert texts(checked("bounds", body, "--only=0", status=first, **settings)) == expected
    assert set(written().view(np.float32)) == {0 if first else 3}


def test_with_robust_access_a_notice_says_that_it_may_be_meant():
    body = "data[0] = data[zero + 8];"
    assert "robust" in checked("bounds", body, bytes=32, robust=1).stderr
    assert "robust" not in checked("bounds", body, bytes=32).stderr
    assert "robust" not in clean("bounds", body, robust=1).stderr


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    ("last", "robust", "reporters"), [(7, 1, []), (8, 1, ["8"]), (7, 0, ["8", "9"])]
)
def test_robust_access_allows_a_load_past_the_end_that_is_discarded(
    last, robust, reporters, optimise
):
    body = f"atomicAdd(data[0], uint(mix(1.0, float(data[max(i, 1)]), i <= {last})));"
    settings = {"size": 10, "bytes": 32, "robust": robust, "optimise": optimise}
    result = checked("bounds", body, status=int(bool(reporters)), **settings)
    assert sorted(re.findall(r"\[(\d),0,0\] out of bounds: read data", result.stdout)) == reporters
    assert written()[0] == 9 - last


@pytest.mark.parametrize(("last", "reporters"), [(7, []), (8, ["8"])])
def test_a_discarded_load_is_allowed_however_much_is_computed_from_the_choice(last, reporters):
    sums = " + ".join(f"x * {factor}.5" for factor in range(80))
    body = f"float x = mix(1.0, float(data[i]), i <= {last}); atomicAdd(data[0], uint({sums}));"
    result = checked("bounds", body, status=int(bool(reporters)), size=10, bytes=32, robust=1)
    assert re.findall(r"\[(\d),0,0\] out of bounds: read data", result.stdout) == reporters


def test_a_fragment_shader():
    source = """#version 460
    layout(location = 0) out vec4 colour;
    void main() { float shades[255]; shades[int(gl_FragCoord.x)] = 1; colour = vec4(shades[0]); }"""
    stages = {"vert": shader("stage.vert"), "frag": compile_source("a.frag", source)}
    result = observe(command("graphics", **stages), "--check", "bounds")
    assert "wrote shades[255], but the length is 255 in the fragment stage" in result.stdout
