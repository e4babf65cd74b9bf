"""The atomics and stores with which a shader writes to the ring."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from building import SHADERS, compile_source, compute, shader
from instrumenting import disassemble, instrument
from running import execute, require_valid

from gpusonde.events.site_kinds import NAN
from gpusonde.passes.filters import Filters
from gpusonde.passes.inspection import Driver, Inspection
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Capability, Op
from gpusonde.wire import ring

PRINTS_AND_TRAPS = 'debugPrintfEXT("%u", i); data[i] = floatBitsToUint(sqrt(float(data[0]) - 1));'


def with_ballots(*stages):
    return Inspection(traps=(NAN,), features=frozenset(f"ballots in {each}" for each in stages))


def ballots(code, inspection):
    return len(Module(instrument(code, inspection)[0].code).all(Op.GroupNonUniformBallot))


def atomics_on(text, counter):
    word = getattr(ring.Counters, counter).offset // ring.WORD_BYTES
    pointers = re.findall(rf"(%\d+) = OpAccessChain .* %uint_{word}(?:_\d+)?$", text, re.MULTILINE)
    atomics = re.findall(r"= (OpAtomic\w+) \S+ (\S+)", text)
    return [opcode for opcode, pointer in atomics if pointer in pointers]


def disassembled(path):
    made, _ = instrument(path, filters=Filters(limit=5))
    return disassemble(made.code)


def test_a_shader_uses_relaxed_atomics_and_no_barrier_and_only_reads_the_tail():
    text = disassembled(shader("stage.frag"))
    atomics = re.findall(r"= (OpAtomic\w+) \S+ (\S+) \S+ (\S+)", text)
    assert {re.fullmatch(r"%uint_(\d+)(_\d+)?", each)[1] for _, _, each in atomics} == {"0"}
    assert not re.search("Barrier|EarlyFragmentTests|OpCapability Int64", text)
    assert atomics_on(text, "tail") == ["OpAtomicLoad"]


@pytest.mark.parametrize(("has_rounds", "expected"), [(False, []), (True, ["OpAtomicLoad"])])
def test_a_trap_asks_the_host_for_the_round_only_where_there_are_rounds(has_rounds, expected):
    filters = Filters(has_rounds=has_rounds)
    made, _ = instrument(compute(PRINTS_AND_TRAPS), with_ballots("compute"), filters)
    assert atomics_on(disassemble(made.code), "trap_round") == expected


def test_ballots_need_the_stage_and_a_driver_that_gains_by_them():
    code = compute(PRINTS_AND_TRAPS)
    assert ballots(code, with_ballots("compute")) == 2
    assert ballots(code, with_ballots("fragment")) == 0
    assert ballots(code, replace(with_ballots("compute"), driver=Driver.LAVAPIPE)) == 0


def test_swiftshader_gets_no_ballot_where_it_has_lanes_that_cannot_store():
    source = (SHADERS / "stage.frag").read_text()
    early = source.replace("void main", "layout(early_fragment_tests) in;\nvoid main")
    shaders = [shader("stage.vert"), compile_source("a.frag", early), shader("stage.frag")]
    anywhere = replace(with_ballots("vertex", "fragment"), traps=())
    swiftshader = replace(anywhere, driver=Driver.SWIFTSHADER)
    assert [ballots(each, anywhere) for each in shaders] == [1, 1, 1]
    assert [ballots(each, swiftshader) for each in shaders] == [0, 0, 1]


def test_ballots_need_every_stage_of_the_module():
    parts = [shader("stage.vert"), shader("stage.frag")]
    assert execute("spirv-link", "--target-env", "vulkan1.2", *parts, "-o", "both").status == 0
    both = Path("both")
    assert ballots(both, with_ballots("fragment")) == 0
    assert ballots(both, with_ballots("fragment", "vertex")) > 0
    require_valid(instrument(both, with_ballots("fragment", "vertex"))[0].code)


def test_no_ballot_goes_where_a_cooperative_matrix_may_call_it():
    editor = Editor(Module(compute(PRINTS_AND_TRAPS).read_bytes()))
    editor.require_capability(Capability.CooperativeMatrixPerElementOperationsNV)
    # The one that is left is where the invocation ends.
    assert ballots(editor.to_bytes(), with_ballots("compute")) == 1


def test_an_old_module_gets_the_version_that_has_ballots_only_if_it_uses_them():
    old = compute(PRINTS_AND_TRAPS, "-g", "--target-env", "vulkan1.0")
    voting, alone = (instrument(old, with_ballots(e))[0].code for e in ("compute", "fragment"))
    assert (Module(voting).version, Module(alone).version) == ((1, 3), (1, 0))
    require_valid(voting, "vulkan1.1")


@pytest.mark.parametrize("ending", ["discard", "demote", "terminateInvocation"])
def test_an_invocation_that_becomes_a_helper_is_kept_from_every_later_ballot(ending):
    source = f"""#version 460
    #extension GL_EXT_debug_printf : require
    #extension GL_EXT_demote_to_helper_invocation : require
    #extension GL_EXT_terminate_invocation : require
    void main() {{ if (gl_FragCoord.x < 9) {ending}; debugPrintfEXT("here"); }}"""
    made, _ = instrument(compile_source("a.frag", source), with_ballots("fragment"))
    require_valid(made.code)
    text = disassemble(made.code)
    assert "BuiltIn HelperInvocation" in text
    assert re.search(r"(OpStore %\d+ %false\s+){2}Op(Kill|Demote|Terminate)", text)


def test_each_memory_model_gets_its_own_kind_of_store():
    body = 'debugPrintfEXT("%u", i);'
    pragma = "#extension GL_KHR_memory_scope_semantics : require\n#pragma use_vulkan_memory_model"
    classic, vulkan = (disassembled(compute(body, declarations=each)) for each in ("", pragma))
    assert ("Coherent" in classic, "MakePointerAvailable" in classic) == (True, False)
    assert ("Coherent" in vulkan, "MakePointerAvailable|NonPrivatePointer" in vulkan) == (
        False,
        True,
    )
    assert set(re.findall(r"OpAtomic\w+ \S+ \S+ %uint_(\d+)", vulkan)) == {"5"}
