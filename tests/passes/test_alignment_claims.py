"""Which alignment `bounds` requires of an address, given what compilers claim of it."""

import re
from pathlib import Path

import pytest
from building import compute
from checking import optimised
from instrumenting import disassemble, instrument
from running import execute

from gpusonde.events.site_kinds import BOUNDS
from gpusonde.passes.inspection import Inspection

DXC = 14 << 16
OVERSTATED = "claims of alignment that the compiler may have overstated"
FAR = """#extension GL_EXT_scalar_block_layout : require
struct Item { vec4 first, second; };
struct Flagged { vec4 first, second; bool flag; };
layout(buffer_reference, scalar, buffer_reference_align = %d) buffer Far {
    vec4 quad; Item item; vec4 pair[2]; Flagged flagged; float last; uint count; Item items[];
};"""


def required(code):
    """The alignment that each test asks for, and whether a claim was passed over."""
    made, sites = instrument(code, Inspection(traps=(BOUNDS,)))
    found = (re.match(r"misaligned: .* alignment of (\d+)", each.format) for each in sites)
    return [int(each[1]) for each in found if each], (BOUNDS, OVERSTATED) in made.out_of_scope


def assembled(text):
    done = execute("spirv-as", "--target-env", "vulkan1.2", "-", "-o", "made.spv", input=text)
    assert done.status == 0, done.stderr
    return Path("made.spv").read_bytes()


def storing(statement, alignment=16, *flags):
    body = f"vec4 v = vec4(i); Far far = Far(address); {statement};"
    return compute(body, *flags, declarations=FAR % alignment)


@pytest.mark.parametrize(
    ("statement", "alignment"),
    [
        ("far.quad = v", 16),
        ("far.quad.y = i", 4),
        ("far.pair[i] = v", 16),
        ("far.item.first = v", 16),
        ("far.last = i", 4),
        ("far.items[i].first = v", 4),
        ("atomicAdd(far.count, 1)", 4),
    ],
)
def test_a_true_claim_is_required(statement, alignment):
    assert required(storing(statement)) == ([alignment], False)


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize(
    "statement",
    ["far.item = Item(v, v)", "far.pair = vec4[](v, v)", "far.flagged = Flagged(v, v, i == 0)"],
)
def test_the_parts_that_glslang_copies_need_no_more_than_the_source_says(statement, optimise):
    code = storing(statement, 4, "--target-env", "vulkan1.1")
    alignments, _ = required(optimised(code) if optimise else code)
    assert set(alignments) == {4}


def test_a_member_needs_no_more_than_its_offset_allows():
    text = disassemble(storing("far.last = i", 16, "-g0").read_bytes())
    assert required(assembled(text.replace("Aligned 4", "Aligned 16").encode())) == ([4], True)


def test_dxc_claims_the_alignment_of_a_type_whatever_the_pointer_says():
    code = bytearray(storing("far.quad = v").read_bytes())
    code[8:12] = DXC.to_bytes(4, "little")
    assert required(bytes(code)) == ([4], True)


@pytest.mark.parametrize(
    ("operands", "of_source_and_target"),
    [
        ("Aligned 16", [16, 16]),
        ("Aligned 16 Aligned 8", [8, 16]),
        ("Volatile|Aligned 4 Aligned 16", [16, 4]),
    ],
)
def test_each_side_of_a_copy_has_its_own_claim(operands, of_source_and_target):
    text = (Path(__file__).parent / "inputs" / "address.spvasm").read_text()
    code = assembled(text.replace("Aligned 16 Aligned 4", operands).encode())
    assert required(code) == (of_source_and_target, False)
