"""Finds where a float's conversion to an integer is surely used.

A NaN that becomes an integer never reaches a store as a NaN, so it is tested at the conversion.
But a shader may convert first and guard afterwards, as in `k = uint(x); if (isnan(x)) k = 0;`.
`Needs` counts a result as needed where it loses track of it, which here would be a false alarm.
"""

from gpusonde.passes.checks.floats import float_operations as tables
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.pointers import CHAINS
from gpusonde.spirv.analysis.uses import Uses, is_pure
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, OpClass, StorageClass

_GUARDS = (Op.Select, Op.LogicalAnd, Op.LogicalOr)


class Conversions:
    def __init__(self, shader: Shader) -> None:
        self._shader = shader
        self._module = shader.module

    def needs(self, conversion: Instruction) -> list[Need] | None:
        """Returns where the integer is used, or None if a guard may lie out of sight."""
        uses = self._last_uses(conversion)
        if not self._shader.leaf_type(conversion.result_type):
            return None
        if not all(self._is_final(user) for user, _ in uses):
            return None
        label_of = self._shader.blocks.label_of
        is_always_used = any(
            not is_guarded and label_of(user) is label_of(conversion) for user, is_guarded in uses
        )
        needs = Needs(self._shader).of(conversion)
        is_sure = all(
            is_always_used if each.place is conversion else self._is_final(each.place)
            for each in needs
        )
        return needs if is_sure else None

    def _last_uses(self, conversion: Instruction) -> set[tuple[Instruction, bool]]:
        """Returns what the integer flows into, and for each whether it passed a guard."""
        users = Uses.of(self._module).users
        uses, seen, pending = set(), set(), [(conversion, False)]
        while pending:
            source, is_guarded = pending.pop()
            if (source, is_guarded) in seen:
                continue
            seen.add((source, is_guarded))
            for user in users(source.result):
                if is_pure(self._module, user):
                    pending.append((user, is_guarded or user.opcode in _GUARDS))
                elif (loads := self._loads_after(user)) is not None:
                    pending += [(each, is_guarded) for each in loads]
                else:
                    uses.add((user, is_guarded))
        return uses

    def _loads_after(self, store: Instruction) -> list[Instruction] | None:
        """Returns the loads of a local variable if this is its only store, or else None."""
        accesses = self._shader.accesses
        if store.opcode != Op.Store or accesses.only_store(store.pointer) is not store:
            return None
        if self._shader.pointers.storage(store.pointer) != StorageClass.Function:
            return None
        loads = [e.instruction for e in accesses.by_variable[store.pointer] if not e.mode.writes]
        return loads if all(each.opcode == Op.Load for each in loads) else None

    def _is_final(self, user: Instruction) -> bool:
        """Whether it takes the integer out of the shader, or as an index or a coordinate."""
        if user.opcode in tables.STORES or user.opcode in OpClass.Atomic:
            return not tables.is_internal(self._shader, user.pointer)
        return user.opcode in CHAINS or user.opcode in OpClass.Image
