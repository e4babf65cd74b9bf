"""--check uninit."""

import pytest
from checking import checked, clean, texts, written

FUNCTIONS = """void fill(out uint x) { x = 4; }
void forget(out uint x) { if (dispatch > 0) x = 4; }
uint twice(uint x) { return 2 * x; }
uint global;
shared uint s[8];
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("uint sum; for (uint n = 0; n < one; n++) sum += n; data[0] = sum;", "`sum` is stored to"),
        ("uint x; if (zero > 0) x = 1; if (x > 2) data[0] = 1;", "`x` decides a branch"),
        ("uint x; if (zero > 0) x = 1; data[x & 3] = 1;", "`x` is an index of data"),
        ("uint x; uint y = 1; if (x > 2) y = 2; data[0] = y;", "`x` is stored to"),
        ("uint x; data[0] = x > 2 ? one / 3 : zero + 1;", "`x` is stored to"),
        ("uint x; uint a[2] = {1, 2}; if (x > 3) a = uint[](3, 4); data[0] = a[0];", "`x` decides"),
        ("mat2 m; data[0] = uint((m * vec2(one)).x);", "`m` is stored to"),
        ("uvec2 v; v.x = 1; data[0] = v.y;", "`v` is stored to"),
        ("uint a[4]; a[zero] = 1; data[0] = a[one];", "`a` is stored to"),
        ("uint x; data[0] = twice(x);", "`x` is stored to"),
        ("uint x; forget(x); data[0] = x;", "is stored to"),
        ("data[0] = global;", "`global` is stored to"),
        ("s[zero] = 1; barrier(); data[0] = s[one];", "`s` is stored to"),
        ("uint x; s[zero] = x; barrier(); data[0] = s[zero];", "`x` is stored to"),
        ("atomicAdd(s[0], 1); barrier(); data[0] = s[0];", "`s` is stored to"),
    ],
)
def test_a_use_of_an_unset_value(body, expected):
    (text,) = texts(checked("uninit", body, declarations=FUNCTIONS))
    assert text.startswith("unset value from ")
    assert expected in text


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("mat2 m; m[0] = vec2(one); data[0] = uint((m * 2.0)[0].x + transpose(m)[0].x);", 3),
        ("atomicAnd(s[0], 0); barrier(); data[0] = s[0] + 2;", 2),
        ("uint w; w = w & 0xFFFF0000u | one; w = w & 0xFFFFu | zero << 16; data[0] = w;", 1),
        ("uint x; if (zero == 0) x = 3; data[0] = x;", 3),
        ("uint x; uint copy = x + 1; copy = 2; data[0] = copy;", 2),
        ("uint x; if (one == 0) x = data[1]; data[0] = zero == 0 ? 5 : x;", 5),
        ("uint x; if (one == 0) x = data[1]; data[0] = 6 + (x & zero);", 6),
        ("uvec2 v; v.x = one; data[0] = (v * 2).x;", 2),
        ("uint a[4]; a[zero] = 1; uint b[4] = a; data[0] = b[zero];", 1),
        ("uint x; fill(x); data[0] = twice(x);", 8),
        ("uint low; uint sum = uaddCarry(one, 2, low); data[0] = sum + low;", 3),
        ("s[zero] = 7; barrier(); data[0] = s[zero];", 7),
        # The padding of a tile is computed on, and never stored.
        ("s[0] = 2; uint r = s[one]; r = r == 0 ? 0 : 8 / r; data[0] = one == 0 ? r : 9;", 9),
    ],
)
def test_what_is_set_or_unused_is_clean(body, result, optimise):
    clean("uninit", body, declarations=FUNCTIONS, optimise=optimise)
    assert written()[0] == result


def test_optimised_code_has_no_variable_left():
    body = "float sum; for (uint n = 0; n < one; n++) sum += data[n];\ndata[0] = uint(sum);"
    (finding,) = checked("uninit", body, optimise=True).findings
    assert finding.startswith("test.comp:2 [0,0,0] unset value from ")


def test_a_neighbours_unset_value_is_followed_through_a_shuffle():
    declarations = "#extension GL_KHR_shader_subgroup_shuffle : require"
    body = "uint x; if (i != 1) x = 3; data[i] = subgroupShuffleXor(x, 1);"
    (finding,) = checked("uninit", body, size=4, declarations=declarations).findings
    assert finding.startswith("test.comp:1 [0,0,0] unset value from `x`")


def test_what_an_earlier_launch_left_in_shared_memory_is_unset():
    body = "if (dispatch == 0) s[0] = 1; barrier(); data[0] = s[0];"
    (line,) = checked("uninit", body, declarations=FUNCTIONS, dispatches=2).lines
    assert line.endswith("launch 2")
