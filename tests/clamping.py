"""WGSL shaders whose indexes WebGPU's compilers clamp, each with a bug and without."""

import re
from pathlib import Path
from typing import NamedTuple

from running import cli, execute

import gpusonde

# programs/wgpu_shaders.py and real/workloads/run_on_dawn.py bind those that a shader declares.
# Each buffer holds 0 to 7. Each image is 4 by 4 and has two levels, and `layers` has two layers.
_GLOBALS = {
    "data": "@group(0) @binding(0) var<storage, read_write> data: array<u32>;",
    "table": "@group(0) @binding(1) var<uniform> table: array<vec4u, 2>;",
    "picture": "@group(0) @binding(2) var picture: texture_2d<u32>;",
    "layers": "@group(0) @binding(3) var layers: texture_2d_array<u32>;",
    "thin": "@group(0) @binding(1) var<uniform> thin: mat4x2f;",
    "samples": "@group(0) @binding(4) var samples: texture_depth_multisampled_2d;",
    "tile": "var<workgroup> tile: array<atomic<u32>, 5>;",
    "pick": """fn pick(m: mat2x2f, i: u32) -> vec2f {
        var column = m[1];
        switch i { case 0: { column = m[0]; } case 1, default: {} }
        return column;
    }""",
    "poke": "fn poke(place: ptr<function, u32>) { *place = 7u; }",
    "grid": "var<private> grid: array<array<u32, 3>, 6>;",
}
_LOCAL = "var parts = array(3u, 4u, 5u);"


class Case(NamedTuple):
    body: str  # `i` is its index
    last: int  # the largest that is in bounds
    message: str  # a pattern for what one more gives, with NAME for a variable's name


# A compiler clamps these on any device.
FIXED = {
    "local": Case(f"{_LOCAL} data[0] = parts[i];", 2, r"read NAME\[3\], but the length is 3"),
    "signed": Case(
        f"{_LOCAL} data[0] = parts[2 - i32(i)];", 2, r"read NAME\[-1\], but the length is 3"
    ),
    "value": Case(
        "let parts = array(i, 4u); data[0] = parts[i];", 1, r"read NAME\[2\], but the length is 2"
    ),
    "private": Case(
        "grid[1][i] = 9u; data[0] = grid[1][2];", 2, r"wrote NAME\[1\]\[3\], but the length is 3"
    ),
    "workgroup": Case(
        "atomicStore(&tile[4], 1u); atomicAdd(&tile[i], 2u); data[0] = atomicLoad(&tile[4]);",
        4,
        r"atomically changed NAME\[5\], but the length is 5",
    ),
    "vector": Case(
        "data[0] = vec3u(i, 1, 2)[i];", 2, "read component 3 of a vector, but the length is 3"
    ),
    "matrix": Case(
        "var m = mat2x3f(1, 2, 3, 4, 5, 6); data[0] = u32(m[i].y);",
        1,
        r"read NAME\[2\], but the length is 2",
    ),
    "short_of_its_own": Case(
        f"{_LOCAL} data[0] = parts[min(i, 3u)];", 2, r"read NAME\[3\], but the length is 3"
    ),
}
# It may leave these to a device that has robust access.
BOUND = {
    "store": Case("data[i] = 9u;", 7, r"wrote NAME\[8\], but the length is 8"),
    "load": Case("data[0] = data[i];", 7, r"read NAME\[8\], but the length is 8"),
    "uniform": Case("data[0] = table[i].y;", 1, r"read NAME\[2\], but the length is 2"),
    "texel": Case(
        "data[0] = textureLoad(picture, vec2i(1, i32(i)), 1).x;",
        1,
        r"read texel \(1, 2\) of NAME, but its size is \(2, 2\)",
    ),
    "level": Case(
        "data[0] = textureLoad(picture, vec2i(0), i32(i)).x;",
        1,
        "read level 2 of NAME, but it has 2",
    ),
    "layer": Case(
        "data[0] = textureLoad(layers, vec2i(3), i32(i), 0).x;",
        1,
        r"read texel \(3, 3, 2\) of NAME, but its size is \(4, 4, 2\)",
    ),
}
NAGA_ONLY = {
    "column": Case(
        "data[0] = bitcast<u32>(thin[i].x);", 3, "read column 4 of a matrix, but the length is 4"
    ),
    "sample": Case(
        "data[0] = u32(textureLoad(samples, vec2i(0), i32(i)));",
        3,
        "read sample 4 of samples, but it has 4",
    ),
}
# Each has an index of 9, and is correct.
OWN_CLAMPS = {
    "own_local": f"{_LOCAL} data[0] = parts[min(i, 2u)];",
    "own_signed": f"{_LOCAL} data[0] = parts[clamp(-i32(i), 0, 2)];",
    "own_switch": "data[0] = u32(pick(mat2x2f(1, 2, 3, 4), i).x);",
    "own_buffer": "data[min(i, arrayLength(&data) - 1u)] = 1u;",
    "own_uniform": "data[0] = table[min(i, 1u)].x;",
    "own_texel": (
        "data[0] = textureLoad(picture, min(vec2u(i), textureDimensions(picture) - vec2u(1)), 0).x;"
    ),
}
DISCARDING = f"{_LOCAL} data[0] = select(0u, parts[i], i < 3u);"


def written(name, body, index):
    """Returns a shader's file. No compiler can fold its `i`."""
    declared = "\n".join(text for each, text in _GLOBALS.items() if re.search(rf"\b{each}\b", body))
    main = f"@compute @workgroup_size(1) fn main() {{\nlet i = data[1] * {index}u;\n{body}\n}}"
    path = Path(f"{name}.wgsl")
    path.write_text(f"{declared}\n{main}\n")
    return path


def checked(runner, shaders, env, status):
    """Runs them in turn, a launch for each."""
    options = ["--check", "bounds", "--fail-on", "bounds", "--no-messages", "-o", "trace"]
    result = cli("run", *options, "--", *runner, *shaders, env=env)
    assert result.status == status, result.stderr
    return gpusonde.open("trace"), result


def assert_each_is_found(runner, compiler, cases, env):
    """Each case runs as a twin that is in bounds, and then with its bug."""
    shaders = [
        written(f"{name}_{index}", case.body, index)
        for name, case in cases.items()
        for index in (case.last, case.last + 1)
    ]
    trace, result = checked(runner, shaders, env, status=1)
    assert result.stdout == execute(*runner, *shaders, env=env).stdout != ""
    assert trace.verdicts("bounds")["bounds"].gaps == []
    names = [each.stem for each in shaders]
    found = {names[each.launch - 1]: each.message for each in trace.findings}
    assert list(found) == names[1::2]
    for message, case in zip(found.values(), cases.values(), strict=True):
        pattern = f"out of bounds: {case.message}, so {compiler} clamped it"
        assert re.match(pattern.replace("NAME", r"[\w ]+"), message)


def assert_own_clamps_are_clean(runner, env):
    shaders = [written(name, body, 9) for name, body in OWN_CLAMPS.items()]
    trace, _ = checked(runner, shaders, env, status=0)
    assert trace.verdicts("bounds")["bounds"].state == "clean"


def assert_a_discarded_read_is_a_note(runner, compiler, env):
    _, result = checked(runner, [written("discarding", DISCARDING, 3)], env, status=0)
    note = f"was read with an index that {compiler} clamped, and nothing uses the value"
    assert note in result.stderr
