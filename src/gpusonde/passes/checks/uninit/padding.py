"""Tells when a kernel has only turned the padding after its data into padding.

Libraries such as ncnn round each row up to 16 bytes, and then compute over whole rows. So padding
is what is unwritten in aligned 16 bytes that begin with data:

    | data  data  data  data | data  PATTERN  PATTERN  PATTERN | PATTERN ...
                                     padding  padding  padding   not padding

A store is no use of it if the padding stays in its place: in the same element, as in
`out[i] = f(in[i])`, or in the same components of a vector, as in a sum of rows of `vec4`.
"""

from collections.abc import Collection, Hashable, Iterable
from functools import cached_property
from typing import NamedTuple

from gpusonde.passes.checks.uninit.buffer_reads import BufferReads
from gpusonde.passes.checks.uninit.neighbours import has_neighbours
from gpusonde.passes.checks.uninit.pattern_tests import PatternTests, Verdict
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.marks.marks import as_bits, joined
from gpusonde.spirv.analysis.accesses import Access, Accesses
from gpusonde.spirv.analysis.pointers import Path, Pointers
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, Variable

# What a read has met is a bit for each component that was padding, and this for all else.
_NOT_PADDING = 1 << 31


class PaddedReads(NamedTuple):
    """The reads, by their results, whose padding one store may keep in its place."""

    by_element: frozenset[int] = frozenset()
    by_component: frozenset[int] = frozenset()

    @property
    def all(self) -> frozenset[int]:
        return self.by_element | self.by_component


class Padding:
    def __init__(self, emitter: Emitter, reads: BufferReads, tests: PatternTests) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._reads = reads
        self._tests = tests
        # For each read that is watched, by its result: what the invocation has seen there.
        self._seen: dict[int, Variable[UInt]] = {}
        emitter.at_start.append(self._forget)

    def watch(self, store: Access, origins: Iterable[int]) -> PaddedReads:
        module, judged = self._code.module, self._reads.judged
        element, count = _element(module, store.path), _components(module, store.path)
        paths = {
            each: judged[each].path
            for each in origins
            if each in judged and has_neighbours(module, judged[each], self._reads.may_alias)
        }
        by_element = {
            e for e, path in paths.items() if element and _element(module, path) == element
        }
        by_component = {
            e for e, path in paths.items() if count and _components(module, path) == count
        }
        found = PaddedReads(frozenset(by_element), frozenset(by_component - by_element))
        for origin in sorted(found.all - self._seen.keys()):
            self._seen[origin] = self._emitter.variable()
        return found

    def note_read(self, read: Access, verdicts: list[Verdict]) -> None:
        """Call it for each read, once all are watched that will be."""
        seen = self._seen.get(read.instruction.result)
        if seen is None:
            return
        components = as_bits(enumerate(each.is_unwritten | each.is_doubtful for each in verdicts))
        is_more = self._tests.quad_starts_unwritten(read, components != 0)
        seen.store(seen.load() | is_more.select(_NOT_PADDING, components))

    def note_store(self, marks: list[UInt]) -> None:
        """Call it before `is_in_place`, for a store that has reads by component."""
        self._stored.store(as_bits(enumerate(each != 0 for each in marks)))

    def is_in_place(self, reads: PaddedReads, origins: Collection[int]) -> Bool:
        """Whether these of the reads have met only padding, and it stays in its place."""
        seen = joined(self._seen[each].load() for each in sorted(origins))
        is_padding = (seen != 0) & (seen < _NOT_PADDING)
        if reads.by_element.issuperset(origins):
            return is_padding
        return is_padding & (seen == self._stored.load())

    @cached_property
    def _stored(self) -> Variable[UInt]:
        """A bit for each component that has a mark."""
        return self._emitter.variable()

    def _forget(self, _: Start) -> None:
        for each in self._seen.values():
            each.store(0)


def _components(module: Module, path: Path) -> int:
    """Returns 0 for what is no vector."""
    kind = module.types.get(path.pointee)
    return kind.part_count if kind and kind.opcode == Op.TypeVector else 0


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
