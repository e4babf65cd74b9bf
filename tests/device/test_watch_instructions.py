"""Watches of shaders that have no source: an instruction, a decompiled line, or a kernel."""

import re

import pytest
from building import compute
from pytest_runs import configured_options
from running import cli, command, observe, run_compute
from scenes import scene

import gpusonde
from gpusonde.events.sites import shader_id
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op

pytestmark = pytest.mark.driver_independent

BODY = "float x = i + data[9]; data[i] = floatBitsToUint(sqrt(2 - x * 1.5));"


def bare():
    code = compute(BODY, "-g0", size=4)
    return code, f"shader-{shader_id(code.read_bytes())}"


def ordinal(opcode):
    return Module(bare()[0].read_bytes()).all(opcode)[-1].index


def watched(*options, **settings):
    result = run_compute(bare()[0], "--no-prefix", *options, **settings)
    return sorted(re.sub(r"_\d+", "_", line) for line in result.lines), result.notices


def test_the_places_in_a_finding_can_be_watched():
    finding = run_compute(bare()[0], "--trap-nan").stderr
    places = re.search(r"(shader-\w+#\d+): error: .*\n +(\S+) \| ", finding).groups()
    for place in (*places, places[1].replace(".glsl", "")):
        assert watched("--watch", place, "--only", "0..2")[0] == [
            "_ = 0.70710677 from Sqrt(_ = 0.5)",
            "_ = 1.4142135 from Sqrt(_ = 2)",
            "_ = nan from Sqrt(_ = -1)",
        ]


@pytest.mark.parametrize(
    ("opcode", "text"),
    [
        (Op.FMul, "_ = 1.5 from OpFMul(_ = 1, 1.5)"),
        (Op.Store, "_[1] = 1060439283"),
        (Op.AccessChain, "&_[1]"),
        (Op.Load, "_ = 1 from _"),
    ],
)
def test_an_instruction_prints_its_operands_and_result(opcode, text):
    assert watched("--watch", f"{bare()[1]}#{ordinal(opcode)}", "--only", "1") == ([text], [])


def test_a_condition_and_a_list_name_values_by_their_ids():
    multiply = Module(bare()[0].read_bytes()).all(Op.FMul)[0]
    place, x = f"{bare()[1]}#{ordinal(Op.ExtInst)}", f"_{multiply.operands[2]}"
    assert watched("--watch", f"{place}:{x}", "--when", f"result == nan && {x} > 2")[0] == ["_ = 3"]
    lines, notices = watched("--watch", place, "--when", "x > 2")
    assert (lines, "it has no x there; in scope: result, _" in notices[0]) == ([], True)
    assert cli("run", "--when", "x > 2", "true").is_refusal("--watch")


def test_a_second_condition_does_not_silently_drop_the_first():
    assert cli("run", "--watch=a:1", "--when=x > 2", "--when=y > 2", "true").is_refusal("join")
    with pytest.raises(gpusonde.Error, match="join"):
        configured_options("when = x > 2", "when = y > 2")


def test_an_unknown_name_leaves_the_rest_of_the_list():
    place = f"{bare()[1]}#{ordinal(Op.FMul)}"
    lines, notices = watched("--watch", f"{place}:_9999,result", "--only", "1")
    assert (lines, "no variable _9999 there; in scope: result" in notices[0]) == (
        ["result = 1.5"],
        True,
    )


def test_variables_and_parts_have_the_names_of_the_decompiled_text():
    code = compute(
        "vec2 pair = vec2(i, 7) * 2; data[i] = uint(pair.x + pair.y);", "--quiet", size=3
    )
    module, name = Module(code.read_bytes()), shader_id(code.read_bytes())
    scaled = f"_{module.all(Op.VectorTimesScalar)[0].operands[1]}.y"
    place = f"{name}#{module.all(Op.FAdd)[0].index}:pair,i,{scaled}"
    result = run_compute(code, "--no-prefix", "--watch", place, "--when", "pair.x > 3")
    assert result.lines == [f"pair = (4, 14), i = 2, {scaled} = 14"]


def test_a_kernel_alone_prints_what_it_stores_in_one_launch():
    code = compute("uint own = dispatch * 10; data[i] = own + i;", size=2)
    result = run_compute(code, "--watch", "test.comp", "--launch", "2", dispatches=3)
    assert sorted(result.findings) == [f"test.comp:1 [{i},0,0] data[{i}] = 1{i}" for i in (0, 1)]


def test_a_kernel_that_is_named_by_its_entry_point():
    code = compute(BODY, "-g0", "-e", "scale", "--source-entrypoint", "main")
    trace = gpusonde.run(
        command("compute", shader=code, entry="scale"), watch="scale", when="result"
    )
    assert trace.messages["kernel"].to_pylist() == ["scale"]


def test_a_name_that_comes_too_late_gives_the_id_to_use():
    result = observe(scene("c", names=1), "--watch", "third#30")
    assert re.search(
        r"got that name only after .* write shader-\w+ in its place", result.notices[0]
    )


@pytest.mark.parametrize(
    ("watch", "phrase"),
    [
        ("{}#1", "has no value there; the nearest are #"),
        ("{}#99999", "has no value there; the nearest are #"),
        ("{}.glsl:1", "the nearest lines are"),
        ("{}.glsl:20:_1", "no variable _1 there"),
        ("other", "the kernels are shader-"),
    ],
)
def test_a_place_that_is_not_there_says_what_is(watch, phrase):
    lines, notices = watched("--watch", watch.format(bare()[1]))
    assert (lines, phrase in notices[0]) == ([], True), notices


def test_without_the_decompiler_the_trap_beside_the_watch_still_works():
    options = ("--watch", f"{bare()[1]}.glsl:20", "--fail-on", "nan")
    result = run_compute(bare()[0], *options, status=1, env={"PATH": "/nowhere"})
    assert "apt install spirv-cross" in result.notices[0]
