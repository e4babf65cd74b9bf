"""Which sites are origins, and which only follow from one."""

import pytest
from building import compile_source
from finding import check, program, suppressing
from running import command

import gpusonde

pytestmark = pytest.mark.driver_independent
NAN = float("nan")


def bugs(program_command):
    """For each finding, the check and the line of its origin, and then of each consequence."""
    findings = gpusonde.run(program_command, check="all").findings
    return [[f"{e.check} {e.line}" for e in (each, *each.consequences)] for each in findings]


def test_later_loads_follow_from_the_launch_that_made_the_nan():
    body = """if (dispatch == 3) v[5] = v[1] + 1;
    if (dispatch == 4) v[6] = v[5] + 2;
    if (dispatch == 2) v[1] = sqrt(zero - 1);
    if (dispatch == 5) v[7] = log(zero - 1);"""
    assert bugs(program(body, dispatches=6)) == [["nan 3", "nan 1", "nan 2"], ["nan 4"]]


def test_a_nan_that_is_first_loaded_points_at_the_input():
    body = "if (dispatch == 0) v[2] = v[1] * 2;\nif (dispatch == 1) v[3] = v[2] * 2;"
    trace = gpusonde.run(program(body, values=[NAN], dispatches=2), check="all")
    (finding,) = trace.findings
    assert finding.message == "loaded v[1] = nan (set 0, binding 0)"
    assert "it is in the input: look at what the program puts in set 0, binding 0" in finding.hint
    assert [each.line for each in finding.consequences] == [2]


def test_a_load_before_the_first_nan_is_made_is_a_bug_of_its_own():
    body = "if (dispatch == 0) v[2] = v[1] * 2;\nif (dispatch == 1) v[3] = sqrt(zero - 1);"
    assert bugs(program(body, values=[NAN], dispatches=2)) == [["nan 1"], ["nan 2"]]


def test_what_is_made_of_an_overflow_follows_from_it():
    body = """if (dispatch == 0) v[1] = exp(zero + 200);
    if (dispatch == 1) v[2] = v[1] * v[9];
    if (dispatch == 2) data[3] = uint(v[2]);"""
    (chain,) = bugs(program(body, dispatches=3))
    assert chain == ["inf 1", "nan 2", "nan 3", "arithmetic 3"]


def test_the_sites_of_a_line_are_one_entry():
    body = "v[i + 1] = i == 0 ? sqrt(zero - 1) : log(zero - 1);"
    (finding,) = gpusonde.run(program(body, size=2), check="all").findings
    messages = {each.message for each in (finding, *finding.same_line)}
    assert messages == {"sqrt(-1) = nan", "log(-1) = nan"}


def test_both_sides_of_a_race_and_the_unset_value_that_it_reads_are_one_bug():
    body = "cells[i] = i;\ndata[i + 1] = cells[(i + 9) % 64];"
    (chain,) = bugs(program(body, size=64, declarations="shared uint cells[64];"))
    assert chain[0].startswith("races ")
    assert "uninit 2" in chain


def test_a_fragments_input_follows_from_its_vertex():
    vertex = """#version 460
    layout(location = 0) out float shade;
    void main() {
        gl_Position = vec4(gl_VertexIndex == 1 ? 3 : -1, gl_VertexIndex == 2 ? 3 : -1, 0, 1);
        shade = sqrt(float(gl_VertexIndex) - 1);
    }"""
    fragment = """#version 460
    layout(location = 0) in float shade;
    layout(location = 0) out vec4 colour;
    void main() { colour = vec4(shade); }"""
    stages = {"vert": compile_source("a.vert", vertex), "frag": compile_source("a.frag", fragment)}
    assert bugs(command("graphics", **stages)) == [["nan 5", "nan 4"]]


def test_only_a_value_that_can_flow_to_a_site_is_its_cause():
    body = """kept[i] = exp(zero + 200);
    v[9] = v[1] - v[2];
    if (i < 2) written[0] = i;
    data[10 + i] = unwritten[i];"""
    declarations = "shared uint written[2], unwritten[2]; shared float kept[2];"
    app = program(body, values=[float("inf")] * 2, size=2, declarations=declarations)
    assert sorted(bugs(app)) == [["inf 1"], ["nan 2"], ["races 3"], ["uninit 4"]]


def test_a_masks_nan_does_not_follow_from_an_overflow_of_the_other_sign():
    body = "if (dispatch == 0) v[8] = exp(zero + 200);\nif (dispatch == 1) v[9] = v[1] - v[2];"
    app = program(body, values=[-float("inf")] * 2, dispatches=2)
    assert bugs(app) == [["inf 1"], ["nan 2"]]


def test_a_loop_that_loads_its_own_nan_is_one_bug():
    body = "for (uint n = 0; n < 2 + data[0]; n++) { v[n + 5] = v[n + 1] * 2;\n"
    body += "v[n + 2] = sqrt(zero - 1 - n); }"
    assert bugs(program(body)) == [["nan 2", "nan 1"]]


def test_an_overflow_of_what_a_clamp_made_of_an_infinity_follows_from_that():
    body = """if (dispatch == 0) v[1] = exp(zero + 200);
    if (dispatch == 1) v[2] = min(v[1], 3.4e38);
    if (dispatch == 2) v[3] = v[2] * 2;
    if (dispatch == 3) v[4] = exp(zero + 300);"""
    assert bugs(program(body, dispatches=4)) == [["inf 1", "inf 3"], ["inf 4"]]


def test_an_undefined_operation_and_its_nan_are_one_finding_that_fails_both_checks():
    trace = gpusonde.run(program("v[1] = sqrt(zero - 1);\nv[2] = atan(zero, zero);"), check="all")
    assert [([e.message for e in each.occurrences], each.checks) for each in trace.findings] == [
        (["sqrt(-1) = nan"], ["nan", "arithmetic"]),
        (["both operands are zero: atan(0, 0)"], ["arithmetic"]),
    ]
    assert trace.verdicts("arithmetic")["arithmetic"].state == "found"


@pytest.mark.parametrize("name", ["nan", "arithmetic"])
def test_an_entry_for_either_check_suppresses_that_finding(name):
    options = suppressing(f'check = "{name}"\ncode = "*sqrt*"')
    check(program("v[1] = sqrt(zero - 1);"), *options, status=0)


def test_the_maximum_of_a_loaded_nan_follows_from_the_load_though_it_has_no_values():
    body = "float x = v[1];\nv[2] = max(x, 1);\nv[3] = min(x, 1);"
    assert bugs(program(body, values=[NAN])) == [["nan 1", "arithmetic 2", "arithmetic 3"]]
