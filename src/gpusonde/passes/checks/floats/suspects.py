"""Chooses the values that the traps test. It adds no code to the module.

Each instruction that gives or writes floats ends up in one of three groups. It has a suspect; or
float_operations.py lists it as one that only passes a value along; or it is untestable, as every
unknown instruction is. A store, or a conversion to an integer, is a suspect only where
untested_flow.py finds that it must be.
"""

from collections import defaultdict
from collections.abc import Collection

from gpusonde.events.site_kinds import INF, NAN, SiteKind
from gpusonde.passes.checks.floats import float_operations as tables
from gpusonde.passes.checks.floats.conversions import Conversions
from gpusonde.passes.checks.floats.copied_bits import CopiedBits
from gpusonde.passes.checks.floats.float_operations import Operation
from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.passes.checks.floats.gates import gate_of
from gpusonde.passes.checks.floats.intermediates import intermediate_of
from gpusonde.passes.checks.floats.outputs import Outputs, atomic_sum, copied, pointee_of
from gpusonde.passes.checks.floats.parts import parts_of
from gpusonde.passes.checks.floats.suspect import Derived, Needed, Role, Suspect, UntestableError
from gpusonde.passes.checks.floats.untested_flow import NOTHING, MayBe, UntestedFlow
from gpusonde.passes.device.float_bits import is_half
from gpusonde.passes.device.needs import Need
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import (
    GLSL_SET,
    HAS_RESULT_TYPE,
    OPCODES,
    TAKES_POINTER,
    Capability,
    Glsl,
    GroupOperation,
    Op,
    StorageClass,
    opcode_name,
)

_HALF_BITS, _FLOAT_BITS = 16, 32
_FLAGS = {NAN: MayBe.NAN, INF: MayBe.INF}


class Suspects:
    """The suspects of a module by their place, and the instructions that cannot be tested."""

    def __init__(self, shader: Shader, kinds: Collection[SiteKind], outputs_only: bool) -> None:
        self._shader = shader
        module = self._module = shader.module
        self.types = FloatTypes(module)
        self.by_place: defaultdict[Instruction, list[Suspect]] = defaultdict(list)
        self.untestable: list[Instruction] = []
        # The kinds that may reach a conversion that is not tested.
        self.unseen_kinds: set[SiteKind] = set()
        self._conversions = Conversions(shader)
        self._copies = CopiedBits(shader, self.types)
        self._outputs = Outputs(shader, self.types, self._copies)
        self._flow = UntestedFlow(shader, self.types, self._copies)
        self._wanted = NOTHING
        for kind in kinds:
            self._wanted |= _FLAGS[kind]
        self._has_helper_invocations = tables.has_helper_invocations(module)
        self._aliases_shared_memory = (
            Capability.WorkgroupMemoryExplicitLayoutKHR in module.capabilities
        )
        find = self._output if outputs_only else self._origins_and_fallback
        for instruction in module.code:
            try:
                self._require_known(instruction)
                suspects = find(instruction)
                self._require_testable(suspects)
                for whole in suspects:
                    for part in parts_of(shader, self.types, whole):
                        each = self._as_rounded(self._with_gate(part))
                        self.by_place[each.place].append(each)
            except UntestableError:
                self.untestable.append(instruction)
        self.untestable += self._flow.initialised_outputs(self._wanted)

    @property
    def all(self) -> list[Suspect]:
        return [each for own in self.by_place.values() for each in own]

    def _with_gate(self, suspect: Suspect) -> Suspect:
        if not suspect.is_origin or not isinstance(suspect.value, int) or suspect.sees_subgroup:
            return suspect
        return suspect._replace(gate=gate_of(self._shader, suspect.instruction))

    def _output(self, instruction: Instruction) -> list[Suspect]:
        stored = self._outputs.of(instruction)
        return [stored] if stored else []

    def _origins_and_fallback(self, instruction: Instruction) -> list[Suspect]:
        if instruction.opcode in (Op.ConvertFToU, Op.ConvertFToS):
            return self._converted(instruction)
        suspects = self._origins(instruction)
        inner = intermediate_of(self._shader, self.types, instruction)
        if inner and any(_FLAGS[kind] & self._wanted for kind in inner.kinds):
            suspects.insert(0, inner)
        if stored := self._outputs.of(instruction):
            possible = self._flow.of(stored.source)
            if possible & self._wanted:
                suspects.append(_as_fallback(stored, possible))
        return suspects

    def _converted(self, conversion: Instruction) -> list[Suspect]:
        """Returns a fallback for each component, at each place where its integer is needed."""
        possible = self._flow.of(conversion.operand)
        if not possible & self._wanted:
            return []
        needs = self._conversions.needs(conversion)
        if needs is None:
            self.unseen_kinds |= {kind for kind, flag in _FLAGS.items() if flag in possible}
            return []
        scalar = self.types.innermost(self._module.type_of(conversion.operand))
        suspects = []
        for place, ways in needs:
            for component in sorted({way.component for way in ways}):
                need = Need(place, [way for way in ways if way.component == component])
                suspects.append(
                    Suspect(conversion, Role.CONVERTED, Needed(component, need), scalar)
                )
        return [_as_fallback(each, possible) for each in suspects]

    def _require_known(self, instruction: Instruction) -> None:
        opcode = instruction.opcode
        if opcode == Op.ExtInst:
            name = self._module.instruction_sets[instruction.instruction_set]
            is_known = name == GLSL_SET or name.startswith(tables.SETS_THAT_PASS_ALONG)
        elif opcode in TAKES_POINTER:
            is_known = opcode in tables.KNOWN_POINTER_USERS
        else:
            is_known = opcode in OPCODES
        if not is_known:
            raise UntestableError

    def _require_testable(self, suspects: list[Suspect]) -> None:
        for each in suspects:
            if not self.types.can_test(each.type_id):
                raise UntestableError
            # A load of our own from a device address would have to state an alignment.
            storage = self._shader.pointers.storage(each.source)
            is_copy = each.instruction.opcode == Op.CopyMemory
            if is_copy and storage == StorageClass.PhysicalStorageBuffer:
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
        wide = definition.operand
        wide_type = module.type_of(wide)
        if module.types[self.types.innermost(wide_type)].width != _FLOAT_BITS:
            return suspect
        return suspect._replace(value=Derived(Op.QuantizeToF16, (wide,)), type_id=wide_type)

    def _origins(self, instruction: Instruction) -> list[Suspect]:
        """Returns the values that the instruction makes, or brings into the shader."""
        opcode = instruction.opcode
        if opcode == Op.ExtInst:
            return self._glsl_origins(instruction) if self._module.is_glsl(instruction) else []
        if opcode == Op.CopyMemory:
            return self._copied_in(instruction)
        if opcode in tables.STORES:
            self._require_stored_as_it_is(instruction)
        if opcode not in HAS_RESULT_TYPE or not self.types.holds_floats(instruction.result_type):
            return []
        if opcode in tables.PASSES_ALONG:
            return []
        if opcode in tables.LOADS:
            return self._loaded(instruction)
        if opcode in tables.IMAGE_READS:
            texel = _result(instruction, Role.LOADED)
            return [texel._replace(image=instruction.image, coordinate=instruction.coordinate)]
        if opcode in tables.EXCHANGES:
            return self._exchanged(instruction)
        if opcode in (Op.ConvertSToF, Op.ConvertUToF) and self._fits_any_integer(instruction):
            return []
        if self._copies.undone_by(instruction) or self._copies.is_cast_constant(instruction):
            return []
        if opcode == Op.Bitcast and (loaded := self._loaded_bits(instruction)):
            return loaded
        if opcode in tables.COMPUTES:
            made = _computed(instruction, tables.COMPUTES[opcode], instruction.inputs)
            # A helper invocation reports nothing, so its NaN has to be reported by the others.
            is_of_subgroup = opcode in tables.SUBGROUP_ARITHMETIC
            sees_subgroup = is_of_subgroup and not self._has_helper_invocations
            return [made._replace(sees_subgroup=sees_subgroup)]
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
        if number == Glsl.UnpackHalf2x16 and (loaded := self._loaded_bits(instruction)):
            return loaded
        if number in tables.GLSL_COMPUTES:
            return [_computed(instruction, tables.GLSL_COMPUTES[number], arguments)]
        raise UntestableError

    def _loaded(self, load: Instruction) -> list[Suspect]:
        suspects = []
        if not self._is_only_decoded(load) and self._brings_in(load.pointer, load.result_type):
            suspects.append(_result(load, Role.LOADED)._replace(pointer=load.pointer))
        if load.opcode == Op.AtomicFAddEXT:
            made = _computed(load, Operation("atomicAdd"), [load.result, load.value])
            suspects.append(made._replace(value=atomic_sum(load)))
        return suspects

    def _is_only_decoded(self, load: Instruction) -> bool:
        """Whether each element comes from a decode function, which has its own suspects."""
        has_clamp_value = self._module.all(Op.TensorLayoutSetClampValueNV)
        return bool(Calls.of(self._module).callbacks_of(load)) and not has_clamp_value

    def _loaded_bits(self, cast: Instruction) -> list[Suspect]:
        """A cast counts as a load if its bits come from memory."""
        pointers = self._copies.pointers(cast.inputs[-1], cast)
        if not pointers:
            return []
        return [
            _result(cast, Role.LOADED)._replace(pointer=pointers[0], first_pointer=pointers[-1])
        ]

    def _exchanged(self, exchange: Instruction) -> list[Suspect]:
        makes_infinity = False
        if exchange.opcode in (Op.GroupNonUniformFMin, Op.GroupNonUniformFMax):
            # An exclusive minimum or maximum gives the first invocation an infinity.
            _scope, operation, *_ = exchange.inputs
            makes_infinity = operation == GroupOperation.ExclusiveScan
        if makes_infinity or self._has_helper_invocations:
            return [_computed(exchange, tables.EXCHANGES[exchange.opcode], exchange.inputs)]
        return []

    def _copied_in(self, copy: Instruction) -> list[Suspect]:
        loaded = copied(self._module, copy, Role.LOADED)
        has_floats = self.types.holds_floats(loaded.type_id)
        return [loaded] if has_floats and self._brings_in(copy.source, loaded.type_id) else []

    def _brings_in(self, pointer: int, type_id: int) -> bool:
        """Whether a load may give a float that the shader has not had as a float before."""
        storage = self._shader.pointers.storage(pointer)
        if storage == StorageClass.Workgroup and self._aliases_shared_memory:
            return True
        if storage in (*tables.INTERNAL_STORAGE, StorageClass.Output):
            return self._reinterprets(pointer, type_id)
        return True

    def _require_stored_as_it_is(self, store: Instruction) -> None:
        """A cooperative matrix can be stored over floats of another type, for a plain load."""
        has_floats = self.types.holds_floats(pointee_of(self._module, store.pointer))
        if not has_floats or not tables.is_internal(self._shader, store.pointer):
            return
        if self._reinterprets(store.pointer, self._module.type_of(tables.stored_value(store))):
            raise UntestableError

    def _reinterprets(self, pointer: int, type_id: int) -> bool:
        pointee = pointee_of(self._module, pointer)
        return self.types.innermost(pointee) != self.types.innermost(type_id)

    def _fits_any_integer(self, conversion: Instruction) -> bool:
        scalar = self._module.types[self.types.innermost(conversion.result_type)]
        return scalar.opcode == Op.TypeFloat and scalar.width > _HALF_BITS


def _as_fallback(suspect: Suspect, possible: MayBe) -> Suspect:
    kinds = suspect.kinds if MayBe.INF in possible else (NAN,)
    return suspect._replace(is_fallback=True, is_relayed=MayBe.RELAYED in possible, kinds=kinds)


def _result(instruction: Instruction, role: Role) -> Suspect:
    return Suspect(instruction, role, instruction.result, instruction.result_type)


def _computed(instruction: Instruction, operation: Operation, arguments: list[int]) -> Suspect:
    inputs = tuple(arguments[operation.inputs])
    result = _result(instruction, Role.COMPUTED)
    return result._replace(
        name=operation.name, inputs=inputs, componentwise=operation.componentwise
    )
