"""--check races."""

import re

import pytest
from building import compute
from checking import MATRICES, SUBGROUPS, checked, clean, matrix_prelude, texts, written
from device_needs import has_long_atomics
from running import cli, command

SHARED = "shared uint s[64];\n#define t gl_LocalInvocationIndex\n"
MODEL = "#pragma use_vulkan_memory_model\n#extension GL_KHR_memory_scope_semantics : require\n"


def raced(body, *options, declarations="", **settings):
    return checked("races", body, *options, size=64, declarations=declarations + SHARED, **settings)


def is_clean(body, *options, declarations="", **settings):
    return clean("races", body, *options, size=64, declarations=declarations + SHARED, **settings)


@pytest.mark.parametrize(("writer", "reader"), [(3, 60), (60, 3), (3, 4)])
def test_both_lines_and_both_invocations_are_named_whichever_ran_first(writer, reader):
    result = raced(f"\nif (t == {writer}) s[one] = 5;\nif (t == {reader}) data[0] = s[one];")
    write, read = f"test.comp:2 [{writer},0,0]", f"test.comp:3 [{reader},0,0]"
    assert result.findings in (
        [f"{read} race with a write by [{writer},0,0] at test.comp:2: read s[1]"],
        [f"{write} race with a read by [{reader},0,0] at test.comp:3: wrote s[1]"],
    )


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "s[0] = t; barrier(); data[0] = s[0];",
        "s[t] = t; barrier(); data[t] = s[63 - t]; s[t] = 0; barrier(); data[t] += s[t ^ 1];",
        "s[t] = t; memoryBarrierShared(); data[t] = s[t ^ 1];",
        "if (t == 0) s[0] = 0; atomicAdd(s[0], 1);",
        "s[t] = 0; barrier(); atomicAdd(s[0], 1); data[t] = s[0];",
        # Of all who read it, one writes it.
        "s[t] = 0; barrier(); data[t] = s[0]; if (t == 63) s[0] = 1; barrier(); data[t] += s[0];",
        "s[t] = 0; barrier(); data[t] = s[0]; if (t == 0) s[0] = 1; barrier(); data[t] += s[0];",
    ],
)
def test_races(body, optimise):
    found = texts(raced(body, optimise=optimise))
    assert found
    assert all(each.startswith("race with") for each in found)


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    ("body", "first"),
    [
        ("s[t] = t; barrier(); data[t] = s[63 - t];", 63),
        ("s[t] = t + 1; s[t] += 2; data[t] = s[t];", 3),
        ("s[t] = 0; barrier(); atomicAdd(s[0], 1); barrier(); data[t] = s[0];", 64),
        ("s[t] = 7; barrier(); data[t] = s[0] + s[1];", 14),
        # More barriers than a stamp can count.
        (
            "for (uint n = 0; n < 20000; n++) { s[(t + n) % 64] = n; barrier(); } data[t] = s[t];",
            19999,
        ),
    ],
)
def test_what_is_no_race_keeps_its_result(body, first, optimise):
    is_clean(body, optimise=optimise)
    assert written()[0] == first


def test_writes_of_one_value_are_only_remarked_on():
    result = is_clean("\ns[0] = 4; barrier(); data[t] = s[0];")
    assert any("test.comp:2" in each and "same value" in each for each in result.notices)


def test_components_of_a_vector_are_apart():
    body = "v[t / 4][t % 4] = t; barrier(); data[t] = v[t / 4].w;"
    is_clean(body, declarations="shared uvec4 v[16];\n")
    raced(body.replace("barrier();", ""), declarations="shared uvec4 v[16];\n")


def test_a_subgroup_barrier_orders_only_its_own_subgroup():
    own = "uint own = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID; s[own] = t;"
    is_clean(f"{own} subgroupBarrier(); data[t] = s[own ^ 1];", declarations=SUBGROUPS)
    raced(f"{own} data[t] = s[own ^ 1]; subgroupBarrier();", declarations=SUBGROUPS)
    far = f"{own} subgroupBarrier(); data[t] = s[own ^ gl_SubgroupSize];"
    declarations = SUBGROUPS + "shared uint s[256];\n#define t gl_LocalInvocationIndex\n"
    checked("races", far, size=128, declarations=declarations)


def test_a_barrier_for_buffers_does_not_order_shared_memory():
    barrier = (
        "controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, %s, gl_SemanticsAcquireRelease);"
    )
    body = f"s[t] = t; {barrier} data[t] = s[t ^ 1];".replace("%s", "STORAGE")
    settings = {"declarations": MODEL, "memory_model": 1}
    is_clean(body.replace("STORAGE", "gl_StorageSemanticsShared"), **settings)
    raced(body.replace("STORAGE", "gl_StorageSemanticsBuffer"), **settings)


def test_a_cooperative_matrix_reads_all_its_elements():
    body = """s[t] = t; barrier(); TILE m; coopMatLoad(m, s, 0, 8, ROWS);
    if (gl_SubgroupID == 0) coopMatStore(m, data, 0, 8, ROWS);"""
    settings = {"declarations": matrix_prelude() + SUBGROUPS, **MATRICES}
    is_clean(body, **settings)
    assert list(written()[:64]) == list(range(64))
    raced(body.replace("barrier();", ""), **settings)


def test_a_clean_verdict_names_the_sample_and_group_chooses_another():
    body = "if (gl_WorkGroupID.x == 5 && dispatch == 1) s[0] = t; barrier(); data[i] = s[0];"
    result = is_clean(body, x=9, dispatches=2)
    assert any("in 12 of 18 workgroups" in each for each in result.notices)
    found = raced(body, "--group", "5", x=9, dispatches=2)
    assert re.match(r"test.comp:1 \[3[2-8]\d,0,0\]", found.lines[0])
    raced(body, x=6, dispatches=2)


def test_shadows_are_used_again_and_start_empty():
    body = "s[(t + dispatch) % 64] = t; barrier(); data[i] = s[t];"
    is_clean(body, "--group", "0..199", x=200, dispatches=5, submits=2)
    # The stamps of a later epoch, if they stayed, would hide those of the second launch.
    late = "if (dispatch == 1) s[0] = t; barrier(); s[t] = t; barrier(); data[t] = s[t ^ 1];"
    assert "launch 2" in raced(late, dispatches=2).lines[0]


def test_a_fence_and_an_atomic_that_hand_memory_over_are_a_gap():
    body = """if (t == 0) s[63] = 0; barrier(); if (t < 63) s[t] = t; memoryBarrierShared();
    if (atomicAdd(s[63], 1) == 63) { memoryBarrierShared(); data[0] = s[3] + s[40]; }"""
    result = raced(body, status=125)
    assert result.lines == []
    assert "a memory barrier and an atomic" in result.notices[-1]


def test_a_subgroup_barrier_that_some_lanes_skip_is_a_gap():
    body = """if (gl_SubgroupInvocationID == 0) subgroupBarrier();
    s[t] = t; barrier(); data[t] = s[t ^ 1];"""
    result = raced(body, declarations=SUBGROUPS, status=125)
    assert any("only part of a subgroup" in each for each in result.notices)


def test_a_race_is_found_or_is_a_gap_where_the_driver_cuts_loops_short():
    body = """uint a[16]; for (uint n = 0; n < 16; n++) a[n] = n;
    for (uint n = 0; n < 10000; n++) { rows[t] = a; if (n == 9000) data[t] = rows[63 - t][0]; }"""
    declarations = SHARED + "shared uint rows[64][16];"
    code = compute(body, size=64, declarations=declarations)
    result = cli("run", "--fail-on", "races", "--", *command("compute", shader=code))
    expected = {1: "two invocations raced", 125: "ended the loops of 64 invocations early"}
    assert expected[result.status] in result.stderr


@pytest.mark.parametrize("option", ["--group=50", "--only=5000"])
def test_a_filter_that_keeps_no_invocation_is_a_gap(option):
    result = raced("s[0] = t; barrier(); data[0] = s[0];", option, x=10, status=125)
    assert f"no invocation of a checked shader passes {option.replace('=', ' ')}" in result.stderr


def test_a_shader_that_has_all_the_shared_memory_of_the_least_device():
    declarations = "shared float all[4096 * 2];"
    body = "all[i] = i; barrier(); data[i] = uint(all[63 - i]);"
    clean("races,uninit,barrier", body, size=64, declarations=declarations)
    assert written()[0] == 63


def test_atomics_that_order_memory_are_a_gap():
    body = """s[t] = t; barrier(); data[t] = atomicAdd(
        s[0], 1, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease);"""
    result = raced(body, declarations=MODEL, memory_model=1, status=125)
    assert "atomics that acquire or release" in result.notices[-1]


def test_a_device_without_long_atomics_says_that_buffers_are_not_looked_at():
    result = is_clean("s[t] = t; data[t] = s[t];")
    assert ("the device has no 64-bit atomics" in result.stderr) != has_long_atomics()
