"""Each check names the parts of a shader that it does not look at."""

import pytest
from building import compute, shader
from instrumenting import instrument

from gpusonde.events.memory_uses import Medium
from gpusonde.events.site_kinds import CHECK_KINDS
from gpusonde.passes.inspection import Inspection

IMAGE = "layout(binding = 1, r32ui) uniform uimage2D picture;"


def outside(code, check):
    asked = Inspection(traps=(CHECK_KINDS[check],))
    made, _ = instrument(code.read_bytes(), asked)
    return [subject for _, subject in made.out_of_scope]


@pytest.mark.parametrize(
    ("check", "subject", "body", "twin", "declarations"),
    [
        ("races", "fence", "barrier(); data[i] = 1;", "barrier(); s = data[0];", "shared uint s;"),
        ("uninit", "that is reused", "data[0] = data[1];", "data[0] = dispatch;", ""),
        (
            "uninit",
            "some loads|that is reused",
            "uint copy[40] = many; data[0] = copy[i];",
            "data[0] = dispatch;",
            "layout(binding = 1) buffer Many { uint many[40]; };",
        ),
        ("uninit", "images that", "data[0] = imageLoad(picture, ivec2(0)).x;", "", IMAGE),
        (
            "bounds",
            "stray",
            "Far(address).far = 1;",
            "",
            "layout(buffer_reference) buffer Far { uint far; };",
        ),
        (
            "arithmetic",
            "nearly singular",
            "data[0] = uint(inverse(mat2(i))[0].x);",
            "data[0] = uint(determinant(mat2(i)));",
            "",
        ),
        (
            "arithmetic",
            "max of a NaN",
            "s = max(float(i), 1);",
            "data[0] = uint(max(float(i), 1));",
            "shared float s;",
        ),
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
    made, _ = instrument(code, Inspection(traps=(CHECK_KINDS["races"],)))
    assert outside(code, "bounds") == []
    assert {each.medium for each in made.memory.uses} == {Medium.STORAGE_BUFFER}


def test_what_hazards_cannot_see_of_a_draw_is_named():
    assert outside(shader("stage.vert"), "hazards") == ["vertex and index buffers"]
    assert outside(compute("data[0] = 1;"), "hazards") == []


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
