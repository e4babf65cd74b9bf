"""A card with memory of its own, which the fault layer makes of a CPU driver.

Shaders count in that memory, and the counts reach gpusonde only as copies.
"""

import mmap
import os
import re
import signal
import sys
from collections import Counter

import numpy as np
import pytest
from building import FAULT_LAYER, compute, library
from cards import placements, stepper
from checking import CHECKS
from digesting import kernel, traced
from running import VALIDATION, command, execute, faults, observe, run_compute, started
from scenes import scene

import gpusonde
from gpusonde.collector.rings.reader import CHUNK_SLOTS, RingReader, tags
from gpusonde.wire import ring

# On SwiftShader the fault layer has no memory that it could export.
pytestmark = pytest.mark.needs("imports_the_ring")

CARDS = {
    "small BAR": ("discrete",),
    "large BAR": ("discrete", "large-bar"),
    "no BAR": ("discrete", "no-bar"),
    "AMD": ("discrete", "amd-coherent", "dma-buf"),
    "copying thread": ("discrete", "no-bar", "refuse-import"),
}
TWO_QUEUES = ("discrete", "no-bar", "two-families", "own-queues")
PRINTS = 'debugPrintfEXT("%u %u", submit, i);'
UNCOPIED = "the last counts may be too low"


def counted(result, what):
    counts = re.findall(rf"([\d,]+) (?:more )?messages? {what}", result.stderr)
    return sum(int(each.replace(",", "")) for each in counts)


def take_steps(steps, body, *options, card=TWO_QUEUES, status=0, **settings):
    program = command("queue_steps", steps=steps, shader=stepper(body), **settings)
    return observe(program, "--no-prefix", *options, env=faults(*card), status=status)


@pytest.mark.parametrize(
    ("card", "types"),
    [
        # Type 0 is the host's, 1 the card's, and 2 what the card lets the host map. With
        # amd-coherent, their device-coherent twins follow.
        (CARDS["small BAR"], {"slots": 0, "counters": 1, "workspace": 2}),
        (CARDS["large BAR"], {"slots": 0, "counters": 2, "workspace": 2}),
        (CARDS["no BAR"], {"slots": 0, "counters": 1, "workspace": 1}),
        (CARDS["AMD"], {"slots": 3, "counters": 1, "workspace": 2}),
        (("discrete", "amd-coherent", "no-bar"), {"slots": 2, "counters": 1, "workspace": 1}),
        # Unified memory has one type.
        (("integrated", "amd-coherent"), {"slots": 1, "counters": 0, "workspace": 0}),
        (("integrated",), {"slots and counters": 0, "workspace": 0}),
    ],
)
def test_what_takes_atomics_lies_in_the_devices_cached_memory(card, types):
    options = ["--log", "Tool", "--check", "bounds", "--launch", "2", "--limit", "3"]
    result = run_compute(compute(PRINTS, size=4), *options, dispatches=3, env=faults(*card))
    assert {name: number for name, (number, _) in placements(result).items()} == types
    assert (len(result.lines), counted(result, "past --limit")) == (3, 1)
    assert all("launch 2" in line for line in result.lines)


def test_a_full_card_is_a_gap_and_nothing_moves_to_the_host():
    options = ["--log", "Tool", "--fail-on", "races"]
    code = compute("s = i; data[i] = s;", size=64, declarations="shared uint s;")
    result = run_compute(code, *options, env=faults("discrete", "full-card"), status=125)
    assert placements(result) == {}
    assert "or free some of the device's memory" in result.notices[0]


def test_a_nearly_full_card_keeps_few_counters_and_has_a_gap_for_the_workspace():
    code = compute(f"s = i; data[i] = s; {PRINTS}", size=64, declarations="shared uint s;")
    options = ["--log", "Tool", "--fail-on", "races", "--limit", "3"]
    result = run_compute(code, *options, env=faults("discrete", "tight-card"), status=125)
    assert placements(result).keys() == {"slots", "counters"}
    assert (len(result.lines), counted(result, "past --limit")) == (3, 61)
    assert "no memory for gpusonde's own use" in result.notices[0]


@pytest.mark.parametrize("card", CARDS.values(), ids=CARDS)
def test_each_message_of_a_flood_is_delivered_or_counted(card):
    code = compute(PRINTS, size=64)
    options = ["--no-prefix", "--ring-size", "64K"]
    result = run_compute(code, *options, x=500, submits=4, env=faults(*card))
    assert len(set(result.lines)) == len(result.lines) >= 4 * 1900
    assert len(result.lines) + counted(result, "dropped") == 4 * 32000
    assert not any(UNCOPIED in each or "wrote over" in each for each in result.notices)


@pytest.mark.parametrize("card", ["no BAR", "copying thread"])
def test_the_ring_is_read_lap_after_lap_while_a_submit_runs(card):
    """The shader prints until the test has seen five ringfuls, all with no new `head`."""
    endless = command("compute", shader=compute(PRINTS, size=64), x=60000, y=60000)
    options = ["--no-prefix", "--ring-size", "64K"]
    with started("run", *options, "--", *endless, env=faults(*CARDS[card])) as run:
        assert all(run.stdout.readline().startswith("0 ") for _ in range(5 * 2048))
        run.terminate()
        _, errors = run.communicate()
    assert UNCOPIED in errors
    assert "wrote over" not in errors


BUGS = """float zero = data[1];
data[2] = floatBitsToUint(zero / zero);
s = i; data[4] = s;
data[5] = data[data.length()];
data[6] = Words(address + uvec2(1 << 20, 0)).at[0];
data[7] = Words(address).at[0];"""
DECLARATIONS = "shared uint s; layout(buffer_reference) buffer Words { uint at[]; };"


@pytest.mark.parametrize("card", ["small BAR", "no BAR", "copying thread"])
def test_traps_and_checks_count_as_they_do_on_unified_memory(card):
    code = compute(BUGS, size=64, declarations=DECLARATIONS)
    options = ["--trap-nan", "--check", "bounds,races"]
    settings = {"address": 1, "x": 3, "submits": 2}
    sites = dict(run_compute(code, *options, env=faults(*CARDS[card]), **settings).sites)
    # Which invocations see a race depends on their order.
    assert sites.pop("test.comp:3") > 0
    assert sites == {"test.comp:2": 384, "test.comp:4": 384, "test.comp:5": 384}


def test_a_sound_shader_is_clean_in_memory_that_starts_dirty():
    body = "s[i] = i; barrier(); Words(address).at[i] = s[63 - i];"
    code = compute(body, size=64, declarations=DECLARATIONS.replace("uint s;", "uint s[64];"))
    options = ["--fail-on", ",".join(["nan", "drop", *CHECKS])]
    result = run_compute(code, *options, address=1, submits=2, env=faults(*CARDS["no BAR"]))
    assert result.lines == []


def test_digests_are_the_same_as_on_unified_memory():
    code, settings = kernel("v[i] = i + dispatch + 0.5 * submit;"), {"dispatches": 2, "submits": 3}
    unified = traced(code, path="unified", **settings).digests["hash"].to_pylist()
    on_card = traced(code, path="card", env=faults(*CARDS["no BAR"]), **settings)
    assert on_card.digests["hash"].to_pylist() == unified
    assert len(unified) == 6


def test_the_list_of_buffers_follows_the_program_on_both_queues():
    """Only the last dispatch has a buffer that is gone."""
    body = 'debugPrintfEXT("%u", Words(address).at[submit]);'
    options = ["--check", "bounds", "--only", "0"]
    result = take_steps("nawdnbwdnabwdbw", body, *options, family=1, address=1)
    assert (result.sites, result.lines.count("0")) == ([("test.comp:1", 1)], 5)
    assert int(re.search(r"read 4 bytes at (0x\w+)", result.stdout)[1], 16) % 64 == 4 * 4


@pytest.mark.parametrize(("index", "sites"), [(15, []), (16, [("test.comp:1", 1)])])
def test_a_buffer_that_gets_its_address_after_the_submit_is_live(index, sites):
    """The submit waits at the gate, so the list that was uploaded before it lacks the buffer."""
    linked = "Words(uvec2(Words(address).at[0], Words(address).at[1]))"
    body = f'{linked}.at[{index}] = 7; debugPrintfEXT("%u", {linked}.at[15]);'
    result = take_steps("ngamowd", body, "--check", "bounds", "--only", "0", address=1)
    assert result.sites == sites
    assert ("0" if sites else "7") in result.lines


@pytest.mark.parametrize("steps", ["gabow", "gbaow", "gababbaow", "awgbaowabw"])
def test_an_older_copy_from_another_queue_takes_no_count_back(steps):
    """The gate keeps the copies of both queues from the host until it merges them together."""
    result = take_steps("aw" + steps, PRINTS, "--limit", "5", family=1)
    submits = 1 + steps.count("a") + steps.count("b")
    assert (len(result.lines), counted(result, "past --limit")) == (5, 64 * submits - 5)
    assert len(result.notices) == 1


def test_a_queue_that_is_stuck_before_an_upload_is_a_gap_and_no_deadlock():
    result = take_steps("habow", PRINTS, "--fail-on", "drop", family=1, status=125)
    assert any("another had to go ahead" in each for each in result.notices)


def test_later_sites_and_a_second_ring_are_counted_too():
    second = stepper((PRINTS + "\n") * 9, "second.comp")
    makes_nan = "Words(address).at[0] = floatBitsToUint(float(dispatch) / float(dispatch));"
    options = ["--trap-nan", "--limit", "2"]
    result = take_steps("ngaapaaowd", makes_nan, *options, second=second, address=1)
    assert result.sites == [("test.comp:1", 128)]
    assert sum("nan" not in line for line in result.lines) == 9 * 2
    assert counted(result, "past --limit") == 9 * 126


@pytest.mark.parametrize("options", [[], ["--dispatch-ids", "--timing"]], ids=["plain", "timed"])
def test_a_thousand_submits_in_flight(options):
    result = take_steps("g" + "a" * 1000 + "owaaw", PRINTS, "--limit", "1", *options)
    assert (len(result.lines), counted(result, "past --limit")) == (1, 1002 * 64 - 1)


@pytest.mark.parametrize("how", ["submit2", "group"])
def test_each_way_to_submit_brings_the_counts_back(how):
    program = command("queue_steps", steps="aaw", shader=stepper(PRINTS), how=how)
    env = faults(*CARDS["no BAR"]) | {"VK_INSTANCE_LAYERS": f"{FAULT_LAYER}:{VALIDATION}"}
    result = observe(program, "--limit", "5", env=env)
    assert (len(result.lines), counted(result, "past --limit")) == (5, 123)


def test_draws_that_end_a_batch_are_counted():
    """The last render pass is suspended in one command buffer, and resumed in the next."""
    program = scene("c(aa)/{a)/~aa)", submits=2)
    result = observe(program, "--limit", "2", env=faults(*CARDS["no BAR"]))
    assert (len(result.lines), counted(result, "past --limit")) == (2 + 2, 8)


def test_a_kill_keeps_the_records_and_says_that_counts_are_missing():
    body = 'for (uint n = 0; n < 40000; n++) debugPrintfEXT("%u", n); atomicAdd(data[0], 1);'
    options = ["--no-prefix", "--limit", "30000", "-o", "trace"]
    env = faults(*CARDS["no BAR"])
    result = run_compute(compute(body), *options, ending="kill", status=137, env=env)
    assert result.lines == [str(n) for n in range(30000)]
    assert sum(UNCOPIED in each for each in result.notices) == 1
    with pytest.warns(RuntimeWarning):
        trace = gpusonde.open("trace")
    assert trace.verdicts("drop")["drop"].state == "incomplete"


@pytest.mark.driver_independent
def test_records_beyond_a_long_hole_are_found_with_no_head():
    """A device that is cut off may have written back only some of its cache."""
    capacity, places = 4 * CHUNK_SLOTS, [0, 3 * CHUNK_SLOTS + 5]
    descriptor = os.memfd_create("ring")
    os.ftruncate(descriptor, ring.SLOTS_OFFSET + capacity * ring.SLOT_BYTES)
    memory = mmap.mmap(descriptor, 0)
    slots = np.frombuffer(memory, np.uint32, offset=ring.SLOTS_OFFSET).reshape(capacity, -1)
    for place in places:
        position = (ring.FIRST_POSITION + place) % (1 << 32)
        slot = np.array([[0, ring.FIRST_SLOT, *[place] * ring.PAYLOAD_WORDS]], np.uint32)
        slot[:, 0] = tags(slot, position)
        slots[position % capacity] = slot
    reader = RingReader(descriptor, capacity)
    reader.counters.head, reader.counters.awaits_counts = ring.FIRST_POSITION, ring.FLAG_SET
    found = []
    while records := reader.read(writer_gone=True):
        found += records.words[records.starts].tolist()
    assert (found, reader.lost_slots, reader.damaged) == (places, places[1] - 1, False)


def test_a_kill_after_a_wait_loses_no_count():
    result = take_steps("aawk", PRINTS, "--limit", "5", status=137)
    assert counted(result, "past --limit") == 123
    assert UNCOPIED not in result.stderr


def test_the_launch_that_hangs_is_named():
    body = f"while (dispatch == 6 && atomicAdd(data[1], 0) == 0) {{}} if (data[2] == 1) {PRINTS}"
    program = command("compute", shader=compute(body), dispatches=9, x=60000, name="spin")
    env = faults(*CARDS["no BAR"])
    with started("run", "--no-memory", "--dispatch-ids", "--", *program, env=env) as run:
        assert "the device is running spin, launch 7" in run.stderr.readline()
        os.killpg(run.pid, signal.SIGINT)


CAPTURES = """
import ctypes, sys
import gpusonde
from gpusonde.collector.rings.reader import CHUNK_SLOTS, RingReader, tags
from gpusonde.wire import ring
for steps in ("aw", "aaw", ""):
    with gpusonde.capture(trap_nan=True) as capture:
        words = [b"", b"address=1", f"shader={sys.argv[2]}".encode(), f"steps=n{steps}".encode()]
        ctypes.CDLL(sys.argv[1]).take_steps((ctypes.c_char_p * 5)(*words))
    print(len(capture.messages), [each.count for each in capture.findings])
"""


def test_each_capture_has_its_own_counts():
    code = stepper("Words(address).at[0] = floatBitsToUint(float(dispatch) / float(dispatch));")
    script = (sys.executable, "-c", CAPTURES, library("queue_steps"), code)
    result = execute(*script, env=faults(*CARDS["no BAR"]))
    assert result.lines == ["5 [64]", "5 [128]", "0 []"], result.stderr


@pytest.mark.parametrize("card", [("integrated",), CARDS["no BAR"]], ids=["unified", "discrete"])
def test_a_plain_submit_ends_with_a_barrier_to_the_host(card):
    def endings(body):
        result = take_steps("aawaw", body, card=(*card, "spy-barriers"))
        barriers = re.findall(r"spy: (\S+) shows writes to the host", result.stderr)
        lasts = re.findall(r"spy: a batch ends with (\S+)", result.stderr)
        return Counter(each in barriers for each in lasts)

    assert endings(PRINTS)[True] == 3
    assert endings("") == {False: 3}


@pytest.mark.parametrize("card", [("integrated",), CARDS["no BAR"]], ids=["unified", "discrete"])
@pytest.mark.parametrize("options", [[], ["--check", "all", "--digest", "--timing", "-o", "t"]])
def test_synchronization_validation_has_no_objection(card, options):
    env = faults(*card)
    env |= {"VK_INSTANCE_LAYERS": f"{FAULT_LAYER}:{VALIDATION}", "VK_LOADER_DEBUG": "layer"}
    body = f"if (i == 0) {{ Words(address).at[0] = 1; {PRINTS} }}"
    program = command("queue_steps", steps="naaawdnawd", shader=stepper(body), address=1)
    result = observe(program, *options, env=env)
    assert re.search(rf'Insert\w* device layer "?{VALIDATION}', result.stderr)
    assert (result.validation_errors, len(result.lines)) == (set(), 4)
