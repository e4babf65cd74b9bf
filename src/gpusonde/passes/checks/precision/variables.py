"""The marks of an invocation's own variables, and those that a call passes and returns.

Each lane lies in a private variable. Shaders have no recursion, so one serves every call.
"""

from collections.abc import Sequence

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.words import declared_length, index_word
from gpusonde.spirv.analysis.pointers import Path, Step
from gpusonde.spirv.ir.spec import Glsl, Op, StorageClass
from gpusonde.spirv.ir.values import Value, Variable


class Holder:
    """Holds the mark of a value of one type."""

    def __init__(self, marks: Marks, lanes: Sequence[Variable[Value]]) -> None:
        self._marks = marks
        self.lanes = lanes

    @classmethod
    def new(cls, emitter: Emitter, marks: Marks, type_id: int) -> "Holder":
        return cls(marks, [emitter.variable_of(marks.type(type_id, e)) for e in marks.lanes])

    def load(self) -> Mark:
        return tuple(each.load() for each in self.lanes)

    def store(self, mark: Mark) -> None:
        for variable, value in zip(self.lanes, mark, strict=True):
            variable.store(value)

    def part(self, indexes: Sequence[Value], type_id: int) -> "Holder":
        marks = self._marks
        parts = [part_of(self.lanes[e], indexes, marks.type(type_id, e)) for e in marks.lanes]
        return Holder(marks, parts)


def part_of(whole: Variable[Value], indexes: Sequence[Value], type_id: int) -> Variable[Value]:
    """Returns a pointer into a private variable."""
    if not indexes:
        return whole
    code = whole.code
    pointer_type = code.editor.pointer(StorageClass.Private, type_id)
    chain = code.op(Op.AccessChain, pointer_type, whole, *indexes)
    return Variable(code, chain.id, pointer_type, type_id)


class Variables:
    def __init__(self, emitter: Emitter, marks: Marks) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.code.module
        self._types = FloatTypes.of(self._module)
        self._marks = marks
        self._holders: dict[int, Holder] = {}

    def held_type(self, node: int) -> int:
        """Takes a variable, a parameter or a function."""
        type_id = self._module.type_of(node)
        return self._module.pointee(type_id) or type_id

    def holder(self, node: int) -> Holder:
        if node not in self._holders:
            self._holders[node] = Holder.new(self._emitter, self._marks, self.held_type(node))
        return self._holders[node]

    def clear(self, variable: int) -> None:
        type_id = self.held_type(variable)
        # Some drivers have no null of an array of tiles. Only a read of an unset one would need it.
        if self._types.leaves(type_id) == {type_id} or not self._has_tiles(type_id):
            self.holder(variable).store(self._marks.none(type_id))

    def _has_tiles(self, type_id: int) -> bool:
        return any(map(self._types.is_tile, self._types.leaves(type_id)))

    def is_in_tile(self, path: Path) -> bool:
        return bool(path.steps) and self._types.is_tile(path.steps[-1].container.result)

    def at(self, path: Path) -> Holder:
        """For the element of a tile, it is that of the whole tile."""
        steps, type_id = path.steps, path.pointee
        if self.is_in_tile(path):
            steps, type_id = steps[:-1], steps[-1].container.result
        return self.holder(path.variable).part(list(map(self._index, steps)), type_id)

    def element_of_tile(self, path: Path) -> tuple[Variable[Value], Variable[Value]]:
        """Returns where its error lies, and the blame of its tile."""
        lanes, index = self.at(path).lanes, self._index(path.steps[-1])
        return part_of(lanes[Lane.EXACT], [index], path.pointee), lanes[Lane.BLAME]

    def _index(self, step: Step) -> Value:
        """An index that is out of bounds must not reach the memory beside the marks."""
        code, container, index = self._code, step.container, self._code.value(step.index)
        if self._types.is_tile(container.result):
            length = code.uint(Op.CooperativeMatrixLengthKHR, container.result)
        elif step.is_surely_inside(self._module):
            return index
        else:
            length = declared_length(code, container)
        return code.uint(Op.ExtInst, code.editor.glsl, Glsl.UMin, index_word(index), length - 1)
