"""What RADV makes of gpusonde's device code. Nothing executes: the kernel is a shim."""

import re

import pytest
from building import TESTS, compute
from running import command, observe

WITH_SHIM_DRIVER = TESTS.parent / "scripts" / "with-shim-driver"
_INSTRUCTION = re.compile(r"^\t(\w+) *(.*?) *; [0-9a-f]{8}", re.MULTILINE)
SQUARE_ROOT = "data[i] = floatBitsToUint(sqrt(uintBitsToFloat(data[i])));"
SHARING = "cells[i] = data[i]; barrier(); data[i] = cells[63 - i];"
RING = {"add_u32", "sub_u32"}
SHADOW = {"or_b32", "and_b32", "cmpswap_b32"}


def machine_code(body, *options):
    """Each instruction, as its name and its operands."""
    code = compute(body, size=64, declarations="shared uint cells[64];")
    program = [WITH_SHIM_DRIVER, "radv", *command("compute", shader=code)]
    result = observe(program, "-o", "trace", *options, env={"RADV_DEBUG": "shaders"})
    (listing,) = result.stderr.split("\ndisasm:\n")[1:]
    return _INSTRUCTION.findall(listing)


def text_of(instructions):
    return "".join(f"{name} {operands}\n" for name, operands in instructions)


def atomics(instructions):
    return {name.partition("_atomic_")[2] for name, _ in instructions if "_atomic_" in name}


@pytest.mark.parametrize(
    ("body", "options", "expected"),
    [
        ('debugPrintfEXT("%u", i);', ["--limit=3"], RING),
        (SQUARE_ROOT, ["--trap-nan", "--trap-inf"], RING),
        ("data[i] /= data[0];", ["--check=bounds,arithmetic"], RING),
        (SHARING, ["--check=barrier"], RING | SHADOW),
        (SHARING, ["--check=uninit"], RING | SHADOW),
        (SHARING, ["--check=races"], RING | SHADOW | {"max_u32", "max_u64"}),
        (SQUARE_ROOT, ["--digest"], {"add_u32", "max_u32", "cmpswap_b32"}),
    ],
)
def test_which_atomics_each_pass_uses(body, options, expected):
    """PCIe has only add, swap and compare-and-swap, so the others need the device's memory."""
    instructions = machine_code(body, *options)
    assert atomics(instructions) == expected
    assert not any(name.startswith("scratch_") for name, _ in instructions)


def test_one_lane_claims_for_those_that_print():
    instructions = machine_code('if (data[i] != 0) debugPrintfEXT("%u", i);')
    names = [name for name, _ in instructions]
    before_claim = text_of(instructions[: names.index("global_atomic_add_u32")])
    # Lanes whose rank is not 0 are masked off, for the load of `tail` from the host's memory too.
    assert re.search(r"v_mbcnt_hi\w+ (v\d+),.*\n(.*\n){,2}v_cmpx?_eq\w+ .*0, \1\n", before_claim)
    # `glc` makes an atomic return the earlier value. Only `credit` and `head` are waited for.
    assert sum("_atomic_" in name and "glc" in operands for name, operands in instructions) == 2
    assert names.count("global_store_b128") == 2


def test_the_test_for_a_nan_survives_and_reads_the_bits_of_the_result():
    """A compiler may assume that no float is a NaN, but not that no integer has such bits."""
    instructions = machine_code(SQUARE_ROOT, "--trap-nan")
    (at,) = [at for at, (name, _) in enumerate(instructions) if name.startswith("v_sqrt_f32")]
    root, later = instructions[at][1].split(",")[0], text_of(instructions[at:])
    magnitude = re.search(rf"v_and_b32\w* (v\d+), 0x7fffffff, {root}\n", later)
    assert magnitude, later
    assert re.search(rf"v_cmp_(lt|ge)_u32\w* \S+, \S+, {magnitude[1]}\n", later)
    assert "global_atomic_add_u32" in later
