"""One invocation claims for its peers in the subgroup, and every count stays exact.

On lavapipe each invocation claims for itself, so peers need SwiftShader or a GPU.
"""

import re
from collections import Counter
from pathlib import Path

import pytest
from building import compile_source, compute
from running import command, observe, run_compute

# No subgroup of these is full, and their invocations reach three sites, of three sizes, unevenly.
SIZE, GROUPS = 13, 40
MIXED = """if (i % 5 != 0) debugPrintfEXT("a %u", i);
if (i % 3 == 1) debugPrintfEXT("b %u %v4u", i, uvec4(i)); else
debugPrintfEXT("c %u %v4u %v4u", i, uvec4(i), uvec4(i));"""
INVOCATIONS = range(SIZE * GROUPS)
SENT = {
    1: [f"a {i}" for i in INVOCATIONS if i % 5],
    2: [f"b {i} {i}, {i}, {i}, {i}" for i in INVOCATIONS if i % 3 == 1],
    3: [f"c {i}" + f" {i}, {i}, {i}, {i}" * 2 for i in INVOCATIONS if i % 3 != 1],
}


def counts(result, what):
    found = re.findall(rf"test.comp:(\d+): ([\d,]+) (?:more )?messages? {what}", result.stderr)
    return Counter({int(line): int(count.replace(",", "")) for line, count in found})


def delivered(result):
    assert len(set(result.lines)) == len(result.lines)
    assert set(result.lines) <= {text for texts in SENT.values() for text in texts}
    return Counter(" abc".index(each[0]) for each in result.lines)


@pytest.mark.parametrize("limit", [None, 21])
def test_a_ring_with_room_for_part_of_a_subgroup_is_filled_and_the_rest_is_counted(limit):
    options = ["--no-prefix", "--ring-size", "1K", *([f"--limit={limit}"] if limit else [])]
    result = run_compute(compute(MIXED, size=SIZE), *options, x=GROUPS)
    kept = delivered(result) + counts(result, "dropped")
    assert kept == {line: limit or len(texts) for line, texts in SENT.items()}
    assert kept + counts(result, "past") == {line: len(texts) for line, texts in SENT.items()}
    # A record of the largest size is all that may not have fitted.
    assert sum(slots * count for slots, count in delivered(result).items()) > 32 - 3


def test_records_that_no_whole_subgroup_has_room_for_still_arrive():
    code = compute(f'debugPrintfEXT("{"%v4u " * 15}"{", uvec4(i)" * 15});', size=64)
    result = run_compute(code, "--no-prefix", "--ring-size", "1K")
    assert len(result.lines) >= 2
    assert len(result.lines) + counts(result, "dropped")[1] == 64


def test_lanes_whose_findings_are_at_different_sites_are_each_counted_at_their_own():
    body = """float x = uintBitsToFloat(data[0]); if (i % 4 == 1) data[1] = floatBitsToUint(x / x);
    if (i % 3 != 0) data[2] = floatBitsToUint(sqrt(x - 1 - i));
    if (i % 7 == 3) data[3] = floatBitsToUint(inversesqrt(x - 2 - i));"""
    result = run_compute(compute(body, size=SIZE), "--trap-nan", x=GROUPS)
    fires = (lambda i: i % 4 == 1, lambda i: i % 3 != 0, lambda i: i % 7 == 3)
    expected = {f"test.comp:{n}": sum(map(test, INVOCATIONS)) for n, test in enumerate(fires, 1)}
    assert dict(result.sites) == expected
    shown = re.findall(r"test.comp:(\d) \[(\d+),", result.stdout)
    assert Counter(line for line, _ in set(shown)) == dict.fromkeys("123", 5)
    assert all(fires[int(line) - 1](int(i)) for line, i in shown)


@pytest.mark.needs("has_addresses_before_vulkan_1_2")
@pytest.mark.parametrize("minor", [0, 1])
def test_an_old_module_stays_valid_for_the_vulkan_that_its_program_asked_for(minor):
    code = compute('debugPrintfEXT("%u", i);', "-g", "--target-env", "vulkan1.0", size=SIZE)
    result = run_compute(code, "--no-prefix", api=minor)
    assert sorted(map(int, result.lines)) == [*range(SIZE)]


# Its edges cut through quads, and the first invocation of many is then a helper.
_SLIVER = """#version 460
void main() {
    vec2 corners[] = {vec2(-0.9, 0.93), vec2(0.8, -0.95), vec2(0.9, -0.6)};
    gl_Position = vec4(corners[gl_VertexIndex], 0, 1);
}"""
_PIXELS = """#version 460
#extension GL_EXT_debug_printf : require
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) out vec4 colour;
void main() {{
    ivec2 at = ivec2(gl_FragCoord.xy);
    if (at.x % 4 == 0) {ending};
    colour = vec4(sqrt(-gl_FragCoord.x), 0, dFdx(gl_FragCoord.x), 1);
    debugPrintfEXT("%d %d", at.x, at.y);
}}"""


@pytest.mark.parametrize("ending", ["discard", "demote"])
def test_helper_invocations_neither_report_nor_lose_the_reports_of_others(ending):
    stages = {
        "vert": compile_source("a.vert", _SLIVER),
        "frag": compile_source("a.frag", _PIXELS.format(ending=ending)),
    }
    result = observe(command("graphics", out="out", **stages), "--no-prefix", "--trap-nan")
    alphas = Path("out").read_bytes()[3::4]
    drawn = sorted(f"{at % 256} {at // 256}" for at, alpha in enumerate(alphas) if alpha == 255)
    assert len(drawn) > 500
    assert sorted(each for each in result.lines if "nan" not in each) == drawn
    assert result.sites == [("a.frag:8", len(drawn))]
