"""--replace: another shader runs in place of the program's, or the run says why not."""

import re
import sys
from pathlib import Path

import pytest
from building import PROGRAMS, SHADERS, TESTS, compile_source, compute, shader
from replacing import DOUBLES, HEAD, ORIGINAL, REPLACED, option, words
from running import GPUSONDE, cli, command, execute, faults, observe, run_compute

import gpusonde
from gpusonde.events.sites import shader_id
from gpusonde.request.replacement import load_replacement
from gpusonde.spirv.ir.module import Module

pytestmark = [pytest.mark.driver_independent, pytest.mark.newer_vulkan]

PRINTS = DOUBLES.replace("2 * i;", '2 * i; debugPrintfEXT("i=%u", i);')
PRINTED = [f"new.comp:5 [{i},0,0] i={i}" for i in range(4)]
SUPPLIES = [
    {},
    {"supply": "inline", "with": "library"},
    {"supply": "object", "with": "object"},
    {"supply": "identifier_first", "with": "identifier"},
]


@pytest.fixture(scope="module")
def code():
    return compute("data[i] = i + 1;", size=4)


def id_of(path):
    return shader_id(Path(path).read_bytes())


def decompiled(program, *choice, env=None):
    observe(program, "-o", "first", env=env, validate=False)
    result = cli("shaders", "first", *choice, "--decompile")
    assert result.status == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("settings", SUPPLIES)
@pytest.mark.parametrize(
    ("text", "lines"), [(DOUBLES, []), (PRINTS, PRINTED)], ids=["fix", "print"]
)
def test_each_way_of_supplying_a_shader(code, settings, text, lines):
    env = faults() if "identifier" in settings.values() else None
    result = run_compute(code, option(id_of(code), text), "--sort", out="out", env=env, **settings)
    assert (result.lines, words()) == (lines, REPLACED)
    (notice,) = result.notices
    assert re.fullmatch(rf"new.comp \(shader \w+\) runs in place of shader {id_of(code)}", notice)


@pytest.mark.parametrize(
    "name", ["shader-{id}", "shader-{id}#7", "shader-{id}.glsl:7", "test.comp", "mine"]
)
def test_each_name_of_a_shader(code, name):
    run_compute(code, option(name.format(id=id_of(code)), DOUBLES), out="out", name="mine")
    assert words() == REPLACED


@pytest.mark.parametrize("settings", SUPPLIES[:3])
@pytest.mark.parametrize(
    ("options", "fault", "lines"),
    [
        (["--no-messages"], "", []),
        (["--kernel=other", "--allow-incomplete"], "", []),
        (["--kernel=test.comp"], "", PRINTED),
        ([], "no-address", []),
    ],
)
def test_it_is_replaced_whether_or_not_it_may_print(code, settings, options, fault, lines):
    env = faults(fault) if fault else None
    replace = option("test.comp", PRINTS)
    result = run_compute(code, replace, "--sort", *options, out="out", env=env, **settings)
    assert (result.lines, words()) == (lines, REPLACED)


def test_a_pipeline_that_kernel_chooses_late_prints_from_the_replacement(code):
    settings = {"supply": "inline", "with": "library", "name": "late", "out": "out"}
    result = run_compute(code, option("test.comp", PRINTS), "--kernel=late", "--sort", **settings)
    assert (result.lines, words()) == (PRINTED, REPLACED)


def test_a_driver_that_refuses_the_instrumented_shader_gets_the_plain_replacement(code):
    env = faults("refuse-instrumented")
    result = run_compute(code, option("test.comp", PRINTS), out="out", env=env)
    assert (result.lines, words()) == ([], REPLACED)
    assert "refused an instrumented shader" in result.stderr


def test_watches_and_traps_see_the_replacement(code):
    text = DOUBLES.replace("2 * i;", "floatBitsToUint(float(i) / float(data[9]));")
    options = ["--watch=new.comp:4:i", "--trap-nan", "--only=0"]
    result = run_compute(code, option("test.comp", text), *options)
    assert result.findings == ["new.comp:4 [0,0,0] i = 0", "new.comp:5 [0,0,0] 0 / 0 = nan"]


@pytest.mark.parametrize("place", ["shader-{}.glsl:12", "shader-{}#50", "{}#50"])
def test_a_place_in_the_original_is_not_taken_for_one_in_the_replacement(place):
    original = compute("data[i] = i + 1;", "-g0", size=4)
    name = id_of(original)
    result = run_compute(original, option(name, DOUBLES), "--watch", place.format(name))
    assert result.findings == []
    assert "that place is in the shader that it replaces" in result.stderr


def test_the_id_of_the_original_watches_what_the_replacement_stores(code):
    result = run_compute(code, option(id_of(code), DOUBLES), "--watch", id_of(code), "--only=3")
    assert result.findings == ["new.comp:5 [3,0,0] data[3] = 6"]


def test_a_module_is_taken_as_it_is(code):
    new = compute('data[i] = 2 * i; debugPrintfEXT("here");', size=4)
    result = run_compute(code, f"--replace={id_of(code)}={new}", "--no-prefix", out="out")
    assert (result.lines, words()) == (["here"] * 4, REPLACED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(code, encoding):
    text = PRINTS.replace("Data {", "Data /* größe */ {")
    Path("a=b c.glsl").write_text(f"// mine\n{text}", encoding, newline="\r\n")
    result = run_compute(code, "--replace", "test.comp=a=b c.glsl", "--only=1")
    assert result.lines == ["a=b c.glsl:6 [1,0,0] i=1"]


def test_includes_are_found_beside_the_file(code):
    Path("src").mkdir()
    Path("src/factor.h").write_text("#define FACTOR 2\n")
    include = '#extension GL_GOOGLE_include_directive : require\n#include "factor.h"\nlayout(l'
    text = DOUBLES.replace("layout(l", include).replace("2 * i", "FACTOR * i")
    run_compute(code, option("test.comp", text, "src/new.comp"), out="out")
    assert words() == REPLACED


def test_the_decompiled_text_runs_with_a_printf_added():
    # SPIRV-Cross alone copies such an array in a way that GLSL forbids.
    declarations = """layout(constant_id = 0) const int N = 2;
        void fill(inout uint a[N], uint i) { a[1] = i + 1; }"""
    body = "uint b[2][N]; fill(b[1], i); data[i] = b[1][1];"
    code = compute(body, "-g0", size=4, declarations=declarations)
    text = decompiled(command("compute", shader=code))
    text = text.replace("= gl_GlobalInvocationID.x;", "= gl_GlobalInvocationID.x; PRINT;", 1)
    number = re.search(r"/\* *(\d+) \*/.*PRINT", text)[1]
    replace = option(id_of(code), text.replace("PRINT", 'debugPrintfEXT("here")'))
    result = run_compute(code, replace, "--only=2", out="out")
    assert (result.lines, words()) == ([f"new.comp:{number} [2,0,0] here"], ORIGINAL)


def test_a_workgroup_size_that_no_pipeline_sets_keeps_its_default():
    code = compile_source("a.comp", DOUBLES.replace("x = 4", "x = 4, local_size_x_id = 7"))
    run_compute(code, option("a.comp", decompiled(command("compute", shader=code))), out="out")
    assert words() == REPLACED
    without = option("a.comp", DOUBLES.replace("x = 4", "x_id = 7"))
    assert "size is 1 (constant 7) x 1 x 1" in run_compute(code, without, status=125).notices[0]


def test_the_originals_rounding_and_version_are_kept(code):
    text = execute("spirv-dis", code).stdout
    text = text.replace("OpCapability Shader", "OpCapability Shader\nOpCapability RoundingModeRTE")
    text = text.replace(
        "LocalSize 4 1 1", "LocalSize 4 1 1\nOpExecutionMode %main RoundingModeRTE 32"
    )
    Path("rounding.spvasm").write_text(text)
    execute("spirv-as", "--target-env", "spv1.5", "rounding.spvasm", "-o", "rounding.spv")
    run_compute("rounding.spv", option("test.comp", DOUBLES), "-o", "trace")
    cli("shaders", "trace", "--shader", "new.comp", "--spv", "new.spv")
    made = execute("spirv-dis", "new.spv").stdout
    assert "RoundingModeRTE 32" in made
    assert "Version: 1.5" in made


def test_the_trace_and_the_page_say_what_was_replaced(code):
    (notice,) = run_compute(code, option("test.comp", PRINTS), "-o", "trace").notices
    Path("new.comp").unlink()
    listing = cli("shaders", "trace", "--shader", "new.comp").stdout
    assert notice in listing
    assert "used by test.comp: 1 launch" in listing
    assert '     5  data[i] = 2 * i; debugPrintfEXT("i=%u", i);' in listing
    cli("shaders", "trace", "--shader", "new.comp", "--spv", "kept.spv")
    assert f"(shader {id_of('kept.spv')})" in notice
    cli("report", "trace", "-o", "page.html")
    assert f"Replaced:</strong> {notice}" in Path("page.html").read_text()


def test_a_cache_never_holds_a_replacement(code):
    result = run_compute(code, option("test.comp", DOUBLES), cache="cache", env=faults("spy"))
    assert re.findall("spy: pipeline (.*)", result.stderr) == ["instrumented=0 cached=0"]


def test_a_saved_binary_is_the_original_and_cannot_be_replaced(code):
    settings = {"supply": "object", "with": "object", "binary": "saved", "out": "out"}
    run_compute(code, option("test.comp", DOUBLES), **settings)
    assert words() == REPLACED
    again = run_compute(code, option("test.comp", DOUBLES), status=125, **settings)
    assert words() == ORIGINAL
    assert "--replace cannot reach a shader" in again.stderr


def test_a_pipeline_whose_binary_may_be_saved_is_refused(code):
    settings = {"capture": 1, "with": "pipeline_binary", "out": "out", "env": faults()}
    result = run_compute(code, option("test.comp", DOUBLES), status=125, **settings)
    assert "may save the pipeline's binary" in result.notices[0]
    assert words() == ORIGINAL


def misfit(declaration, value):
    return f"{HEAD}{declaration}\nvoid main() {{ data[0] = uint({value}); }}\n"


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (misfit("layout(binding = 1) buffer B { uint b; };", "b"), "it uses set 0, binding 1,"),
        (
            misfit("layout(binding = 0) uniform B { uint b; };", "b"),
            "binding 0 is a uniform buffer, and the original's is a storage buffer",
        ),
        (
            misfit("layout(binding = 0) buffer B { uint b; } c[3];", "c[2].b"),
            "has 3 descriptors, and the original's has 1",
        ),
        (
            misfit("layout(push_constant) uniform P { uint p[5]; };", "p[4]"),
            "push constants are bytes 0 to 19, and the original's are 0 to 15",
        ),
        (
            misfit("layout(constant_id = 3) const float c = 1;", "c"),
            "constant 3 is float32, and the original's is int32",
        ),
        (DOUBLES.replace("x = 4", "x = 8"), "size is 8 x 1 x 1, and the original's is 4 x 1 x 1"),
        (misfit("", "sqrt(double(data[1]))"), "it needs Float64, which the program has not"),
    ],
    ids=["binding", "type", "count", "push", "constant", "workgroup", "capability"],
)
def test_a_misfit_is_refused_before_the_driver_sees_it(text, phrase):
    declarations = "layout(constant_id = 3) const uint one = 1;"
    code = compute("data[i] = i + one + dispatch;", size=4, declarations=declarations)
    settings = {"out": "out", "features": "none", "env": faults("spy")}
    result = run_compute(code, option("test.comp", text), status=125, **settings)
    assert phrase in result.notices[0]
    assert (words(), result.stderr.count("spy: module")) == (ORIGINAL, 1)


def test_what_the_device_has_enabled_or_the_shader_leaves_unused_fits(code):
    unused = "layout(binding = 5) uniform U { uint u; };"
    extension = "460\n#extension GL_KHR_shader_subgroup_vote : require"
    text = misfit(unused, "subgroupAll(true) ? 7 : 0").replace("460", extension)
    run_compute(code, option("test.comp", text), out="out")
    assert words()[0] == 7


def test_another_stage_or_entry_point_is_named(code):
    fragment = shader("stage.frag")
    result = run_compute(code, f"--replace=test.comp={fragment}", status=125)
    assert f"stage is fragment, and that of shader {id_of(code)} is compute" in result.notices[0]
    other = compile_source("a.comp", DOUBLES, "-e", "other", "--source-entrypoint", "main")
    result = run_compute(code, f"--replace=test.comp={other}", status=125)
    assert "entry point is 'other', and the program asks for 'main'" in result.notices[0]
    run_compute(other, option("other", PRINTS.replace("2 * i", "9")), entry="other", out="out")
    assert words() == (9,) * 4


def test_an_invalid_module_is_refused(code):
    Path("bad.spvasm").write_text(execute("spirv-dis", code).stdout.replace("OpIAdd", "OpFAdd"))
    execute("spirv-as", "--target-env", "spv1.5", "bad.spvasm", "-o", "bad.spv")
    result = run_compute(code, "--replace=test.comp=bad.spv", status=125)
    assert "spirv-val failed" in result.notices[0]


def test_an_error_that_only_the_originals_stage_shows_is_reported(code):
    result = run_compute(code, option("test.comp", RED, "a.glsl"), status=125)
    assert "is refused" in result.notices[0]
    assert "a.glsl:2: " in result.notices[0]


def test_a_name_that_matches_nothing_is_an_error_unless_the_program_fails(code):
    result = run_compute(code, option("blur", DOUBLES), "-q", status=125)
    assert "no shader has that name; these were used: test.comp" in result.notices[0]
    failing = observe(["sh", "-c", "exit 3"], option("blur", DOUBLES), status=3)
    assert "replaced nothing" in failing.notices[0]


def test_a_name_that_comes_too_late_gives_the_id(code):
    settings = {"supply": "inline", "with": "library", "name": "late"}
    result = run_compute(code, option("late", DOUBLES), status=125, **settings)
    assert result.notices[0].endswith(f"give the shader's id instead: {id_of(code)}")


def test_two_files_cannot_take_one_shader(code):
    options = option("test.comp", DOUBLES), option(id_of(code), PRINTS, "other.comp")
    assert "an earlier --replace" in run_compute(code, *options, status=125).stderr


@pytest.mark.parametrize(
    ("file", "contents", "phrase"),
    [
        ("absent.comp", None, "No such file"),
        ("empty.comp", b"", "it is empty"),
        ("a.comp", DOUBLES.replace("2 * i", "2 * j").encode(), "a.comp:5: 'j' : undeclared"),
        ("a.glsl", DOUBLES.replace("2 * i", "2 * j").encode(), "a.glsl:5: 'j' : undeclared"),
        ("a.spv", DOUBLES.encode(), "it is text"),
        ("cut.spv", b"\x03\x02\x23\x07\0\0", "cut short"),
        ("a.wgsl", b"fn main() {}", "compiles only GLSL"),
    ],
    ids=lambda each: each if isinstance(each, str) and "." in each[-5:] else "",
)
def test_a_bad_file_stops_the_run_before_the_program_starts(file, contents, phrase):
    if contents is not None:
        Path(file).write_bytes(contents)
    assert cli("run", f"--replace=blur={file}", "--", "touch", "started").is_refusal(phrase)
    assert not Path("started").exists()


def test_without_glslang_it_says_what_to_install():
    result = execute(GPUSONDE, "run", option("a", DOUBLES), "--", "true", env={"PATH": "/nowhere"})
    assert result.is_refusal("install glslang")


def graphics(supply="module", **stages):
    files = {"vert": shader("stage.vert"), "frag": shader("stage.frag")} | stages
    return command("graphics", out="out", supply=supply, **{"with": supply}, **files)


RED = "#version 460\nlayout(location = 0) out vec4 c;\nvoid main() { c = vec4(1, 0, 0, 1); }\n"


@pytest.mark.parametrize(
    ("supply", "name"),
    [("module", "stage.vert+stage.frag"), ("library", "stage.frag"), ("object", "stage.frag")],
)
def test_one_stage_of_a_graphics_kernel(supply, name):
    text = RED.replace("1); }", '1); debugPrintfEXT("red"); }')
    result = observe(graphics(supply), option(name, text, "red.frag"), "--no-prefix")
    assert {line.split()[0] for line in result.lines} == {"vertex", "red"}
    # After a validation error `observe` runs the program alone, which would write the image too.
    observe(graphics(supply), option(name, RED, "red.frag"), validate=False)
    assert Path("out").read_bytes()[:4] == b"\xff\0\0\xff"


def test_a_stage_that_cannot_print_is_still_replaced():
    # A triangle with no area.
    text = (SHADERS / "stage.vert").read_text().replace("3 : -1", "-1 : -1")
    result = observe(graphics(), option("stage.vert", text, "new.vert"), env=faults("no-stores"))
    assert result.lines == []
    assert "vertex shaders cannot print" in result.stderr


def test_a_stage_writes_memory_only_where_the_device_lets_it():
    block = "layout(binding = 0) readonly buffer B { float b; };\nvoid"
    text = RED.replace("void", block).replace("(1,", "(b,")
    original = Module(compile_source("a.frag", text).read_bytes())
    Path("a.frag").write_text(text.replace("readonly ", "").replace("{ c =", "{ b = 1; c ="))
    replacement, entry = load_replacement("a", "a.frag"), original.entry_points[0]
    with pytest.raises(gpusonde.Error, match="it needs fragmentStoresAndAtomics"):
        replacement.fitted(original, entry, [])
    assert replacement.fitted(original, entry, ["fragmentStoresAndAtomics"]).plain


@pytest.mark.parametrize(
    ("text", "file", "phrase"),
    [
        (RED.replace("vec4", "ivec4"), "a.frag", "location 0 is int32x4, and the original's is fl"),
        (RED.replace("= 0", "= 1"), "a.frag", "output at location 0 is absent"),
        (
            RED.replace("void", "layout(location = 2) in vec2 uv;\nvoid").replace("0, 0", "uv"),
            "a.frag",
            "input at location 2 is float32x2, and the original's is absent",
        ),
        (RED, "a.glsl", "the name is that of several stages"),
    ],
    ids=["type", "output", "input", "stage"],
)
def test_inputs_and_outputs_must_fit(text, file, phrase):
    result = observe(graphics(), option("stage.vert+stage.frag", text, file), status=125)
    assert phrase in result.notices[0]


def test_a_deferred_ray_pipeline():
    names = ("rgen", "rmiss", "rcall", "rint", "rahit", "rchit")
    stages = {name: shader(f"stage.{name}") for name in names}
    program = command("rays", address=1, deferred=1, **{"with": "rays"}, **stages)
    text = (SHADERS / "stage.rmiss").read_text().replace('"miss', '"replaced')
    result = observe(program, option("stage.rmiss", text, "new.rmiss"), "--no-prefix")
    said = {line.split()[0] for line in result.lines}
    assert said & {"miss", "replaced", "callable"} == {"replaced", "callable"}
    wider = option("stage.rmiss", text.replace("uint payload", "uvec4 payload"), "new.rmiss")
    assert "incoming ray payload is uint32x4" in observe(program, wider, status=125).stderr


def test_a_module_with_several_entry_points():
    for name, text in (("doubles", DOUBLES), ("nines", DOUBLES.replace("2 * i", "9"))):
        flags = ("-g0", "-e", name, "--source-entrypoint", "main")
        Path(f"{name}.spv").write_bytes(compile_source("a.comp", text, *flags).read_bytes())
    linked = execute(
        "spirv-link", "--target-env", "spv1.5", "doubles.spv", "nines.spv", "-o", "two"
    )
    assert linked.status == 0, linked.stderr
    text = decompiled(command("compute", shader="two", entry="nines")).replace("9u", "7u")
    run_compute("two", option(id_of("two"), text), entry="nines", out="out")
    assert words() == (7,) * 4
    one = run_compute("two", option(id_of("two"), DOUBLES), entry="nines", status=125)
    assert "the original has the entry points doubles, nines" in one.notices[0]
    run_compute("two", option(f"{id_of('two')}:nines", DOUBLES), entry="nines", out="out")
    assert words() == REPLACED


def test_wgpu_gives_the_same_result_from_its_decompiled_shader():
    program, env = [sys.executable, PROGRAMS / "wgpu_sum.py"], {"WGPU_BACKEND_TYPE": "Vulkan"}
    observe(program, "-o", "kernels", env=env, validate=False)
    (kernel,) = set(gpusonde.open("kernels").launches["kernel"].to_pylist())
    replace = option(kernel, decompiled(program, "--shader", kernel, env=env))
    result = observe(program, replace, env=env, validate=False)
    assert result.stdout == execute(*program, env=env).stdout != ""


def test_the_round_trip_script_counts_each_step(code):
    # SPIRV-Cross leaves the locations out of GLSL this old.
    old = RED.replace("460", "400\n#extension GL_ARB_separate_shader_objects : enable")
    Path("old.spv").write_bytes(compile_source("a.frag", old).read_bytes())
    Path("good.spv").write_bytes(code.read_bytes())
    Path("cut.spv").write_bytes(code.read_bytes()[:-8])
    result = execute(sys.executable, TESTS.parent / "scripts" / "check_round_trip.py", ".")
    assert "fit: 2 of 3 survive (66.7%)" in result.lines


def test_the_api(code):
    Path("new.comp").write_text(PRINTS)
    Path("elsewhere").mkdir()
    program = command("compute", shader=code)
    for replace in ({"test.comp": Path("new.comp")}, "test.comp=new.comp"):
        trace = gpusonde.run(program, replace=replace, cwd="elsewhere", only=3)
        assert trace.messages["text"].to_pylist() == ["i=3"]
    with pytest.warns(RuntimeWarning, match="replaced nothing"):
        gpusonde.run(program, replace=["blur=new.comp"])
    with pytest.raises(gpusonde.Error, match="is not NAME=FILE"):
        gpusonde.run(program, replace="new.comp")


SUITE = """
import subprocess

def test_without_the_shader(gpusonde, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

def test_with_it(gpusonde):
    subprocess.run({program})
    print("messages:", len(gpusonde.messages))
"""


@pytest.mark.parametrize(
    ("name", "text", "status", "phrases"),
    [
        ("test.comp", PRINTS, 0, ["messages: 4", "2 passed"]),
        ("test.comp", DOUBLES.replace("x = 4", "x = 8"), 1, ["is refused", "1 failed, 1 passed"]),
        ("blur", PRINTS, 1, ["replaced nothing", "2 passed"]),
    ],
    ids=["fits", "misfit", "unmatched"],
)
def test_pytest(code, name, text, status, phrases):
    Path("new.comp").write_text(text)
    Path("pytest.ini").write_text(f"[pytest]\ngpusonde_options =\n  replace = {name}=new.comp\n")
    Path("suite").mkdir()
    Path("suite/test_it.py").write_text(SUITE.format(program=command("compute", shader=code)))
    result = execute(sys.executable, "-m", "pytest", "-s", cwd="suite")
    assert result.status == status, result.stdout
    assert all(phrase in result.stdout for phrase in phrases), result.stdout


@pytest.mark.parametrize(("name", "status"), [("test.comp", 0), ("blur", 1)])
def test_under_xdist_a_name_must_match_in_some_worker(code, name, status):
    Path("new.comp").write_text(DOUBLES)
    Path("pytest.ini").write_text(f"[pytest]\ngpusonde_options =\n  replace = {name}=new.comp\n")
    Path("test_it.py").write_text(SUITE.format(program=command("compute", shader=code)))
    result = execute(sys.executable, "-m", "pytest", "-n", "2")
    assert (result.status, result.stdout.count("replaced nothing")) == (status, status)
    assert "2 passed" in result.stdout
