"""Finds the floats that an instruction takes out of the shader, and those held in integers."""

from gpusonde.passes.checks.floats import float_operations as tables
from gpusonde.passes.checks.floats.copied_bits import CopiedBits
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.suspect import (
    Derived,
    LeftByAtomic,
    Role,
    Suspect,
    UntestableError,
)
from gpusonde.passes.device.phrase import storage_of
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op


class Outputs:
    def __init__(self, module: Module, types: FloatTypes, copies: CopiedBits) -> None:
        self._module = module
        self._types = types
        self._copies = copies

    def of(self, instruction: Instruction) -> Suspect | None:
        suspect = self._written(instruction)
        if suspect is None or storage_of(self._module, suspect.pointer) in tables.INTERNAL_STORAGE:
            return None
        if self._types.holds_floats(suspect.type_id):
            return suspect
        return self._as_float(suspect)

    def _written(self, instruction: Instruction) -> Suspect | None:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode in tables.CONDITIONAL_STORES:
            stored = self._stored(instruction, operands[tables.CONDITIONAL_STORES[opcode]])
            return stored._replace(value=LeftByAtomic(instruction), pointer=operands[2])
        if opcode in tables.STORES:
            pointer, value = (operands[place] for place in tables.STORES[opcode])
            if storage_of(self._module, pointer) in tables.INTERNAL_STORAGE:
                return None
            return self._stored(instruction, value)._replace(pointer=pointer)
        if opcode in (Op.ImageWrite, Op.TensorWriteARM):
            return self._stored(instruction, operands[2])._replace(coordinate=operands[1])
        if opcode == Op.CopyMemory:
            return copied(self._module, instruction, Role.STORED)
        if opcode == Op.AtomicFAddEXT:
            stored = self._stored(instruction, operands[5])
            return stored._replace(value=atomic_sum(instruction), pointer=operands[2])
        if opcode == Op.ExtInst and self._module.is_glsl(instruction) and operands[3] == Glsl.Modf:
            whole_part = Derived(Op.ExtInst, (operands[2], Glsl.Trunc, operands[4]))
            stored = self._stored(instruction, operands[4])
            return stored._replace(value=whole_part, pointer=operands[5])
        return None

    def _stored(self, instruction: Instruction, value: int) -> Suspect:
        if value not in self._module.values:
            raise UntestableError
        return Suspect(instruction, Role.STORED, value, self._module.type_of(value), source=value)

    def _as_float(self, stored: Suspect) -> Suspect | None:
        """For an integer that holds the bits of floats, as in HLSL's ByteAddressBuffer."""
        cast = self._copies.cast_from_float(stored.source, stored.instruction)
        if cast is None or isinstance(stored.value, Derived):
            return None
        module, source = self._module, cast.operands[-1]
        # Shaders carry integers in floats too, so what was only copied may never have been one.
        if self._copies.pointer(source, cast):
            return None
        float_type = module.type_of(source)
        if cast.opcode == Op.ExtInst:
            value = Derived(Op.ExtInst, (cast.operands[2], Glsl.UnpackHalf2x16, stored.value))
        else:
            value = Derived(Op.Bitcast, (stored.value,))
            if self._types.bits(float_type) != self._types.bits(stored.type_id):
                # One component was taken from the result of the cast.
                float_type = self._types.innermost(float_type)
        own_bits = self._types.bits(float_type if value.opcode == Op.Bitcast else cast.operands[0])
        if own_bits != self._types.bits(stored.type_id):
            return None
        return stored._replace(value=value, type_id=float_type, source=source)


def copied(module: Module, copy: Instruction, role: Role) -> Suspect:
    """What an OpCopyMemory loads or stores."""
    target, source = copy.operands[:2]
    type_id = pointee_of(module, target) or pointee_of(module, source)
    pointer = source if role is Role.LOADED else target
    value = Derived(Op.Load, (source,))
    return Suspect(copy, role, value, type_id, pointer=pointer, source=source)


def pointee_of(module: Module, pointer: int) -> int:
    """0 if the pointer is untyped or unknown."""
    return module.pointee(module.type_of(pointer)) if pointer in module.values else 0


def atomic_sum(instruction: Instruction) -> Derived:
    """The atomic returns what was in memory before, and leaves this there."""
    _, before, _pointer, _scope, _semantics, addend = instruction.operands
    return Derived(Op.FAdd, (before, addend))
