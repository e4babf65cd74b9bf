"""--check races: what puts two accesses in order, and what does not."""

from array import array
from pathlib import Path

import pytest
from building import compute
from checking import MATRICES, SUBGROUPS, checked, clean, matrix_prelude, texts, written
from running import run_compute

SHARED = "shared uint s[256], other[64];\n#define t gl_LocalInvocationIndex\n"
FENCES = """#extension GL_KHR_memory_scope_semantics : require
#define GROUP gl_ScopeWorkgroup
#define WAIT controlBarrier(GROUP, GROUP, 0, 0)
#define RELEASE memoryBarrier(GROUP, gl_StorageSemanticsShared, gl_SemanticsRelease)
#define ACQUIRE memoryBarrier(GROUP, gl_StorageSemanticsShared, gl_SemanticsAcquire)
#define ORDER(scope, semantics) controlBarrier(GROUP, scope, gl_StorageSemanticsShared, semantics)
void release() { RELEASE; }
void wait() { WAIT; }
"""
CLEAN, FOUND, INCOMPLETE = 0, 1, 125


def with_fences(body, status, model="GLSL450"):
    pragma = "#pragma use_vulkan_memory_model\n" * (model == "Vulkan")
    settings = {"memory_model": 1} if pragma else {}
    declarations = pragma + FENCES + SHARED
    return checked("races", body, size=64, declarations=declarations, status=status, **settings)


@pytest.mark.parametrize("model", ["GLSL450", "Vulkan"])
@pytest.mark.parametrize(
    ("body", "under_glsl450", "under_vulkan"),
    [
        ("WRITE; WAIT; READ;", FOUND, FOUND),
        ("WRITE; RELEASE; WAIT; ACQUIRE; READ;", CLEAN, CLEAN),
        ("WRITE; release(); wait(); ACQUIRE; READ;", CLEAN, CLEAN),
        ("WRITE; memoryBarrierShared(); WAIT; READ;", CLEAN, FOUND),
        ("WRITE; ORDER(GROUP, gl_SemanticsRelease); READ;", CLEAN, FOUND),
        ("WRITE; ORDER(GROUP, gl_SemanticsRelease); ACQUIRE; READ;", CLEAN, CLEAN),
        ("WRITE; WAIT; memoryBarrierShared(); READ;", FOUND, FOUND),
        ("release(); WRITE; WAIT; ACQUIRE; READ;", FOUND, FOUND),
        ("WRITE; memoryBarrierBuffer(); WAIT; ACQUIRE; READ;", FOUND, FOUND),
        ("WRITE; ORDER(gl_ScopeSubgroup, gl_SemanticsAcquireRelease); READ;", FOUND, FOUND),
        ("if (t < 64 * one) { WRITE; RELEASE; } WAIT; ACQUIRE; READ;", CLEAN, CLEAN),
        # Only some accesses are released, which matters only if there is no other barrier.
        ("WRITE; RELEASE; other[t] = 1; WAIT; ACQUIRE; READ;", INCOMPLETE, INCOMPLETE),
        ("WRITE; RELEASE; other[t] = 1; WAIT; barrier(); READ;", CLEAN, CLEAN),
    ],
)
def test_a_barrier_orders_what_its_fences_cover(body, under_glsl450, under_vulkan, model):
    body = body.replace("WRITE", "s[t] = t").replace("READ", "data[t] = s[63 - t]")
    status = under_vulkan if model == "Vulkan" else under_glsl450
    assert bool(with_fences(body, status, model).lines) == (status == FOUND)


def test_the_barrier_of_a_glslang_from_before_semantics_orders_shared_memory():
    body = "s[t] = t; WAIT; data[t] = s[63 - t];"
    words = array("I", compute(body, size=64, declarations=FENCES + SHARED).read_bytes())
    words[2] = words[2] & 0xFFFF0000 | 2
    Path("old.spv").write_bytes(words.tobytes())
    run_compute(Path("old.spv").absolute(), "--fail-on", "races")


def test_a_fence_that_hands_over_is_a_gap_though_a_barrier_follows_it():
    body = """s[t] = 0; barrier(); other[t] = t; memoryBarrierShared();
    uint last = atomicAdd(s[0], 1); memoryBarrierShared();
    data[t] = other[last == 63 ? 0 : t]; barrier();"""
    assert with_fences(body, INCOMPLETE).lines == []


@pytest.mark.parametrize(
    ("expected", "beside", "status"),
    [(0, "data[0] = s[0]", CLEAN), (9, "data[0] = s[0]", FOUND), (0, "s[0] = 8", FOUND)],
)
def test_a_compare_exchange_that_fails_is_a_read(expected, beside, status):
    body = f"""if (t == 0) s[0] = 9; barrier();
    if (t == 63) {beside}; else data[t + 1] = atomicCompSwap(s[0], {expected}, t);"""
    checked("races,bounds", body, size=64, declarations=SHARED, status=status)


STORE, LOAD = "coopMatStore(m, s, own, 8, ROWS)", "coopMatLoad(m, s, own, 8, ROWS)"
# One lane on one cell, so that only one choice of an owner for each cell would hide the race.
READ, WRITE = "if (lane == 0) data[99] = s[own]", "if (lane == 0) s[own] = 0"


@pytest.mark.parametrize("barrier", ["", "subgroupBarrier()", "barrier()"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (STORE, READ),
        (READ, STORE),
        (STORE, WRITE),
        (WRITE, LOAD),
        (f"{LOAD}; {READ}", WRITE),
        (STORE, LOAD),
        (STORE, STORE),
    ],
)
def test_no_lane_owns_an_element_of_a_cooperative_matrix(first, second, barrier):
    body = f"""uint own = gl_SubgroupID * 64, lane = gl_SubgroupInvocationID; TILE m = TILE(1);
    {first}; {barrier}; {second};"""
    settings = {"declarations": matrix_prelude() + SUBGROUPS + SHARED, "size": 16, **MATRICES}
    result = checked("races", body, status=CLEAN if barrier else FOUND, **settings)
    if not barrier and first == STORE:
        assert texts(result)[0].startswith("race with a write by the subgroup of [")


def test_a_matrix_races_within_its_subgroup_after_a_subgroup_barrier():
    body = f"""uint own = gl_SubgroupID * 64, lane = gl_SubgroupInvocationID; TILE m;
    {LOAD}; subgroupBarrier(); {STORE}; {READ};"""
    settings = {"declarations": matrix_prelude() + SUBGROUPS + SHARED, "size": 16, **MATRICES}
    checked("races", body, **settings)
    clean("races", body.replace(STORE, LOAD), **settings)


BALLOT = "#extension GL_KHR_shader_subgroup_ballot : require\n"


@pytest.mark.parametrize(("x", "y"), [(12, 4), (7, 2), (3, 40), (13, 1), (1, 128)])
def test_subgroups_that_are_not_full(x, y):
    declarations = BALLOT + SHARED
    settings = {"size": f"{x}, local_size_y = {y}", "declarations": declarations}
    body = "s[t] = t + 1; subgroupBarrier(); data[t] = s[%s];"
    clean("races", body % "subgroupBroadcastFirst(t)", **settings)
    assert written()[0] == 1
    result = checked("races", body % f"t == 0 ? {x * y - 1} : t", **settings)
    assert all(each in result.findings[0] for each in ("[0,0,0]", f"[{x - 1},{y - 1},0]"))


def test_two_small_subgroups_are_not_taken_for_one():
    body = """s[t] = t; subgroupBarrier(); uint first = subgroupBroadcastFirst(t);
    if (t == 12) data[0] = s[first == 12 ? 11 : 47];"""
    checked("races", body, size="12, local_size_y = 4", declarations=BALLOT + SHARED)


def test_lanes_that_skip_a_subgroup_barrier_cause_no_false_race():
    body = """uint own = gl_SubgroupID * gl_SubgroupSize, lane = gl_SubgroupInvocationID;
    if (lane == 0) { subgroupBarrier(); s[own] = 1; }
    subgroupBarrier(); if (lane == 1) data[t] = s[own];"""
    result = checked("races", body, size=64, declarations=SUBGROUPS + SHARED, status=INCOMPLETE)
    assert result.lines == []


def test_subgroup_barriers_between_more_workgroup_barriers_than_a_stamp_counts():
    body = """uint own = gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID;
    for (uint epoch = 0; epoch < 20; epoch++) {
        for (uint n = 0; n <= one; n++) {
            s[own] = epoch; subgroupBarrier(); data[t] = s[own ^ 1]; LAST;
        }
        barrier();
    }"""
    settings = {"size": 64, "declarations": SUBGROUPS + SHARED}
    clean("races", body.replace("LAST", "subgroupBarrier()"), **settings)
    assert set(written()[:64]) == {19}
    checked("races", body.replace("LAST", "if (epoch != 17) subgroupBarrier()"), **settings)
