"""Follows bits back through the copies and casts that leave them as they are."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from gpusonde.passes.checks.floats.float_operations import INTERNAL_STORAGE
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.device.phrase import storage_of
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op

_COPIES = (Op.Bitcast, Op.CopyObject, Op.CompositeExtract)
# Through these a variable may be written without a store that names it.
_LENDS_POINTER = (Op.FunctionCall, Op.AccessChain, Op.InBoundsAccessChain, Op.CopyMemory)
_CONSTANTS = (Op.Constant, Op.ConstantComposite, Op.SpecConstant, Op.SpecConstantComposite)


class CopiedBits:
    def __init__(self, module: Module, types: FloatTypes) -> None:
        self._module = module
        self._types = types

    def pointer(self, value: int, user: Instruction) -> int:
        """The pointer that `value` was last loaded through, or 0 if the shader made its bits."""
        loaded = [each.operands[2] for each in self._history(value, user) if each.opcode == Op.Load]
        return loaded[0] if loaded and not self._is_internal(loaded[-1]) else 0

    def spells_constant(self, instruction: Instruction) -> bool:
        """Whether it is a bitcast of a constant, which is how WGSL has to write an infinity."""
        if instruction.opcode != Op.Bitcast:
            return False
        history = self._history(instruction.operands[2], instruction)
        return any(each.opcode in _CONSTANTS for each in history)

    def undone_by(self, instruction: Instruction) -> int:
        """The value that a bitcast gives back by undoing another, or else 0."""
        if instruction.opcode != Op.Bitcast:
            return 0
        values = self._module.values
        as_integer = values.get(instruction.operands[2])
        if as_integer is None or as_integer.opcode != Op.Bitcast:
            return 0
        original = values.get(as_integer.operands[2])
        if original is None or original.operands[0] != instruction.operands[0]:
            return 0
        return original.operands[1]

    def cast_from_float(self, integer: int, user: Instruction) -> Instruction | None:
        """The bitcast or packHalf2x16 that made its bits of floats, if one did."""
        module = self._module
        for each in self._history(integer, user):
            if each.opcode == Op.ExtInst and module.is_glsl(each):
                return each if each.operands[3] == Glsl.PackHalf2x16 else None
            source = module.values.get(each.operands[2]) if each.opcode == Op.Bitcast else None
            if source and self._types.holds_floats(source.operands[0]):
                return each
        return None

    def _history(self, value: int, user: Instruction) -> Iterator[Instruction]:
        """Yields what defines the value, and then each instruction that it was copied from."""
        while (source := self._module.values.get(value)) and source.index < user.index:
            yield source
            if source.opcode in _COPIES:
                value = source.operands[2]
            elif source.opcode == Op.Load and self._is_internal(source.operands[2]):
                value = self._only_stored.get(source.operands[2], 0)
            else:
                break
            user = source

    def _is_internal(self, pointer: int) -> bool:
        return storage_of(self._module, pointer) in INTERNAL_STORAGE

    @cached_property
    def _only_stored(self) -> dict[int, int]:
        """The value of each variable that is written once."""
        stored = defaultdict(list)
        for store in self._module.all(Op.Store):
            stored[store.operands[0]].append(store.operands[1])
        lent = {
            operand
            for opcode in _LENDS_POINTER
            for instruction in self._module.all(opcode)
            for operand in instruction.operands
        }
        return {
            variable: values[0]
            for variable, values in stored.items()
            if len(values) == 1 and variable not in lent
        }
