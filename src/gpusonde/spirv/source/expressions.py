"""An instruction as an expression with no ids in it, such as `Sqrt(FSub(v[...], 1))`.

Ids, ordinals and lines all move when a shader is edited. This text changes only with the
instruction itself and the few that feed it, so it can name a place in a shader that has no source.
"""

from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from gpusonde.spirv.analysis.accesses import Accesses, Mode
from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module, ModuleError, malformed_as_error
from gpusonde.spirv.ir.spec import Op, StorageClass, extended_name, opcode_name
from gpusonde.spirv.source.constants import constant_text
from gpusonde.spirv.source.places import place_texts

# Suppression files hold these texts, so a change to them needs a new version of that format.
_DEPTH = 3
_MOST_OPERANDS = 4
_LONGEST = 200
_OMITTED = "_"


class Expressions(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._texts: dict[Instruction, str] = {}

    def text(self, instruction: Instruction) -> str:
        """Empty if its operands cannot be read, which must not cost the shader its checks."""
        if instruction not in self._texts:
            self._texts[instruction] = ""
            with suppress(ModuleError), malformed_as_error():
                self._texts[instruction] = self._fitting_text(instruction)
        return self._texts[instruction]

    def _fitting_text(self, instruction: Instruction) -> str:
        for depth in range(_DEPTH, 1, -1):
            if len(text := self._operation(instruction, depth)) <= _LONGEST:
                return text
        return self._operation(instruction, 1)

    def _operation(self, instruction: Instruction, depth: int) -> str:
        if instruction.opcode == Op.Load:
            return self._place(instruction.pointer)
        if not depth:
            return _OMITTED
        operands = used_values(self.module, instruction)[:_MOST_OPERANDS]
        texts = (self._value(each, depth - 1) for each in operands)
        return f"{self._name(instruction)}({', '.join(texts)})"

    def _name(self, instruction: Instruction) -> str:
        if instruction.opcode != Op.ExtInst:
            return opcode_name(instruction.opcode).removeprefix("Op")
        set_name = self.module.instruction_sets[instruction.instruction_set]
        return extended_name(set_name, instruction.extended_opcode).rpartition(" ")[2]

    def _value(self, value: int, depth: int) -> str:
        if Pointers.of(self.module).storage(value) is not None:
            return self._place(value)
        definition = self._through_variables(self.module.values[value])
        if definition.opcode == Op.Constant:
            return constant_text(self.module, definition)
        return self._operation(definition, depth)

    def _through_variables(self, definition: Instruction) -> Instruction:
        """For a load of a whole local variable, returns what the last store before it stored."""
        while definition.opcode == Op.Load:
            stores = self._local_stores.get(definition.pointer, [])
            earlier = bisect_left(stores, definition.index, key=lambda each: each.index)
            if not earlier:
                break
            stored = self.module.values[stores[earlier - 1].object]
            if stored.index >= definition.index:
                raise definition.error("loads a value before it is defined")
            definition = stored
        return definition

    @cached_property
    def _local_stores(self) -> dict[int, list[Instruction]]:
        stores = defaultdict(list)
        for instruction, mode, path in Accesses.of(self.module).all:
            is_store = mode is Mode.WRITE and instruction.opcode == Op.Store
            if is_store and path.storage == StorageClass.Function and not path.steps:
                stores[path.pointer].append(instruction)
        return stores

    def _place(self, pointer: int) -> str:
        pointers = Pointers.of(self.module)
        binding = pointers.binding(pointer)
        unnamed = "set{}_binding{}".format(*binding) if binding else ""
        (text,) = place_texts(self.module, pointers.path(pointer), (), unnamed)
        return text
