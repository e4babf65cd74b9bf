"""Reads a named variable, or a part of it, wherever the compiler has kept it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.phrase import Phrase, is_showable, storage_of
from gpusonde.passes.device.words import value_type
from gpusonde.passes.shader import Shader
from gpusonde.passes.watches.condition_code import ConditionError
from gpusonde.passes.watches.parts import follow, root_of, unwrapped, with_axis
from gpusonde.passes.watches.scope import Scope, Variable
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.names import continues

OPTIMISED_AWAY = "<optimised away>"


class Reading(NamedTuple):
    """How to read what a name means."""

    name: str
    type_id: int = 0
    path: tuple[int, ...] = ()
    read: Callable[[Code, tuple[int, ...], int], int] | None = None  # None if optimised away

    def show(self, phrase: Phrase, code: Code) -> None:
        phrase.text(f"{self.name} = ")
        if self.read:
            phrase.parts(self.type_id, self.path, partial(self.read, code))
        else:
            phrase.text(OPTIMISED_AWAY)


class VariableReader:
    def __init__(self, shader: Shader, emitter: Emitter) -> None:
        self._shader = shader
        self._module = shader.module
        self._emitter = emitter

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

    def value_of(self, scope: Scope, code: Code, name: str) -> tuple[int, int] | None:
        """Reads what a condition names, and returns its value and its type."""
        readings = self.find(scope, name)
        if not readings:
            return None
        whole = readings[0]
        if len(readings) > 1:
            raise ConditionError(name, "is kept in parts there; name one of them")
        if not whole.read:
            raise ConditionError(name, "was optimised away there")
        # A condition refuses any other type, and not every such value can be loaded.
        is_number = value_type(self._module, whole.type_id)
        return whole.read(code, whole.path, whole.type_id) if is_number else 0, whole.type_id

    def _from_root(self, variable: Variable, name: str, steps: str) -> list[Reading]:
        module = self._module
        type_id, read = module.type_of(variable.root), self._extract
        if storage_of(module, variable.root) not in (None, StorageClass.PhysicalStorageBuffer):
            type_id, read = module.pointee(type_id), self._load
        for index in variable.path:
            type_id = module.declarations[type_id].operands[1 + index]
        part = follow(self._shader, type_id, steps)
        if part is None:
            return []
        inner = unwrapped(self._shader, part.type_id)
        path = variable.path + part.path + inner.path
        return [Reading(name, inner.type_id, path, partial(read, variable.root))]

    def _load(self, root: int, code: Code, path: tuple[int, ...], type_id: int) -> int:
        editor, storage = code.editor, storage_of(self._module, root)
        assert storage is not None
        if path:
            root = code.value(
                Op.AccessChain, editor.pointer(storage, type_id), root, *map(editor.u32, path)
            )
        return code.value(Op.Load, type_id, root)

    def _extract(self, root: int, code: Code, path: tuple[int, ...], type_id: int) -> int:
        return code.value(Op.CompositeExtract, type_id, root, *path) if path else root

    def _from_values(self, scope: Scope, variable: Variable, steps: str) -> list[Reading]:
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
        self,
        variable: Variable,
        part: str,
        part_type: int,
        code: Code,
        path: tuple[int, ...],
        type_id: int,
    ) -> int:
        """Reads one leaf, at `path` in `part`, through a copy that each assignment updates.

        Any of them may be the last, so no one value will do.
        """
        copy = self._emitter.variable(type_id)
        for instruction, assigned, value in variable.assignments:
            target = (
                follow(self._shader, part_type, assigned[len(part) :])
                if continues(assigned, part) and is_showable(self._module, value)
                else None
            )
            if not target or target[0] != self._module.type_of(value):
                continue
            inner, update = target[1], Code(code.editor)
            if path[: len(inner)] == inner:
                update.do(Op.Store, copy, self._extract(value, update, path[len(inner) :], type_id))
            elif inner[: len(path)] == path:
                whole = update.value(Op.Load, type_id, copy)
                update.do(
                    Op.Store,
                    copy,
                    update.value(Op.CompositeInsert, type_id, value, whole, *inner[len(path) :]),
                )
            code.editor.insert_before(self._shader.blocks.after(instruction), update.words)
        return code.value(Op.Load, type_id, copy)
