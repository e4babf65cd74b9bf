"""Follows bits back through the copies and casts that leave them as they are."""

from collections.abc import Iterator

from gpusonde.passes.checks.floats.float_operations import is_internal
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Glsl, Op

_COPIES = (Op.Bitcast, Op.CopyObject, Op.CompositeExtract)
_CONSTANTS = (Op.Constant, Op.ConstantComposite, Op.SpecConstant, Op.SpecConstantComposite)


class CopiedBits:
    def __init__(self, shader: Shader, types: FloatTypes) -> None:
        self._shader = shader
        self._module = shader.module
        self._types = types

    def pointer(self, value: int, user: Instruction) -> int:
        """Returns the pointer that a value was last loaded through, or 0 if the shader made it."""
        return next(iter(self.pointers(value, user)), 0)

    def pointers(self, value: int, user: Instruction) -> list[int]:
        """Returns each that it was loaded through, back to the one that brought it in."""
        loaded = [each.pointer for each in self._history(value, user) if each.opcode == Op.Load]
        return loaded if loaded and not is_internal(self._shader, loaded[-1]) else []

    def is_cast_constant(self, instruction: Instruction) -> bool:
        """Whether it is a bitcast of a constant, which is how WGSL has to write an infinity."""
        if instruction.opcode != Op.Bitcast:
            return False
        history = self._history(instruction.operand, instruction)
        return any(each.opcode in _CONSTANTS for each in history)

    def undone_by(self, instruction: Instruction) -> int:
        """Returns the value that a bitcast gives back by undoing another, or else 0."""
        as_integer = self._cast_source(instruction)
        original = as_integer and self._cast_source(as_integer)
        if original is None or original.result_type != instruction.result_type:
            return 0
        return original.result

    def cast_from_float(self, integer: int, user: Instruction) -> Instruction | None:
        """Returns the bitcast or packHalf2x16 that made its bits of floats, if one did."""
        for each in self._history(integer, user):
            if each.opcode == Op.ExtInst and self._module.is_glsl(each):
                return each if each.extended_opcode == Glsl.PackHalf2x16 else None
            source = self._cast_source(each)
            if source and self._types.holds_floats(source.result_type):
                return each
        return None

    def _cast_source(self, cast: Instruction) -> Instruction | None:
        """Returns what defines a bitcast's operand, and None for any other instruction."""
        return self._module.values.get(cast.operand) if cast.opcode == Op.Bitcast else None

    def _history(self, value: int, user: Instruction) -> Iterator[Instruction]:
        """Yields what defines the value, and then each instruction that it was copied from."""
        while (source := self._module.values.get(value)) and source.index < user.index:
            yield source
            if source.opcode in _COPIES:
                value = source.inputs[0]
            elif source.opcode == Op.Load and is_internal(self._shader, source.pointer):
                store = self._shader.accesses.only_store(source.pointer)
                value = store.object if store else 0
            else:
                break
            user = source
