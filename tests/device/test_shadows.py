"""Workgroups get shadows of the size that they need, and give them back."""

import re

import pytest
from building import compile_source, compute
from checking import checked
from running import command, observe, run_compute

GROUPS = 30
# lavapipe runs a workgroup on each of its threads.
THREADS = {"LP_NUM_THREADS": str(GROUPS)}
# Each waits until all have begun. On a driver that runs fewer at once it gives up, and says so.
_ALL_AT_ONCE = f"""if (gl_LocalInvocationIndex == 0) {{
    atomicAdd(data[0], 1);
    for (uint tries = 0; atomicAdd(data[0], 0) < {GROUPS} && atomicOr(data[1], 0) == 0; tries++)
        if (tries == 50000000) atomicOr(data[1], 1);
    if (atomicAdd(data[0], 0) < {GROUPS}) debugPrintfEXT("too few at once");
}}
cells[gl_LocalInvocationIndex] = uint8_t(i);
barrier();
data[2 + i] = cells[1 - gl_LocalInvocationIndex];"""


def run_all_at_once(shared_bytes, *options):
    code = compute(_ALL_AT_ONCE, size=2, declarations=f"shared uint8_t cells[{shared_bytes}];")
    result = run_compute(code, "--check", "races,uninit,barrier", *options, x=GROUPS, env=THREADS)
    if "too few at once" in result.stdout:
        pytest.skip(f"the driver does not run {GROUPS} workgroups at once")
    assert result.lines == []
    return result


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
@pytest.mark.parametrize("shared_bytes", [2, 4096])
def test_many_workgroups_are_followed_at_once(shared_bytes):
    assert "ran at once" not in run_all_at_once(shared_bytes, "--group", "all").stderr


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_workgroups_that_find_the_pool_full_are_a_gap():
    # Each of these shadows is more than half of the largest, of which the pool holds 28.
    gap = r"incomplete: .* (\d+) workgroups not checked for (\w+): too many ran at once"
    gaps = re.findall(gap, run_all_at_once(32768, "--group", "all").stderr)
    assert sorted(gaps) == [(str(GROUPS - 28), each) for each in ("barrier", "races", "uninit")]


@pytest.mark.driver_independent
@pytest.mark.newer_vulkan
def test_extra_workgroups_that_find_the_pool_full_only_lower_the_share():
    # The first two and the last, and as many others as the spare units hold.
    said = run_all_at_once(32768).stderr
    assert said.count(f"15 of {GROUPS} workgroups") == 3
    assert "incomplete" not in said


@pytest.mark.parametrize(
    "cells", ["uint cells[4]", "float cells[3000]", "int8_t cells[4]", "float16_t cells[3000]"]
)
def test_shadows_are_given_back_and_their_numbers_pass_through_any_type(cells):
    """There are more workgroups than places in either pool, and only the last has a race."""
    groups, own = 9000 if "[4]" in cells else 600, "gl_LocalInvocationIndex"
    body = f"""cells[gl_WorkGroupID.x == {groups - 1} ? 0 : {own}] = {cells.split()[0]}({own});
    barrier(); data[i] = uint(cells[0]);"""
    settings = {"size": 4, "declarations": f"shared {cells};", "x": groups}
    result = checked("races", body, "--group", f"0..{groups}", **settings)
    assert "ran at once" not in result.stderr
    invocations = {int(each.split("[")[1].split(",")[0]) for each in result.lines}
    assert {each // 4 for each in invocations} == {groups - 1}


_TASKS = """#version 460
#extension GL_EXT_mesh_shader : require
layout(local_size_x = 1) in;
void main() { EmitMeshTasksEXT(100, 1, 1); }"""
_MESHES = """#version 460
#extension GL_EXT_mesh_shader : require
layout(local_size_x = 3) in;
layout(triangles, max_vertices = 3, max_primitives = 1) out;
shared float xs[3];
void main() {
    uint corner = gl_LocalInvocationIndex;
    xs[gl_WorkGroupID.x == 49 ? corner / 2 * 2 : corner] = corner;
    barrier();
    SetMeshOutputsEXT(3, 1);
    gl_MeshVerticesEXT[corner].gl_Position = vec4(xs[0], corner, 0, 1);
    gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);
}"""


@pytest.mark.parametrize("options", [(), ("--group", "0..49")])
def test_every_workgroup_of_a_mesh_shader_can_be_followed(options):
    stages = {
        "task": compile_source("a.task", _TASKS),
        "mesh": compile_source("a.mesh", _MESHES),
        "with": "mesh",
    }
    result = observe(command("graphics", **stages), "--check", "races,barrier", *options)
    assert "not checked" not in result.stderr
    # One for each of the two task workgroups.
    assert result.sites == [("a.mesh:8", 2)]
