"""The bindings of launches that take their descriptors from a buffer or a heap."""

import struct
from collections import defaultdict
from pathlib import Path

import pytest
from building import compile_source
from descriptor_scripts import glsl, printed, script_file
from running import command, observe

from gpusonde.events.bindings import WHOLE_ARRAY
from gpusonde.trace.reader import TraceReader

BUFFER, HEAP = "descriptor_buffer", "heap,maintenance5"
EITHER = pytest.mark.parametrize("way", [BUFFER, HEAP])
DECLARATIONS = """
layout(push_constant) uniform Pushed { uint element; };
layout(binding = 0) buffer Out { uint results[]; };
layout(binding = 1) uniform In { uint given; };
layout(binding = 2, r32ui) readonly uniform uimage2D stored;
layout(binding = 3) uniform usampler2D sampled;
layout(binding = 4) readonly buffer Many { uint value; } many[20];
"""
COPY = "results[element] = given;"
START = "buffer out 0; buffer a 1000; buffer b 2000; put 0 0 0 out 0 256; put 0 1 0 a 256 16;"


class Run:
    def __init__(self, script, way, *options, status=0):
        program = command(
            "descriptor_memory", script=script_file(script), address=1, **{"with": way}
        )
        options = options or ("--check", "nan")
        self.result = observe(program, *options, "-o", "trace", "--force", status=status)
        assert self.result.validation_errors == set(), self.result.stderr
        self.trace = TraceReader(Path("trace"))
        gaps = (each for each in self.trace.notices if each.code.name == "bindings_unknown")
        self.doubts = [each.fields["doubt"] for each in gaps]
        self.launches = defaultdict(dict)
        for row in self.trace.table("bindings").to_pylist():
            self.launches[row["launch"]][row["set"], row["binding"]] = row

    def at(self, binding, number=0):
        """For each launch that uses the binding."""
        rows = (each.get((number, binding)) for each in self.launches.values())
        return [place(row) for row in rows if row]


def place(row):
    if row["state"] != "bound":
        assert row["resource"] == 0
        return row["state"]
    return row["name"], row["offset"], row["range"]


def kernel(body, declarations=DECLARATIONS):
    return f"kernel {glsl(declarations, body)};"


@pytest.mark.parametrize("way", [BUFFER, HEAP, f"{HEAP},object"])
def test_a_launch_has_what_its_descriptors_were_at_the_submit(way):
    sizes = "results[element] = given + imageSize(stored).x + textureSize(sampled, 0).x;"
    run = Run(
        f"""{START} put 0 2 0 picture 1 0; put 0 3 0 picture 0 0; {kernel(sizes)}
        copy 0 1; copy 0 2; dispatch 0 0; dispatch 1 1; put 1 1 0 b 512 32; submit
        put 2 1 0 b 768 48; put 2 2 0 picture 0 0; secondary 2 2; submit; print out 3""",
        way,
    )
    assert printed(run.result, "out") == [[1064 + 12, 2128 + 12, 2192 + 16]]
    assert run.doubts == []
    assert run.at(0) == [("out", 0, 256)] * 3
    assert run.at(1) == [("a", 256, 16), ("b", 512, 32), ("b", 768, 48)]
    assert run.at(2) == run.at(3) == [("picture", 0, 0)] * 3
    levels = [(each[0, 2]["level"], each[0, 3]["level"]) for each in run.launches.values()]
    assert levels == [(1, 0), (1, 0), (0, 0)]
    pushed = run.trace.table("push_constants")["data"].to_pylist()
    assert pushed == [struct.pack("I", each) for each in range(3)]


@EITHER
def test_what_the_host_cannot_see_is_unknown_and_a_gap(way):
    run = Run(
        f"""{START} {kernel(COPY)} copy 0 1; put 1 1 0 b 0 16; copy 0 2
        unmap; dispatch 1 0; submit; map; dispatch 0 1; dispatch 1 2; submit
        transfer 1 2; dispatch 2 3; dispatch 1 4; submit
        dispatch 1 5; hold; put 1 1 0 a 0 16; release; dispatch 1 6; submit; print out 7""",
        way,
        *("--fail-on", "bounds"),
        status=125,
    )
    assert printed(run.result, "out") == [[2000, 1064, 2000, 2000, 2000, 1000, 1000]]
    assert run.at(1) == [
        *("unknown", "unknown", ("b", 0, 16)),
        *("unknown", ("b", 0, 16)),
        *("unknown", ("a", 0, 16)),
    ]
    assert run.doubts == ["not_mapped", "device_writes", "held_back"]
    assert "keep that memory mapped at each submit" in run.result.stderr


@EITHER
def test_equal_bytes_stand_for_the_one_resource_that_lives(way):
    run = Run(
        f"""{START} {kernel(COPY)} dispatch 0 0; submit
        alias second a; put 0 1 0 second 256 16; dispatch 0 1; submit
        destroy a; dispatch 0 2; submit; print out 3""",
        way,
    )
    assert printed(run.result, "out") == [[1064] * 3]
    first, both, last = run.at(1)
    assert (first, last) == (("a", 256, 16), ("second", 256, 16))
    # A driver may give aliases different addresses.
    assert (both, run.doubts) in [("unknown", ["shared_bytes"]), (last, [])]


@EITHER
def test_a_large_array_costs_rows_only_when_it_changes(way):
    most = "".join(f"put 0 4 {each} a {each % 16 * 256} {4 + each * 4};" for each in range(19))
    run = Run(
        f"""{START} {most} {kernel("results[element] = many[element].value;")}
        dispatch 0 0; submit; put 0 4 19 b 0 4; dispatch 0 1; submit
        copy 0 1; dispatch 0 2; dispatch 1 19; submit
        destroy b; dispatch 0 3; submit; print out 4""",
        way,
        *("--fail-on", "bounds"),
        # With heaps, the length of a bound buffer is a gap.
        status=125 if way == HEAP else 0,
    )
    assert printed(run.result, "out") == [[1000, 1064, 1128, 1192]]
    wholes = [each[0, 4] for each in run.launches.values()]
    assert {(e["element"], e["descriptors"], e["array"]) for e in wholes} == {(WHOLE_ARRAY, 20, 1)}
    assert len(wholes) == 5
    rows = run.trace.table("array_elements").to_pylist()
    assert [(row["launch"], row["element"], place(row)) for row in rows] == [
        *((1, each, ("a", each % 16 * 256, 4 + each * 4)) for each in range(19)),
        (1, 19, "unknown"),
        (2, 19, ("b", 0, 4)),
        (5, 19, "unknown"),
    ]
    assert run.doubts == []


@pytest.mark.endangers_gpu("it reads a destroyed buffer")
@pytest.mark.parametrize("binding", [1, 4])
def test_using_a_descriptor_that_is_unknown_is_a_gap_and_no_finding(binding):
    run = Run(
        f"""{START} put 0 4 7 a 0 4; put 0 {binding} {7 if binding == 4 else 0} b 0 16; destroy b
        {kernel("results[0] = given + many[element].value;")} dispatch 0 7; submit; print out 1""",
        BUFFER,
        *("--fail-on", "bounds"),
        status=125,
    )
    assert printed(run.result, "out") == [[3000 if binding == 1 else 3064]]
    assert "the bounds check is incomplete" in run.result.stderr
    assert run.doubts == (["strange_bytes"] if binding == 1 else [])


def test_each_kind_of_mapping_has_its_place_or_its_gap():
    declarations = """
    layout(binding = 0) buffer Out { uint results[]; };
    layout(binding = 4) readonly buffer Many { uint value; } many[];
    layout(set = 1, binding = 0) uniform A { uvec2 itself; uint by_address; };
    layout(set = 1, binding = 1) uniform B { uint pushed; };
    layout(set = 1, binding = 2) uniform C { uint in_heap; };
    layout(set = 1, binding = 4) readonly buffer D { uint at_constant; };
    layout(set = 1, binding = 5) uniform E { uvec2 again; uint indirect; };"""
    known = "results[0] = by_address; results[1] = pushed; results[2] = in_heap;"
    run = Run(
        f"""{START} put 0 4 1 a 512 64; address b 256
        {kernel(known + "results[3] = at_constant;", declarations)} dispatch 0 0
        {kernel("results[4] = indirect;", declarations)} dispatch 0 0
        {kernel("results[5] = many[results[6] - 5].value;", declarations)} dispatch 0 0
        submit; print out 6""",
        HEAP,
    )
    assert printed(run.result, "out") == [[2066, 70, 800, 1128, 2066, 1128]]
    assert run.at(0, 1) == [("b", 256, 4096 - 256)]
    assert (run.at(1, 1), run.launches[1][1, 1]["kind"]) == ([("", 0, 12)], "inline uniform block")
    assert run.trace.table("push_constants")["data"][0].as_py()[12:16] == struct.pack("I", 70)
    assert run.at(2, 1)[0][:2] == ("tables", 4 * 8192 + 256)
    assert run.at(4, 1) == [("a", 512, 64)]
    assert run.at(5, 1) == run.at(4) == ["unknown"]
    assert run.doubts == ["indirect", "indexes_heap"]


def test_a_shader_that_indexes_the_heap_itself_is_a_gap():
    source = """#version 460
    #extension GL_EXT_descriptor_heap : require
    #extension GL_EXT_nonuniform_qualifier : require
    layout(descriptor_heap) buffer Out { uint results[]; } all_buffers[];
    void main() { all_buffers[0].results[0] = 7; }"""
    # An older compiler lacks the extension, as the driver beside it does.
    Run("", f"{HEAP},untyped")
    shader = compile_source("direct.comp", source, "--target-env", "vulkan1.3")
    run = Run(f"{START} kernel {shader}; dispatch 0 0; submit; print out 1", f"{HEAP},untyped")
    assert printed(run.result, "out") == [[7]]
    assert run.doubts == ["indexes_heap"]
