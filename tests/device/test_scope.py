"""A verdict says what it did not look at, and none is clean with nothing to look at."""

import html
import re
import shlex
import sys
import textwrap
from pathlib import Path

import pytest
from building import compute, shader
from running import cli, command, execute, observe, run_compute
from scenes import scene

import gpusonde
from gpusonde.events.site_kinds import CHECK_KINDS
from gpusonde.events.sites import SiteTable
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Inspection
from gpusonde.passes.instrument import instrument_for_ring
from gpusonde.passes.linking import RingTarget
from gpusonde.passes.shader import Shader

BUFFER_RACE = "data[i] += data[(i + 1) % 64];"
UNSEEN = "not looked at: races on buffers"
IMAGE = "layout(binding = 1, r32ui) uniform uimage2D picture;"
SIGNED = "int a = int(dispatch), b = int(submit);"
TINT, NAGA = 23 << 16, 28


def outside(code, check, generator=None):
    words = bytearray(code.read_bytes())
    if generator:
        words[8:12] = generator.to_bytes(4, "little")
    asked = Inspection(traps=(CHECK_KINDS[check],))
    target = RingTarget(1 << 40, 1 << 41, 32)
    made = instrument_for_ring(Shader(bytes(words)), target, Filters(), SiteTable(), asked)
    return [subject for _, subject in made.out_of_scope]


@pytest.mark.parametrize(
    ("check", "subject", "body", "twin", "declarations"),
    [
        ("races", "on buffers", "data[0] = 1;", "s = data[0];", "shared uint s;"),
        ("races", "on buffers", "atomicAdd(data[0], 1);", "atomicAdd(s, 1);", "shared uint s;"),
        ("races", "on images", "imageStore(picture, ivec2(0), uvec4(i));", "", IMAGE),
        ("uninit", "buffers that", "data[0] = data[1];", "data[0] = dispatch;", ""),
        ("uninit", "images that", "data[0] = imageLoad(picture, ivec2(0)).x;", "", IMAGE),
        (
            "bounds",
            "uniform",
            "data[0] = u;",
            "data[0] = 1;",
            "layout(binding=1) uniform U { uint u; };",
        ),
        (
            "bounds",
            "stray|alignment",
            "Far(address).far = 1;",
            "",
            "layout(buffer_reference) buffer Far { uint far; };",
        ),
        ("arithmetic", "INT_MIN", SIGNED + "data[0] = a / b;", SIGNED + "data[0] = a / 2;", ""),
        ("arithmetic", "negative", SIGNED + "data[0] = a % 3;", "data[0] = i % 3;", ""),
        (
            "arithmetic",
            "bit fields",
            SIGNED + "data[0] = bitfieldExtract(i, a, 4);",
            "data[0] = bitfieldExtract(i, 28, 4);",
            "",
        ),
        ("arithmetic", "pow", "data[0] = uint(pow(i, i));", "data[0] = uint(exp(i));", ""),
        (
            "barrier",
            "subgroup",
            "subgroupBarrier();",
            "barrier();",
            "#extension GL_KHR_shader_subgroup_basic : require",
        ),
    ],
)
def test_each_blind_spot_is_named_only_where_a_shader_has_it(
    check, subject, body, twin, declarations
):
    named = outside(compute(body, declarations=declarations), check)
    assert all(word in each for word, each in zip(subject.split("|"), named, strict=True))
    assert outside(compute(twin, declarations=declarations), check) == []


def test_an_old_storage_buffer_is_not_taken_for_a_uniform_one():
    code = compute("data[0] = data[1];", "--target-env", "vulkan1.0")
    assert (outside(code, "bounds"), outside(code, "races")) == ([], ["races on buffers"])


def test_what_the_memory_model_adds_is_named():
    declared = "#extension GL_KHR_memory_scope_semantics : require\nshared uint s;"
    for scope, named in (("Subgroup", ["atomics of a narrow scope"]), ("Workgroup", [])):
        code = compute(f"atomicAdd(s, 1, gl_Scope{scope}, 0, 0);", declarations=declared)
        assert outside(code, "races") == named
    explicit = compute("s = 1;", declarations=f"#pragma use_vulkan_memory_model\n{declared}")
    assert outside(explicit, "races") == ["availability and visibility"]


def test_what_uninit_cannot_see_of_outputs_and_loops_is_named():
    assert "outputs that are never written" in outside(shader("stage.vert"), "uninit")
    assert "copies of whole objects" not in outside(shader("stage.vert"), "uninit")
    body = "for (uint n = 0; n < i; n++) data[n] = n;"
    assert outside(compute(body, "-g0"), "uninit") == ["declarations in loops, without debug info"]
    assert outside(compute(body), "uninit") == []


def test_the_outputs_of_a_patch_are_named():
    assert outside(shader("stage.tesc"), "races") == ["races on outputs and task payloads"]
    assert outside(shader("stage.vert"), "races") == []


@pytest.mark.parametrize("generator", [TINT, NAGA])
def test_a_clamp_is_a_blind_spot_if_a_webgpu_compiler_wrote_it(generator):
    code = compute("data[min(i, 3u)] = 7 / i;")
    assert outside(code, "bounds", generator) == ["indexes that Dawn or naga has clamped"]
    assert outside(code, "arithmetic", generator) == ["operations that Dawn or naga has guarded"]
    assert outside(code, "bounds") == outside(compute("data[i] = 1;"), "bounds", generator) == []


@pytest.mark.parametrize("asking", ["--check", "--fail-on"])
@pytest.mark.parametrize("quiet", [(), ("-q",)])
def test_the_command_says_it_once(asking, quiet):
    result = run_compute(compute(BUFFER_RACE, size=64), asking, "races", *quiet)
    (said,) = result.notices
    assert said.endswith(UNSEEN)
    assert "within shared memory in the first 2 workgroups" in said
    assert "no race" not in said


def test_a_trace_says_it_everywhere():
    run_compute(compute(BUFFER_RACE, size=64), "--check", "races", "-o", "trace")
    trace = gpusonde.open("trace")
    verdict = trace.verdicts()["races"]
    assert (verdict.state, verdict.scope.endswith(UNSEEN)) == ("clean", True)
    assert UNSEEN in cli("messages", "trace", "--fail-on", "races").stderr
    for view in (trace.page().decode(), *trace._repr_mimebundle_().values()):
        assert UNSEEN in html.unescape(view).lower()


@pytest.mark.parametrize("program", [["vulkaninfo", "--summary"], "unused"])
def test_a_program_that_launches_nothing_is_not_clean(program):
    program = scene("") if program == "unused" else program
    result = observe(program, "--fail-on", "nan,bounds,assert", "-o", "trace", status=125)
    assert "submitted no launch" in result.notices[-1]
    states = {name: each.state for name, each in gpusonde.open("trace").verdicts().items()}
    assert states.items() >= {"nan": "incomplete", "bounds": "incomplete", "leak": "clean"}.items()


def test_a_process_that_only_looks_at_the_device_is_no_gap():
    line = f"vulkaninfo --summary; {' '.join(scene('c'))}"
    observe(["sh", "-c", line], "--fail-on", "nan", validate=False)


@pytest.mark.parametrize(("count", "said"), [(0, ""), (1, "1 process"), (2, "2 processes")])
def test_the_scope_counts_the_processes_that_launched_nothing(count, said):
    line = "; ".join(map(shlex.join, [scene("c"), *[scene("")] * count]))
    result = observe(["sh", "-c", line], "-q", "--fail-on", "nan", "-o", "trace")
    scope = f"not looked at: {said} that made a device and launched nothing" if count else ""
    assert gpusonde.open("trace").verdicts()["nan"].scope == scope
    assert scope in result.stderr


def test_a_capture_counts_an_earlier_device_only_if_it_is_used():
    script = f"""
    import subprocess, gpusonde, wgpu
    with gpusonde.capture(trap_nan=True):
        device = wgpu.gpu.request_adapter_sync().request_device_sync()
    for size in (0, 200 << 20, 0):
        with gpusonde.capture(trap_nan=True) as trace:
            if size:
                kept = device.create_buffer(size=size, usage="STORAGE")
            subprocess.run({scene("c")})
        print(repr(trace.verdicts()["nan"].scope))
    """
    result = execute(sys.executable, "-c", textwrap.dedent(script))
    used = "'not looked at: 1 process that used a device and launched nothing'"
    assert result.lines == ["''", used, "''"], result.stderr


def run_suite(text, *options):
    programs = {
        "works": command("compute", shader=compute(BUFFER_RACE, size=64), name="works"),
        "idles": scene(""),
    }
    Path("test_it.py").write_text(
        "import subprocess, pytest\n" + textwrap.dedent(text).format(**programs)
    )
    return execute(sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options)


@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_a_marker_for_many_tests_lets_those_with_no_gpu_work_pass(options):
    Path("conftest.py").write_text(
        "import pytest\ndef pytest_collection_modifyitems(items):\n"
        "    for item in items: item.add_marker(pytest.mark.gpusonde(fail_on='nan'))"
    )
    suite = """
    pytestmark = pytest.mark.gpusonde(fail_on="races,leak", max_memory="1G")
    def test_no_device(): pass
    def test_no_launch(): subprocess.run({idles})
    def test_work(): subprocess.run({works})
    @pytest.mark.gpusonde(fail_on="nan")
    def test_fell_back(): subprocess.run({idles})
    """
    result = run_suite(suite, *options)
    assert "1 failed, 3 passed" in result.lines[-1], result.stdout
    assert re.search(r"test_fell_back _+\n(.*\n)?gpusonde: .* submitted no launch", result.stdout)
    assert f"{UNSEEN} (tests: 1)" in result.stdout
    assert "nothing was checked for nan, races (tests: 1)" in result.stdout
    assert "nothing was checked for leak, nan, races, max_memory (tests: 1)" in result.stdout


@pytest.mark.parametrize(("second", "status"), [("c.comp", 0), ("typo", 1)])
@pytest.mark.parametrize("options", [(), ("-n", "2")])
def test_a_suites_kernel_pattern_may_be_for_another_test(second, status, options):
    Path("pytest.ini").write_text(f"[pytest]\ngpusonde_options =\n kernel=works\n kernel={second}")
    suite = f"""
    pytestmark = pytest.mark.gpusonde(fail_on="nan")
    def test_first(): subprocess.run({{works}})
    def test_second(): subprocess.run({{works}}); subprocess.run({scene("c")})
    """
    result = run_suite(suite, *options)
    assert (result.status, "2 passed" in result.lines[-1]) == (status, True), result.stdout
    assert ("--kernel typo names no kernel" in result.stdout) == bool(status)


FILTERED_SUITE = """
pytestmark = pytest.mark.gpusonde(fail_on="nan,drop")
def test_cpu_first(): pass
def test_works(): subprocess.run({works})
def test_cpu_after(): pass
def test_other(): subprocess.run(OTHER)
@pytest.mark.gpusonde(fail_on="nan")
def test_demanding(): subprocess.run(OTHER)
"""


def run_filtered_suite(lines, *options):
    Path("pytest.ini").write_text("\n ".join(["[pytest]\ngpusonde_options =", *lines]))
    return run_suite(FILTERED_SUITE.replace("OTHER", str(scene("c"))), *options)


def test_a_marker_for_many_tests_lets_those_outside_the_filter_pass():
    result = run_filtered_suite(["kernel=work*"])
    assert "1 failed, 4 passed in" in result.lines[-1], result.stdout
    assert re.search(r"test_demanding _+\n.*incomplete: no launch passes", result.stdout)
    assert "no launch passed gpusonde_options, so nothing was checked for nan" in result.stdout
    assert re.search(r"no GPU work was seen, .* \(tests: 2\)", result.stdout)
    assert "in every test" not in result.stdout


@pytest.mark.parametrize(
    ("lines", "options", "said"),
    [
        (["kernel=work*"], (), ""),
        (["kernel=work*"], ("-n", "2"), ""),
        (["kernel=typo"], (), "in every test, no launch passes --kernel typo"),
        (["kernel=typo"], ("-n", "2"), "in every test, no launch passes --kernel typo"),
        (["launch=9"], (), "in every test, no launch passes --launch 9"),
        (["kernel=work*", "kernel=typo"], (), "--kernel typo names no kernel"),
    ],
)
def test_the_session_fails_if_no_launch_passes_the_filter(lines, options, said):
    result = run_filtered_suite(lines, "-k", "not demanding", *options)
    assert (result.status, "4 passed" in result.lines[-1]) == (bool(said), True), result.stdout
    assert said in result.stdout
