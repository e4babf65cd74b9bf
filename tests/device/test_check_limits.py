"""`bounds` finds a shader that asks for more shared memory or invocations than its device has."""

import re

import numpy as np
import pytest
from building import compile_source, compute, shader
from finding import headlines
from running import LACKS_FEATURE, cli, command, faults

import gpusonde

pytestmark = pytest.mark.filterwarnings("ignore:gpusonde")
# With either, the driver never gets a pipeline that is too large.
REFUSING, CRASHING = ("fail-pipeline",), ("fail-pipeline", "crash-in-pipeline")
SHARED = "layout(constant_id = 0) const uint N = 1; shared uint tile[N];"
TOO_MUCH = (
    r"too large: the shader asks for 4,194,304 bytes of shared memory, "
    r"but the device's maxComputeSharedMemorySize is ([\d,]+)"
)


def with_constant(code, value, **settings):
    np.uint32([value, 0, 0, 0]).tofile("constants")
    return command("compute", shader=code, constants="constants", **settings)


def with_tile(words, *flags, declarations="", **settings):
    body = "tile[dispatch] = 1; data[0] = tile[submit];"
    code = compute(body, *flags, declarations=SHARED + declarations)
    return with_constant(code, words, **settings)


def checked(program, *options, fault=REFUSING):
    return cli("check", "--checks", "bounds", *options, "--", *program, env=faults(*fault))


def messages(program, *options, fault=REFUSING):
    return [message for _, message in headlines(checked(program, *options, fault=fault).stderr)]


def test_shared_memory_is_held_against_the_limit_with_the_pipelines_constants():
    (message,) = messages(with_tile(1 << 20))
    limit = int(re.fullmatch(TOO_MUCH, message)[1].replace(",", ""))
    (message,) = messages(with_tile(limit // 4 + 1))
    assert f"asks for {limit + 4:,} bytes" in message
    fitting = checked(with_tile(limit // 4, declarations="shared uint unused[64];"), fault=())
    assert "gpusonde: clean: " in fitting.stderr


def test_a_workgroup_is_held_against_the_limits_on_its_sides_and_their_product():
    source = "#version 450\nlayout(local_size_x = 2, local_size_z_id = 0) in; void main() {}"
    checked(with_constant(compile_source("a.comp", source), 4096), "-o", "trace")
    (finding,) = gpusonde.open("trace").findings
    product, side = (each.message for each in finding.occurrences)
    assert "8,192 invocations in a workgroup, but the device's maxComputeWorkGroupInv" in product
    assert "a workgroup of 4,096 along z, but the device's maxComputeWorkGroupSize[2] is" in side


def test_a_mesh_shader_has_limits_of_its_own():
    source = f"""#version 460
    #extension GL_EXT_mesh_shader : require
    layout(triangles, max_vertices = 3, max_primitives = 1) out; {SHARED}
    void main() {{ tile[gl_WorkGroupID.x] = 0; SetMeshOutputsEXT(tile[0], 0); }}"""
    mesh = compile_source("a.mesh", source, "-g", "--target-env", "vulkan1.3")
    stages = {"with": "mesh", "mesh": mesh, "frag": shader("stage.frag")}
    result = checked(command("graphics", **stages, constant=1 << 20), fault=CRASHING)
    if result.status == LACKS_FEATURE:
        pytest.skip("the driver lacks mesh shaders")
    ((_, message),) = headlines(result.stderr)
    assert "4,194,304 bytes of shared memory, but the device's maxMeshSharedMemorySize" in message


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_it_is_in_the_trace_though_the_driver_crashes_and_can_be_suppressed(debug):
    program = with_tile(1 << 20, debug)
    checked(program, "-o", "trace", "--write-suppressions", "known.toml", fault=CRASHING)
    trace = gpusonde.open("trace")
    assert trace.status != 0
    assert trace.verdicts("bounds")["bounds"].state == "found"
    assert re.fullmatch(TOO_MUCH, trace.findings[0].message)
    result = checked(program, "--suppress", "known.toml")
    assert headlines(result.stderr) == []
    assert "1 finding suppressed" in result.stderr


def test_a_kernel_is_judged_only_if_the_filter_keeps_it():
    program = with_tile(1 << 20, name="large")
    assert len(messages(program, "--kernel", "large")) == 1
    assert messages(program, "--kernel", "other") == []
