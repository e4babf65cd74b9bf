"""--check bounds on arrays of descriptors, whose index may differ between invocations."""

import re
from functools import cache

import pytest
from building import compile_source
from checking import texts, written
from device_needs import has_addresses_before_vulkan_1_2
from instrumenting import instrument
from running import command, device_name, execute, observe

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Decoration, Op

# The second descriptor of each array is smaller: 64 words of 256, and 4x2 texels of 8x4.
SOURCE = """#version 460
#extension GL_EXT_samplerless_texture_functions : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_buffer_reference : require
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint at[]; } buffers[2];
layout(binding = 0) buffer Fixed { uint at[256]; } blocks[2];
layout(binding = 1, r32ui) uniform uimage2D targets[2];
layout(binding = 2) uniform utexture2D sources[2];
layout(binding = 3) uniform sampler samplers[2];
%s
void main() { uint i = gl_LocalInvocationIndex, zero = buffers[0].at[i];
#line 1
%s
buffers[0].at[8 + i] = result;
}"""
FETCH = "uint fetch(utexture2D image, uint x) { return texelFetch(image, ivec2(x, 0), 0).x; }"
ADDRESS = """layout(buffer_reference) buffer Words { uint at[]; };
layout(push_constant) uniform Constants { Words words; };"""
# Each reads place `x` through the descriptor `K`. The number is the second descriptor's length.
READS = {
    "storage image": ("imageLoad(targets[K], ivec2(x, 0)).x", 4),
    "image atomic": ("imageAtomicOr(targets[K], ivec2(x, 0), 1)", 4),
    "sampled image": ("texelFetch(sources[K], ivec2(x, 0), 0).x", 4),
    "sampler": ("texelFetch(usampler2D(sources[K], samplers[K]), ivec2(x, 0), 0).x", 4),
    "buffer": ("buffers[K].at[x]", 64),
    "block of fixed size": ("blocks[K].at[x]", 64),
}


def compiled(body, declarations="", vulkan="1.2"):
    source = SOURCE % (declarations, body)
    return compile_source("arrays.comp", source, "-g", "--target-env", f"vulkan{vulkan}")


def checked(code, status, **settings):
    program = command("images", shader=code, out="out", **settings)
    return observe(program, "--fail-on", "bounds", status=status)


def results():
    return list(written()[8:12])


@cache
def has_feature(name):
    return bool(re.search(rf"{name} += true", execute("vulkaninfo").stdout))


@pytest.fixture
def dynamic_indexing():
    if not has_feature("shaderStorageImageArrayDynamicIndexing"):
        pytest.skip("the driver indexes arrays of images only with constants")


@pytest.fixture
def non_uniform_indexing():
    if not has_feature("shaderStorageImageArrayNonUniformIndexing"):
        pytest.skip("the driver lacks non-uniform indexing")


@pytest.mark.usefixtures("dynamic_indexing")
@pytest.mark.parametrize("minor", [0, 1, 3])
@pytest.mark.parametrize("name", ["storage image", "image atomic"])
def test_an_index_that_is_uniform_though_no_compiler_can_tell(name, minor):
    if minor < 2 and not has_addresses_before_vulkan_1_2():
        pytest.skip("the driver has device addresses only in Vulkan 1.2")
    body = f"uint K = zero + 1, x = i + 1, result = {READS[name][0]};"
    result = checked(compiled(body, vulkan=f"1.{minor}"), 1, api=minor)
    (text,) = texts(result)
    assert text.endswith("texel (4, 0) of targets, but its size is (4, 2)")
    assert results() == [7, 7, 7, 0]


@pytest.mark.usefixtures("dynamic_indexing")
def test_the_shaders_own_query_with_an_index_from_a_device_address():
    body = """if (i > 1) words.at[20 + i] = words.at[i];
    uint result = imageSize(targets[words.at[0]]).x;"""
    checked(compiled(body, ADDRESS), 0, address=1)
    assert results() == [8] * 4


@pytest.mark.usefixtures("non_uniform_indexing")
@pytest.mark.parametrize("is_past", [False, True])
@pytest.mark.parametrize("name", READS)
def test_each_invocation_is_held_to_its_own_descriptor(name, is_past):
    expression, length = READS[name]
    read = expression.replace("K", "nonuniformEXT(i % 2)")
    body = f"""buffers[0].at[{63 + is_past}] = buffers[0].at[255] = 7;
    uint x = {length - 1 + is_past}, result = {read};"""
    if "SwiftShader" in device_name():
        if is_past:
            pytest.skip("the driver cannot measure these, so the access would be carried out")
        gap = checked(compiled(body), 125).stderr
        assert "cannot give the size of a descriptor that is NonUniform" in gap
        assert results() == [7] * 4
        return
    result = checked(compiled(body), int(is_past))
    reporters = sorted(re.findall(r"\[(\d),0,0\] out of bounds", result.stdout))
    assert reporters == (["1", "3"] if is_past else [])
    assert results() == ([7, 0, 7, 0] if is_past else [7] * 4)


@pytest.mark.usefixtures("dynamic_indexing")
@pytest.mark.parametrize("robust", [0, 1])
@pytest.mark.parametrize(
    ("statement", "verb"),
    [
        ("imageAtomicAdd(targets[zero + 2], place, 1)", "atomically changed"),
        ("imageStore(targets[zero + 2], place, uvec4(1))", "read"),
    ],
)
def test_a_write_past_an_array_of_images_is_one_finding_and_not_carried_out(
    statement, verb, robust
):
    body = f"""ivec2 place = ivec2(i * 3, 0); {statement};
    uint result = imageAtomicAdd(targets[zero], place % 9, 0);"""
    result = checked(compiled(body), 1, robust=robust)
    assert set(texts(result)) == {f"out of bounds: {verb} targets[2], but the length is 2"}
    assert len(result.sites) == 1
    assert results() == [7] * 4


@pytest.mark.usefixtures("dynamic_indexing")
@pytest.mark.parametrize(
    ("index", "expected"), [(1, []), (2, ["out of bounds: read sources[2], but the length is 2"])]
)
def test_an_element_that_is_passed_to_a_function(index, expected):
    code = compiled(f"uint result = fetch(sources[zero + {index}], i);", FETCH)
    assert texts(checked(code, len(expected))) == expected * 4
    assert results() == [0 if expected else 7] * 4


def instrumented(code, has_non_uniform=True):
    inspection = Inspection(traps=(BOUNDS,), has_non_uniform=has_non_uniform)
    made, _ = instrument(code, inspection)
    return Module(made.code)


def decorated(module):
    decorations = module.all(Op.Decorate)
    return {each.operands[0] for each in decorations if each.operands[1] == Decoration.NonUniform}


@pytest.mark.parametrize(
    "name", [name for name in READS if "texel" in READS[name][0] or "image" in name]
)
def test_only_queries_gain_the_decoration(name):
    """Were the shader's own access decorated, a forgotten nonuniformEXT would be hidden."""
    module = instrumented(compiled(f"uint K = zero, x = i, result = {READS[name][0]};"))
    queries = [*module.all(Op.ImageQuerySize), *module.all(Op.ImageQuerySizeLod)]
    assert len(queries) == 1
    assert decorated(module) == {queries[0].operands[2]}


def test_an_image_that_is_a_parameter_may_be_from_an_array():
    module = instrumented(compiled("uint result = fetch(sources[zero], i);", FETCH))
    (query,) = module.all(Op.ImageQuerySizeLod)
    assert query.operands[2] in decorated(module)


def test_a_device_without_the_decoration_does_not_get_it():
    code = compiled("uint result = imageLoad(targets[zero], ivec2(0)).x;", vulkan="1.1")
    module = instrumented(code, has_non_uniform=False)
    assert module.all(Op.ImageQuerySize)
    assert Capability.ShaderNonUniform not in module.capabilities
    assert not decorated(module)
