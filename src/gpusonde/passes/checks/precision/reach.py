"""Finds, without running the shader, which values may carry an error to a place that is measured.

The graph has a node for each value, variable and parameter, and one for each function's result.
Only a node that lies between a rounding and a store gets a mark on the device. So halves that are
only loaded, widened or copied cost nothing.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.operations import (
    Role,
    packs_halves,
    role_of,
    rounds,
    unpacks_halves,
)
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import closure
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import OPCODES, Op, OpClass, StorageClass

OWN_STORAGE = (StorageClass.Function, StorageClass.Private)
_WITHOUT_FLOW = (Op.Function, Op.FunctionParameter, Op.Variable, Op.Undef, Op.Label)


class Exit(NamedTuple):
    """A place where floats leave the invocation, and so are measured."""

    instruction: Instruction
    value: int
    through: int = 0  # the pointer or the image, or 0 if they become integers or doubles


class Reach:
    def __init__(self, shader: Shader, shared: Sequence[Access]) -> None:
        """`shared` are the accesses to shared memory whose cells are known."""
        self._shader = shader
        self._module = shader.module
        self._types = FloatTypes.of(shader.module)
        self._shared = self._plain_variables(shared)
        self.accesses: defaultdict[Instruction, list[Access]] = defaultdict(list)
        for access in shader.accesses.all:
            self.accesses[access.instruction].append(access)
        self.roundings: dict[int, Instruction] = {}  # by result
        self.unknown_roundings: list[Instruction] = []  # they give halves, and have no shadow
        self._exits: list[Exit] = []
        self._loads: defaultdict[object, list[int]] = defaultdict(list)  # results, by their memory
        self._unpacked: list[int] = []
        self._ends: list[tuple[Role, Instruction, int]] = []  # where a value is followed no further
        self._edges: defaultdict[int, list[int]] = defaultdict(list)
        self._sources: defaultdict[int, list[int]] = defaultdict(list)
        self._add_code()
        self._inexact = closure(self.roundings, self._edges.__getitem__)
        self.exits = [each for each in self._exits if each.value in self._inexact]
        needed = closure((each.value for each in self.exits), self._sources.__getitem__)
        self.marked = self._inexact & needed

    def ends(self, role: Role) -> list[Instruction]:
        """Returns the instructions of that role at which an error may be lost from sight."""
        found = (e for own, e, value in self._ends if own is role and value in self._inexact)
        return list(dict.fromkeys(found))

    def sums_in_memory(self) -> bool:
        return self._reads_its_halves() or any(map(self._rounds_back_into, self._loads))

    def sums_in_integers(self) -> bool:
        """Whether it may unpack a half, and pack what it has made of that."""
        reached = closure(self._unpacked, self._edges.__getitem__)
        return any(
            value in reached and packs_halves(self._module, instruction)
            for instruction, value, _ in self._exits
        )

    def _memory_of(self, through: int) -> object:
        """Any two addresses may be of one buffer."""
        pointers = self._shader.pointers
        if pointers.storage(through) == StorageClass.PhysicalStorageBuffer:
            return "address"
        return pointers.binding(through) or pointers.origin(through)

    def _rounds_back_into(self, memory: object) -> bool:
        """Whether a float of any width may be loaded from there, rounded and stored there."""
        stored = [e.value for e in self.exits if e.through and self._memory_of(e.through) == memory]
        if not stored:
            return False
        loaded = closure(self._loads[memory], self._edges.__getitem__)
        rounded = closure(loaded & self.roundings.keys(), self._edges.__getitem__)
        return not rounded.isdisjoint(stored)

    def _reads_its_halves(self) -> bool:
        """Whether it may round a half that lies in a buffer, and later round that one further."""
        pointers, stored = self._shader.pointers, set()
        for _, value, through in self.exits:
            if through and self._types.is_narrow(self._module.type_of(value)):
                stored.add(pointers.binding(through) or pointers.origin(through))
        return any(
            mode is Mode.ATOMIC
            or (pointers.binding(path.pointer) or pointers.origin(path.pointer)) in stored
            for _, mode, path in self._shader.accesses.all
            if mode is not Mode.WRITE and self._types.is_narrow(path.pointee)
        )

    def is_followed(self, path: Path) -> bool:
        """Whether its variable could have marks."""
        is_own = path.storage in OWN_STORAGE and bool(path.pointee)
        is_whole = path.root.opcode in (Op.Variable, Op.FunctionParameter)
        return (is_own and is_whole) or path.variable in self._shared

    def passed(self, call: Instruction) -> Iterator[tuple[int | Path, int]]:
        """Yields each argument that holds floats or points to its own, with its parameter."""
        pointers = self._shader.pointers
        parameters = Calls.of(self._module).parameters(call.function)
        for argument, parameter in zip(call.arguments, parameters, strict=False):
            if pointers.storage(argument) in OWN_STORAGE:
                path = pointers.path(argument)
                if self.is_followed(path) and path.pointee in self._types.bits:
                    yield path, parameter
            elif self._types.holds_floats(argument):
                yield argument, parameter

    def _plain_variables(self, shared: Sequence[Access]) -> set[int]:
        """An atomic, or a tile of another type, would change a float and leave its mark behind."""
        others = {each.path.variable for each in shared if not self._is_plain(each)}
        return {each.path.variable for each in shared} - others

    def _is_plain(self, access: Access) -> bool:
        instruction, pointee = access.instruction, access.path.pointee
        if instruction.opcode in OpClass.Atomic:
            return pointee not in self._types.bits
        if instruction.opcode not in MATRIX_ACCESSES:
            return True
        tile = self._module.type_of(
            instruction.object if access.mode.writes else instruction.result
        )
        if not (self._types.is_tile(tile) and self._types.is_leaf(pointee)):
            return False
        kind = self._module.types[pointee]
        scalar = kind.part_type if kind.opcode == Op.TypeVector else pointee
        return scalar == self._module.types[tile].part_type

    def _link(self, source: int, target: int) -> None:
        self._edges[source].append(target)
        self._sources[target].append(source)

    def _add_code(self) -> None:
        function = 0
        for each in self._module.code:
            if each.opcode == Op.Function:
                function = each.result
            elif each in self.accesses:
                self._add_access(each, self.accesses[each])
            elif each.opcode == Op.FunctionCall:
                self._add_call(each)
            elif each.opcode == Op.ReturnValue:
                self._link(each.value, function)
            elif each.opcode == Op.ImageWrite:
                self._exits.append(Exit(each, each.texel, each.image))
            elif each.opcode == Op.CooperativeMatrixStoreTensorNV:
                self._exits.append(Exit(each, each.object, each.pointer))
            elif each.opcode not in _WITHOUT_FLOW and not self._is_only_shown(each):
                self._add_operation(each)

    def _is_only_shown(self, instruction: Instruction) -> bool:
        if instruction.opcode != Op.ExtInst:
            return False
        return self._module.instruction_sets[instruction.instruction_set].startswith("NonSemantic.")

    def _add_operation(self, instruction: Instruction) -> None:
        module, types = self._module, self._types
        floats = list(filter(types.holds_floats, self._used_values(instruction)))
        gives_floats = module.has_result(instruction) and instruction.result_type in types.bits
        if not (floats or gives_floats):
            return
        if unpacks_halves(module, instruction):
            self._unpacked.append(instruction.result)
        elif instruction.opcode == Op.ImageRead:
            self._loads[self._memory_of(instruction.image)].append(instruction.result)
        role = role_of(module, instruction)
        if role in (Role.MOVES, Role.COMPUTES):
            for value in floats if gives_floats else ():
                self._link(value, instruction.result)
            if role is Role.COMPUTES and rounds(module, instruction):
                self.roundings[instruction.result] = instruction
        elif role is Role.PACKS:
            self._exits += [Exit(instruction, value) for value in floats]
        else:
            self._ends += [(role, instruction, value) for value in floats]
            if instruction.opcode in OpClass.Image and gives_floats:
                self._add_relaxed_read(instruction)
            elif (
                role is Role.IS_UNKNOWN
                and gives_floats
                and types.is_narrow(instruction.result_type)
            ):
                self.unknown_roundings.append(instruction)

    def _used_values(self, instruction: Instruction) -> list[int]:
        """Of an instruction that is newer than the grammar, any operand may be one."""
        values = self._module.values
        if instruction.opcode in OPCODES:
            return used_values(self._module, instruction)
        return [e for e in instruction.operands if e in values and values[e] is not instruction]

    def _add_relaxed_read(self, read: Instruction) -> None:
        if self._types.is_relaxed(read):
            self.roundings[read.result] = read

    def _add_access(self, instruction: Instruction, accesses: list[Access]) -> None:
        if instruction.opcode == Op.CopyMemory:
            self._add_copy(instruction, *(each.path for each in accesses))
            return
        ((_, mode, path),) = accesses
        if mode is Mode.READ:
            if self._types.holds_floats(instruction.result):
                if self.is_followed(path):
                    self._link(path.variable, instruction.result)
                else:
                    self._loads[self._memory_of(path.pointer)].append(instruction.result)
                self._add_relaxed_read(instruction)
            return
        floats = filter(self._types.holds_floats, used_values(self._module, instruction))
        for value in floats:
            if self.is_followed(path):
                self._link(value, path.variable)
            elif path.storage in (*OWN_STORAGE, StorageClass.Workgroup):
                self._ends.append((Role.IS_UNKNOWN, instruction, value))
            else:
                self._exits.append(Exit(instruction, value, path.pointer))

    def _add_copy(self, copy: Instruction, source: Path, target: Path) -> None:
        if not self.is_followed(source) or source.pointee not in self._types.bits:
            return
        if self.is_followed(target):
            self._link(source.variable, target.variable)
        else:
            self._ends.append((Role.IS_UNKNOWN, copy, source.variable))

    def _add_call(self, call: Instruction) -> None:
        self._link(call.function, call.result)
        for argument, parameter in self.passed(call):
            if isinstance(argument, Path):
                self._link(argument.variable, parameter)
                self._link(parameter, argument.variable)
            else:
                self._link(argument, parameter)
