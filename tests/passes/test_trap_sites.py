"""Where the traps put their sites, and what they say that they cannot test."""

import pytest
from building import SHADERS, compile_source, shader
from instrumenting import instrument
from running import require_valid
from trapping import (
    BUFFER,
    COLOUR,
    MATRIX_EXTENSIONS,
    MATRIX_TYPES,
    instrumented,
    kernel,
    matrix_kernel,
    stage,
)

from gpusonde.events.site_kinds import INF, NAN, UNINIT
from gpusonde.passes.base import Untested
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Module, string_words
from gpusonde.spirv.ir.spec import Op


@pytest.mark.parametrize(("element", "count"), [("float", 0), ("uint", 1)])
def test_a_matrix_from_shared_memory_is_an_origin_only_if_it_changes_type(element, count):
    code = matrix_kernel("F m; coopMatLoad(m, tile, 0, 8, ROWS);", f"shared {element} tile[64];")
    assert instrumented(code.read_bytes())[0].tested[NAN] == count


@pytest.mark.parametrize(
    ("extensions", "declarations", "body", "expected"),
    [
        (
            "ARB_sparse_texture2",
            "layout(binding = 1) uniform sampler2D picture;",
            "vec4 texel; sparseTexelFetchARB(picture, ivec2(0), 0, texel); v[0] = texel.x;",
            "loaded from an image",
        ),
        ("", "", "int exponent; v[1] = frexp(v[0], exponent);", "frexp("),
        ("", "", "float whole; v[1] = modf(v[0], whole);", "modf("),
        (
            "EXT_ray_query",
            "",
            "rayQueryEXT query; v[0] = rayQueryGetRayTMinEXT(query);",
            "OpRayQueryGetRayTMinKHR gave",
        ),
        (
            "NV_cooperative_matrix KHR_memory_scope_semantics",
            "",
            "fcoopmatNV<32, gl_ScopeSubgroup, 8, 8> m; coopMatLoadNV(m, v, 0, 8, false);"
            "coopMatStoreNV(coopMatMulAddNV(m, m, m), v, 0, 8, false);",
            "coopMatMulAdd(",
        ),
        (
            f"{MATRIX_EXTENSIONS} NV_cooperative_matrix2",
            MATRIX_TYPES,
            "F m; tensorLayoutNV<2> shape = createTensorLayoutNV(2);"
            "coopMatLoadTensorNV(m, v, 0, shape); coopMatStoreTensorNV(m, v, 0, shape);",
            "loaded v",
        ),
        (
            "NV_cooperative_vector",
            "",
            "coopvecNV<float, 5> x; coopVecLoadNV(x, v, 0); coopVecStoreNV(exp(x), v, 0);",
            "exp([... ",
        ),
    ],
    ids=["sparse", "frexp", "modf", "ray_query", "nv_matrix", "nv_tensor", "nv_vector"],
)
def test_instructions_that_are_only_compiled_here(extensions, declarations, body, expected):
    code = kernel(body, extensions, declarations + BUFFER).read_bytes()
    for outputs_only in (True, False):
        made, formats = instrumented(code, outputs_only)
        assert made.untested == []
        require_valid(made.code or code)
    assert any(each.startswith(expected) for each in formats), formats


@pytest.mark.parametrize("name", sorted(path.name for path in SHADERS.glob("stage.*")))
def test_ordinary_shaders_have_nothing_untested(name):
    for outputs_only in (False, True):
        made, _ = instrumented(shader(name).read_bytes(), outputs_only)
        assert made.untested == []
        require_valid(made.code)


@pytest.mark.parametrize("outputs_only", [False, True])
def test_unknown_opcodes_and_instruction_sets_are_untested(outputs_only):
    editor = Editor(Module(kernel("v[1] = v[0];").read_bytes()))
    module, vendor_set = editor.module, editor.new_id()
    load = module.all(Op.Load)[0]
    float_type, value = load.operands[:2]
    imported = encode(Op.ExtInstImport, vendor_set, *string_words("Vendor.set"))
    editor.insert_before(module.all(Op.MemoryModel)[0], imported)
    editor.insert_after(load, encode(65000, float_type, editor.new_id(), value))
    editor.insert_after(load, encode(65000))
    editor.insert_after(load, encode(Op.ExtInst, float_type, editor.new_id(), vendor_set, 7, value))
    made, _ = instrumented(editor.to_bytes(), outputs_only)
    assert made.untested == [
        Untested((NAN, INF), "opcode 65000", 2, "a.comp:1"),
        Untested((NAN, INF), "Vendor.set 7", 1, "a.comp:1"),
    ]
    assert len(Module(made.code).all(65000)) == 2


def test_an_array_whose_length_is_not_yet_known_is_untested():
    declarations = """layout(constant_id = 0) const int N = 4;
        layout(location = 0) in float many[N];
        float first(float values[N]) { return values[0]; }"""
    code = stage("frag", "colour = vec4(first(many));", "", declarations + COLOUR)
    made, _ = instrumented(code.read_bytes())
    assert made.untested == [Untested((NAN, INF), "OpLoad", 1, "a.frag:1")]


def test_image_reads_and_writes_are_tested():
    source = """#version 450
        layout(binding = 0, rgba32f) uniform image2D picture;
        layout(binding = 1) uniform sampler2D other;
        void main() { imageStore(picture, ivec2(1), texture(other, vec2(0)) + imageLoad(picture, ivec2(0))); }"""  # noqa: E501
    code, formats = compile_source("a.comp", source).read_bytes(), []
    for outputs_only in (False, True):
        made, sites = instrument(code, Inspection((), (NAN,), outputs_only))
        require_valid(made.code)
        formats += [site.format[:14] for site in sites if site.kind == NAN]
    assert formats == ["loaded from an"] * 2 + ["(%_) + (%_) = ", "stored to an i"]


def test_an_image_names_its_set_and_binding():
    source = """#version 460
    layout(set = 2, binding = 5) uniform texture2D pictures[4];
    layout(set = 1, binding = 1) uniform sampler how;
    layout(binding = 6, rgba32f) uniform image2D target;
    void main() { imageStore(target, ivec2(0), texture(sampler2D(pictures[1], how), vec2(0))); }"""
    code = compile_source("image.comp", source).read_bytes()
    for outputs_only, binding in ((False, (2, 5)), (True, (0, 6))):
        _, sites = instrument(code, Inspection((), (NAN,), outputs_only))
        assert [site.binding for site in sites if site.kind == NAN] == [binding]


@pytest.mark.parametrize("target", ["vulkan1.0", "vulkan1.3"])
def test_a_load_names_its_sort_of_memory(target):
    source = """#version 450
    layout(binding = 0) buffer Data { float stored; };
    layout(binding = 1) uniform Settings { float setting; uint bits; };
    layout(push_constant) uniform Pushed { float pushed; };
    layout(binding = 2) uniform sampler2D picture;
    layout(location = 0) in float shade;
    layout(location = 0) out float colour;
    void main() {
        uint copy = bits;
        colour = stored + setting + pushed + uintBitsToFloat(copy) + shade;
        colour += texture(picture, vec2(0)).x;
    }"""
    code = compile_source("a.frag", source, "--target-env", target).read_bytes()
    _, sites = instrument(code, Inspection((), (NAN,)))
    memories = [site.memory for site in sites if site.kind == NAN and site.is_load]
    assert memories == ["buffer", "uniform", "uniform", "uniform", "input", "image"]


def test_an_unset_value_names_shared_memory():
    code = kernel("float own; v[0] = own;\nv[1] = tile;", "", BUFFER + "shared float tile;")
    _, sites = instrument(code.read_bytes(), Inspection((), (UNINIT,)))
    memories = {site.line: site.memory for site in sites if site.kind == UNINIT}
    assert memories == {1: "", 2: "shared"}
