"""A NaN or an infinity is a finding where it is used, and otherwise a note."""

import numpy as np
import pytest
from building import compute
from checking import optimised
from running import command, observe
from trapping import BOTH, BUFFER, instrumented, kernel, reports

import gpusonde

FUNCTIONS = """
shared float tile;
float kept;
float pick(float a, float b, bool first) { return first ? a : b; }
void set(out float to, float from) { to = from; }
"""
# The values come from the buffer, so that no compiler can fold them.
# Each line loads its own, so that an optimiser cannot merge the lines' operations either.
OWN = "float zero = v[0], one = v[1], big = v[2];"
VALUES = "float mask = v[3]; bool on = v[4] > 0;"


def with_notes(program, *options, status):
    """Returns the result, and the line, sentence and count of each note."""
    result = observe(program, *options, "-o", "trace", "--force", status=status)
    notes = gpusonde.open("trace").notes
    return result, sorted((each.line, each.message, each.count) for each in notes)


def run(lines, on, optimise=False, size=1, values=(), declarations=BUFFER + FUNCTIONS):
    """Each of `lines` is a block, from line 2. Returns the lines that have findings and notes."""
    body = "".join(
        f"\n{{ {OWN} {each} }}".replace("OUT", f"v[{n}]") for n, each in enumerate(lines, 32)
    )
    code = kernel(VALUES + body, "KHR_shader_subgroup_arithmetic", declarations, size)
    np.float32([0, 1, 1e30, -np.inf, on, *values]).tofile("input")
    program = command("compute", shader=optimised(code) if optimise else code, **{"in": "input"})
    result, notes = with_notes(program, "--trap-nan", "--trap-inf", "--no-prefix", status=0)
    found = {each.line for own in gpusonde.open("trace").findings for each in own.occurrences}
    return result, found, notes


def numbers(lines):
    return set(range(2, len(lines) + 2))


# Each uses its NaN only if `on`.
NANS = [
    "OUT = mix(1.0, sqrt(-one), on);",
    "float x = sqrt(-one); if (on) OUT = x;",
    "float x = sqrt(-one); if (!on) x = 1; OUT = x;",
    "vec2 p = sqrt(vec2(one, -one)); OUT = p[int(on)];",
    "OUT = pick(sqrt(-one), 1, on);",
    "float x; set(x, sqrt(-one)); OUT = on ? x : 1;",
    "kept = sqrt(-one); if (!on) kept = 1; OUT = kept;",
    "float a[2] = {1, sqrt(-one)}; OUT = a[int(on)];",
    "float x = sqrt(-one), y = max(x, 0); OUT = mix(1.0, y, on);",
    "float x = sqrt(-one); if (on) OUT = x > 0 ? 1 : 2;",
    "float x = sqrt(-one); if (!on && isnan(x)) x = 0; OUT = x;",
    "float x = sqrt(-one); int k = int(x); if (on) OUT = k;",
    "float x = sqrt(-one), sum = 0; for (int n = 0; n < v[4]; n++) sum += x; OUT = sum;",
]
# With `on`, the infinity is stored, becomes a NaN, or takes the place of a sum.
INFINITIES = [
    "float e = exp(one * 200); OUT = on ? e : 1 / (1 + e);",
    "float e = exp(one * 200); e += 1; OUT = pick(e, 1 / e, on);",
    "float t = one / zero; OUT = on ? max(t, 2) : min(t, 2);",
    "float t = one / zero; OUT = on ? t * 2 : float(t > 2);",
    "float t = -one / zero; OUT = on ? exp(-t) : exp(t);",
    "float squares = big * big; OUT = on ? one / squares : 1;",
    "float squares = big * big; OUT = on ? inversesqrt(squares + 1) : 1;",
    "float t = one / zero; OUT = on ? max(t * v[6], 1) : 1;",
    "float t = one / zero; if (on) OUT = int(t);",
]
HALVES = ["float16_t h = float16_t(big); OUT = on ? h : min(h, 9.0hf);"]


@pytest.mark.parametrize("lines", [NANS, INFINITIES, HALVES], ids=["nan", "inf", "half"])
def test_a_bad_value_is_a_finding_only_if_it_is_used(lines):
    _, found, notes = run(lines, on=1)
    assert (found, {line for line, *_ in notes}) == (numbers(lines), {1})
    _, found, notes = run(lines, on=0)
    assert (found, {line for line, *_ in notes}) == (set(), {1, *numbers(lines)})


def test_so_it_is_in_optimised_code():
    lines = NANS + INFINITIES
    assert run(lines, on=1, optimise=True)[1] == numbers(lines)
    assert run(lines, on=0, optimise=True)[1] == set()


def test_masks_are_notes_and_a_nan_that_is_made_of_them_is_a_finding():
    lines = [
        "OUT = mask;",
        "OUT = -1.0 / 0.0;",
        "OUT = exp(mask);",
        "if (on) OUT = mask - mask * one;",
    ]
    _, found, notes = run(lines, on=0)
    assert found == set()
    assert notes == [
        (1, "an infinity was loaded from v[3], as from a mask", 1),
        (3, "an infinity was stored to v[33], as to a mask", 1),
    ]
    assert run(lines, on=1)[0].lines == ["-inf - -inf = nan"]


def test_discarded_nans_neither_take_the_place_of_the_origin_nor_share_its_blame():
    lines = [
        "float x = sqrt(-one * 2); if (on) OUT = x;",
        "kept = mix(0.0, sqrt(-one * 3), on);",
        "kept += sqrt(-one * 4);",
        "kept += mix(0.0, sqrt(-one * 5), on);",
        "float never_read = sqrt(-one * 6); OUT = kept;",
        "float x = sqrt(-one * 7); if (on) OUT = x;",
    ]
    result, found, notes = run(lines, on=0)
    assert (result.lines, found) == (["sqrt(-4) = nan"], {4})
    note = "a NaN was made, and nothing uses it"
    assert notes[1:] == [(line, note, 1) for line in (2, 3, 5, 6, 7)]


def test_a_callees_nan_and_one_that_is_cast_there_and_back_are_reported_once():
    lines = [
        "OUT = root(-one) + (on ? 0.0 / 0.0 : 1);",
        "OUT = uintBitsToFloat(floatBitsToUint(v[5]));",
    ]
    declarations = f"{BUFFER}\n#line 9\nfloat root(float x) {{ return sqrt(x); }}"
    assert run(lines, on=0, values=[np.nan], declarations=declarations)[1] == {3, 9}


def test_a_discarded_nan_does_not_excuse_a_constant_one():
    lines = ["float x = sqrt(-one); if (on) OUT = x;", "OUT = 0.0 / 0.0;"]
    assert run(lines, on=0)[0].lines == ["stored v[33] = nan"]


@pytest.mark.parametrize(
    ("used", "lines"), [(-1, ["sqrt(-1) = nan"]), (np.nan, ["loaded s.used = nan"]), (1, [])]
)
def test_each_member_of_a_struct_is_judged_and_named(used, lines):
    declarations = """struct Scene { float used; float never_used; vec2 pairs[2]; };
        layout(binding = 0, std430) buffer Data { Scene s; float result; };"""
    code = kernel("Scene c = s; result = sqrt(c.used) + c.pairs[1].x;", "", declarations)
    np.float32([used, np.nan, 0, 0, 0, np.nan]).tofile("input")
    program = command("compute", shader=code, **{"in": "input"})
    result, notes = with_notes(program, *BOTH, "--no-prefix", status=len(lines))
    assert result.lines == lines
    assert [count for _, count in result.sites] == [1] * len(lines)
    assert [text for _, text, _ in notes] == [
        f"a NaN was loaded from s.{each}, and nothing uses it"
        for each in ("never_used", "pairs[1]")
    ]


def test_a_subgroup_is_an_origin_only_if_no_operand_was_bad():
    own = "v[5 + gl_LocalInvocationIndex]"
    lines = [
        f"OUT = subgroupAdd({own} * zero);",
        f"OUT = subgroupMul(vec2({own}, 1)).x;",
        f"OUT = subgroupInclusiveAdd({own});",
        "OUT = subgroupAdd(big * 3e8);",
    ]
    result, found, _ = run(lines, on=0, size=4, values=[1, -np.inf, 1, 1])
    assert found == {2, 5}
    assert set(result.lines) == {"-inf * 0 = nan", "subgroupAdd(3e+38) = inf"}


@pytest.mark.parametrize(("last", "status", "count"), [(7, 0, 2), (8, 1, 1)])
def test_a_read_that_robust_access_allows_and_a_select_discards_is_a_note(last, status, count):
    code = compute(f"atomicAdd(data[0], uint(mix(1.0, float(data[i]), i <= {last})));", size=10)
    program = command("compute", shader=code, bytes=32, robust=1)
    _, notes = with_notes(program, "--fail-on", "bounds", status=status)
    text = "data[...] was read out of bounds under robust access, and nothing uses the value"
    assert notes == [(1, text, count)]


CALLEES = f"""{BUFFER}{FUNCTIONS}
float positive(float x) {{ x *= 2; if (x > 0) return 1; return 0; }}
float shade(float x) {{ return clamp(normalize(vec3(x)).y, 0, 1); }}
vec2 light(float x) {{ float s = shade(x); return vec2(s + positive(x)); }}
float guard(float x, bool on) {{ float s = shade(x); return on ? s : 0; }}
float keep(float x) {{ kept = positive(x); return 1; }}
float give(float x, out float to) {{ to = positive(x); return 1; }}
float publish(float x) {{ v[31] = shade(x); return 1; }}
"""


def found_with_callees(lines, on):
    """All calls of a function share its sinks, so each line has an invocation to itself."""
    own = [f"if (gl_LocalInvocationIndex == {n}) {{ {each} }}" for n, each in enumerate(lines)]
    return run(own, on, size=len(own), declarations=CALLEES)[1]


def test_a_nan_that_a_function_hides_is_used_only_if_the_functions_result_is():
    lines = [
        "float s = shade(sqrt(-one)); OUT = on ? s : 0;",
        "float s = positive(sqrt(-one)); if (on) OUT = s;",
        "vec2 s = light(sqrt(-one)); OUT = mix(0.0, s.y * 2, on);",
        "OUT = guard(sqrt(-one), on);",
        "float x = sqrt(-one), s = shade(x); if (on) OUT = x > 0 ? 1 : 0; if (zero > 0) OUT = s;",
    ]
    assert found_with_callees(lines, on=1) == numbers(lines)
    assert found_with_callees(lines, on=0) == set()


def test_a_function_that_has_an_effect_uses_its_nan_though_its_result_is_discarded():
    lines = [
        "float s = keep(sqrt(-one)); OUT = kept + (on ? s : 0);",
        "float to, s = give(sqrt(-one), to); OUT = to + (on ? s : 0);",
        "float s = publish(sqrt(-one)); OUT = on ? s : 0;",
        "float x = sqrt(-one); OUT = x > 0 ? 1 : 0; float s = shade(x); if (on) OUT = s;",
    ]
    assert found_with_callees(lines, on=0) == numbers(lines)


@pytest.mark.parametrize("passing", ["subgroupAdd(x)", "subgroupShuffle(x, 1)", "tile"])
def test_a_nan_from_an_invocation_that_a_filter_leaves_out_is_found_where_it_is_stored(passing):
    body = f"""uint i = gl_LocalInvocationIndex; float x = sqrt(v[i]); if (i == 1) tile = x;
        barrier(); v[8 + i] = {passing}; v[12 + i] = subgroupAdd(v[4 + i]);"""
    extensions = "KHR_shader_subgroup_arithmetic KHR_shader_subgroup_shuffle"
    code = kernel(body, extensions, BUFFER + FUNCTIONS, size=4)
    masks = [0, -np.inf, 0, 0]
    assert reports(code, [1, -1, 1, 1, *masks], *BOTH, "--only", "0") == ["stored v[8] = nan"]
    assert reports(code, [1, 1, 1, 1, *masks], *BOTH, "--only", "0", status=0) == []


@pytest.mark.driver_independent
def test_a_store_from_shared_memory_that_begins_as_zeros_is_tested_too():
    body = "if (gl_LocalInvocationIndex == 1) zeroed = v[0]; barrier(); v[1] = zeroed;"
    code = kernel(body, "EXT_null_initializer", BUFFER + "shared float zeroed = {};", size=2)
    assert [each.split()[0] for each in instrumented(code)[1]] == ["loaded", "stored"]
