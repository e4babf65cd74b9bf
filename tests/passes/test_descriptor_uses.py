"""Which bindings a shader uses, and whether it may read or write each."""

import pytest
from building import compile_source

from gpusonde.runtimes.vulkan.bindings.uses import uses_of
from gpusonde.spirv.ir.module import Module

SOURCE = """#version 460
#extension GL_EXT_buffer_reference : require
layout(binding = 0) buffer A { uint loaded[]; };
layout(binding = 1) buffer B { uint stored[]; };
layout(binding = 2) buffer C { uint added; };
layout(binding = 3) buffer D { uint measured[]; };
layout(binding = 4) buffer E { uint unused; };
layout(binding = 5) buffer F { uint never_called; };
layout(binding = 6) buffer G { uint word; } chosen[2];
layout(binding = 7) buffer H { uvec2 whole[2]; };
layout(binding = 8, r32ui) uniform uimage2D drawn;
layout(binding = 9, r32ui) uniform uimage2D counted;
layout(binding = 10, r32ui) uniform uimage2D fetched;
layout(buffer_reference) buffer Far { uint at; };
layout(binding = 11) buffer I { Far pointer; };
layout(binding = 12) buffer J { uint changed; };
void spare() { never_called = 1; }
void increment(inout uint value) { value++; }
void main() {
    stored[loaded[0]] = atomicAdd(added, 1) + measured.length();
    chosen[loaded[1]].word = imageLoad(fetched, ivec2(0)).x;
    whole = uvec2[2](uvec2(1), uvec2(2));
    imageStore(drawn, ivec2(0), uvec4(imageAtomicMax(counted, ivec2(0), 1)));
    pointer.at = 1;
    increment(changed);
}
"""


@pytest.mark.parametrize("flags", [("-g",), ("-gV",), ("-g", "--target-env", "vulkan1.0")])
def test_reads_and_writes(flags):
    module = Module(compile_source("uses.comp", SOURCE, *flags).read_bytes())
    uses = uses_of(module, module.entry_points[0]).bindings
    assert {each.variable: "r" * each.reads + "w" * each.writes for each in uses} == {
        **dict.fromkeys(("loaded", "fetched", "pointer"), "r"),
        **dict.fromkeys(("stored", "chosen", "whole", "drawn"), "w"),
        **dict.fromkeys(("added", "counted", "changed"), "rw"),
        "measured": "",
    }
    assert {each.kind for each in uses} == {"storage buffer", "storage image"}
