"""Stages and instructions that no driver of the tests can execute."""

import pytest
from building import compile_source, compute
from instrumenting import disassemble, instrument
from running import execute, require_valid

from gpusonde.events.site_kinds import CHECK_KINDS, NAN
from gpusonde.passes.inspection import Inspection
from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op

_SHARING = """#version 460
#extension GL_{vendor}_mesh_shader : require
layout(local_size_x = 4) in;
{outputs}
shared uint common_word;
void main() {{ common_word = gl_LocalInvocationIndex; barrier(); {ending} }}
"""
_TRIANGLE = "layout(triangles, max_vertices = 3, max_primitives = 1) out;"


@pytest.mark.parametrize(
    ("vendor", "stage", "ending"),
    [
        ("NV", "task", "gl_TaskCountNV = common_word;"),
        ("NV", "mesh", "gl_PrimitiveCountNV = common_word & 1;"),
        ("EXT", "task", "EmitMeshTasksEXT(common_word, 1, 1);"),
        ("EXT", "mesh", "SetMeshOutputsEXT(3, common_word & 1);"),
    ],
)
def test_only_the_stages_that_have_the_number_of_workgroups_read_it(vendor, stage, ending):
    source = _SHARING.format(vendor=vendor, outputs=_TRIANGLE * (stage == "mesh"), ending=ending)
    inspection = Inspection(traps=tuple(CHECK_KINDS.values()))
    made, sites = instrument(compile_source(f"a.{stage}", source), inspection)
    require_valid(made.code)
    assert CHECK_KINDS["races"] in {each.kind for each in sites}
    assert ("BuiltIn NumWorkgroups" in disassemble(made.code)) == (vendor == "EXT")


def aborting():
    """Makes a NaN, and then aborts in place of its early return. glslang 16 has no such call."""
    body = "data[i] = floatBitsToUint(sqrt(float(data[0]) - 1)); if (i == 3) return; data[1] = 0;"
    module = Module(compute(body).read_bytes())
    editor = Editor(module)
    editor.require_capability(Capability.AbortKHR)
    editor.require_extension("SPV_KHR_abort")
    editor.replace(module.all(Op.Return)[0], encode(Op.AbortKHR, editor.uint, editor.u32(7)))
    return editor.to_bytes()


def test_findings_are_written_and_released_before_an_abort():
    made, _ = instrument(aborting(), Inspection(traps=(NAN,)))
    module = Module(made.code)
    (abort,) = module.all(Op.AbortKHR)
    call, fence = module.instructions[abort.index - 2 : abort.index]
    assert (call.opcode, fence.opcode) == (Op.FunctionCall, Op.MemoryBarrier)
    (entry,) = module.entry_points
    wrapper_end = next(
        e for e in module.all(Op.Return) if e.index > module.values[entry.function].index
    )
    assert call.function == module.instructions[wrapper_end.index - 1].function


def test_a_module_that_aborts_stays_valid():
    if execute("spirv-dis", "-", input=aborting()).status:
        pytest.skip("this SPIRV-Tools lacks SPV_KHR_abort")
    require_valid(instrument(aborting(), Inspection(traps=(NAN, *CHECK_KINDS.values())))[0].code)
