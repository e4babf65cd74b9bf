"""A reduction may choose with an `if` on what it has read from a lane that is not there."""

import pytest
from building import compute
from checking import optimised
from running import command

import gpusonde

DECLARATIONS = """#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
struct Best { uint value; uvec2 place; };
uint kept;
uint larger(uint a, uint b) { if (a > b) return a; return b; }
uint sign_of(uint a) { if (a > 9999) return 1; else return 2; }
Best best_of(uint a) { if (a > 9999) return Best(1, uvec2(1)); return Best(2, uvec2(2)); }
uint rank(uint a, uint b) { if (b > 9999) return 1; if (a > 9999) return 2 * b; return b; }
uint twice(uint a) { return 2 * a; }
void keep(uint a) { kept = a; }
void publish(uint a) { data[0] = a; }"""
# Each chooses `x` by `y`. Some take nothing else from `y`, so only the condition can mark `x`.
CHOICES = [
    "uint m[2] = {x, x}; for (int r = 0; r < 2; r++) if (y > m[r]) m[r] = 7; x = m[1];",
    "Best a = Best(x, uvec2(i)), b = Best(7, uvec2(8)); if (y > a.value) a = b; x = a.place.y;",
    "x = larger(x, y);",
    "x = sign_of(y);",
    "x = rank(y, x);",
    "x = best_of(y).place.x;",
    "if (y > x) x = twice(x);",
    "kept = x; if (y > x) kept = 7; x = kept;",
    "if (y > x) for (uint n = 0; n <= dispatch; n++) x += 3;",
]
FIRST_LANE = "if (subgroupElect()) data[i] += x;"


def run(choices, store, optimise=False):
    """Each reduction has a line, from line 2."""
    steps = "for (uint d = gl_SubgroupSize / 2; d > 0; d /= 2)"
    body = "".join(
        f"\n{{ uint x = i; {steps} {{ uint y = subgroupShuffleDown(x, d); {each} }} {store} }}"
        for each in choices
    )
    code = compute(body, size=128, declarations=DECLARATIONS)
    program = command("compute", shader=optimised(code) if optimise else code, bytes=512)
    return gpusonde.run(program, check="subgroups")


def scope_of_clean(result):
    verdict = result.verdicts("subgroups")["subgroups"]
    assert verdict.state == "clean", verdict.findings + verdict.gaps
    return verdict.scope


@pytest.mark.parametrize("optimise", [False, True])
def test_what_is_chosen_counts_only_where_it_is_stored(optimise):
    assert "absent lane" not in scope_of_clean(run(CHOICES, FIRST_LANE, optimise))
    found = run(CHOICES, "data[i] += x;", optimise).findings
    assert {each.line for each in found} == set(range(2, len(CHOICES) + 2))


@pytest.mark.parametrize("choice", ["if (y > x) data[0] = 1;", "if (y > x) publish(1);"])
def test_a_branch_with_an_effect_outside_is_a_use(choice):
    assert run([choice], "").findings


@pytest.mark.parametrize(
    ("choice", "named"),
    [
        ("kept = x; if (y > x) keep(y); x = kept;", "branch"),
        ("uint m[2] = {x, x}; if (y > x) m[i & 1] = y; x = m[0];", "branch"),
        ("data[i] = subgroupBallot(y != x).x & 1;", "ballot"),
    ],
)
def test_what_is_not_followed_is_named(choice, named):
    assert named in scope_of_clean(run([choice], FIRST_LANE))
