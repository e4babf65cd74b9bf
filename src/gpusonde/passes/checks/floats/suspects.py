"""Chooses the values that the traps test. It adds no code to the module.

Each instruction that gives or writes floats ends up in one of three groups. It has a suspect; or
float_operations.py lists it as one that only passes a value along; or it is untestable, as every
unknown instruction is. A store is a suspect only where untested_flow.py finds that it must be.
"""

from collections.abc import Collection

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.checks.floats import float_operations as tables
from gpusonde.passes.checks.floats.copied_bits import CopiedBits
from gpusonde.passes.checks.floats.float_operations import Operation
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.outputs import Outputs, atomic_sum, copied, pointee_of
from gpusonde.passes.checks.floats.suspect import Derived, Role, Suspect, UntestableError
from gpusonde.passes.checks.floats.untested_flow import NOTHING, MayBe, UntestedFlow
from gpusonde.passes.device.float_bits import is_half
from gpusonde.passes.device.phrase import storage_of
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import (
    GLSL_SET,
    HAS_RESULT_TYPE,
    OPCODES,
    TAKES_POINTER,
    Capability,
    ExecutionModel,
    Glsl,
    GroupOperation,
    Op,
    StorageClass,
    opcode_name,
)

_HALF_BITS, _FLOAT_BITS = 16, 32
_FLAGS = {NAN: MayBe.NAN, INF: MayBe.INF}


class Suspects:
    """The suspects of a module by their instruction, and the instructions that cannot be tested."""

    def __init__(self, shader: Shader, kinds: Collection[SiteKind], outputs_only: bool) -> None:
        module = self._module = shader.module
        self.types = FloatTypes(module)
        self.by_instruction: dict[Instruction, list[Suspect]] = {}
        self.untestable: list[Instruction] = []
        self._copies = CopiedBits(module, self.types)
        self._outputs = Outputs(module, self.types, self._copies)
        self._flow = UntestedFlow(shader, self.types, self._copies)
        self._wanted = NOTHING
        for kind in kinds:
            self._wanted |= _FLAGS[kind]
        self._has_helper_invocations = any(
            each.model == ExecutionModel.Fragment for each in module.entry_points
        )
        self._aliases_shared_memory = (
            Capability.WorkgroupMemoryExplicitLayoutKHR in module.capabilities
        )
        find = self._put_out if outputs_only else self._origins_and_fallback
        for instruction in module.instructions[module.all(Op.Function)[0].index :]:
            try:
                self._require_known(instruction)
                if suspects := find(instruction):
                    self._require_testable(suspects)
                    self.by_instruction[instruction] = [*map(self._as_rounded, suspects)]
            except UntestableError:
                self.untestable.append(instruction)
        self.untestable += self._flow.initialised_outputs(self._wanted)

    @property
    def has_fallbacks(self) -> bool:
        return any(each.is_fallback for own in self.by_instruction.values() for each in own)

    def _put_out(self, instruction: Instruction) -> list[Suspect]:
        stored = self._outputs.of(instruction)
        return [stored] if stored else []

    def _origins_and_fallback(self, instruction: Instruction) -> list[Suspect]:
        suspects = self._origins(instruction)
        if stored := self._outputs.of(instruction):
            possible = self._flow.of(stored.source)
            if possible & self._wanted:
                is_relayed = MayBe.RELAYED in possible
                suspects.append(stored._replace(is_fallback=True, is_relayed=is_relayed))
        return suspects

    def _require_known(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        if opcode == Op.ExtInst:
            name = self._module.instruction_sets[instruction.operands[2]]
            is_known = name == GLSL_SET or name.startswith(tables.SETS_THAT_PASS_ALONG)
        elif opcode in TAKES_POINTER:
            is_known = (
                opcode in tables.LOADS
                or opcode in tables.STORES
                or opcode in tables.MOVES_NO_FLOAT
                or opcode == Op.CopyMemory
            )
        else:
            is_known = opcode in OPCODES
        if not is_known:
            raise UntestableError

    def _require_testable(self, suspects: list[Suspect]) -> None:
        for each in suspects:
            if not self.types.can_test(each.type_id):
                raise UntestableError
            # A load of our own from a device address would have to state an alignment.
            is_copy = each.instruction.opcode == Op.CopyMemory
            if (
                is_copy
                and storage_of(self._module, each.source) == StorageClass.PhysicalStorageBuffer
            ):
                raise UntestableError

    def _as_rounded(self, suspect: Suspect) -> Suspect:
        """Tests a half that a shader can only store as the float that it came from, rounded.

        Such a half can be read only by widening it, which a driver may cancel against its making.
        """
        module = self._module
        if Capability.Float16 in module.capabilities or not isinstance(suspect.value, int):
            return suspect
        definition = module.values[suspect.value]
        if definition.opcode != Op.FConvert or not is_half(module, suspect.type_id):
            return suspect
        wide = definition.operands[2]
        wide_type = module.type_of(wide)
        if module.types[self.types.innermost(wide_type)].operands[1] != _FLOAT_BITS:
            return suspect
        return suspect._replace(value=Derived(Op.QuantizeToF16, (wide,)), type_id=wide_type)

    def _origins(self, instruction: Instruction) -> list[Suspect]:
        """Returns the values that the instruction makes, or brings into the shader."""
        opcode, operands = instruction.opcode, instruction.operands
        if opcode == Op.ExtInst:
            return self._glsl_origins(instruction) if self._module.is_glsl(instruction) else []
        if opcode == Op.CopyMemory:
            return self._copied_in(instruction)
        if opcode in tables.STORES:
            self._require_stored_as_it_is(instruction)
        if opcode not in HAS_RESULT_TYPE or not self.types.holds_floats(operands[0]):
            return []
        if opcode in tables.PASSES_ALONG:
            return []
        if opcode in tables.LOADS:
            return self._loaded(instruction)
        if opcode in tables.IMAGE_READS:
            return [_result(instruction, Role.LOADED)._replace(coordinate=operands[3])]
        if opcode in tables.EXCHANGES:
            return self._exchanged(instruction)
        if opcode in (Op.ConvertSToF, Op.ConvertUToF) and self._holds_any_integer(operands[0]):
            return []
        if self._copies.undone_by(instruction) or self._copies.spells_constant(instruction):
            return []
        if opcode == Op.Bitcast and (pointer := self._copies.pointer(operands[2], instruction)):
            return [_result(instruction, Role.LOADED)._replace(pointer=pointer)]
        if opcode in tables.COMPUTES:
            return [_computed(instruction, tables.COMPUTES[opcode], operands[2:])]
        return [_result(instruction, Role.GIVEN)._replace(name=opcode_name(opcode))]

    def _glsl_origins(self, instruction: Instruction) -> list[Suspect]:
        result_type, result, glsl, number, *arguments = instruction.operands
        if number == Glsl.PackHalf2x16:
            # Its result is typed as an integer, and holds two halves that may have overflowed.
            packed = _computed(instruction, Operation("packHalf2x16"), arguments)
            halves = Derived(Op.ExtInst, (glsl, Glsl.UnpackHalf2x16, result))
            return [packed._replace(value=halves, type_id=self._module.type_of(arguments[0]))]
        if not self.types.holds_floats(result_type) or number in tables.GLSL_PASSES_ALONG:
            return []
        if number in tables.GLSL_INTERPOLATES:
            return [_result(instruction, Role.LOADED)._replace(pointer=arguments[0])]
        if number == Glsl.UnpackHalf2x16 and (
            pointer := self._copies.pointer(arguments[0], instruction)
        ):
            return [_result(instruction, Role.LOADED)._replace(pointer=pointer)]
        if number in tables.GLSL_COMPUTES:
            return [_computed(instruction, tables.GLSL_COMPUTES[number], arguments)]
        raise UntestableError

    def _loaded(self, instruction: Instruction) -> list[Suspect]:
        result_type, _, pointer = instruction.operands[:3]
        suspects = []
        if self._brings_in(pointer, result_type):
            suspects.append(_result(instruction, Role.LOADED)._replace(pointer=pointer))
        if instruction.opcode == Op.AtomicFAddEXT:
            before, addend = instruction.operands[1], instruction.operands[5]
            made = _computed(instruction, Operation("atomicAdd"), [before, addend])
            suspects.append(made._replace(value=atomic_sum(instruction)))
        return suspects

    def _exchanged(self, instruction: Instruction) -> list[Suspect]:
        opcode, operands = instruction.opcode, instruction.operands
        # An exclusive minimum or maximum gives the first invocation an infinity.
        is_extreme = opcode in (Op.GroupNonUniformFMin, Op.GroupNonUniformFMax)
        makes_infinity = is_extreme and operands[3] == GroupOperation.ExclusiveScan
        if makes_infinity or self._has_helper_invocations:
            return [_computed(instruction, tables.EXCHANGES[opcode], operands[2:])]
        return []

    def _copied_in(self, instruction: Instruction) -> list[Suspect]:
        loaded = copied(self._module, instruction, Role.LOADED)
        if self.types.holds_floats(loaded.type_id) and self._brings_in(
            loaded.pointer, loaded.type_id
        ):
            return [loaded]
        return []

    def _brings_in(self, pointer: int, type_id: int) -> bool:
        """Whether a load may give a float that the shader has not had as a float before."""
        storage = storage_of(self._module, pointer)
        if storage == StorageClass.Workgroup and self._aliases_shared_memory:
            return True
        if storage in (*tables.INTERNAL_STORAGE, StorageClass.Output):
            return self._reinterprets(pointer, type_id)
        return True

    def _require_stored_as_it_is(self, instruction: Instruction) -> None:
        """A cooperative matrix can be stored over floats of another type, for a plain load."""
        pointer, value = (instruction.operands[each] for each in tables.STORES[instruction.opcode])
        if not self.types.holds_floats(pointee_of(self._module, pointer)) or not self._is_internal(
            pointer
        ):
            return
        if self._reinterprets(pointer, self._module.type_of(value)):
            raise UntestableError

    def _reinterprets(self, pointer: int, type_id: int) -> bool:
        return self.types.innermost(pointee_of(self._module, pointer)) != self.types.innermost(
            type_id
        )

    def _is_internal(self, pointer: int) -> bool:
        return storage_of(self._module, pointer) in tables.INTERNAL_STORAGE

    def _holds_any_integer(self, float_type: int) -> bool:
        scalar = self._module.types[self.types.innermost(float_type)]
        return scalar.opcode == Op.TypeFloat and scalar.operands[1] > _HALF_BITS


def _result(instruction: Instruction, role: Role) -> Suspect:
    result_type, result = instruction.operands[:2]
    return Suspect(instruction, role, result, result_type)


def _computed(instruction: Instruction, operation: Operation, arguments: list[int]) -> Suspect:
    result_type, result = instruction.operands[:2]
    inputs = tuple(arguments[operation.inputs])
    return Suspect(
        instruction,
        Role.COMPUTED,
        result,
        result_type,
        operation.name,
        inputs,
        operation.componentwise,
    )
