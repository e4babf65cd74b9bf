"""Where gpusonde's own memory lies, and shaders for tests/programs/queue_steps.c."""

import re

from building import compile_source

_SOURCE = """#version 460
#extension GL_EXT_debug_printf : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 64) in;
layout(buffer_reference) buffer Words {{ uint at[]; }};
layout(push_constant) uniform Constants {{ uint dispatch; uint submit; uvec2 address; }};
void main() {{ uint i = gl_GlobalInvocationID.x;
#line 1
{body}
}}
"""


def stepper(body, name="test.comp"):
    return compile_source(name, _SOURCE.format(body=body))


def placements(result):
    """For each block that --log Tool names, its memory type's number and flags."""
    pattern = r"put the (.*) of device \d+, \d+ B, in memory type (\d+) of heap \d+: (.*)"
    return {
        contents: (int(number), set(flags.split(" | ")))
        for contents, number, flags in re.findall(pattern, result.stderr)
    }
