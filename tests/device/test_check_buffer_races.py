"""--check races on buffers and images."""

import re

import pytest
from checking import checked, clean, texts
from descriptor_scripts import COVER, glsl, run_script
from running import faults

pytestmark = [pytest.mark.filterwarnings("ignore:gpusonde"), pytest.mark.needs("has_long_atomics")]
HEAD = """layout(binding = 0) buffer A { uint a[]; };
layout(binding = 1) buffer B { uint b[]; };
layout(binding = 2, r32ui) uniform uimage2D picture;
layout(binding = 3, r32ui) uniform uimageBuffer texels;
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Constants { Words far; };
#define I gl_GlobalInvocationID.x
#define L gl_LocalInvocationIndex
"""
SIZE = 16


def run(bodies, status, groups=1, second="other", head=HEAD, size=SIZE, steps="", **settings):
    """Each body is a kernel of that name, and runs once."""
    launches = (
        f"pipeline {name} L {glsl(head, body, f'{name}.comp', size)}; use {name}; bind L 0 s; "
        f"constants L &data+64; dispatch {groups}"
        for name, body in bodies.items()
    )
    script = f"""block heap 65536; buffer data 8192 in=heap fill=index; buffer other 4096 fill=index
    buffer alias 1024 in=heap at=256; image picture width=32 height=32; view view picture
    view texels data range=256; setlayout S 0:storage 1:storage 2:image 3:storage_texel; layout L S
    set s S; write s 0 data {second}; write s 2 view; write s 3 texels
    {"; ".join(launches)}; {steps}; submit"""
    return run_script(script, "--fail-on", "races", status=status, **settings)


def racing(bodies, **settings):
    """Each finding, by its kernel. Every one of them must have one."""
    _, trace = run(bodies, 1, **settings)
    found = {each.kernel: each for each in trace.findings}
    assert found.keys() == bodies.keys()
    return found


def test_races_within_a_workgroup():
    found = racing(
        {
            "neighbour": "a[L] += a[(L + 1) % 16];",
            "pair": "if (L == 3) a[40] = 1;\nif (L == 9) b[0] = a[40];",
            "writes": "a[L / 2] = L;",
            "atomic": "atomicAdd(a[0], 1); if (L == 2) b[0] = a[0];",
            "own_read_first": "b[L] = a[0]; if (L == 15) a[0] = 1;",
            "after_barrier": "a[L] = L; barrier(); a[L + 1] = a[L];",
            "used_later": "a[L] = L; uint x = a[L ^ 1]; barrier(); a[L] = 0; if (L < 99) b[L] = x;",
            "in_a_loop": "for (uint n = 0; n < b[3]; n++) a[L + 15 * n] = L;",
            "texel": "imageStore(picture, ivec2(3, 4), uvec4(L));",
            "texel_buffer": "imageStore(texels, int(L / 8), uvec4(L));",
            "address": "far.at[L / 2] = L;",
        }
    )
    pair = found["pair"]
    assert re.fullmatch(
        r"race with a write by \[3,0,0\] at pair.comp:1: read a\[40\].*"
        r"|race with a read by \[9,0,0\] at pair.comp:2: wrote a\[40\].*",
        pair.message,
    )
    assert (pair.resource.name, pair.resource.byte) == ("data", 160)
    assert "wrote picture at (3, 4)" in found["texel"].message
    assert found["address"].resource.name == "data"


def test_races_across_workgroups():
    found = racing(
        {
            "sum": "if (L == 0) a[0] += a[1 + gl_WorkGroupID.x];",
            "far_apart": "if (I == 1) a[7] = 1; if (I == 127) b[0] = a[7];",
            "barrier_is_local": "a[I] = I; barrier(); b[I] = a[(I + 16) % 128];",
            "hidden_by_barrier": "if (I == 0) b[0] = a[0]; barrier(); if (I == 16) a[0] = 1;",
        },
        groups=8,
    )
    assert {"[1,0,0]", "[127,0,0]"} == {
        re.search(r"by (\S+) of another workgroup at", found["far_apart"].message)[1],
        "[{},{},{}]".format(*found["far_apart"].invocation),
    }


def test_correct_twins():
    bodies = {
        "in_place": "a[I] += 1;",
        "shared_read": "a[I] = b[0];",
        "barrier": "uint next = a[I ^ 1]; barrier(); a[I] += next;",
        "rounds": "for (int n = 0; n < 3; n++) { a[I]++; barrier(); b[I] = a[I ^ 2]; barrier(); }",
        "atomics": "atomicAdd(a[0], 1); atomicMax(a[0], I); imageAtomicAdd(picture, ivec2(0), 1);",
        "atomic_beside": "atomicAdd(a[0], 1); a[1 + I] = 2;",
        "unused_load": "uint unused = a[0]; a[I] = 1;",
        "own_texels": "imageStore(picture, ivec2(L, gl_WorkGroupID.x), uvec4(I));",
        "address": "far.at[I] = I;",
    }
    result, _ = run(bodies, 0, groups=4)
    assert "each launch's buffers and images" in result.stderr


def test_the_same_value_from_many_is_a_note():
    result, _ = run({"flag": "a[0] = 1;"}, 0, groups=4)
    assert "several invocations write the same value" in result.stderr


def test_a_shader_with_many_accesses_in_a_row():
    """They are tested in loops, each of which must name the right line."""
    lines = [f"total += a[I + {64 + 16 * n}];" for n in range(100)]
    many = "\n".join(["uint total = 0;", *lines, "a[I + SHIFT] = total;"])
    run({"apart": many.replace("SHIFT", "0")}, 0)
    found = racing({"many": many.replace("I + SHIFT", f"I == 0 ? {65 + 16 * 41} : I")})["many"]
    assert "many.comp:43" in f"{found.location} {found.message}"


def test_aliases():
    run({"apart": "a[I] = b[I];"}, 0, second="alias")
    run({"in_place": "a[I + 64] = b[I];"}, 0, second="alias")
    racing(
        {"buffers": "a[I + 65] = b[I];", "address": "far.at[I + 1] = a[I + 16];"}, second="alias"
    )
    racing({"one_buffer": "a[I + 1] = b[I];"}, second="data")


def test_narrow_and_wide_elements():
    head = """#extension GL_EXT_shader_explicit_arithmetic_types : require
    struct Pair { uint left, right; };
    layout(binding = 0) buffer A { uint8_t bytes[256]; Pair pairs[]; };
    layout(binding = 1) buffer B { uvec4 quads[]; };
    #define I gl_GlobalInvocationID.x"""
    twins = {
        "bytes": "bytes[I] = uint8_t(I);",
        "members": "if (I % 2 == 0) pairs[I / 2].left = I; else pairs[I / 2].right = I;",
        "components": "quads[I / 4][I % 4] = I;",
        "one_component_is_used": "if (I == 0) quads[0].x = 1; else quads[I].y = quads[0].y;",
    }
    run(twins, 0, head=head, validate=False)
    races = {
        "bytes": "bytes[I / 2] = uint8_t(I);",
        "whole": "if (I == 0) pairs[0] = Pair(1, 2); if (I == 1) pairs[0].right = 3;",
        "vector": "if (I == 0) quads[0].w = 1; else quads[I] = quads[0];",
    }
    racing(races, head=head, validate=False)
    apart = {"apart": "if (I == 0) quads[0] = uvec4(1); else bytes[15 + I] = uint8_t(I);"}
    run(apart, 0, head=head, second="data", validate=False)
    inside = {"inside": "if (I == 0) quads[0] = uvec4(1); else bytes[12 + I] = uint8_t(I);"}
    racing(inside, head=head, second="data", validate=False)


def test_a_scan_with_acquire_and_release_is_a_gap():
    body = """uint group = atomicAdd(b[1000], 1) - 1000, before = 0;
    if (group > 0 && atomicOr(b[group - 1], 0) == 9999) {
        memoryBarrierBuffer(); before = a[group - 1];
    }
    a[group] = before + 1; memoryBarrierBuffer(); atomicExchange(b[group], 9999);"""
    result, trace = run({"scan": body}, 125, groups=64, size=1)
    assert "depends on what the shader's fences and atomics order" in result.stderr
    assert not trace.findings


def test_launches_do_not_race_with_earlier_ones():
    """More than there are tags, in one submit and in several."""
    bodies = {"left": "a[I] += 1;", "right": "a[15 - I] += 1;"}
    turn = "use left; dispatch; use right; dispatch"
    steps = f"""repeat 1100; {turn}; done
    repeat 4; submit; use left; bind L 0 s; repeat 300; {turn}; done; done"""
    run(bodies, 0, steps=steps, validate=False)
    late = f"{steps}; pipeline late L {glsl(HEAD, 'a[0] = I;', size=2)}; use late; dispatch"
    _, trace = run(bodies, 1, steps=late, validate=False)
    assert [each.kernel for each in trace.findings] == ["late"]


def test_sampling_an_image_in_place_is_a_gap():
    head = """layout(binding = 0, r32ui) uniform uimage2D target;
    layout(binding = 1) uniform usampler2D source;"""
    code = glsl(head, "imageStore(target, ivec2(0), texelFetch(source, ivec2(1), 0));")
    for source, status in (("view", 125), ("second", 0)):
        steps = f"""image another; view second another; sampler nearest
        setlayout T 0:image 1:combined; layout M T; set t T; write t 0 view
        write t 1 {source}/nearest; pipeline P M {code}; use P; bind M 0 t; dispatch"""
        result, _ = run({}, status, steps=steps)
        assert ("may sample an image that it writes" in result.stderr) == bool(status)


def test_fragments():
    head = "layout(binding = 0) buffer A { uint a[]; };"
    vertex = glsl("", COVER, "cover.vert")
    for index, status in (("uint(gl_FragCoord.x) + 4 * uint(gl_FragCoord.y)", 0), ("0", 1)):
        fragment = glsl(head, f"a[{index}] = uint(gl_FragCoord.x);", "test.frag")
        steps = f"pipeline P L {vertex} {fragment}; pass; use P; bind L 0 s; draw; endpass"
        run({}, status, steps=steps, address=1)


@pytest.mark.needs("imports_the_ring")
def test_no_memory_for_a_shadow_is_a_gap_and_the_program_keeps_its_own():
    body = "data[gl_GlobalInvocationID.x] = 1;"
    result = checked("races", body, status=125, bytes=256 << 20, env=faults("one-gib"))
    assert "needs a shadow of 512" in result.stderr
    assert not texts(result)
    clean("races", body, bytes=32 << 20, env=faults("one-gib"))
