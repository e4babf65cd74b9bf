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
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op


class Outputs:
    def __init__(self, shader: Shader, types: FloatTypes, copies: CopiedBits) -> None:
        self._shader = shader
        self._module = shader.module
        self._types = types
        self._copies = copies

    def of(self, instruction: Instruction) -> Suspect | None:
        suspect = self._written(instruction)
        if suspect is None or tables.is_internal(self._shader, suspect.pointer):
            return None
        if self._types.holds_floats(suspect.type_id):
            return suspect
        return self._as_float(suspect)

    def _written(self, instruction: Instruction) -> Suspect | None:
        opcode = instruction.opcode
        if opcode in tables.CONDITIONAL_STORES:
            stored = self._stored(instruction, instruction.value)
            return stored._replace(value=LeftByAtomic(instruction), pointer=instruction.pointer)
        if opcode in tables.STORES:
            if tables.is_internal(self._shader, instruction.pointer):
                return None
            stored = self._stored(instruction, tables.stored_value(instruction))
            return stored._replace(pointer=instruction.pointer)
        if opcode in (Op.ImageWrite, Op.TensorWriteARM):
            image, coordinate, texel, *_ = instruction.operands
            return self._stored(instruction, texel)._replace(image=image, coordinate=coordinate)
        if opcode == Op.CopyMemory:
            return copied(self._module, instruction, Role.STORED)
        if opcode == Op.AtomicFAddEXT:
            stored = self._stored(instruction, instruction.value)
            return stored._replace(value=atomic_sum(instruction), pointer=instruction.pointer)
        if is_modf(self._module, instruction):
            value, pointer = instruction.arguments
            whole_part = Derived(Op.ExtInst, (instruction.instruction_set, Glsl.Trunc, value))
            return self._stored(instruction, value)._replace(value=whole_part, pointer=pointer)
        return None

    def _stored(self, instruction: Instruction, value: int) -> Suspect:
        if value not in self._module.values:
            raise UntestableError
        return Suspect(instruction, Role.STORED, value, self._module.type_of(value), source=value)

    def _as_float(self, stored: Suspect) -> Suspect | None:
        """Returns the floats whose bits an integer holds, as in HLSL's ByteAddressBuffer."""
        cast = self._copies.cast_from_float(stored.source, stored.instruction)
        if cast is None or not isinstance(stored.value, int | LeftByAtomic):
            return None
        module, source = self._module, cast.inputs[-1]
        # Shaders carry integers in floats too, so what was only copied may never have been one.
        if self._copies.pointer(source, cast):
            return None
        float_type = module.type_of(source)
        if cast.opcode == Op.ExtInst:
            value = Derived(Op.ExtInst, (cast.instruction_set, Glsl.UnpackHalf2x16, stored.value))
        else:
            value = Derived(Op.Bitcast, (stored.value,))
            if self._types.bits(float_type) != self._types.bits(stored.type_id):
                # One component was taken from the result of the cast.
                float_type = self._types.innermost(float_type)
        own_bits = self._types.bits(float_type if value.opcode == Op.Bitcast else cast.result_type)
        if own_bits != self._types.bits(stored.type_id):
            return None
        return stored._replace(value=value, type_id=float_type, source=source)


def is_modf(module: Module, instruction: Instruction) -> bool:
    """It is the one function that stores a float, through its second argument."""
    is_glsl = instruction.opcode == Op.ExtInst and module.is_glsl(instruction)
    return is_glsl and instruction.extended_opcode == Glsl.Modf


def copied(module: Module, copy: Instruction, role: Role) -> Suspect:
    """Returns what an OpCopyMemory loads or stores."""
    type_id = pointee_of(module, copy.target) or pointee_of(module, copy.source)
    pointer = copy.source if role is Role.LOADED else copy.target
    value = Derived(Op.Load, (copy.source,))
    return Suspect(copy, role, value, type_id, pointer=pointer, source=copy.source)


def pointee_of(module: Module, pointer: int) -> int:
    """Returns the type that is pointed to, or 0 if the pointer is untyped or unknown."""
    return module.pointee(module.type_of(pointer)) if pointer in module.values else 0


def atomic_sum(atomic: Instruction) -> Derived:
    """Returns what the atomic leaves in memory. Its result is what was there before."""
    return Derived(Op.FAdd, (atomic.result, atomic.value))
