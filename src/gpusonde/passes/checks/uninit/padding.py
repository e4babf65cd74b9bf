"""Tells when an elementwise kernel has read only the padding after its data.

Libraries such as ncnn round each row up to 16 bytes, and then compute `out[i] = f(in[i])` over
whole tensors. Padding goes only to padding that way, so the store is no use of it:

    in          | data  data  data  data | data  PATTERN  PATTERN  PATTERN | PATTERN ...
    out[i]                                       padding  padding  padding   finding
"""

from collections.abc import Hashable, Iterable

from gpusonde.passes.checks.uninit.buffer_reads import BufferReads
from gpusonde.passes.checks.uninit.neighbours import has_neighbours
from gpusonde.passes.checks.uninit.pattern_tests import PatternTests, Verdict
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.spirv.analysis.accesses import Access, Accesses
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Variable

_SAW_PADDING, _SAW_MORE = 1, 2


class Padding:
    def __init__(self, emitter: Emitter, reads: BufferReads, tests: PatternTests) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._reads = reads
        self._tests = tests
        # For each read that is watched, by its result: what the invocation has seen there.
        self._seen: dict[int, Variable[UInt]] = {}
        emitter.at_start.append(self._forget)

    def watch(self, store: Access, origins: Iterable[int]) -> frozenset[int]:
        """Returns the origins that read the element which is stored, in any buffer."""
        module, judged = self._code.module, self._reads.judged
        element = _element(module, store.path)
        if not element:
            return frozenset()
        found = [
            origin
            for origin in origins
            if origin in judged
            and _element(module, judged[origin].path) == element
            and has_neighbours(module, judged[origin], self._reads.may_alias)
        ]
        for origin in found:
            if origin not in self._seen:
                self._seen[origin] = self._emitter.variable()
        return frozenset(found)

    def note(self, read: Access, verdicts: list[Verdict]) -> None:
        """Call it for each read, once all are watched that will be."""
        seen = self._seen.get(read.instruction.result)
        if seen is None:
            return
        is_suspect = self._code.any(each.is_unwritten | each.is_doubtful for each in verdicts)
        kind = self._tests.quad_starts_unwritten(read, is_suspect).select(_SAW_MORE, _SAW_PADDING)
        seen.store(seen.load() | is_suspect.select(kind, 0))

    def is_all(self, origins: Iterable[int]) -> Bool:
        """Whether these reads have met padding, and nothing else that is unwritten."""
        seen = self._code.word(0)
        for origin in sorted(origins):
            seen |= self._seen[origin].load()
        return seen == _SAW_PADDING

    def _forget(self, _: Start) -> None:
        for each in self._seen.values():
            each.store(0)


def _element(module: Module, path: Path) -> list[Hashable]:
    """Returns the indexes from the first that varies, without a vector's constant component."""
    indexes: list[Hashable] = []
    for step in path.steps:
        constant = module.known_constant(step.index)
        if constant is None:
            indexes.append(_source(module, step.index))
        elif indexes and step.container.opcode != Op.TypeVector:
            indexes.append(constant)
    return indexes


def _source(module: Module, value: int) -> Hashable:
    """Returns a key for the value. Code that is not optimised loads it afresh for each access."""
    load = module.values[value]
    if load.opcode != Op.Load:
        return load
    if store := Accesses.of(module).only_store(load.pointer):
        return module.values[store.object]
    path = Pointers.of(module).path(load.pointer)
    steps = [module.known_constant(each.index) for each in path.steps]
    is_fixed = path.storage == StorageClass.Input and None not in steps
    return (path.variable, *steps) if is_fixed else load
