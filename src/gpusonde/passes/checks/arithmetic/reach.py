"""Finds, without running the shader, which values and variables an undefined result may reach.

A *cell* is one scalar of a value or a variable. A composite has its parts' cells end to end.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from gpusonde.passes.device.marks.choices import choices_in
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.arithmetic_guards import ArithmeticGuards
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.flow import Flows, closure
from gpusonde.spirv.analysis.uses import Uses, is_pure
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op

_SCALARS = (Op.TypeBool, Op.TypeInt, Op.TypeFloat)
_ROOTS = (Op.Variable, Op.FunctionParameter)
# An index that varies costs a select for each cell of its array.
_MOST_ARRAY_CELLS = 32
_MOST_CELLS = 256


class Shapes:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._sizes: dict[int, int] = {}

    def size(self, type_id: int) -> int:
        """Returns how many cells it has, or 0 if it is not followed."""
        if type_id not in self._sizes:
            self._sizes[type_id] = self._size(type_id)
        return self._sizes[type_id]

    def parts(self, type_id: int) -> list[int]:
        kind = self._module.types[type_id]
        if kind.opcode == Op.TypeStruct:
            return kind.member_types
        if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
            return [kind.part_type] * min(kind.part_count, _MOST_CELLS + 1)
        length = self._module.known_constant(kind.length) if kind.opcode == Op.TypeArray else 0
        return [kind.part_type] * min(length, _MOST_CELLS + 1) if length else []

    def start(self, type_id: int, indexes: Collection[int]) -> int:
        """Returns the first cell of a part."""
        start = 0
        for index in indexes:
            parts = self.parts(type_id)
            start, type_id = start + sum(map(self.size, parts[:index])), parts[index]
        return start

    def _size(self, type_id: int) -> int:
        if type_id not in self._module.types:
            return 0
        opcode = self._module.types[type_id].opcode
        if opcode in _SCALARS:
            return 1
        sizes = list(map(self.size, self.parts(type_id)))
        most = _MOST_ARRAY_CELLS if opcode == Op.TypeArray else _MOST_CELLS
        return sum(sizes) if all(sizes) and sum(sizes) <= most else 0


class Reach:
    """A function's id stands for its result, and a pointer parameter's for what it points to."""

    def __init__(self, shader: Shader, origins: Collection[Instruction]) -> None:
        self._shader = shader
        self._module = module = shader.module
        self._calls = Calls.of(module)
        self._guards = ArithmeticGuards.of(module)
        self.shapes = Shapes(module)
        self._lost = {
            path.variable
            for user, path in shader.accesses.escapes
            if user.opcode != Op.FunctionCall and not stores_through_argument(module, user)
        }
        flows = map(Flows.of(module).around, module.all(Op.Function))
        self.choices = {each.branch: each for flow in flows for each in choices_in(shader, flow)}
        self._readers = self._find_readers()
        starts = [each for origin in origins for each in self._written_by(origin)]
        self.reached = closure(starts, lambda each: list(self._following(each)))

    def variable_of(self, pointer: int) -> int:
        """Returns the variable that it points into, or 0 if marks are not kept for that."""
        if self._shader.pointers.storage(pointer) not in OWN_STORAGE:
            return 0
        root = self._shader.pointers.path(pointer).root
        if root.opcode not in _ROOTS or root.result in self._lost:
            return 0
        return root.result if self.shapes.size(self._module.pointee(root.result_type)) else 0

    def computes(self, instruction: Instruction) -> bool:
        """Whether it only makes a result of its operands, which has cells."""
        is_operation = (
            is_pure(self._module, instruction)
            or instruction.opcode in (Op.Phi, Op.CopyLogical)
            or instruction in self._guards.operations
        )
        return is_operation and bool(self.shapes.size(instruction.result_type))

    def passed(self, call: Instruction) -> list[tuple[int, int]]:
        """Returns each argument with its parameter."""
        return list(zip(call.arguments, self._calls.parameters(call.function), strict=True))

    def _find_readers(self) -> dict[int, list[int]]:
        """Returns, for each variable, what may get its content."""
        readers, accesses = defaultdict(list), self._shader.accesses
        for each in self._module.all(Op.Load):
            readers[self.variable_of(each.pointer)].append(each.result)
        for each in self._module.all(Op.CopyMemory):
            readers[self.variable_of(each.source)].append(self.variable_of(each.target))
        for call in {each for each, _ in accesses.escapes if each.opcode == Op.FunctionCall}:
            for argument, parameter in self.passed(call):
                outer, inner = self.variable_of(argument), self.variable_of(parameter)
                readers[outer].append(inner)
                readers[inner].append(outer)
        return {key: list(filter(None, own)) for key, own in readers.items() if key}

    def _following(self, value: int) -> Iterator[int]:
        if self._module.values[value].opcode == Op.Function:
            yield from (each.result for each in self._calls.to(value))
        elif self._shader.pointers.storage(value) is not None:
            yield from self._readers.get(value, ())
        else:
            for user in Uses.of(self._module).users(value):
                yield from filter(None, self._taken_by(user, value))

    def _taken_by(self, user: Instruction, value: int) -> list[int]:
        if self.computes(user):
            return self._written_by(user)
        if choice := self.choices.get(user):
            phis = (each.result for each in choice.phis if self.computes(each))
            return [*phis, *(self.variable_of(each.pointer) for each in choice.stored)]
        if user.opcode == Op.Store and user.object == value:
            return [self.variable_of(user.pointer)]
        if user.opcode == Op.FunctionCall:
            return [parameter for each, parameter in self.passed(user) if each == value]
        if user.opcode == Op.ReturnValue:
            function = self._calls.function_of(user)
            return [] if function in self._calls.callbacks else [function]
        return []

    def _written_by(self, operation: Instruction) -> list[int]:
        is_storing = stores_through_argument(self._module, operation)
        variable = self.variable_of(operation.arguments[1]) if is_storing else 0
        return [operation.result, variable] if variable else [operation.result]


def stores_through_argument(module: Module, instruction: Instruction) -> bool:
    is_function = instruction.opcode == Op.ExtInst and module.is_glsl(instruction)
    return is_function and instruction.extended_opcode in (Glsl.Frexp, Glsl.Modf)
