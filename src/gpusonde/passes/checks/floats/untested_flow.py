"""Finds, without running the shader, where a NaN or an infinity that no test has seen may flow.

The traps test each operation and each load. What is left comes from a constant, a specialisation
constant, an undefined value or an unset variable. It is harmless while it stays in the shader, as
the -inf that starts a maximum does, so it is tested only at the stores and the conversions to
integers that it can reach. So is a NaN from another invocation, since a filter may leave out the
one that made it.

The graph has a node for each value, for each function's result, and for each pointer to the
shader's own memory. Pointers into one variable are joined both ways, so they share its contents.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from enum import Flag, auto
from functools import cached_property

from gpusonde.passes.checks.floats import float_operations as tables
from gpusonde.passes.checks.floats.copied_bits import CopiedBits
from gpusonde.passes.checks.floats.float_types import FRACTION_BITS, FloatTypes
from gpusonde.passes.checks.floats.outputs import is_modf
from gpusonde.passes.device.unset_origins import UnsetOrigins, sources_of
from gpusonde.passes.device.words import is_ieee
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import ExecutionModel, Op, StorageClass
from gpusonde.spirv.ir.values import WORD_BITS


class MayBe(Flag):
    NAN = auto()
    INF = auto()
    RELAYED = auto()  # beside one of those: it may also be what another invocation has reported


NOTHING, ANYTHING = MayBe(0), MayBe.NAN | MayBe.INF
_OTHERS_NAN = MayBe.NAN | MayBe.RELAYED
_SHARED_STORAGE = (StorageClass.Workgroup, StorageClass.Output)
_FOLLOWED_STORAGE = (*tables.INTERNAL_STORAGE, StorageClass.Output)
_UNKNOWN_VALUES = (Op.SpecConstant, Op.SpecConstantOp, Op.Undef, Op.PoisonKHR)
_VARIABLES = (Op.Variable, Op.UntypedVariableKHR)
# Which of its inputs is the function.
_CALLEES = {
    Op.FunctionCall: 0,
    Op.CooperativeMatrixPerElementOpNV: 1,
    Op.CooperativeMatrixReduceNV: 2,
}


class UntestedFlow:
    def __init__(self, shader: Shader, types: FloatTypes, copies: CopiedBits) -> None:
        self._shader = shader
        self._module = shader.module
        self._types = types
        self._copies = copies
        self._found: dict[int, MayBe] = dict(self._sources())
        self._targets: defaultdict[int, list[int]] = defaultdict(list)
        # The variables and the results that may hold other invocations' values.
        self._exchanged = {
            each.result
            for each in self._module.all(Op.Variable)
            if each.storage_class in _SHARED_STORAGE
        }
        if self._found:
            self._add_edges()
            self._spread()

    def of(self, value: int) -> MayBe:
        """Returns what the value may be, or for a pointer what its variable may hold."""
        return self._found.get(value, NOTHING)

    def initialised_outputs(self, kinds: MayBe) -> list[Instruction]:
        """Returns the outputs that begin as such a value, which no store need put there."""
        return [
            each
            for each in self._module.all(Op.Variable)
            if each.storage_class == StorageClass.Output and self.of(each.initializer) & kinds
        ]

    def _sources(self) -> Iterator[tuple[int, MayBe]]:
        module, holds_floats = self._module, self._types.holds_floats
        for value, each in module.values.items():
            type_id = each.result_type
            if each.opcode in _VARIABLES:
                contents = module.pointee(type_id)
                if contents and not holds_floats(contents):
                    continue
                has_initialiser = each.opcode == Op.Variable and each.initializer
                if each.storage_class in _SHARED_STORAGE and not has_initialiser:
                    yield value, ANYTHING | MayBe.RELAYED
                elif each.storage_class in _SHARED_STORAGE and self._is_shared(each):
                    yield value, _OTHERS_NAN
                elif each.storage_class in tables.INTERNAL_STORAGE and value in self._unset:
                    yield value, ANYTHING
            elif not holds_floats(type_id):
                continue
            elif each.opcode == Op.Constant:
                if kind := _kind_of_constant(module, each):
                    yield value, kind
            elif each.opcode in _UNKNOWN_VALUES or self._copies.is_cast_constant(each):
                yield value, ANYTHING
            elif self._relays_untested(each):
                yield value, _OTHERS_NAN

    def _is_shared(self, variable: Instruction) -> bool:
        models = {each.model for each in self._module.entry_points}
        is_of_patch = ExecutionModel.TessellationControl in models
        return is_of_patch or variable.storage_class == StorageClass.Workgroup

    def _relays_untested(self, instruction: Instruction) -> bool:
        """Where there are helper invocations, a subgroup operation reports what it passes on."""
        opcode = instruction.opcode
        if opcode in tables.EXCHANGES or opcode in tables.SUBGROUP_ARITHMETIC:
            return not tables.has_helper_invocations(self._module)
        return opcode == Op.CooperativeMatrixReduceNV

    @cached_property
    def _unset(self) -> Container[int]:
        """The variables that may be read before they are written. It takes long to find them."""
        return UnsetOrigins(self._shader, ()).origins

    def _add_edges(self) -> None:
        module, function = self._module, 0
        for each in module.instructions:
            opcode = each.opcode
            if opcode == Op.Function:
                function = each.result
            elif opcode == Op.ReturnValue:
                self._targets[each.value].append(function)
            elif opcode in _CALLEES:
                self._add_call(each)
            elif opcode == Op.CooperativeMatrixLoadTensorNV:
                for decoder in Calls.of(module).callbacks_of(each):
                    self._targets[decoder].append(each.result)
            elif opcode == Op.CopyMemory:
                self._add_store(each.source, each.target)
            elif opcode in tables.STORES or opcode == Op.AtomicFAddEXT:
                self._add_store(tables.stored_value(each), each.pointer)
            elif opcode == Op.ExtInst and is_modf(module, each):
                self._add_store(*each.arguments)
            if opcode != Op.Function and module.has_result(each):
                self._add_result(each)

    def _add_store(self, value: int, pointer: int) -> None:
        # What is stored anywhere else is tested there.
        if tables.is_internal(self._shader, pointer):
            self._targets[value].append(pointer)

    def _add_call(self, call: Instruction) -> None:
        module = self._module
        callee = call.inputs[_CALLEES[call.opcode]]
        parameters = Calls.of(module).parameters(callee)
        self._targets[callee].append(call.result)
        if call.opcode == Op.FunctionCall:
            for argument, parameter in zip(call.arguments, parameters, strict=False):
                self._add_copy(argument, parameter)
        else:
            for argument in used_values(module, call):
                self._targets[argument] += parameters

    def _add_copy(self, source: int, target: int) -> None:
        self._targets[source].append(target)
        if self._is_followed_pointer(source):
            self._targets[target].append(source)

    def _add_result(self, instruction: Instruction) -> None:
        module, opcode = self._module, instruction.opcode
        type_id, result = instruction.result_type, instruction.result
        if self._is_followed_pointer(result):
            # A variable's operand is its initialiser.
            for each in used_values(module, instruction):
                if opcode in _VARIABLES or self._is_followed_pointer(each):
                    self._add_copy(each, result)
        elif not self._types.holds_floats(type_id) or opcode in tables.IMAGE_READS:
            return
        elif opcode in tables.LOADS:
            self._targets[instruction.pointer].append(result)
        elif original := self._copies.undone_by(instruction):
            self._targets[original].append(result)
        elif opcode != Op.FunctionCall:
            for each in sources_of(module, instruction):
                self._targets[each].append(result)
            if opcode in tables.EXCHANGES or tables.takes_others_values(opcode):
                self._exchanged.add(result)

    def _is_followed_pointer(self, value: int) -> bool:
        return self._shader.pointers.storage(value) in _FOLLOWED_STORAGE

    def _spread(self) -> None:
        pending = list(self._found)
        while pending:
            source = pending.pop()
            for target in self._targets.get(source, ()):
                joined = self.of(target) | self._found[source]
                if target in self._exchanged:
                    joined |= MayBe.RELAYED
                if joined != self.of(target):
                    self._found[target] = joined
                    pending.append(target)


def _kind_of_constant(module: Module, constant: Instruction) -> MayBe:
    float_type = module.types[constant.result_type]
    width = float_type.width
    bits = sum(word << place * WORD_BITS for place, word in enumerate(constant.inputs))
    if not is_ieee(float_type) or width not in FRACTION_BITS:
        return ANYTHING if bits else NOTHING
    sign = 1 << width - 1
    magnitude, infinity = bits & sign - 1, sign - (1 << FRACTION_BITS[width])
    if magnitude > infinity:
        return MayBe.NAN
    return MayBe.INF if magnitude == infinity else NOTHING
