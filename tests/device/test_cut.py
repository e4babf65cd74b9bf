"""A case holds the buffers and constants of a dispatch, however the program gave them."""

import struct

import numpy as np
import pytest
from building import compile_source, compute
from cutting import BIND, COUNT, PAIR, cut, kernel, pair_script, refusal, replay, words
from descriptor_scripts import printed, scripted
from device_needs import usual_subgroup_size
from running import command, faults

STORAGE, TRANSFER_DST = 0x20, 0x2


def stored_bytes(case, moment="before"):
    return sum(np.load(each).nbytes for each in case.path.glob(f"*.{moment}.npy"))


def test_every_kind_of_buffer_is_held_from_its_offset():
    code = kernel(
        """uint sum = source[i] + moved[i] + scale + shifted + inlined + step + SPECIAL;
        target[i] = sum + texelFetch(texels, int(i)).x + several[0].at[i] + several[1].at[i];
        imageStore(stored, int(i), uvec4(i * 2));""",
        PAIR
        + """layout(binding = 2) readonly buffer Moved { uint moved[]; };
        layout(binding = 3) uniform Scale { uint scale; };
        layout(binding = 4) uniform Shifted { uint shifted; };
        layout(binding = 5) uniform Inlined { uint skipped, inlined; };
        layout(set = 2, binding = 0) uniform usamplerBuffer texels;
        layout(set = 2, binding = 1, r32ui) uniform uimageBuffer stored;
        layout(set = 2, binding = 2) readonly buffer Several { uint at[]; } several[2];
        layout(constant_id = 0) const uint SPECIAL = 1;""",
    )
    script = f"""buffer a 65536 fill=index; buffer b 1024 fill=7; buffer c 1024 fill=9
    setlayout l 0:storage 1:storage 2:storage_dynamic 3:uniform 4:uniform_dynamic 5:inline:8
    setlayout none; setlayout m 0:uniform_texel 1:storage_texel 2:storage:2; layout p l none m
    pipeline add p {code} constant=100000; set s l; set t m
    view in a offset=2048 range=64; view out c offset=256 range=64
    write s 0 a+256:64; write s 1 b+512:64; write s 2 a+256:64; write s 3 a+1024:4
    write s 4 a+1024:4 template=1; write s 5 3 5000; write t 0 in; write t 1 out template=1
    write t 2 a+4096:64 a+8192:64
    use add; bind p 0 s offsets=256,512; bind p 2 t; constants p 30000; dispatch; submit
    print b 16 at=512"""
    case, result = cut(scripted(script))
    firsts = {"source": 64, "moved": 128, "texels": 512, "several[0]": 1024, "several[1]": 2048}
    for name, first in firsts.items():
        assert words(case.inputs[name]) == words(first + COUNT), name
    assert words(case.inputs["target"]) == [7] * 16
    assert words(case.inputs["stored"]) == [9] * 16
    expected = sum(firsts.values()) + 5 * COUNT + 256 + 384 + 5000 + 30000 + 100000
    assert [words(case.outputs["target"])] == [words(expected)] == printed(result, "b")
    assert words(case.outputs["stored"]) == words(COUNT * 2)
    assert set(case.outputs) == {"target", "stored"}
    assert case.push_constants == struct.pack("I", 30000)
    assert stored_bytes(case) == 7 * 64 + 4 + 4 + 8
    replay(case)


@pytest.mark.parametrize(
    ("options", "binds", "extensions"),
    [
        ("", "push p 0 0 a; push p 0 1 b template=1", "push"),
        ("supply=object", "push p 0 0 a template=1; push p 0 1 b", "push,object"),
    ],
    ids=["pipeline", "shader object"],
)
def test_pushed_descriptors_are_those_of_the_launch(options, binds, extensions):
    script = f"""buffer a 64 fill=index; buffer b 64; buffer c 64 fill=99
    setlayout l 0:storage 1:storage push=1; layout p l
    pipeline add p {kernel("target[i] += source[i] + step;")} {options}
    use add; constants p 1; push p 0 0 c; push p 0 1 b; dispatch; {binds}; dispatch
    push p 0 0 c; dispatch; submit"""
    case, _ = cut(scripted(script, extensions), 2)
    assert words(case.inputs["target"]) == [100] * 16
    assert words(case.outputs["target"]) == words(COUNT + 101)
    replay(case)


SEVERAL = """layout(binding = 0) readonly buffer Several { uint at[]; } several[];
layout(binding = 1) buffer Target { uint target[]; };
layout(push_constant) uniform Constants { uint step; };"""


def test_of_a_partially_bound_array_only_what_is_live_is_held():
    script = f"""buffer a 64 fill=index; buffer b 64; buffer gone 64; buffer later 64 fill=4
    setlayout l 0:storage:8:p 1:storage; layout p l
    pipeline add p {kernel("target[i] = several[step].at[i];", SEVERAL)}; set s l
    write s 0:5 a gone later; write s 1 b; destroy gone
    {BIND}; constants p 5; dispatch; destroy later; submit; print b"""
    case, result = cut(scripted(script))
    assert set(case.inputs) == {"several[5]", "several[7]", "target"}
    assert [words(case.outputs["target"])] == [words(COUNT)] == printed(result, "b")
    replay(case)


def test_a_null_descriptor_stays_null():
    script = pair_script() + f"write s 0 null; {BIND}; constants p 5; dispatch; submit"
    case, _ = cut(scripted(script, "null"))
    assert set(case.inputs) == {"target"}
    assert words(case.outputs["target"]) == [5] * 16
    replay(case)


def test_ranges_that_overlap_do_so_in_the_case():
    code = kernel(
        "if (i == 0) for (uint n = 0; n < 128; n++) target[n] = source[n] + 1000;",
        PAIR.replace("readonly", "coherent readonly").replace(") buffer", ") coherent buffer"),
    )
    script = f"""block heap 65536; buffer b 4096 in=heap at=4096; buffer a 8192 in=heap fill=index
    setlayout l 0:storage 1:storage; layout p l; pipeline add p {code}; set s l
    write s 0 a+4096:512; write s 1 b+256:512; {BIND}; dispatch; submit; print b 128 at=256"""
    case, result = cut(scripted(script))
    assert words(case.inputs["source"]) == list(range(1024, 1152))
    assert words(case.inputs["target"]) == list(range(1088, 1216))
    assert [words(case.outputs["target"])] == printed(result, "b")
    assert case.outputs["target"][64] == 3024
    assert stored_bytes(case) == 768
    replay(case)


def test_a_dispatch_in_place_has_one_buffer():
    script = pair_script() + f"write s 1 a; {BIND}; constants p 1; dispatch; dispatch; submit"
    case, _ = cut(scripted(script), 2)
    assert words(case.inputs["source"]) == words(case.inputs["target"]) == words(COUNT * 2 + 1)
    assert words(case.outputs["target"]) == words(COUNT * 4 + 3)
    assert stored_bytes(case) == stored_bytes(case, "after") == 64
    replay(case, repeat=2)


ON_A_CARD = [pytest.mark.needs("runs_on_the_cpu"), pytest.mark.endangers_gpu("it fakes a card")]


@pytest.mark.parametrize(
    "env", [dict, pytest.param(lambda: faults("discrete", "any-type", "no-bar"), marks=ON_A_CARD)]
)
def test_memory_that_the_program_could_neither_map_nor_copy_is_held(env):
    script = f"""buffer staged 64 fill=index; buffer a 64 local=1 usage={STORAGE | TRANSFER_DST}
    buffer b 64 local=1 usage={STORAGE}; setlayout l 0:storage 1:storage; layout p l
    pipeline add p {kernel("target[i] = source[i] * 3;")}; set s l; write s 0 a; write s 1 b
    transfer staged a; barrier 0x1000 0x1000 0x800 0x20; {BIND}; dispatch; submit"""
    case, _ = cut(scripted(script), env=env())
    assert words(case.inputs["source"]) == words(COUNT)
    assert words(case.outputs["target"]) == words(COUNT * 3)
    replay(case)


def test_an_indirect_dispatch_has_the_size_that_an_earlier_one_wrote():
    sizing = kernel("target[4] = 5; target[5] = 2; target[6] = 1;", size=1)
    counting = kernel("atomicAdd(target[i], 1);", size=1)
    script = f"""{pair_script(counting)} buffer groups 64; pipeline sizing p {sizing}; set t l
    write t 1 groups; use sizing; bind p 0 t; dispatch; {BIND}; indirect groups+16; submit"""
    case, _ = cut(scripted(script), 2)
    assert case.groups == (5, 2, 1)
    assert words(case.outputs["target"]) == [2] * 5 + [0] * 11
    replay(case)


def test_a_dispatch_keeps_its_first_workgroup():
    case, _ = cut(command("compute", shader=compute("data[i] = i;"), base=3, x=2, bytes=32))
    assert words(case.outputs["data"]) == [0, 0, 0, 3, 4, 0, 0, 0]
    replay(case)


@pytest.mark.needs("lets_a_pipeline_choose_its_subgroup_size")
def test_a_required_subgroup_size_is_kept():
    source = f"""#version 460
    #extension GL_KHR_shader_subgroup_basic : require
    {PAIR} layout(local_size_x = 64) in;
    void main() {{ if (gl_LocalInvocationIndex == 0) target[0] = gl_SubgroupSize; }}"""
    code, run = compile_source("test.comp", source), f"{BIND}; dispatch; submit"
    size = usual_subgroup_size()
    case, _ = cut(scripted(pair_script(code, f"subgroup={size}") + run))
    assert f'"required_subgroup_size": {size}' in (case.path / "case.json").read_text()
    assert replay(case).outputs["target"][0] == size


LINKED = """layout(buffer_reference) buffer Node;
layout(buffer_reference, buffer_reference_align = 8) buffer Node { Node next; uint value, sum; };
layout(push_constant) uniform Constants { Node first; };"""


def addressing(body, lines, declarations=LINKED):
    script = f"""buffer unreached 4096; buffer a 64; buffer b 32; buffer c 16; layout p
    pipeline add p {kernel(body, declarations, size=1)}; {lines}"""
    return scripted(script)


def test_a_pushed_address_brings_only_its_own_buffer():
    lines = "fill a 7 at=24; use add; constants p &a+16; dispatch; submit"
    case, _ = cut(addressing("first.sum = first.value * 2;", lines))
    assert stored_bytes(case) == 64
    assert struct.unpack_from("2I", case.outputs["first"].tobytes(), 8) == (7, 14)
    replay(case)


def test_addresses_in_buffers_are_followed_and_those_that_the_shader_writes_are_compared():
    body = """Node last = first.next.next;
    last.sum = first.value + first.next.value + last.value; last.next = first.next;"""
    lines = """fill a &b+16 1; fill b &c 20 at=16; fill c 0 0 300; buffer passing 64
    use add; constants p &a; dispatch; destroy passing; buffer newer 64; submit; print c"""
    case, result = cut(addressing(body, lines))
    assert stored_bytes(case) == 64 + 32 + 16
    [last] = printed(result, "c")
    assert list(struct.unpack("4I", case.outputs["c"].tobytes())) == last
    assert last[3] == 321
    replay(case, repeat=2)


def test_an_address_in_a_bound_buffer_is_followed():
    table = LINKED.rsplit("\n", 1)[0] + "layout(binding = 0) readonly buffer Table { Node first; };"
    script = f"""buffer unreached 4096; buffer a 16; buffer table 8; fill a 0 0 4; fill table &a
    setlayout l 0:storage; layout p l; set s l; write s 0 table
    pipeline add p {kernel("first.sum = first.value + 1;", table, size=1)}
    {BIND}; dispatch; submit"""
    case, _ = cut(scripted(script))
    assert stored_bytes(case) == 24
    assert struct.unpack("4I", case.outputs["a"].tobytes()) == (0, 0, 4, 5)
    replay(case)


def test_an_address_of_a_buffer_that_is_newer_than_the_recording_is_refused():
    lines = """block heap 4096; buffer early 256 in=heap; use add; constants p &early; dispatch
    buffer late 256 in=heap at=256; fill early &late; submit"""
    line = refusal(addressing("first.next.sum = 1;", lines))
    assert "it reaches the buffer late, which had no address when the dispatch was recorded" in line


def test_a_dangling_address_is_refused():
    lines = "use add; constants p &c; destroy c; dispatch; submit"
    line = refusal(addressing("if (gl_NumWorkGroups.x == 2) first.sum = 1;", lines))
    assert "its pushed address first" in line
    assert "is in no live buffer" in line


def test_a_descriptor_that_is_written_after_its_dispatch_is_refused():
    script = f"""buffer a 64; buffer b 64; buffer c 64 fill=3; setlayout l 0:storage:1:u 1:storage
    layout p l; pipeline add p {kernel("target[i] = source[i];")}; set s l; write s 0 a; write s 1 b
    {BIND}; dispatch; write s 0 c; destroy a; submit"""
    assert "set 0, binding 0 was written after the dispatch had been" in refusal(scripted(script))


def test_a_descriptor_buffer_is_refused():
    settings = {"with": "descriptor_buffer", "address": 1}
    program = command("compute", shader=compute("data[0] = 1;"), **settings)
    assert "it uses a descriptor buffer" in refusal(program)
