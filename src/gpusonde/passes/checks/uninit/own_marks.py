"""Keeps the marks of what is in the invocation's own variables."""

from gpusonde.passes.checks.uninit import tile_marks
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks import Marks
from gpusonde.passes.device.phrase import storage_of
from gpusonde.passes.device.unset_origins import OWN_STORAGE, UnsetOrigins
from gpusonde.spirv.analysis.accesses import (
    Path,
    Step,
    declared_length,
    index_word,
    is_surely_inside,
)
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op


class OwnMarks:
    """Vulkan has no recursion, so one private variable can hold the marks of any local one."""

    def __init__(self, emitter: Emitter, marks: Marks, origins: UnsetOrigins) -> None:
        self._emitter = emitter
        self._module = emitter.editor.module
        self._marks = marks
        self._origins = origins
        self._holders: dict[int, int] = {}

    def holder(self, value: int) -> int:
        """Of a variable, a parameter, or a function for its result."""
        if value not in self._holders:
            self._holders[value] = self._emitter.variable(self._marks.type(self.held_type(value)))
        return self._holders[value]

    def held_type(self, value: int) -> int:
        type_id = self._module.type_of(value)
        is_own_pointer = storage_of(self._module, value) in OWN_STORAGE
        return self._module.pointee(type_id) if is_own_pointer else type_id

    def reset(self, code: Function, variable: int) -> None:
        bits = self._origins.own_bit(variable)
        self._marks.fill(code, self.holder(variable), self.held_type(variable), bits)

    def load(self, code: Code, path: Path) -> int:
        if not self._origins.bits[path.variable]:
            return self._marks.none(path.pointee)
        step = self._step_into_tile(path)
        type_id = step.container.operands[0] if step else path.pointee
        mark = code.value(Op.Load, self._marks.type(type_id), self._pointer(code, path, type_id))
        return tile_marks.element(code, mark, index_word(code, step.index)) if step else mark

    def store(self, code: Code, path: Path, mark: int) -> None:
        if not self._origins.bits[path.variable]:
            return
        step = self._step_into_tile(path)
        type_id = step.container.operands[0] if step else path.pointee
        pointer = self._pointer(code, path, type_id)
        if step:
            tile = code.value(Op.Load, self._marks.type(type_id), pointer)
            mark = tile_marks.with_element(code, tile, type_id, index_word(code, step.index), mark)
        code.do(Op.Store, pointer, mark)

    def _step_into_tile(self, path: Path) -> Step | None:
        return next((e for e in path.steps if self._marks.is_tile(e.container.operands[0])), None)

    def _pointer(self, code: Code, path: Path, type_id: int) -> int:
        indexes = []
        for step in path.steps:
            if not self._marks.has_parts(step.container):
                break
            if is_surely_inside(self._module, step):
                indexes.append(step.index)
                continue
            # The shader's own index may be out of bounds, which must do no more harm here.
            index = index_word(code, step.index)
            is_inside = code.test(Op.ULessThan, index, declared_length(code, step.container))
            indexes.append(code.uint(Op.Select, is_inside, index, code.editor.u32(0)))
        return self._marks.pointer(code, self.holder(path.variable), indexes, type_id)
