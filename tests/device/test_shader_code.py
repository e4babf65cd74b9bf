"""Modules in traces, as files, instructions and GLSL, and the code beside a finding."""

import json
import re
import shutil
import struct
from pathlib import Path

import pytest
from building import compile_source, compute, shader
from running import cli, command, execute, require_valid, run_compute

import gpusonde
from gpusonde.events.sites import shader_id
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.source.decompiling import decompile

pytestmark = pytest.mark.driver_independent

ROOT_OF_NEGATIVE = "float secret = data[1]; data[0] = floatBitsToUint(sqrt(secret - 1));"


def bare(body=ROOT_OF_NEGATIVE, **choices):
    return compute(body, "-g0", **choices)


def without_tools():
    return {"PATH": "/nowhere"}


def test_a_trace_keeps_each_module_once_and_counts_its_launches():
    code = bare()
    run_compute(code, "-o", "trace", dispatches=3, submits=2)
    name = shader_id(code.read_bytes())
    assert [each.name for each in Path("trace/shaders").iterdir()] == [f"{name}.spv"]
    assert cli("shaders", "trace").lines[1] == f"  used by shader-{name}: 6 launches"
    for given in (name, f"shader-{name}#12", f"shader-{name}.glsl"):
        assert cli("shaders", "trace", "--shader", given, "--spv", "a.spv", "--force").stdout == ""
        assert Path("a.spv").read_bytes() == code.read_bytes()
    assert gpusonde.open("trace").module(name) == code.read_bytes()
    assert cli("shaders", "trace", "--spv", "a.spv").is_refusal("a.spv exists")


def test_specialisation_constants_have_their_types():
    declarations = """layout(constant_id = 0) const int count = 1;
    layout(constant_id = 1) const float scale = 1;
    layout(constant_id = 2) const bool flag = false;"""
    code = compute("data[0] = flag ? count : int(scale);", declarations=declarations)
    Path("values").write_bytes(struct.pack("<ifII", -5, 0.5, 1, 9))
    run_compute(code, "-o", "trace", constants="values")
    constants = cli("shaders", "trace").lines[1].partition("; constants ")[2]
    assert constants == "0 (count) = -5, 1 (scale) = 0.5, 2 (flag) = true"


def test_one_of_several_must_be_chosen_and_a_kernel_chooses():
    first, second = (
        compile_source("first.comp", "#version 450\nvoid main() {\nint x = 1; }"),
        bare(),
    )
    run_compute(second, "-o", "trace", first_shader=first)
    assert cli("shaders", "trace", "--decompile").is_refusal("choose one shader", "(compute)")
    assert "int x = 1;" in cli("shaders", "trace", "--kernel", "first*", "--decompile").stdout
    assert (
        "sqrt("
        in cli(
            "shaders",
            "trace",
            "--shader",
            f"shader-{shader_id(second.read_bytes())}",
            "--decompile",
        ).stdout
    )


@pytest.mark.parametrize("debug", ["-g0", "-g", "-gVS"])
def test_the_disassembly_has_the_ordinals_of_sites(debug):
    run_compute(compute(ROOT_OF_NEGATIVE + '// a "quote\\.', debug), "--trap-nan", "-o", "trace")
    journal = map(json.loads, Path("trace/journal.jsonl").read_text().splitlines())
    sites = [each["site"] for each in journal if "site" in each]
    (ordinal,) = [site["instruction"] for site in sites if "sqrt" in site["format"]]
    listing = cli("shaders", "trace", "--disassemble").stdout
    assert re.search(rf"(?m)^ *#{ordinal} +%\d+ = OpExtInst %\d+ %\d+ Sqrt", listing)


def test_the_decompiled_text_compiles_as_it_is_shown():
    run_compute(bare(), "-o", "trace")
    shown = cli("shaders", "trace", "--decompile")
    assert re.fullmatch(r"/\* +1 \*/ #version 4\d0", shown.lines[0])
    require_valid(compile_source("again.comp", shown.stdout).read_bytes())
    name = shader_id(bare().read_bytes())
    assert gpusonde.open("trace").decompile(name) == shown.stdout


@pytest.mark.parametrize(
    ("debug", "is_optimised"), [("-g0", False), ("-g", False), ("-gVS", False), ("-g0", True)]
)
def test_each_operation_is_on_the_line_that_has_its_operator(debug, is_optimised):
    body = """float x = data[i];
    for (uint n = 0; n < data[1]; n = n * 3 + 1) { if (x > 2) x = x / 7; else x = x - n; }
    data[i] = uint(x);"""
    code = compute(body, debug)
    if is_optimised:
        assert execute("spirv-opt", "-O", code, "-o", "o.spv").status == 0
        code = Path("o.spv")
    module = Module(code.read_bytes())
    text = decompile(module)
    signs = {Op.FDiv: " / 7.0", Op.FSub: " - ", Op.IMul: " * 3u", Op.ULessThan: " < "}
    signs |= {Op.FOrdGreaterThan: " > 2.0", Op.ConvertFToU: "uint("}
    found = [(each, sign) for opcode, sign in signs.items() for each in module.all(opcode)]
    assert len(found) >= 5
    for each, sign in found:
        assert sign in text.lines[text.line_of(each.index)]
    last_store = module.all(Op.Store)[-1]
    assert re.search(r"\[\w+\] = ", text.lines[text.line_of(last_store.index)])


def test_each_entry_point_is_decompiled():
    parts = [shader("stage.vert", "-g0"), shader("stage.frag", "-g0")]
    assert execute("spirv-link", "--target-env", "vulkan1.2", *parts, "-o", "both.spv").status == 0
    lines = decompile(Module(Path("both.spv").read_bytes())).lines.values()
    assert sum(line.startswith("#version") for line in lines) == 2
    assert sum("gl_FragCoord" in line or "gl_Position =" in line for line in lines) >= 2


def shows_the_root(text):
    place = re.search(r"decompiled, shader-\w+\.glsl:(\d+):\n", text)
    return place and re.search(rf"(?m)^    > +{place[1]} +float _\d+ = sqrt\(_\d+\);$", text)


def test_a_finding_shows_its_code_in_every_view():
    said = run_compute(bare(), "--trap-nan", "-o", "trace").stderr
    assert re.search(r"\n    shader-\w+\.glsl:\d+ \| float _\d+ = sqrt\(_\d+\);\n", said)
    assert shows_the_root(cli("messages", "trace", "--summary").stdout)
    assert cli("report", "trace", "-o", "page.html").status == 0
    assert re.search(r'class="here"><i>\d+</i> *float _\d+ = sqrt', Path("page.html").read_text())


def test_a_finding_with_source_is_not_decompiled():
    result = run_compute(compute(ROOT_OF_NEGATIVE), "--trap-nan", env=without_tools())
    assert ".glsl:" not in result.stderr and "spirv-cross" not in result.stderr


def test_without_the_tools_only_the_code_is_missing():
    result = run_compute(bare(), "--fail-on", "nan", "-o", "trace", status=1, env=without_tools())
    assert "error: sqrt(-1) = nan" in result.stderr
    assert sum("apt install spirv-cross" in each for each in result.notices) == 1
    summary = cli("messages", "trace", "--summary", env=without_tools())
    assert (summary.status, "sqrt({1})" in summary.stdout) == (0, True)
    assert cli("report", "trace", "-o", "page.html", env=without_tools()).status == 0
    assert "apt install spirv-cross" in Path("page.html").read_text()
    for option, package in (("--decompile", "spirv-cross"), ("--disassemble", "spirv-tools")):
        assert cli("shaders", "trace", option, env=without_tools()).is_refusal(f"install {package}")
    assert cli("shaders", "trace", "--spv", "a.spv", env=without_tools()).status == 0


def test_no_shaders_leaves_no_code_in_the_trace_or_its_page():
    code = compute(ROOT_OF_NEGATIVE)
    run_compute(code, "--trap-nan", "-o", "trace")
    assert b"secret" in Path("trace/journal.jsonl").read_bytes()
    live = run_compute(code, "--trap-nan", "-o", "trace", "--force", "--no-shaders")
    assert "secret" in live.stderr
    gpusonde.run(command("compute", shader=code), "other", trap_nan=True, no_shaders=True)
    assert cli("report", "trace", "-o", "page.html").status == 0
    files = [each for each in Path().rglob("*") if each.is_file()]
    assert not [each for each in files if each.suffix == ".spv" or b"secret" in each.read_bytes()]
    assert cli("shaders", "trace", "--decompile").is_refusal("saved with --no-shaders")
    assert cli("messages", "trace", "--fail-on", "nan").status == 1


def test_a_module_that_was_changed_or_lost_is_damage():
    run_compute(bare(), "-o", "trace")
    (path,) = Path("trace/shaders").iterdir()
    path.write_bytes(path.read_bytes()[:-4])
    assert cli("shaders", "trace", "--decompile").is_refusal("damaged", "has changed")
    shutil.rmtree("trace/shaders")
    assert cli("shaders", "trace", "--spv", "a.spv").is_refusal("damaged", "cannot be read")
    assert cli("shaders", "trace").status == 0
