"""Reads a named variable, or a part of it, wherever the compiler has kept it."""

from functools import partial
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.phrase import Phrase, Reader, is_showable, parts_of
from gpusonde.passes.device.words import value_type
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition_code import ConditionError
from gpusonde.passes.watches.parts import extract, follow, load, root_of, unwrapped, with_axis
from gpusonde.passes.watches.scope import Scope, SourceVariable
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.ir.values import Value
from gpusonde.spirv.source.names import continues

OPTIMISED_AWAY = "<optimised away>"


class Reading(NamedTuple):
    """How to read what a name means."""

    name: str
    type_id: int = 0
    path: tuple[int, ...] = ()
    read: Reader | None = None  # None if optimised away

    def show(self, phrase: Phrase) -> None:
        phrase.text(f"{self.name} = ")
        if self.read:
            phrase.parts(self.type_id, self.path, self.read)
        else:
            phrase.text(OPTIMISED_AWAY)


class VariableReader:
    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter
        self._code = emitter.code

    def find(self, scope: Scope, name: str) -> list[Reading]:
        """Returns one reading, or one for each part of a variable that is kept in parts.

        `name` may go on to a member or an element. An unknown name has no readings.
        """
        root, steps = root_of(name)
        variable = scope.variables.get(root)
        if variable is None:
            return []
        if variable.root:
            return self._from_root(variable, name, steps)
        return self._from_values(scope, variable, steps) or self._from_values(
            scope, variable, with_axis(steps)
        )

    def value_of(self, scope: Scope, name: str) -> Value | None:
        """Reads what a condition names, or returns None if the scope has no such name."""
        readings = self.find(scope, name)
        if not readings:
            return None
        whole = readings[0]
        if len(readings) > 1:
            raise ConditionError(name, "is kept in parts there; name one of them")
        if not whole.read:
            raise ConditionError(name, "was optimised away there")
        if not value_type(self._module, whole.type_id):
            # A condition refuses it for its type alone, and not every such value can be loaded.
            return Value(self._code, 0, whole.type_id)
        return whole.read(whole.path, whole.type_id)

    def _from_root(self, variable: SourceVariable, name: str, steps: str) -> list[Reading]:
        module, root = self._module, self._code.value(variable.root)
        type_id, read = root.type, partial(extract, root)
        if self._shader.pointers.storage(root.id) not in (None, StorageClass.PhysicalStorageBuffer):
            type_id, read = module.pointee(root.type), partial(load, root)
        for index in variable.path:
            type_id = (parts_of(module, type_id) or [])[index]
        part = follow(self._shader, type_id, steps)
        if part is None:
            return []
        inner = unwrapped(self._shader, part.type_id)
        path = variable.path + part.path + inner.path
        return [Reading(name, inner.type_id, path, read)]

    def _from_values(self, scope: Scope, variable: SourceVariable, steps: str) -> list[Reading]:
        """Like `find`, for a variable that the compiler keeps in values and not in memory."""
        module, name = self._module, variable.name + steps
        known = {
            part: module.type_of(value)
            for _, part, value in variable.assignments
            if is_showable(module, value) and continues(steps, part)
        }
        latest = scope.latest(variable, steps)
        is_set_whole = any(continues(steps, part) for _, part, _ in latest)
        if is_set_whole and all(is_showable(module, value) for _, _, value in latest):
            outer = min(known, key=len)
            located = follow(self._shader, known[outer], steps[len(outer) :])
            read = partial(self._copy, variable, outer, known[outer])
            return [Reading(name, *located, read)] if located else []
        if not variable.debug_id:
            return []
        pieces = self._shader.names.steps_within(variable.debug_id, steps)
        if pieces and any(is_showable(module, value) for _, _, value in latest):
            return [each for piece in pieces for each in self._from_values(scope, variable, piece)]
        parent = steps[: max(steps.rfind("."), steps.rfind("["), 0)]
        exists = not steps or steps in self._shader.names.steps_within(variable.debug_id, parent)
        return [Reading(name)] if exists else []

    def _copy(
        self, variable: SourceVariable, part: str, part_type: int, path: tuple[int, ...], leaf: int
    ) -> Value:
        """Reads the value at `path` in `part`, through a copy that each assignment updates.

        Any of them may be the last, so no one value will do.
        """
        code, copy = self._code, self._emitter.variable_of(leaf)
        for instruction, steps, value_id in variable.assignments:
            if not continues(steps, part) or not is_showable(self._module, value_id):
                continue
            value = code.value(value_id)
            assigned = follow(self._shader, part_type, steps[len(part) :])
            if not assigned or assigned.type_id != value.type:
                continue
            with code.before(self._shader.blocks.after(instruction)):
                if path[: len(assigned.path)] == assigned.path:
                    copy.store(extract(value, path[len(assigned.path) :], leaf))
                elif assigned.path[: len(path)] == path:
                    inner = assigned.path[len(path) :]
                    copy.store(code.op(Op.CompositeInsert, leaf, value, copy.load(), *inner))
        return copy.load()
