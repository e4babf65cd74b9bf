"""Keeps the marks of what is in the invocation's own variables."""

from collections.abc import Mapping

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks import tile_marks
from gpusonde.passes.device.marks.marks import Marks, as_word
from gpusonde.passes.device.marks.taint import Taint
from gpusonde.passes.device.unset_origins import OWN_STORAGE
from gpusonde.passes.device.words import declared_length, index_word
from gpusonde.spirv.analysis.pointers import Path, Pointers, Step
from gpusonde.spirv.ir.values import Value, Variable

# Values that stand in for a path's indexes, where those are not at hand.
_StandIns = Mapping[int, Value] | None


class OwnMarks:
    """Vulkan has no recursion, so one private variable can hold the marks of any local one."""

    def __init__(self, emitter: Emitter, marks: Marks, taint: Taint) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.code.module
        self._marks = marks
        self._taint = taint
        self._holders: dict[int, Variable[Value]] = {}

    def holder(self, value: int) -> Variable[Value]:
        """Returns the variable for the mark of a variable, a parameter or a function's result."""
        if value not in self._holders:
            mark_type = self._marks.type(self.held_type(value))
            self._holders[value] = self._emitter.variable_of(mark_type)
        return self._holders[value]

    def held_type(self, value: int) -> int:
        type_id = self._module.type_of(value)
        is_own_pointer = Pointers.of(self._module).storage(value) in OWN_STORAGE
        return self._module.pointee(type_id) if is_own_pointer else type_id

    def reset(self, variable: int) -> None:
        origins = self._taint.mark_bit(variable)
        self._marks.fill(self.holder(variable), self.held_type(variable), origins)

    def load(self, path: Path, stand_ins: _StandIns = None) -> Value:
        if not self._taint.reaches(path.variable):
            return self._marks.none(path.pointee)
        pointer, step = self._locate(path, stand_ins)
        if step is None:
            return pointer.load()
        return tile_marks.element(pointer.load(), index_word(self._index(step, stand_ins)))

    def store(self, path: Path, mark: Value, stand_ins: _StandIns = None) -> None:
        if not self._taint.reaches(path.variable):
            return
        pointer, step = self._locate(path, stand_ins)
        if step:
            tile_type, index = step.container.result, index_word(self._index(step, stand_ins))
            mark = tile_marks.with_element(pointer.load(), tile_type, index, as_word(mark))
        pointer.store(mark)

    def _locate(self, path: Path, stand_ins: _StandIns) -> tuple[Variable[Value], Step | None]:
        """Returns a pointer to the mark, or else to a tile's mark and the step into that tile."""
        marks, holder = self._marks, self.holder(path.variable)
        indexes = [
            self._safe_index(each, stand_ins)
            for each in path.steps
            if marks.has_parts(each.container)
        ]
        step = next((each for each in path.steps if marks.is_tile(each.container.result)), None)
        return marks.pointer(holder, indexes, step.container.result if step else path.pointee), step

    def _index(self, step: Step, stand_ins: _StandIns) -> Value:
        if stand_ins and step.index in stand_ins:
            return stand_ins[step.index]
        return self._code.value(step.index)

    def _safe_index(self, step: Step, stand_ins: _StandIns) -> Value:
        """The shader's own index may be out of bounds, which must do no more harm here."""
        index = self._index(step, stand_ins)
        if step.is_surely_inside(self._module):
            return index
        word = index_word(index)
        return (word < declared_length(self._code, step.container)).select(word, 0)
