"""--check barrier."""

import pytest
from checking import checked, clean, texts, written

SHARED = "shared uint s[64];"


def test_an_early_return_names_the_barrier_and_one_that_missed_it():
    body = "if (i >= 100) return;\nbarrier();\ndata[i] = 1;"
    assert checked("barrier", body, size=64, x=2).findings == [
        "test.comp:2 [99,0,0] invocation [100,0,0] of this workgroup did not reach this barrier"
    ]


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "if (i < 32) { s[i] = i; barrier(); } data[i] = s[0];",
        "if (i >= 32) { s[i] = i; barrier(); } data[i] = s[0];",
        "if (i == 5) return; s[i] = i; barrier(); data[i] = s[0];",
        "if (i < 32) { s[i] = 1; barrier(); data[i] = s[3]; } else { barrier(); data[i] = 2; }",
        "for (uint n = i; n < 70; n += 64) { s[i] = n; barrier(); } data[i] = s[0];",
        "for (uint n = 63 - i; n < 70; n += 64) { s[i] = n; barrier(); } data[i] = s[0];",
    ],
)
def test_ways_to_miss_a_barrier(body, optimise):
    settings = {"size": 64, "declarations": SHARED, "optimise": optimise}
    result = checked("barrier", body, dispatches=20, **settings)
    assert texts(result)
    assert all("did not reach this barrier" in each for each in texts(result))
    assert "incomplete" not in result.stderr


def test_a_function_with_a_barrier_that_two_branches_call():
    settings = {"size": 64, "declarations": SHARED + "void sync() { barrier(); }"}
    checked("barrier", "s[i] = i; if (i < 32) sync(); else sync(); data[i] = s[0];", **settings)
    clean("barrier", "s[i] = i; sync(); data[i] = s[0]; sync();", **settings)


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "if (gl_WorkGroupID.x == 1) return; s[i % 64] = 3; barrier(); data[i] = s[5];",
        "s[i % 64] = 3; barrier(); if (i > 7) return; data[i] = s[5];",
        "for (uint n = 0; n < one + 2; n++) { barrier(); if (i % 2 == 0) data[i]++; barrier(); }",
    ],
)
def test_barriers_that_all_reach(body, optimise):
    clean("barrier", body, size=64, x=3, declarations=SHARED, optimise=optimise)
    assert written()[0] == 3


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "for (uint n = 0; n <= one; n++) if (n == WHEN) barrier();",
        "for (uint n = 0; n <= one; n++) if (n == WHEN) sync();",
        "for (uint n = 0; n <= one; n++) if (n == WHEN) for (uint m = 0; m < one; m++) barrier();",
        "for (uint n = 0; n <= one; n++) for (uint m = 0; m <= one; m++)"
        " if (n == WHEN && m != WHEN) barrier();",
        "sync_in_turn(WHEN);",
        "if (WHEN == 0) sync_in_turn(0); else sync_in_turn(zero);",
    ],
)
def test_all_must_reach_a_barrier_in_one_turn_and_through_one_call(body, optimise):
    declarations = """void sync() { barrier(); }
    void sync_in_turn(uint turn) { for (uint n = 0; n < dispatch + 2; n++) if (n == turn) sync(); }
    """
    settings = {"size": 64, "declarations": declarations, "optimise": optimise}
    body += "data[i] = 1;"
    result = checked("barrier", body.replace("WHEN", "i / 32"), **settings)
    assert "did not reach this barrier" in texts(result)[0]
    clean("barrier", body.replace("WHEN", "one"), **settings)


@pytest.mark.parametrize("optimise", [False, True])
def test_loops_without_a_barrier_may_differ_in_their_turns(optimise):
    body = """for (uint n = 0; n <= one; n++) {
        for (uint m = 0; m < i; m++) { if (data[i] > 40) break; data[i]++; }
        barrier();
    }"""
    clean("barrier,loops", body, size=64, optimise=optimise)
    assert list(written()[[3, 63]]) == [6, 41]
