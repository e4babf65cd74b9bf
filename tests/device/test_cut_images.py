"""A case holds the images of a dispatch, as far as its views see them, and their samplers."""

import numpy as np
import pytest
from building import compile_source
from cutting import cut, kernel, refusal, replay, words
from descriptor_scripts import printed, scripted

# Vulkan's enumerants, as programs/texture_verbs.h takes them.
R32UI, RGBA8UI, RGBA8, D32, D16, D32_S8 = 98, 41, 37, 126, 124, 130
LINE, VOLUME, CUBE, ARRAY = 0, 2, 3, 5
GENERAL, DEPTH_READ_ONLY, DEPTH_ALONE = 1, 4, 1000241001
SAMPLED_AND_STORAGE = 0xC
MUTABLE_FORMAT, CUBE_COMPATIBLE = 0x8, 0x10
TARGET = "layout(binding = 0) buffer Target { uint target[]; };"


def run_twice(body, declarations, resources, types, descriptors, layout=""):
    """The first of two dispatches. The second shows that the images are left as they were."""
    writes = "".join(f"write s {at} {each};" for at, each in enumerate(descriptors, 1))
    bindings = " ".join(f"{at}:{each}" for at, each in enumerate(types, 1))
    script = f"""buffer counted 4096 fill=index; buffer b 32; {resources}
    setlayout l 0:storage {bindings} {layout}; layout p l; set s l; write s 0 b; {writes}
    pipeline add p {kernel(body, TARGET + declarations, size=1)}
    use add; bind p 0 s; dispatch; dispatch; submit; print b"""
    case, result = cut(scripted(script))
    assert [words(case.outputs["target"])] == printed(result, "b")
    replay(case)
    return case


def test_sampled_images_of_every_shape_are_held():
    case = run_twice(
        """target[0] = texelFetch(levels, ivec2(1, 1), 1).x;
        target[1] = texelFetch(layers, ivec3(2, 0, 1), 0).x;
        target[2] = texelFetch(volume, ivec3(1, 2, 2), 0).x;
        target[3] = textureLod(cube, vec3(0, -1, 0), 0).x;
        uvec4 own = texelFetch(swizzled, ivec2(3, 0), 0); target[4] = own.b; target[5] = own.a;""",
        """layout(binding = 1) uniform utexture2D levels;
        layout(binding = 2) uniform utexture2DArray layers;
        layout(binding = 3) uniform utexture3D volume;
        layout(binding = 4) uniform usamplerCube cube;
        layout(binding = 5) uniform utexture2D swizzled;""",
        f"""texture t1 counted format={R32UI} width=8 height=8 levels=4
        subview levels t1 level=1 levels=2
        texture t2 counted format={R32UI} layers=5; subview layers t2 type={ARRAY} layer=2 layers=2
        texture t3 counted format={R32UI} depth=3 levels=2; subview volume t3 type={VOLUME}
        texture t4 counted format={R32UI} width=1 height=1 layers=6 flags={CUBE_COMPATIBLE}
        subview cube t4 type={CUBE}; sampler nearest
        texture t5 counted format={RGBA8UI}; subview swizzled t5 swizzle=bgr1""",
        ["sampled", "sampled", "sampled", "combined", "sampled"],
        ["levels", "layers", "volume", "cube/nearest", "swizzled"],
    )
    expected = {
        "levels": (64, (4, 4, 1)),
        "levels.level_1": (80, (2, 2, 1)),
        "layers": (32, (2, 4, 4, 1)),
        "volume": (0, (3, 4, 4, 1)),
        "volume.level_1": (48, (1, 2, 2, 1)),
        "cube": (0, (6, 1, 1, 1)),
    }
    for name, (first, shape) in expected.items():
        assert case.inputs[name].shape == shape, name
        assert words(case.inputs[name]) == words(first + np.arange(np.prod(shape))), name
    assert words(case.inputs["swizzled"][0, 3]) == [3, 0, 0, 0]
    assert words(case.outputs["target"]) == [83, 50, 41, 3, 3, 1, 0, 0]


@pytest.mark.parametrize("is_immutable", [False, True], ids=["written", "immutable"])
def test_samplers_keep_their_filters_and_modes(is_immutable):
    case = run_twice(
        """target[0] = uint(textureLod(combined, vec2(0.5, 0.5), 0).r * 255 + 0.5);
        target[1] = uint(textureLod(sampler2D(alone, apart), vec2(1.25, 0.5), 0).r * 255 + 0.5);""",
        """layout(binding = 1) uniform sampler2D combined;
        layout(binding = 2) uniform texture2D alone; layout(binding = 3) uniform sampler apart;""",
        f"""buffer texels 8; fill texels 100 200; texture t texels format={RGBA8} width=2 height=1
        subview v t; sampler smooth linear=1 mode=2; sampler ignored""",
        ["combined", "sampled", "sampler"],
        ["v/ignored", "v"] if is_immutable else ["v/smooth", "v", "smooth"],
        "sampler=smooth" * is_immutable,
    )
    assert words(case.outputs["target"][:2]) == [150, 200]


@pytest.mark.driver_independent
def test_a_texture_and_its_own_sampler_are_decompiled_to_glsl_that_compiles():
    source = f"""#version 460
    {TARGET} layout(binding = 1) uniform utexture2D picture;
    layout(binding = 2) uniform sampler own;
    void main() {{ target[0] = textureLod(usampler2D(picture, own), vec2(0.3), 0).x; }}"""
    script = f"""buffer counted 4096 fill=index; buffer b 32; sampler n
    texture t counted format={R32UI}; subview v t; setlayout l 0:storage 1:sampled 2:sampler
    layout p l; set s l; write s 0 b; write s 1 v; write s 2 n
    pipeline k p {compile_source("test.comp", source, "-g0")}
    use k; bind p 0 s; dispatch; submit"""
    replay(cut(scripted(script))[0], shader="case/shader.comp")


def test_depth_images_are_held():
    case = run_twice(
        """target[0] = uint(texelFetch(wide, ivec2(1, 0), 0).r * 100);
        target[1] = uint(texelFetch(narrow, ivec2(2, 0), 0).r * 65535 + 0.5);""",
        "layout(binding = 1) uniform texture2D wide; layout(binding = 2) uniform texture2D narrow;",
        f"""buffer depths 8; fill depths 0.25 0.75
        texture t1 depths format={D32} aspect=2 width=2 height=1 usage=0x24 layout={DEPTH_READ_ONLY}
        texture t2 counted format={D16} aspect=2 texel=2; subview wide t1; subview narrow t2""",
        ["sampled", "sampled"],
        ["wide", "narrow"],
    )
    assert words(case.inputs["wide"]) == [0.25, 0.75]
    assert words(case.inputs["narrow"][0]) == [0, 0, 1, 0]
    assert words(case.outputs["target"][:2]) == [75, 1]


def test_storage_images_are_held_before_and_after():
    own = f"counted format={R32UI} usage={SAMPLED_AND_STORAGE} layout={GENERAL}"
    case = run_twice(
        """target[0] = texelFetch(fine, ivec2(3, 3), 0).x;
        imageStore(coarse, ivec2(1, 0), uvec4(target[0] + 1000));
        imageStore(layers, ivec3(0, 0, 1), imageLoad(layers, ivec3(0, 0, 1)) + 2000);
        imageStore(volume, ivec3(0, 1, 1), uvec4(3000));""",
        """layout(binding = 1) uniform utexture2D fine;
        layout(binding = 2, r32ui) uniform uimage2D coarse;
        layout(binding = 3, r32ui) uniform uimage2DArray layers;
        layout(binding = 4, r32ui) uniform uimage3D volume;""",
        f"""texture t1 {own} levels=3 layers=2
        subview fine t1 levels=1 layer=1 layers=1; subview coarse t1 level=1 levels=1 layers=1
        texture t2 {own} width=1 height=1 layers=4; subview layers t2 type={ARRAY} layer=2
        texture t3 {own} width=1 height=2 depth=2; subview volume t3 type={VOLUME}""",
        ["sampled", "image", "image", "image"],
        ["fine", "coarse", "layers", "volume"],
    )
    assert words(case.inputs["coarse"]) == [32, 33, 34, 35]
    assert {name: words(each) for name, each in case.outputs.items() if name != "target"} == {
        "coarse": [32, 1031, 34, 35],
        "layers": [2, 2003],
        "volume": [0, 1, 2, 3000],
    }


def test_one_aspect_of_a_depth_and_stencil_image_is_held():
    case = run_twice(
        """target[0] = uint(texelFetch(depth, ivec2(1, 0), 0).r * 100);
        target[1] = texelFetch(stencil, ivec2(0, 2), 0).r;""",
        "layout(binding = 1) uniform texture2D depth;"
        "layout(binding = 2) uniform utexture2D stencil;",
        f"""buffer depths 8; fill depths 0.25 0.75
        texture t1 depths format={D32_S8} aspect=2 width=2 height=1; subview depth t1
        texture t2 counted format={D32_S8} aspect=4 texel=1; subview stencil t2""",
        ["sampled", "sampled"],
        ["depth", "stencil"],
    )
    assert words(case.inputs["stencil"][:, 0]) == [0, 1, 2, 3]
    assert words(case.outputs["target"][:2]) == [75, 2]


@pytest.mark.newer_vulkan
def test_a_depth_with_a_layout_of_its_own_leaves_the_stencil_alone():
    case = run_twice(
        "target[0] = uint(texelFetch(depth, ivec2(1, 0), 0).r * 100);",
        "layout(binding = 1) uniform texture2D depth;",
        f"""buffer depths 8; fill depths 0.25 0.75
        texture t depths format={D32_S8} aspect=2 width=2 height=1 usage=0x24 layout={DEPTH_ALONE}
        subview depth t""",
        ["sampled"],
        ["depth"],
    )
    assert words(case.inputs["depth"]) == [0.25, 0.75]


def test_views_of_one_image_may_differ_in_format_and_leave_gaps():
    mutable = f"format={R32UI} flags={MUTABLE_FORMAT}"
    case = run_twice(
        """target[0] = texelFetch(whole, ivec2(1, 0), 0).x;
        target[1] = texelFetch(bytes, ivec2(1, 0), 0).x; target[2] = texelFetch(line, 2, 0).x;""",
        """layout(binding = 1) uniform utexture2D whole;
        layout(binding = 2) uniform utexture2D bytes;
        layout(binding = 3) uniform utexture1D line;""",
        f"""texture t1 counted {mutable} width=8 height=8 levels=3 layers=3
        subview whole t1 levels=1 layers=1; subview bytes t1 format={RGBA8UI} level=2 layer=2
        texture t2 counted format={R32UI} type={LINE} height=1; subview line t2 type={LINE}""",
        ["sampled", "sampled", "sampled"],
        ["whole", "bytes", "line"],
    )
    assert words(case.inputs["bytes"][..., 0]) == [248, 249, 250, 251]
    assert words(case.outputs["target"][:3]) == [1, 249, 2]


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
@pytest.mark.parametrize(("flag", "why"), [("p", "partially bound"), ("u", "after it is bound")])
def test_an_array_of_images_in_unknown_layouts_is_refused(flag, why):
    declarations = TARGET + "layout(binding = 1) uniform utexture2D all_[2];"
    code = kernel("target[0] = texelFetch(all_[0], ivec2(0), 0).x;", declarations, size=1)
    script = f"""buffer counted 4096 fill=index; buffer b 32
    texture t counted format={R32UI}; subview own t
    setlayout l 0:storage 1:sampled:2:{flag}; layout p l; set s l; write s 0 b; write s 1 own own
    pipeline add p {code}; use add; bind p 0 s; dispatch; submit"""
    assert f"{why}, so the layouts" in refusal(scripted(script))
