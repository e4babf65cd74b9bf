"""The atomics and stores with which a shader writes to the ring."""

import re

from building import compute, shader
from instrumenting import disassemble, instrument

from gpusonde.passes.filters import Filters
from gpusonde.wire import ring


def disassembled(path):
    made, _ = instrument(path, filters=Filters(limit=5))
    return disassemble(made.code)


def test_a_shader_uses_relaxed_atomics_and_no_barrier_and_only_reads_the_tail():
    text = disassembled(shader("stage.frag"))
    atomics = re.findall(r"= (OpAtomic\w+) \S+ (\S+) \S+ (\S+)", text)
    assert {re.fullmatch(r"%uint_(\d+)(_\d+)?", each)[1] for _, _, each in atomics} == {"0"}
    assert not re.search("Barrier|EarlyFragmentTests|OpCapability Int64", text)
    tail = ring.Counters.tail.offset // ring.WORD_BYTES
    at_tail = re.findall(rf"(%\d+) = OpAccessChain .* %uint_{tail}(?:_\d+)?$", text, re.MULTILINE)
    assert [opcode for opcode, pointer, _ in atomics if pointer in at_tail] == ["OpAtomicLoad"]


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
