"""The instructions whose results may flow into another's, through values and through memory."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

from gpusonde.spirv.analysis.accesses import Accesses
from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, OpClass, StorageClass

# Whatever goes through a parameter that is a pointer, or through a device address, is one place.
_THROUGH_CALLS, _THROUGH_ADDRESSES = "calls", "addresses"


class Slices(Analysis):
    """A variable or a binding counts as one place, and the order of its accesses is ignored."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._slices: dict[Instruction, set[Instruction]] = {}

    def sources(self, instruction: Instruction) -> set[Instruction]:
        if instruction not in self._slices:
            found: set[Instruction] = set()
            pending = [instruction]
            while pending:
                new = set(self._direct_sources(pending.pop())) - found
                found |= new
                pending += new
            self._slices[instruction] = found
        return self._slices[instruction]

    def places_of(self, instruction: Instruction) -> set[Hashable]:
        """Returns the memory that the instruction itself reads or writes."""
        return self._reads.get(instruction, set()) | self._writes.get(instruction, set())

    def _direct_sources(self, instruction: Instruction) -> Iterator[Instruction]:
        module = self.module
        yield from (module.values[each] for each in used_values(module, instruction))
        for place in self._reads.get(instruction, ()):
            yield from self._writers.get(place, ())
        if instruction.opcode == Op.FunctionCall:
            body = Calls.of(module).body(instruction.function)
            yield from (each for each in body if each.opcode == Op.ReturnValue)
        elif instruction.opcode == Op.FunctionParameter:
            function = Blocks.of(module).function_of(instruction)
            for call in module.all(Op.FunctionCall):
                if call.function == function[0].result:
                    yield module.values[call.arguments[function.index(instruction) - 1]]

    @cached_property
    def _reads(self) -> dict[Instruction, set[Hashable]]:
        reads = self._accessed(writes=False)
        for each in self.module.all(*OpClass.Image):
            if each.opcode != Op.ImageWrite and (values := used_values(self.module, each)):
                reads[each].add(self._place(values[0]))
        return reads

    @cached_property
    def _writes(self) -> dict[Instruction, set[Hashable]]:
        writes = self._accessed(writes=True)
        for each in self.module.all(Op.ImageWrite):
            writes[each].add(self._place(each.image))
        return writes

    @cached_property
    def _writers(self) -> dict[Hashable, list[Instruction]]:
        writers = defaultdict(list)
        for instruction, places in self._writes.items():
            for place in places:
                writers[place].append(instruction)
        return writers

    def _accessed(self, writes: bool) -> defaultdict[Instruction, set[Hashable]]:
        accesses = Accesses.of(self.module)
        passed = {path.variable for _, path in accesses.escapes}
        found: defaultdict[Instruction, set[Hashable]] = defaultdict(set)
        for instruction, mode, path in accesses.all:
            if mode.writes == writes:
                found[instruction].add(self._place(path.pointer))
                if path.variable in passed or path.root.opcode == Op.FunctionParameter:
                    found[instruction].add(_THROUGH_CALLS)
        return found

    def _place(self, value: int) -> Hashable:
        pointers = Pointers.of(self.module)
        if pointers.storage(value) == StorageClass.PhysicalStorageBuffer:
            return _THROUGH_ADDRESSES
        return pointers.binding(value) or pointers.origin(value)
