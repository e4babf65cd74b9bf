"""What `diff` calls the same: final values, casts and prints, and what it says it cannot see."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from digesting import EXTENSIONS, TRIANGLE, dumped, kernel, traced
from running import cli, command, observe

import gpusonde

pytestmark = pytest.mark.driver_independent

WORDS = "uint v[];"
PRINTING = EXTENSIONS + "#extension GL_EXT_debug_printf : require\n"
DUMP = ("--dump", "--launch", "1")
SYNC = "memoryBarrierBuffer(); barrier();"


def compared(bodies, *options, rtol=0, x=1, **shader):
    """The comparison, and whether the two runs left the same bytes in their buffers."""
    buffers = []
    for name, body in zip("ab", bodies, strict=True):
        traced(kernel(body, **shader), *options, path=name, x=x)
        buffers.append(Path("out").read_bytes())
    return gpusonde.diff("a", "b", rtol=rtol), buffers[0] == buffers[1]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("v[i] = 1; v[i] = 2;", "v[i] = 2; v[i] = 1;"),
        ("for (int n = 0; n < 2; n++) v[i] = n;", "for (int n = 0; n < 2; n++) v[i] = 1 - n;"),
        (f"v[i] = 1; {SYNC} v[63 - i] = 2;", f"v[i] = 2; {SYNC} v[63 - i] = 1;"),
        ("v[i] = 1; atomicAdd(v[i], 2);", "atomicAdd(v[i], 2); v[i] = 1;"),
        ("atomicAdd(v[0], i);", "atomicMax(v[0], i);"),
        ("atomicAdd(v[i], 1); atomicMax(v[i], 5);", "atomicMax(v[i], 5); atomicAdd(v[i], 1);"),
        (
            "atomicExchange(v[i], 1); atomicExchange(v[i], 2);",
            "atomicExchange(v[i], 2); atomicExchange(v[i], 1);",
        ),
    ],
)
def test_dumps_of_the_same_stores_that_leave_other_values_differ(one, other):
    result, is_same = compared([one, other], *DUMP, members=WORDS)
    assert (result.state, is_same) == ("different", False)
    assert "their order or their operations are not" in result.text
    (stores,) = (each for each in result.records if each["record"] == "stores")
    assert stores["differing"] == stores["elements"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("v[i] = 1; v[i] = 2; v[i] = 3;", "v[i] = 2; v[i] = 1; v[i] = 3;"),
        ("v[i] = 1; v[i + 64] = 2;", "v[127 - i] = 2; v[i] = 1;"),
        ("atomicAdd(v[0], i);", "atomicAdd(v[0], 63 - i);"),
        ("atomicAdd(v[i], 1); atomicAdd(v[i], 2);", "atomicAdd(v[i], 2); atomicAdd(v[i], 1);"),
        ("v[i] = 7;", "atomicExchange(v[i], 7);"),
    ],
)
def test_dumps_of_another_order_that_leaves_the_same_values_are_the_same(one, other):
    result, is_same = compared([one, other], *DUMP, members=WORDS)
    assert (result.state, is_same) == ("same", True), result.text


def test_a_final_value_is_found_among_many_batches_of_a_dump():
    body = "v[i] = i == 7 ? {} : 0; v[i] = i == 7 ? {} : 0;"
    result, _ = compared([body.format(1, 2), body.format(2, 1)], *DUMP, x=4096)
    (stores,) = (each for each in result.records if each["record"] == "stores")
    (element,) = stores["first"]
    assert (element["index"], element["a"]["value"], element["b"]["value"]) == ([7], 2, 1)


@pytest.mark.parametrize(
    ("other", "state"),
    [
        ("v[i] = 3; v[i] = 1;", "different"),
        ("v[i] = 2; v[i] = 2;", "different"),
        ("v[i] = 1.00001; v[i] = 3.00001;", "same"),
    ],
)
def test_a_tolerance_holds_for_the_final_value(other, state):
    assert compared(["v[i] = 1; v[i] = 3;", other], *DUMP, rtol=1e-3)[0].state == state


def test_a_dump_gives_its_stores_in_their_order_and_the_last_in_an_array():
    trace = dumped(
        kernel("for (int n = 0; n < 2; n++) { v[i] = n;\nif (n == 0) v[i] = 9; }", size=1)
    )
    assert trace.stores(1, 0).tolist() == [np.fromfile("out", np.float32)[0]] == [1]
    rows = map(json.loads, cli("kernels", "trace", "--dump", "--format=jsonl").lines)
    stores = [(row["location"], row["value"]) for row in rows]
    assert stores == [("test.comp:1", 0), ("test.comp:2", 9), ("test.comp:1", 1)]


def test_draws_that_share_a_shader_have_their_dump_where_their_digest_is():
    Path("draw.py").write_text(TRIANGLE)
    for name, colour in (("a", "0.5, 0, 0"), ("b", "0.50001, 0, 0")):
        run = ["--dump", "--frame", "1", "-o", name]
        observe([sys.executable, "draw.py", colour], *run, validate=False)
    assert gpusonde.open("a").stores(1, "output 0")[..., 0].min() == 0.5
    assert gpusonde.diff("a", "b", rtol=1e-3).state == "same"
    assert "elements stored at output 0" in gpusonde.diff("a", "b").text
    assert any("blending" in each for each in gpusonde.diff("a", "a").blind_spots)


def test_the_same_says_what_was_not_seen_on_every_surface():
    result, is_same = compared(["v[i] = 1; v[i] = 2;", "v[i] = 2; v[i] = 1;"])
    words = "which of several stores to one element came last"
    assert (result.state, is_same) == ("same", False) and words in result.blind_spots[0]
    assert (
        json.loads(cli("diff", "a", "b", "--format=jsonl").lines[0])["blind_spots"]
        == result.blind_spots
    )
    repeat = ["--repeat", "2", "--", *command("compute", shader=kernel("v[i] = 1;"))]
    texts = [cli("diff", *each).stdout for each in (["a", "b"], repeat)]
    for text in (*texts, result.text, result.page().decode()):
        assert f"Not seen: {words}" in text
    assert words in cli("diff", "--format=jsonl", *repeat).lines[0]
    with_dumps, _ = compared(["v[i] = 1;"] * 2, *DUMP)
    assert words not in with_dumps.text and "racing stores" in with_dumps.text


@pytest.mark.parametrize(
    ("value", "other", "state"),
    [
        ("floatBitsToUint(i / 3.0)", "", "same"),
        ("floatBitsToUint(i / 3.0)", "+ i / 63", "different"),
        ("packHalf2x16(vec2(i, 3))", "", "incomplete"),
    ],
)
def test_a_cast_that_only_one_build_shows_is_no_difference(value, other, state):
    bodies = [f"v[i] = {value};", f"uint word = {value}; v[i] = word {other};"]
    result, is_same = compared(bodies, members=WORDS)
    assert (result.state, is_same) == (state, not other), result.text


def test_a_print_that_only_one_run_reaches_differs_unless_the_other_program_lacks_it():
    body = 'v[i] = 1; if (i == {}) debugPrintfEXT("overflow");'
    result, _ = compared([body.format(99), body.format(9)], head=PRINTING)
    assert result.state == "different" and "b: test.comp:1: 1 message" in result.text
    assert compared(["v[i] = 1;", body.format(9)], head=PRINTING)[0].state == "same"


@pytest.mark.parametrize(("value", "state"), [("2.0001 - n", "same"), ("2.1 - n", "different")])
def test_prints_in_another_order_pass_a_tolerance(value, state):
    body = 'v[i] = 1; for (int n = 0; n < 2; n++) debugPrintfEXT("%f", {});'
    bodies = [body.format("1.0 + n"), body.format(value)]
    assert compared(bodies, head=PRINTING, rtol=1e-3)[0].state == state


def test_the_peak_is_that_of_the_fullest_device():
    program = shlex.join(command("compute", shader=kernel("v[i] = 1;")))
    observe(["sh", "-c", program], "--digest", "-o", "a")
    observe(["sh", "-c", f"{program}; {program}"], "--digest", "-o", "b")
    peaks = [each for each in gpusonde.diff("a", "b").records if each["record"] == "peak"]
    assert max(each["a"] for each in peaks) == max(each["b"] for each in peaks) > 0
