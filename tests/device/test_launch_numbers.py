"""No report is lost for lack of a launch's number, and no label at a command buffer's end."""

import pytest
from running import execute, faults, observe
from scenes import rows, scene, scene_shader, traced_scene

import gpusonde

PRINTS_A_NAN = """float zero = float(place - place * uint(place > 0));
if (gl_VertexIndex == 0) debugPrintfEXT("%u %f", place, abs(zero / zero));"""


@pytest.mark.parametrize(
    ("steps", "launch"), [("(a)", 1), ("[a]", 1), ("<sae)", 1), ("(b)(b)s(a)e", 3), ("(ba)", 2)]
)
@pytest.mark.parametrize("options", [(), ("--launch", "1.."), ("--digest",)])
def test_a_pipeline_that_is_made_inside_a_render_pass_has_its_number(steps, launch, options):
    shaders = {"a": scene_shader("a.vert", PRINTS_A_NAN), "b": scene_shader("b.vert", "return;")}
    program = scene(steps, lazy=1, **shaders)
    observe(program, "--fail-on", "nan", "-o", "trace", *options, status=1)
    assert sorted(rows(gpusonde.open("trace").messages, "text", "launch")) == [
        ("0 / 0 = nan", launch),
        (f"{launch} nan", launch),
    ]


@pytest.mark.parametrize("options", [(), ("--launch", "2")])
def test_a_report_with_no_number_is_kept(options):
    program = scene("c(a)", a=scene_shader("a.vert", PRINTS_A_NAN))
    env = faults("lose-ordinals")
    result = observe(program, "--fail-on", "nan", "--no-prefix", *options, env=env, status=1)
    assert sorted(result.lines) == ["0 / 0 = nan", "2 nan", "c 1"]


def test_a_command_buffer_outside_the_filter_keeps_no_report_with_no_number():
    result = observe(scene("c/c"), "--launch", "2", "--no-prefix", env=faults("lose-ordinals"))
    assert result.lines == ["c 2"]


@pytest.mark.parametrize(
    ("steps", "labels"),
    [
        ("Ac/c.c", "AA-"),
        ("A/c/./c", "A-"),
        ("ABc/cCc.c.c.c", "BBCBA-"),
        ("A/.Bc/c/sce.c", "BBB-"),
        ("A/(a)/.(a)", "A-"),
    ],
)
def test_a_label_goes_on_in_the_next_command_buffer(steps, labels):
    if execute(*scene(steps)).status:
        pytest.skip("the driver itself crashes on these labels, as lavapipe 22.3 does")
    _, trace = traced_scene(steps, "--dispatch-ids", submits=2)
    for table in (trace.launches, trace.messages):
        assert "".join(each or "-" for each in table["label"].to_pylist()) == labels * 2
