"""A replacement keeps within the device's limits, and each --replace says truly what came of it."""

import re
import struct
from pathlib import Path

import pytest
from building import compile_source, compute
from replacing import DOUBLES, HEAD, ORIGINAL, REPLACED, option, words
from running import execute, run_compute

import gpusonde
from gpusonde.request.replacement import load_replacement
from gpusonde.spirv.ir.module import Module

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

SIZED = "layout(constant_id = 0) const uint N = 4;"


@pytest.fixture(scope="module")
def code():
    return compute("data[i] = i + 1 + N / 100000000;", size=4, declarations=SIZED)


@pytest.fixture(scope="module")
def most_floats():
    return (
        int(re.search(r"maxComputeSharedMemorySize += (\d+)", execute("vulkaninfo").stdout)[1]) // 4
    )


def with_shared(declaration, element="tile[i]"):
    return f"""{HEAD}{SIZED}\n{declaration}
        void main() {{ uint i = gl_LocalInvocationIndex;
            {element} = 2 * i; barrier(); data[i] = uint({element}); }}"""


def outcome(code, text, status, **settings):
    result = run_compute(code, option("test.comp", text), out="out", status=status, **settings)
    assert words() == (ORIGINAL if status else REPLACED)
    return result.notices[0]


def test_shared_memory_may_fill_the_device_and_no_more(code, most_floats):
    outcome(code, with_shared(f"shared float tile[{most_floats}];"), 0)
    notice = outcome(code, with_shared(f"shared float tile[{most_floats + 1}];"), 125)
    assert notice.endswith(
        f"it needs {most_floats * 4 + 4:,} bytes of shared memory, "
        f"and the device's maxComputeSharedMemorySize is {most_floats * 4:,}"
    )


def test_padding_counts(code, most_floats):
    text = with_shared(f"shared vec3 tile[{most_floats // 3}];", "tile[i].x")
    assert "shared memory" in outcome(code, text, 125)


@pytest.mark.parametrize("settings", [{}, {"supply": "object", "with": "object"}])
def test_a_size_counts_as_the_pipeline_specialises_it(code, most_floats, settings):
    text = with_shared("shared float tile[N > 2 ? (N << 1) - N / 2 * 2 : 4];")
    for value, status in ((most_floats, 0), (most_floats + 2, 125)):
        Path("constants").write_bytes(struct.pack("4I", value, 0, 0, 0))
        outcome(code, text, status, constants="constants", **settings)


def test_a_default_that_the_pipeline_overrides_does_not_count(code):
    text = with_shared("shared float tile[N];").replace("N = 4", "N = 1 << 20")
    assert "4,194,304 bytes" in outcome(code, text, 125)
    Path("constants").write_bytes(struct.pack("4I", 4, 0, 0, 0))
    outcome(code, text, 0, constants="constants")


def fit(name, original, new, limits=None, constants=None):
    """Why the one shader cannot replace the other, or else nothing."""
    head = (
        "#version 460\n#extension GL_EXT_mesh_shader : enable\n"
        if "mesh" in name
        else "#version 460\n"
    )
    old, other = (compile_source(name, head + text) for text in (original, new))
    module = Module(old.read_bytes())
    enabled = ["ClipDistance", "ImageGatherExtended"]
    try:
        load_replacement("a", str(other)).fitted(
            module, module.entry_points[0], enabled, limits or {}, constants or {}
        )
    except gpusonde.Error as error:
        return str(error)
    return ""


GEOMETRY = """layout(points, invocations = %d) in; layout(points, max_vertices = %d) out;
    layout(location = 0) out vec4 tint;
    void main() { tint = gl_Position = vec4(1); EmitVertex(); }"""
MESH = """layout(triangles, max_vertices = %d, max_primitives = %d) out; shared float s[%d];
    layout(location = 0) out vec4 tint[];
    void main() { SetMeshOutputsEXT(1, 0); tint[0] = vec4(s[0]); }"""
CLIP = "out float gl_ClipDistance[%d]; void main() { gl_ClipDistance[0] = 1; }"
GATHER = """layout(binding = 0) uniform sampler2D t; layout(location = 0) out vec4 c;
    void main() { c = textureGatherOffset(t, vec2(0), ivec2(0, %d)); }"""


@pytest.mark.parametrize(
    ("name", "text", "original", "most", "over", "limit", "value"),
    [
        ("a.geom", GEOMETRY, (1, 1), (4, 1), (5, 1), "maxGeometryShaderInvocations", 4),
        ("a.geom", GEOMETRY, (1, 1), (1, 9), (1, 10), "maxGeometryOutputVertices", 9),
        ("a.geom", GEOMETRY, (1, 1), (1, 128), (1, 129), "maxGeometryTotalOutputComponents", 1024),
        ("a.mesh", MESH, (3, 1, 1), (9, 1, 1), (10, 1, 1), "maxMeshOutputVertices", 9),
        ("a.mesh", MESH, (3, 1, 1), (3, 9, 1), (3, 10, 1), "maxMeshOutputPrimitives", 9),
        ("a.mesh", MESH, (3, 1, 1), (3, 1, 16), (3, 1, 17), "maxMeshSharedMemorySize", 64),
        ("a.mesh", MESH, (3, 1, 1), (64, 1, 1), (256, 1, 1), "maxMeshOutputMemorySize", 4000),
        ("a.vert", CLIP, 1, 4, 5, "maxClipDistances", 4),
        ("a.frag", GATHER, 1, 5, 6, "maxTexelGatherOffset", 5),
        ("a.frag", GATHER, 1, -5, -6, "minTexelGatherOffset", -5),
    ],
    ids=lambda value: value if str(value).startswith(("max", "min")) else "",
)
def test_each_other_limit(name, text, original, most, over, limit, value):
    assert fit(name, text % original, text % most, {limit: value}) == ""
    assert f"{limit} is {value:,}" in fit(name, text % original, text % over, {limit: value})
    # What the program does itself is its own affair.
    assert fit(name, text % over, text % over, {limit: value}) == ""


def test_descriptor_arrays_and_workgroups_are_compared_as_specialised():
    text = """layout(constant_id = 0) const int N = 1; layout(local_size_x_id = 1) in;
        layout(binding = 0) buffer B { uint b; } all[%s]; void main() { all[0].b = N; }"""
    assert fit("a.comp", text % 2, text % "N * 2") == ""
    assert "has 6 descriptors" in fit("a.comp", text % 2, text % "N * 2", constants={0: 3})
    larger = (text % 2).replace("local_size_x_id = 1", "local_size_x_id = 1, local_size_x = 8")
    assert "workgroup size is 8" in fit("a.comp", text % 2, larger)
    assert fit("a.comp", text % 2, larger, constants={1: 4}) == ""


OUT = "layout(location = 0) out vec4 c; void main() { c = vec4(%s); }"
ATTACHMENT = "layout(input_attachment_index = %d, binding = 0) uniform subpassInput s;"
STORAGE = "layout(binding = 0, r32ui) uniform uimage2D s;" + OUT


@pytest.mark.parametrize(
    ("name", "original", "new", "phrase"),
    [
        (
            "a.tese",
            "layout(triangles) in; void main() {}",
            "layout(quads) in; void main() {}",
            "tessellation is quads",
        ),
        (
            "a.tesc",
            "layout(vertices = 3) out; void main() {}",
            "layout(vertices = 4) out; void main() {}",
            "tessellation is 4 vertices",
        ),
        (
            "a.frag",
            ATTACHMENT % 0 + OUT % "subpassLoad(s)",
            ATTACHMENT % 1 + OUT % "subpassLoad(s)",
            "for input attachment 1",
        ),
        (
            "a.frag",
            "layout(binding = 0) uniform sampler2D s;" + OUT % "texture(s, vec2(0))",
            "layout(binding = 0) uniform sampler2DShadow s;" + OUT % "texture(s, vec3(0))",
            "samples set 0, binding 0 with a depth comparison",
        ),
        (
            "a.frag",
            "layout(binding = 0) uniform sampler2DShadow s;" + OUT % "texture(s, vec3(0))",
            "layout(binding = 0) uniform sampler2D s;" + OUT % "texture(s, vec2(0))",
            "samples set 0, binding 0 without a depth comparison",
        ),
        (
            "a.frag",
            STORAGE % "imageLoad(s, ivec2(0))",
            STORAGE.replace("r32ui", "rgba8ui") % "imageLoad(s, ivec2(0))",
            "format of its set 0, binding 0 is rgba8ui",
        ),
    ],
    ids=["domain", "patch", "attachment", "comparison", "no_comparison", "format"],
)
def test_what_the_rest_of_the_pipeline_was_made_for_must_stay(name, original, new, phrase):
    assert phrase in fit(name, original, new)
    assert fit(name, new, new) == ""


def test_of_two_for_one_shader_it_says_which_ran(code):
    first, second = option("test.comp", DOUBLES), option("mine", HEAD + "void main() {}", "b.comp")
    result = run_compute(code, first, second, name="mine", out="out", status=125)
    assert words() == REPLACED
    assert result.notices[0].startswith("new.comp (shader ")
    assert "mine=b.comp is not used, since an earlier --replace runs new.comp" in result.notices[1]
    assert "runs as it is" not in result.stderr
    assert result.notices[-1].startswith("error: not every --replace took effect")


def test_a_refused_one_does_not_say_that_the_original_ran_if_another_fits(code):
    misfit = option("test.comp", DOUBLES.replace("x = 4", "x = 8"), "b.comp")
    result = run_compute(code, misfit, option("test.comp", DOUBLES), out="out", status=125)
    assert words() == REPLACED
    assert "runs as it is" not in result.stderr
    assert "is refused, and new.comp runs instead: its workgroup size is 8" in result.stderr


def test_one_file_under_two_names_of_a_shader_is_no_conflict(code):
    options = [option(name, DOUBLES) for name in ("test.comp", "mine", "mine")]
    result = run_compute(code, *options, name="mine", out="out")
    assert (words(), len(result.notices)) == (REPLACED, 1)
