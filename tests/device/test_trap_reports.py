"""What a trap remembers until its invocation ends, and the summary that is made of that."""

import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from building import compile_source, compute, shader
from checking import MATRICES
from running import GPUSONDE, cli, command, faults, observe, run_compute
from trapping import kernel

import gpusonde

ZERO = "float zero = data[0];"


def store(value):
    return f" data[9] = floatBitsToUint({value});"


def counts(result):
    """The invocations that each line of the shader is listed with."""
    return {int(location.rpartition(":")[2]): count for location, count in result.sites}


def test_every_site_is_counted_and_the_first_has_its_operands():
    # More sites than two words have bits. Invocation `i` makes a NaN at each line after its own.
    lines = "".join(f"\nfloat r{n} = sqrt(i < {n} ? zero - {n} : 1);" for n in range(1, 71))
    lines += store(" + ".join(f"r{n}" for n in range(1, 71)))
    result = run_compute(
        compute(ZERO + lines, size=64), "--trap-nan", "--no-prefix", "-o", "t", x=2
    )
    assert result.stderr.count(": error: ") == 70
    assert {e.line: e.count for e in gpusonde.open("t").findings} == {
        n + 1: n for n in range(1, 71)
    }
    assert sorted(result.lines) == sorted(f"sqrt(-{n}) = nan" for n in range(1, 71))


def test_a_site_in_a_loop_counts_once_and_shows_its_first_time():
    body = "for (int n = 1; n < 9; n++) data[1] += uint(sqrt(zero + 3 - n));"
    result = run_compute(compute(ZERO + body), "--trap-nan", "--no-prefix")
    assert (result.lines, counts(result)) == (["sqrt(-1) = nan"], {1: 1})


def test_a_small_report_is_whole_beside_a_large_one():
    # No element is a constant, or a driver may fold its product with an infinity to 0.
    body = "mat4 m = mat4(zero + 2) + zero; float r = sqrt(i == 0 ? zero - 1 : 1);\n"
    body += "mat4 n = m * (i == 1 ? 1 / zero : 1);" + store("r + n[0].y")
    result = run_compute(compute(ZERO + body, size=2), "--trap-nan", "--no-prefix", "--sort")
    assert result.lines[0] == "sqrt(-1) = nan"
    assert result.lines[1].count("nan") == 12
    assert result.lines[1].endswith("(nan, nan, nan, inf))")


@pytest.mark.parametrize("ending", ["discard", "terminateInvocation", "demote"])
def test_a_fragment_that_ends_early_still_reports(ending):
    source = f"""#version 460
    #extension GL_EXT_terminate_invocation : require
    #extension GL_EXT_demote_to_helper_invocation : require
    layout(location = 0) out vec4 colour;
    void leave() {{ {ending}; }}
    void main() {{ colour = vec4(sqrt(-gl_FragCoord.x)); if (gl_FragCoord.y < 32) leave(); }}"""
    stages = {"vert": shader("stage.vert", "-g0"), "frag": compile_source("a.frag", source)}
    assert counts(observe(command("graphics", **stages), "--trap-nan")) == {6: 256 * 64}


def test_a_task_shader_reports_before_it_emits():
    source = """#version 460
    #extension GL_EXT_mesh_shader : require
    shared float r;
    void main() { r = sqrt(-1 - float(gl_WorkGroupID.x)); EmitMeshTasksEXT(0, 0, 0); }"""
    stages = {name: shader(f"stage.{name}") for name in ("mesh", "frag")}
    stages["task"] = compile_source("a.task", source)
    result = observe(command("graphics", **{"with": "mesh"}, **stages), "--trap-nan")
    assert counts(result) == {4: 2}


def test_the_summary_starts_with_the_origin_and_sets_loads_apart():
    floats = "layout(binding = 0) buffer Floats { float v[]; };"
    body = """if (dispatch == 3) data[5] = uint(v[1] + 1);
    if (dispatch == 4) data[6] = uint(v[1] + 2);
    if (dispatch == 2) v[1] = sqrt(v[0] - 1);"""
    code = compute(body, declarations=floats)
    result = run_compute(code, "--trap-nan", "-o", "trace", dispatches=5, name="k")
    assert result.sites == [("test.comp:3", 1), ("test.comp:1", 1), ("test.comp:2", 1)]
    assert result.stderr.count(": error: ") == 1
    assert "in the compute stage of k, launch 3, invocation [0,0,0]" in result.stderr
    assert gpusonde.open("trace").verdicts()["nan"].findings[0].startswith("test.comp:3: ")
    cli("report", "trace", "-o", "page.html")
    page = Path("page.html").read_text()
    assert "test.comp:3: sqrt(-1) = nan" in page
    assert "It leads to 2 sites" in page


def test_the_origin_is_the_first_launch_whichever_ring_it_wrote_to():
    # The printf makes the layer add a larger ring, and the first shader keeps the small one.
    floats = "layout(binding = 0) buffer Floats { float v[]; };"
    loads = compute("v[1] = v[0];", declarations=floats)
    body = 'if (data[5] == 7) debugPrintfEXT("never");\nv[0] = sqrt(v[9] - 1);'
    makes = compute(body, declarations=floats)
    result = run_compute(makes, "--trap-nan", first_shader=loads, submits=2)
    assert result.stderr.startswith("test.comp:2: error: sqrt(-1) = nan")
    assert "launch 2, invocation" in result.stderr.splitlines()[2]


def test_a_subgroup_that_spreads_a_nan_is_not_its_origin():
    extension = "#extension GL_KHR_shader_subgroup_arithmetic : require"
    body = ZERO + "float r = sqrt(i == 3 ? zero - 1 : 1);\nr = subgroupAdd(r);" + store("r")
    result = run_compute(compute(body, size=4, declarations=extension), "--trap-nan")
    assert (result.findings, counts(result)) == (["test.comp:1 [3,0,0] sqrt(-1) = nan"], {1: 1})


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("float r = uintBitsToFloat(data[0]);", ["loaded data[0] = nan"]),
        ("float r = uintBitsToFloat(floatBitsToUint(sqrt(-1.0 - data[1])));", ["sqrt(-1) = nan"]),
        ("uint w = data[0]; float r = uintBitsToFloat(w);", ["loaded w = nan"]),
        ("uint w = data[0]; w++; float r = uintBitsToFloat(w);", ["bitcast(2143289345) = nan"]),
        ("vec2 r = unpackHalf2x16(data[0]);", ["loaded data[0] = (0, nan)"]),
        ("float r = uintBitsToFloat(data[0] + 1);", ["bitcast(2143289345) = nan"]),
    ],
)
def test_a_bitcast_that_only_copies_is_no_origin(body, lines):
    np.float32([np.nan]).tofile("input")
    code = compute(body + store("length(r)"))
    result = run_compute(code, "--trap-nan", "--no-prefix", **{"in": "input"})
    assert (result.lines, len(result.sites)) == (lines, 1)


def test_a_summary_says_that_a_site_fired_more_often_than_it_reported():
    run_compute(compute(ZERO + store("sqrt(zero - 1)"), size=64), "--trap-nan", "-o", "trace")
    (notice,) = cli("messages", "trace", "--summary").notices
    assert "NaN in 64 invocations (5 shown)" in notice


def test_a_shader_with_a_callback_survives():
    declarations = """layout(binding = 0) buffer Data { float v[]; };
    float tripled(const in uint row, const in uint column, const in float x) {
        if (row + column == 0) debugPrintfEXT("first %g", x);
        return x * 3; }"""
    body = """coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> m;
    coopMatLoad(m, v, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatPerElementNV(m, m, tripled);
    coopMatStore(m, v, 0, 16, gl_CooperativeMatrixLayoutRowMajor);"""
    names = "KHR_cooperative_matrix NV_cooperative_matrix2 KHR_memory_scope_semantics"
    np.full(256, 7, np.float32).tofile("input")
    code = kernel(body, f"{names} EXT_debug_printf", declarations, size=8)
    settings = {"in": "input", "out": "output", **MATRICES}
    assert run_compute(code, "--no-prefix", validate=False, **settings).lines == ["first 7"]
    assert (np.fromfile("output", np.float32, 256) == 21).all()


def test_a_terminal_is_told_what_the_driver_compiles():
    ours, theirs = pty.openpty()
    program = command("compute", shader=compute("", "-g"))
    env = os.environ | faults("slow-pipeline")
    with subprocess.Popen([GPUSONDE, "run", "--trap-nan", "--", *program], stderr=theirs, env=env):
        os.close(theirs)
        said = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                said += chunk
    os.close(ours)
    assert said.count(b"gpusonde: the driver is compiling test.comp") == 1
