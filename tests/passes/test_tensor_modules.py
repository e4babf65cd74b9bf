"""Modules with tensors, callbacks and descriptor heaps stay valid, and their gaps are known."""

import re
from pathlib import Path

import pytest
from building import compute
from checking import optimised
from instrumenting import disassemble, instrument
from running import execute, require_valid
from tensor_model import matrix2_shader

from gpusonde.events.site_kinds import BOUNDS, CHECK_KINDS, INF, NAN
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import opcode_name

EVERYTHING = Inspection(traps=(NAN, INF, *CHECK_KINDS.values()), digests=True, dumps=True)
TANGLED = re.compile("OpGroup|OpSubgroup|OpControlBarrier|OpCooperativeMatrix(?!Length)")
DECLARATIONS = """layout(binding = 1) buffer Halves { float16_t h[]; } halves[2];
layout(buffer_reference) buffer Block { float16_t scale; uint8_t parts[32]; };
layout(constant_id = 0) const uint CLAMP = 1;
shared float16_t table[256];
#define WIDE coopmat<float16_t, gl_ScopeWorkgroup, 16, 16, gl_MatrixUseAccumulator>
float16_t decode(const in Block block, const in uint at[2], const in uint within[2]) {
    float16_t sum = float16_t(0);
    for (uint n = 0; n < at[0] / at[1]; n++) sum += table[%s.parts[within[1]]];
    return sum * block.scale;
}
float16_t larger(const in float16_t x, const in float16_t y) { return max(x, y * y); }
float16_t put(const in uint row, const in uint column, const in float16_t x) {
    halves[0].h[row * 16 + column] = x; return exp(x);
}"""
ATTENTION = """WIDE m; table[i] = float16_t(i); barrier();
tensorLayoutNV<2, CLAMP> shape = createTensorLayoutNV(2, CLAMP);
shape = setTensorLayoutDimensionNV(setTensorLayoutBlockSizeNV(shape, 1, 32), dispatch, 64);
for (uint turn = 0; turn < submit; turn++) {
    shape = sliceTensorLayoutNV(shape, 16, 16, 0, 16);
    coopMatLoadTensorNV(m, halves[submit].h, 8, shape, createTensorViewNV(2, false, 1, 0), decode);
    coopMatReduceNV(m, m, gl_CooperativeMatrixReduceRowNV, larger);
    coopMatPerElementNV(m, m, put);
}
coopMatStore(m, table, 0, 16, ROWS); coopMatStoreTensorNV(m, halves[1].h, 0, shape);"""


def gaps(made):
    return {(each.kinds[0].name, each.reason) for each in made.untested}


@pytest.mark.parametrize("optimise", [False, True])
def test_tensors_have_no_gap_and_callbacks_get_no_tangled_instruction(optimise):
    code = matrix2_shader(ATTENTION, declarations=DECLARATIONS % "block", size=256)
    made, _ = instrument(optimised(code) if optimise else code, EVERYTHING)
    assert gaps(made) == set()
    require_valid(made.code)
    calls = Calls.of(Module(made.code))
    assert len(calls.callbacks) == 3
    names = {opcode_name(e.opcode) for own in calls.callbacks for e in calls.code_under(own)}
    assert "OpAtomicIAdd" in names
    assert not any(map(TANGLED.match, names))


def test_an_address_that_is_computed_from_a_block_is_a_gap_and_is_left_alone():
    next_block = "Block(uint64_t(block) + 34)"
    code = matrix2_shader(ATTENTION, declarations=DECLARATIONS % next_block, size=256)
    made, sites = instrument(code, Inspection(traps=(BOUNDS,)))
    assert gaps(made) == {("bounds", "gpusonde cannot tell which memory they reach")}
    assert not any("live buffer" in each.format for each in sites)
    require_valid(made.code)


def test_a_layout_in_an_array_is_a_gap():
    body = """tensorLayoutNV<2> shapes[2]; shapes[dispatch] = createTensorLayoutNV(2);
    coopMatStoreTensorNV(TILE(1), data, 0, shapes[submit]);"""
    made, _ = instrument(matrix2_shader(body), EVERYTHING)
    reason = "gpusonde cannot follow their tensor layout or view"
    assert gaps(made) == {("bounds", reason), ("digest", reason)}
    require_valid(made.code)


def test_with_descriptor_heaps_no_length_is_asked_for():
    body = "uint own[4]; own[i] = data[i]; fixed_size = own[dispatch];"
    plain = compute(body, declarations="layout(binding = 1) buffer Fixed { uint fixed_size; };")
    heaps = 'OpCapability DescriptorHeapEXT\nOpExtension "SPV_EXT_descriptor_heap"\n'
    text = re.sub(r"(?= *%\w+ = OpExtInstImport)", heaps, disassemble(plain.read_bytes()), count=1)
    if execute("spirv-as", "-", "-o", "heaps.spv", input=text.encode()).status:
        pytest.skip("this assembler lacks SPV_EXT_descriptor_heap")
    assert "OpArrayLength" in disassemble(instrument(plain, EVERYTHING)[0].code)
    made, sites = instrument(Path("heaps.spv"), EVERYTHING)
    assert "OpArrayLength" not in disassemble(made.code)
    assert disassemble(made.code).count(" Binding ") == 2
    assert [(each.count, each.reason) for each in made.untested] == [
        (2, "with descriptor heaps a binding may be an address that has no length")
    ]
    assert any("wrote own[" in each.format for each in sites)
