"""Digests of 8- and 16-bit types in shaders that may only store them or pass them in and out."""

from pathlib import Path

import numpy as np
import pytest
from building import compile_source
from digesting import assert_matches_the_buffer, dumped, kernel
from instrumenting import instrument
from running import execute, require_valid

from gpusonde.passes.inspection import Inspection

HEAD = """#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_nonuniform_qualifier : require
"""
BUFFER = "layout(binding = 0) buffer Data { %s v[]; };"


def without_arithmetic(path):
    """The module without the capabilities that a compiler may declare and not need."""
    lines = execute("spirv-dis", path).stdout.splitlines()
    unneeded = [["OpCapability", name] for name in ("Float16", "Int16", "Int8")]
    Path("small.txt").write_text("\n".join(e for e in lines if e.split() not in unneeded))
    execute("spirv-as", "--target-env", "vulkan1.2", "small.txt", "-o", "small.spv")
    require_valid(Path("small.spv").read_bytes())
    return Path("small.spv")


def digested_types(path):
    """The types of the targets, once the module with digests and dumps has proved valid."""
    inspection = Inspection(digests=True, dumps=True, dumps_loads=True)
    result, sites = instrument(path, inspection)
    require_valid(result.code)
    return {site.target.type for site in sites if site.target and not site.is_load}


@pytest.mark.parametrize(
    ("declarations", "body", "expected"),
    [
        ("out f16vec4 o;", "o = f16vec4(gl_FragCoord);", "float16"),
        ("out f16vec4 o;", "o.y = float16_t(gl_FragCoord.x);", "float16"),
        ("out f16vec2 o[2];", "o[1] = f16vec2(gl_FragCoord.xy);", "float16"),
        ("out int16_t o;", "o = int16_t(int(gl_FragCoord.x));", "int16"),
        ("out u16vec3 o;", "o = u16vec3(uvec3(gl_FragCoord.xyz));", "uint16"),
        ("out f16vec4 o; layout(location = 0) in f16vec4 given;", "o = given;", "float16"),
    ],
)
def test_a_fragments_output(declarations, body, expected):
    source = f"{HEAD}layout(location = 0) {declarations} void main() {{ {body} }}"
    assert digested_types(without_arithmetic(compile_source("small.frag", source))) == {expected}


@pytest.mark.parametrize(
    ("declarations", "body", "expected"),
    [
        (BUFFER % "f16mat2x3", "v[1] = v[0];", "float16"),
        (BUFFER % "layout(row_major) f16mat4", "v[1] = v[0]; v[2][1] = v[3][0];", "float16"),
        (BUFFER % "i8vec3", "v[1] = v[0]; v[2].y = v[3].x;", "int8"),
        (BUFFER % "uint16_t", "v[1] = uint16_t(uint(v[0]) + 1);", "uint16"),
        (
            BUFFER % "f16mat2" + "layout(push_constant) uniform P { f16mat2 m; f16vec2 h; };",
            "v[0] = m; v[1][0] = h;",
            "float16",
        ),
        (
            BUFFER % "f16mat2" + "layout(binding = 1) buffer B { f16mat2 m; } all[];",
            "v[0] = all[nonuniformEXT(gl_LocalInvocationIndex)].m;",
            "float16",
        ),
        (
            "layout(buffer_reference) buffer Far { f16mat4 m[2]; };"
            "layout(push_constant) uniform P { uint64_t address; };",
            "Far(address).m[1] = Far(address).m[0];",
            "float16",
        ),
    ],
)
def test_buffers_and_push_constants(declarations, body, expected):
    source = f"{HEAD}{declarations} void main() {{ {body} }}"
    assert digested_types(without_arithmetic(compile_source("small.comp", source))) == {expected}


@pytest.mark.parametrize("layout", ["", ", row_major"])
def test_a_matrix_of_halves_has_the_values_that_it_left_in_the_buffer(layout):
    (np.arange(1024) / 3).astype(np.float16).tofile("in")
    code = kernel("v[i + 64] = v[i];", members="f16mat2x4 v[];", layout=layout)
    trace = dumped(without_arithmetic(code), **{"in": "in"})
    assert_matches_the_buffer(trace, 64 * 8, np.float16)
