"""Launches on two queues have their own numbers, digests and checks.

lavapipe has one queue, so the fault layer gives it a second. tests/drivers has RADV's real ones.
"""

import pytest
from cards import stepper
from running import command, faults, observe

import gpusonde

pytestmark = [pytest.mark.needs("imports_the_ring"), pytest.mark.filterwarnings("ignore:gpusonde")]
# Each launch stores its own submit's number, and the third goes past the buffer's 16 words.
BODY = """if (i < 16 || (i == 16 && submit == 2)) Words(address).at[i] = submit + 1;
if (i == 0) debugPrintfEXT("%u", submit);"""
OPTIONS = ("--fail-on", "bounds", "--digest", "--dispatch-ids", "-o", "trace", "--no-messages")
CARD = ("discrete", "no-bar")


def traced(steps, *more_faults, options=(), **settings):
    shader = stepper(BODY)
    program = command("queue_steps", steps=steps, shader=shader, address=1, family=1, **settings)
    env = faults("two-families", "own-queues", *more_faults)
    return observe(program, *OPTIONS, *options, env=env, status=1), gpusonde.open("trace")


@pytest.mark.parametrize(
    ("steps", "more_faults", "options"),
    [
        ("nabbawd", (), ()),
        ("nabbawd", CARD, ()),
        ("nabbawd", (), ("--kernel", "test.comp")),
        # The first waits for the host, so only a bank of its own can keep the second apart.
        ("ngabbaowd", (), ()),
        ("nabbawd", ("both-draw",), ()),
        # With no layout, no twin can be made, and the queues take turns.
        ("nlabbawd", (), ()),
    ],
)
def test_each_launch_has_its_number_its_digest_and_its_finding(steps, more_faults, options):
    result, trace = traced(steps, *more_faults, options=options)
    prints = [each for each in trace.messages.to_pylist() if each["kind"] == "printf"]
    assert {each["launch"]: each["text"] for each in prints} == {n + 1: str(n) for n in range(4)}
    digests = trace.digests.to_pylist()
    assert [(each["launch"], each["greatest"]) for each in digests] == [(n, n) for n in range(1, 5)]
    assert [(each.check, each.launch) for each in trace.findings] == [("bounds", 3)]
    assert "beside those of another queue" not in result.stderr


def test_launches_that_can_take_no_turn_are_a_gap():
    result, _ = traced("ngabowawd", "both-draw")
    assert "so their digests may be mixed up or missing" in result.stderr


def test_a_render_pass_with_no_draw_needs_a_turn_too():
    """It writes its number where the other queue's launches read theirs."""
    in_turn, _ = traced("naeaeaewd", "both-draw")
    assert "may be mixed up" not in in_turn.stderr
    beside, _ = traced("naawgaeowd", "both-draw", options=["--force"])
    assert "may be mixed up" in beside.stderr


def test_no_twin_is_bound_on_a_device_with_generated_commands():
    """Without one the queues share a bank, which the gate keeps them from taking turns with."""
    result, _ = traced("ngabowawd", **{"with": "generated"})
    assert "may be mixed up" in result.stderr
