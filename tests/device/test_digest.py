"""--digest and --dump, held against what the device really left in its buffers and images."""

import sys
from pathlib import Path

import numpy as np
import pytest
from building import compile_source, compute, shader
from checking import MATRICES, matrix_prelude, optimised
from digesting import (
    EXTENSIONS,
    TRIANGLE,
    assert_matches_the_buffer,
    assert_summarises,
    dumped,
    kernel,
    traced,
)
from instrumenting import instrument
from running import cli, command, execute, observe, require_valid, run_compute
from scenes import rows, scene_shader, traced_scene

import gpusonde
from gpusonde.passes.inspection import Inspection

FAST_MATH = """OpCapability Shader
OpCapability FloatControls2
OpExtension "SPV_KHR_float_controls2"
"""

ONLY_STORED = "#version 460\n#extension GL_EXT_shader_16bit_storage : require\n"
FLOATS = "layout(buffer_reference) buffer Floats { float at[]; };"


@pytest.mark.parametrize(
    ("member", "value", "dtype", "each"),
    [
        ("float", "sin(i) * exp2(float(i % 90) - 45)", np.float32, 1),
        ("vec3", "vec3(i, -1.5, 1.0 / (i + 1))", np.float32, 3),
        ("f16vec2", "f16vec2(i / 7.0, -1.0 / (i + 3))", np.float16, 2),
        ("double", "double(i) / 3 - 9", np.float64, 1),
        ("uint", "i * 0x9E3779B1u", np.uint32, 1),
        ("int", "int(i * 0x9E3779B1u)", np.int32, 1),
        ("i8vec4", "i8vec4(i, -i, 3, -128)", np.int8, 4),
        ("uint16_t", "uint16_t(i * 501)", np.uint16, 1),
        ("int64_t", "(int64_t(i) - 60) << 40", np.int64, 1),
        ("uint", "floatBitsToUint(i / 3.0)", np.float32, 1),
        ("uvec2", "uvec2(packHalf2x16(vec2(i, -0.3)), packHalf2x16(vec2(i / 9.0)))", np.float16, 4),
        ("uint", "packSnorm4x8(vec4(i / 128.0, -1, 0.5, 0))", np.int8, 4),
        ("uint", "pack32(u8vec4(i, 1, 2, 255))", np.uint8, 4),
    ],
)
def test_each_type_of_element(member, value, dtype, each):
    code = kernel(f"if (i % 5 != 0) v[i + 3] = {value};", members=f"{member} v[];")
    assert_matches_the_buffer(dumped(code, x=2), 102 * each, dtype)


def test_a_half_that_the_shader_may_only_store():
    code = kernel("v[i] = float16_t(1.0 / (i + 3));", members="float16_t v[];", head=ONLY_STORED)
    assert_matches_the_buffer(dumped(code), 64, np.float16)


def test_nans_and_infinities_are_counted_and_left_out_of_the_rest():
    body = "v[i] = i < 3 ? uintBitsToFloat(0x7FC00000) : i < 8 ? uintBitsToFloat(0xFF800000) : i;"
    trace = dumped(kernel(body))
    assert_matches_the_buffer(trace, 64, np.float32)
    assert rows(trace.digests, "nans", "infinities", "least") == [(3, 5, 8)]


def test_a_sum_that_is_too_large_for_a_float_is_not_known():
    (digest,) = traced(kernel("v[i] = 1e30 * (i + 1);")).digests.to_pylist()
    assert (digest["rms"], digest["mean"]) == (None, pytest.approx(32.5e30))


@pytest.mark.parametrize("layout", ["", ", row_major", ", std140"])
@pytest.mark.parametrize("optimise", [False, True])
def test_a_struct_has_a_digest_for_each_type(layout, optimise):
    head = EXTENSIONS + "struct P { vec3 at; uint id; mat2x3 turn; float weights[2]; };"
    body = """P p = P(vec3(i, 2, 3), i + 7, mat2x3(1, 2, 3, 4, 5, i), float[](8, i));
    if (i < 60) v[i] = p; else { v[i].turn[1] = vec3(i, 1, 9); v[i].turn[0][i - 61 & 1] = 4; }"""
    code = kernel(body, members="uint header; P v[];", head=head, layout=layout)
    trace = dumped(optimised(code) if optimise else code)
    assert_matches_the_buffer(trace, 60 * 11 + 4 * 4, np.float32)
    assert_matches_the_buffer(trace, 60, np.uint32)
    with pytest.raises(gpusonde.Error, match=r"as float32, .* as uint32; 0 names several"):
        trace.stores(1, 0)


def test_a_device_address_counts_from_the_start_of_its_buffer():
    body = "Floats far = Floats(address + uvec2(64 + 4 * i, 0)); far.at[1] = i / 3.0;"
    trace = dumped(kernel(body, head=EXTENSIONS + FLOATS), address=1)
    assert rows(trace.digests, "target", "binding") == [("address address", None)]
    assert_matches_the_buffer(trace, 64, np.float32, "address address")
    assert np.flatnonzero(~trace.stores(1, "address address").mask)[0] == 17


@pytest.mark.parametrize(
    "settings",
    [
        {"secondary": 1},
        {"indirect": 1},
        {"supply": "object", "with": "object"},
        {"with": "descriptor_buffer", "address": 1},
    ],
)
def test_ways_to_bind_and_to_launch(settings):
    assert_matches_the_buffer(dumped(kernel("v[i] = i / 3.0;"), **settings), 64, np.float32)


def test_a_shader_for_vulkan_1_0():
    code = kernel("v[i] = i / 3.0;", "--target-env", "vulkan1.0", head="#version 450")
    assert_matches_the_buffer(dumped(code), 64, np.float32)


def test_an_atomic_counts_with_its_operand_and_an_exchange_only_if_it_stores():
    body = "atomicAdd(v[2], i); atomicCompSwap(v[5], 0, 1000);"
    (digest,) = traced(kernel(body, members="uint v[];")).digests.to_pylist()
    assert_summarises(digest, np.array([*range(64), 1000], np.uint32), [2] * 64 + [5])


def test_an_exchange_of_packed_halves():
    code = kernel("atomicCompSwap(v[i], 0, packHalf2x16(vec2(i, 0.5)));", members="uint v[];")
    assert_matches_the_buffer(dumped(code), 128, np.float16)


@pytest.mark.parametrize("layout", ["ROWS", "gl_CooperativeMatrixLayoutColumnMajor"])
@pytest.mark.parametrize("glsl_type", ["float", "float16_t"])
def test_a_cooperative_matrix(glsl_type, layout):
    dtype = np.dtype(np.float32 if glsl_type == "float" else np.float16)
    source = (np.arange(1024) / 3).astype(dtype)
    source.tofile("in")
    head = EXTENSIONS + matrix_prelude().replace("<float,", f"<{glsl_type},")
    body = f"TILE m; coopMatLoad(m, v, 512, 8, ROWS); coopMatStore(m, v, 16, 24, {layout});"
    flags = ("-g", "--target-env", "vulkan1.3")
    code = kernel(body, *flags, members=f"{glsl_type} v[];", head=head, size=8)
    trace = dumped(code, "--dump-loads", **MATRICES, **{"in": "in"})
    assert_matches_the_buffer(trace, 64, dtype)
    assert trace.loads(1, 0).compressed().tolist() == source[512:576].tolist()


def test_a_storage_image_has_only_the_channels_of_its_format():
    source = """#version 460
    layout(local_size_x = 6, local_size_y = 3) in;
    layout(binding = 0) buffer Data { uint data[]; };
    layout(binding = 1, r32ui) uniform uimage2D target;
    void main() {
        ivec2 at = ivec2(gl_LocalInvocationID.xy) + 1;
        imageStore(target, at, uvec4(imageLoad(target, at).x + at.x + 10 * at.y, 99, 99, 99));
    }"""
    program = command("images", shader=compile_source("image.comp", source))
    observe(program, "--dump-loads", "--launch", "1", "-o", "trace")
    trace = gpusonde.open("trace")
    assert rows(trace.digests, "name", "binding", "count", "least", "greatest") == [
        ("target", 1, 18, 18, 43)
    ]
    stores = trace.stores(1, "target")
    assert stores.shape == (4, 7)
    assert stores[2].tolist() == [None, *range(28, 34)]
    assert set(trace.loads(1, (0, 1)).compressed()) == {7}


def test_a_fragment_shaders_last_outputs_but_not_those_that_it_discards():
    source = """#version 460
    layout(location = 0) out vec4 colour;
    void main() {
        colour = vec4(9); if (gl_FragCoord.x > 200) discard;
        colour.rg = floor(gl_FragCoord.xy) / 255; colour.ba = vec2(0, 1);
    }"""
    stages = {"vert": shader("stage.vert"), "frag": compile_source("flat.frag", source)}
    observe(command("graphics", out="out", **stages), "--dump", "--frame", "1", "-o", "trace")
    trace = gpusonde.open("trace")
    assert rows(trace.digests, "target", "name", "count", "greatest") == [
        ("output 0", "colour", 200 * 64 * 4, 1)
    ]
    drawn = np.fromfile("out", np.uint8).reshape(64, 256, 4)[:, :200]
    assert np.array_equal(np.rint(trace.stores(1, "output 0") * 255), drawn)


def test_a_shader_that_sets_its_own_fast_math_stays_valid():
    text = execute("spirv-dis", kernel("v[i] = i / 3.0;")).stdout
    text = text.replace("OpCapability Shader", FAST_MATH, 1)
    mode = "OpExecutionModeId %main FPFastMathDefault %float %int_0\nOpExecutionMode "
    Path("fast.txt").write_text(text.replace("OpExecutionMode ", mode, 1))
    if execute("spirv-as", "--target-env", "vulkan1.2", "fast.txt", "-o", "fast.spv").status:
        pytest.skip("this spirv-as lacks SPV_KHR_float_controls2")
    made, _ = instrument(Path("fast.spv"), Inspection(digests=True))
    require_valid(made.code)


def test_a_launch_that_stores_nothing_has_no_digest():
    _, trace = traced_scene("c(ab)c", "--digest", c=scene_shader("c.comp", "return;"))
    assert (len(trace.launches), len(trace.digests)) == (4, 0)


@pytest.mark.parametrize("settings", [{}, {"reuse": 1}, {"secondary": 1}])
def test_each_launch_has_its_own(settings):
    code = kernel("v[i] += 1;")
    trace = traced(code, dispatches=300, submits=3, **settings)
    assert rows(trace.digests, "launch", "count", "mean") == [(n, 64, n) for n in range(1, 901)]


def test_filters_narrow_it():
    code, first = kernel("v[i] += 1;"), kernel("v[99] = 1;", name="first")
    trace = traced(code, "--launch", "2..3", "--only", "0..9", dispatches=5)
    assert rows(trace.digests, "launch", "count") == [(2, 10), (3, 10)]
    trace = traced(code, "--kernel", "first*", first_shader=first, submits=2)
    assert rows(trace.digests, "launch", "kernel") == [(1, "first.comp"), (3, "first.comp")]


def test_draws_that_share_a_shader_have_their_digest_under_one_that_is_wanted():
    Path("draw.py").write_text(TRIANGLE)
    for options, expected in (([], (1, "first")), (["--kernel", "second"], (2, "second"))):
        run = ["--digest", *options, "--force", "-o", "trace"]
        observe([sys.executable, "draw.py", "1, 0, 0"], *run, validate=False)
        assert rows(gpusonde.open("trace").digests, "launch", "kernel") == [expected]


def test_no_number_of_threads_changes_a_digest_and_no_digest_changes_a_result():
    body = """precise float x = i; for (int n = 0; n < 9; n++) x = x * 1.37 + sin(x);
    v[i] = x; v[i + 65536] = 1 / (x + 1);"""
    code = kernel(body)
    execute(*command("compute", shader=code, x=1024, out="alone"))
    tables = [traced(code, x=1024, env={"LP_NUM_THREADS": n}).digests for n in ("1", "2", "7")]
    assert len({str(each.drop_columns("process").to_pylist()) for each in tables}) == 1
    assert Path("out").read_bytes()[: 4 << 16] == Path("alone").read_bytes()[: 4 << 16]


def test_it_goes_with_the_checks_the_traps_and_timing():
    code = kernel(
        "s[i] = i; barrier(); v[i] = s[63 - i] / 3;", head=EXTENSIONS + "shared float s[64];"
    )
    trace = dumped(code, "--fail-on", "bounds,races,uninit,barrier,loops,nan", "--timing")
    assert_matches_the_buffer(trace, 64, np.float32)
    assert (len(trace.messages), trace.launches["duration"].null_count) == (0, 0)


def test_loads_have_the_buffer_and_each_push_constant_once():
    np.arange(200, dtype=np.float32).tofile("in")
    code = kernel("v[i] = v[i + 100] + dispatch + dispatch;")
    trace = traced(code, "--dump-loads", "--launch", "2", dispatches=2, **{"in": "in"})
    assert trace.loads(2, "v")[99:102].tolist() == [None, 100, 101]
    assert trace.loads(2, "push constants").tolist() == [1]
    narrowed = traced(code, "--dump-loads", "--launch=1", "--only=5", path="narrowed")
    assert narrowed.loads(1, "push constants").tolist() == [0]
    lines = cli("kernels", "trace", "--dump").lines
    assert len(lines) == 64 + 64 + 1
    assert "test.comp:1 [3,0,0] stored v[3] = 105.0 (set 0, binding 0) in launch 2" in lines


def test_what_a_dump_lacks_is_refused_with_the_way_to_get_it():
    code = kernel("v[i] = 1;")
    with pytest.raises(gpusonde.Error, match="--dump --launch 1"):
        traced(code).stores(1, 0)
    assert cli("kernels", "trace", "--dump").is_refusal("has no dump")
    trace = dumped(code, dispatches=2)
    for call, words in (
        (lambda: trace.loads(1, 0), "--dump-loads"),
        (lambda: trace.stores(2, 0), "its run kept --launch 1"),
        (lambda: trace.stores(3, 0), "no launch 3"),
        (lambda: trace.stores(1, 4), r"stored v \(set 0, binding 0\) as float32; it has no .* 4"),
    ):
        with pytest.raises(gpusonde.Error, match=words):
            call()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--digest"], "add -o"),
        (["--dump", "-o", "trace"], "--launch"),
        (["--dump-loads", "--launch=1", "--limit=5", "-o", "trace"], "--limit"),
    ],
)
def test_options_that_cannot_work(options, words):
    assert cli("run", *options, "--", "true").is_refusal(words)


def test_the_api_takes_the_same_options():
    program = command("compute", shader=compute("data[i] = 5;"))
    assert gpusonde.run(program, dump=True, launch=1).stores(1, 0).tolist() == [5]
    assert rows(gpusonde.run(program, digest=True).digests, "count") == [(1,)]
    assert len(gpusonde.run(program).digests) == 0
    with pytest.raises(gpusonde.Error, match="dump needs launch"):
        gpusonde.run(program, dump=True)


def test_kernels_shows_and_exports_them():
    members = "uint n; float v[];"
    traced(kernel("if (dispatch != 1) { v[i] = i - 0.5; n = 7; }", members=members), dispatches=3)
    heading, *lines = (each.split() for each in cli("kernels", "trace", "--each").lines)
    assert heading[-8:-1] == ["count", "least", "greatest", "mean", "rms", "nans", "infinities"]
    assert [each[0] for each in lines] == ["1", "1", "2", "3", "3"]
    bound = lines[0].index("bytes")
    assert heading[-1] == "bound"
    assert lines[0][bound - 8 : bound - 3] == ["float32", "64", "-0.5", "62.5", "31"]
    assert len(cli("kernels", "trace", "--each", "--format", "jsonl").lines) == 3
    assert len(cli("kernels", "trace", "--digests", "--launch", "3").lines) == 1 + 2
    exported = cli("kernels", "trace", "--digests", "--format", "csv").lines
    assert exported[1].startswith(
        '1,"test.comp","set 0, binding 0",0,0,"Data","float32",64,0,0,-0.5'
    )
    run_compute(kernel(""), "-o", "plain")
    assert cli("kernels", "plain", "--digests").is_refusal("--digest")
