"""A trap tests every float that a shader makes or takes in, or says that it could not."""

from pathlib import Path

import numpy as np
import pytest
from building import SHADERS, compute, shader
from checking import MATRICES
from running import command, execute, observe, run_compute
from trapping import (
    BUFFER,
    COLOUR,
    kernel,
    matrix_kernel,
    reports,
    stage,
)

import gpusonde

BOTH = ("--fail-on", "nan,inf")


def one_among(filler, place, value, size=64):
    values = np.full(size, filler, np.float32)
    values[place] = value
    return values


def test_a_product_of_matrices_overflows_and_a_difference_makes_nans():
    code = matrix_kernel(
        "C sum = coopMatMulAdd(A(v[0]), B(v[0]), C(0));\n"
        "sum = sum - sum * float16_t(0.5);\n"
        "coopMatStore(F(sum), v, 0, 8, ROWS);"
    )
    assert reports(code, [200], *BOTH, **MATRICES) == [
        "coopMatMulAdd([... 200 ...], [... 200 ...], [... 0 ...]) = [... inf ...]",
        "[... inf ...] - [... inf ...] = [... nan ...]",
    ]
    assert reports(code, [2], *BOTH, status=0, **MATRICES) == []


@pytest.mark.parametrize("place", [0, 27, 63])
def test_any_one_element_of_a_matrix_is_found(place):
    code = matrix_kernel("F m; coopMatLoad(m, v, 0, 8, ROWS); coopMatStore(m, v, 64, 8, ROWS);")
    values = one_among(1, place, np.nan)
    assert reports(code, values, *BOTH, **MATRICES) == ["loaded v[0] = [... nan ...]"]
    stored = reports(code, values, "--trap-outputs", *BOTH, **MATRICES)
    assert stored == ["stored v[64] = [... nan ...]"]


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("F(C(m))", 1e6, "convert([... 1e+06 ...]) = [... inf ...]"),
        ("m * 4.0", -3e38, "[... -3e+38 ...] * 4 = [... -inf ...]"),
        ("m / m", 0, "[... 0 ...] / [... 0 ...] = [... nan ...]"),
    ],
)
def test_elementwise_operations_show_the_element_at_fault(expression, value, expected):
    body = f"F m; coopMatLoad(m, v, 0, 8, ROWS); coopMatStore({expression}, v, 0, 8, ROWS);"
    found = reports(matrix_kernel(body), one_among(1, 13, value), *BOTH, **MATRICES)
    assert found == [expected]


def test_an_infinity_in_one_element_does_not_excuse_another():
    body = "F m = F(v[0]); m[0] = 1.0 / 0.0; coopMatStore(m + m, v, 0, 8, ROWS);"
    assert reports(matrix_kernel(body), [3e38], *BOTH, **MATRICES) == [
        "[... 3e+38 ...] + [... 3e+38 ...] = [... inf ...]"
    ]


def test_a_long_loop_over_matrices_gives_the_same_results():
    code = matrix_kernel(
        "F sum; coopMatLoad(sum, v, 0, 8, ROWS);\n"
        "for (int turn = 0; turn < 20000; turn++) sum = coopMatMulAdd(A(v[1]), B(v[2]), sum);\n"
        "coopMatStore(sum, v, 64, 8, ROWS);"
    )
    assert reports(code, range(64), *BOTH, status=0, out="observed", **MATRICES) == []
    execute(*command("compute", shader=code, out="alone", **{"in": "input"}, **MATRICES))
    assert np.fromfile("observed", np.float32)[64] == 20000 * 8 * 2
    assert Path("observed").read_bytes() == Path("alone").read_bytes()


def test_float_atomics():
    code = kernel("atomicAdd(v[0], v[1]);", "EXT_shader_atomic_float")
    atomics = {"with": "atomic_float"}
    assert reports(code, [3e38, 2e38], *BOTH, **atomics) == ["atomicAdd(3e+38, 2e+38) = inf"]
    assert reports(code, [np.nan, 1], *BOTH, **atomics) == ["loaded v[0] = nan"]
    assert reports(code, [3e38, 2e38], "--trap-outputs", *BOTH, **atomics) == ["stored v[0] = inf"]
    assert reports(code, [1, 2], *BOTH, status=0, **atomics) == []


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        pytest.param(
            "v[1] = packHalf2x16(vec2(v[0], 1));",
            "packHalf2x16((70000, 1)) = (inf, 1)",
            marks=pytest.mark.needs("packs_a_large_half_as_infinity"),
        ),
        ("v[1] = subgroupExclusiveMin(v[0]);", "subgroupMin(70000) = inf"),
    ],
)
def test_less_common_ways_to_make_an_infinity(body, expected):
    assert reports(kernel(body, "KHR_shader_subgroup_arithmetic"), [70000], *BOTH) == [expected]


@pytest.mark.parametrize(
    "extension", ["EXT_shader_16bit_storage", "EXT_shader_explicit_arithmetic_types"]
)
def test_a_float_overflows_as_it_is_stored_to_a_half(extension):
    """A driver may cancel that conversion against the one by which a trap reads its result."""
    buffer = "layout(binding = 0) buffer Data { float wide; float16_t narrow; };"
    negated = "-" if "arithmetic" in extension else ""
    code = stage("comp", f"narrow = float16_t({negated}float16_t(wide));", extension, buffer)
    assert reports(code, [1e6], *BOTH) == ["convert(1e+06) = inf"]
    assert reports(code, [1e6], "--trap-outputs", *BOTH) == [f"stored narrow = {negated}inf"]
    assert reports(code, [65504], *BOTH, status=0) == []


def test_modf_writes_an_output():
    code = kernel("modf(v[0], v[1]);")
    assert reports(code, [np.nan], "--trap-outputs", *BOTH) == ["stored v[1] = nan"]


def test_a_value_that_is_too_large_to_show_is_tested_to_its_end():
    table = "layout(binding = 0) buffer Data { float table[100]; float last; };"
    code = kernel("float copy[100] = table; last = copy[99];", declarations=table)
    assert reports(code, one_among(1, 99, np.nan, 100), *BOTH) == ["loaded table = [... nan ...]"]


def test_a_copy_of_memory():
    source = SHADERS / "memory_copy.spvasm"
    assert execute("spirv-as", "--target-env", "vulkan1.1", source, "-o", "a.spv").status == 0
    assert reports("a.spv", [np.nan], *BOTH) == ["loaded data.first = nan"]
    assert reports("a.spv", [np.nan], "--trap-outputs", *BOTH) == ["stored data.second = nan"]


def test_values_that_stay_inside_the_shader_are_not_origins():
    body = "tile = v[0]; kept = tile; float local = -kept; v[1] = max(local, 0);"
    code = kernel(body, declarations=BUFFER + "shared float tile; float kept;")
    assert reports(code, [np.nan], *BOTH) == ["loaded v[0] = nan"]


TRIANGLE = "gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);"


def drawn(*options, status=1, **settings):
    """The stage and text of each message."""
    observe(command("graphics", **settings), *options, "-o", "trace", "--force", status=status)
    return {(row["stage"], row["text"]) for row in gpusonde.open("trace").messages.to_pylist()}


def test_a_derivative_overflows():
    body = "colour = vec4(dFdx(gl_FragCoord.x < 1 ? -3e38 : 3e38));"
    stages = {"vert": stage("vert", TRIANGLE), "frag": stage("frag", body, "", COLOUR)}
    assert drawn(*BOTH, "--only", "0,0", **stages) == {("fragment", "dFdx(-3e+38) = inf")}


def shaded(read="shade"):
    """Vertex 1 makes a NaN, which every pixel gets."""
    makes = f'{TRIANGLE} shade = sqrt(gl_VertexIndex == 1 ? -1 : 1); debugPrintfEXT("assert: no");'
    return {
        "vert": stage("vert", makes, "EXT_debug_printf", "layout(location = 0) out float shade;"),
        "frag": stage(
            "frag",
            f"colour = vec4({read} * 2);",
            "",
            f"layout(location = 0) in float shade;{COLOUR}",
        ),
    }


MADE, ARRIVED = ("vertex", "sqrt(-1) = nan"), ("fragment", "loaded shade = nan")


@pytest.mark.parametrize("read", ["shade", "interpolateAtCentroid(shade)"])
def test_one_pixel_shows_the_nan_that_arrived_and_the_vertex_that_made_it(read):
    assert drawn("--fail-on", "nan", "--only", "120,45", **shaded(read)) == {MADE, ARRIVED}


def test_one_axis_and_groups_still_filter_every_stage():
    assert drawn("--fail-on", "nan", "--only", "120", **shaded()) == {ARRIVED}
    with pytest.warns(RuntimeWarning, match="no invocation of a checked shader passes"):
        filtered = drawn("--trap-nan", "--only", "120,45", "--group", "0", status=0, **shaded())
    assert filtered == set()


def test_two_axes_still_filter_a_kernel():
    code = compute("data[i] = floatBitsToUint(sqrt(-1.0 - i));", size=4)
    result = run_compute(code, "--no-prefix", "--fail-on", "nan", "--only", "2,0", status=1)
    assert result.lines == ["sqrt(-3) = nan"]


def test_a_task_payload():
    payload = "taskPayloadSharedEXT float shade;"
    task = "shade = sqrt(-1.0 - gl_LocalInvocationIndex); EmitMeshTasksEXT(1, 1, 1);"
    mesh = "SetMeshOutputsEXT(1, 1); gl_MeshVerticesEXT[0].gl_Position = vec4(shade);"
    limits = "layout(points, max_vertices = 1, max_primitives = 1) out;"
    stages = {
        "task": stage("task", task, "EXT_mesh_shader", payload),
        "mesh": stage("mesh", mesh, "EXT_mesh_shader", payload + limits),
        "frag": stage("frag", "colour = vec4(1);", "", COLOUR),
    }
    assert drawn("--fail-on", "nan", "--only", "120,45", **{"with": "mesh"}, **stages) == {
        ("task", "sqrt(-1) = nan"),
        ("mesh", "loaded shade = nan"),
    }


def test_a_ray_payload():
    stages = {name: shader(f"stage.{name}") for name in ("rmiss", "rint", "rahit", "rchit")}
    calls = "light = 0.0 / 0.0; executeCallableEXT(0, 1);"
    for name, body, storage in [("rgen", calls, "EXT"), ("rcall", "light *= 2;", "InEXT")]:
        declaration = f"layout(location = 1) callableData{storage} float light;"
        stages[name] = stage(name, body, "EXT_ray_tracing", declaration)
    program = command("rays", address=1, **{"with": "rays"}, **stages)
    result = observe(program, "--fail-on", "nan", "--no-prefix", "--only", "1,2", status=1)
    # Each stage writes its report as it ends, so their order is not that of the two accesses.
    assert sorted(result.lines) == ["loaded light = nan", "stored light = nan"]
