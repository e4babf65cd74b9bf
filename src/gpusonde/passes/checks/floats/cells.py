"""Numbers the floats of a type, so that each can be followed on its own.

A vector has a cell for each component, and a struct has its members' cells end to end. All the
elements of an array share the cells of one, and a cooperative matrix has a single cell.
"""

from collections.abc import Iterable

from gpusonde.passes.checks.floats.float_types import FloatTypes
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op

_SPREAD = (Op.TypeVector, Op.TypeMatrix)


class Cells:
    def __init__(self, module: Module, types: FloatTypes) -> None:
        self._module = module
        self._types = types
        self._counts: dict[int, int] = {}

    def count(self, type_id: int) -> int:
        if type_id not in self._counts:
            self._counts[type_id] = self._count(type_id)
        return self._counts[type_id]

    def starts(self, type_id: int, indexes: Iterable[int | None]) -> list[int]:
        """Returns each cell at which a part may begin. An index that is not known is None."""
        starts = [0]
        for index in indexes:
            kind = self._module.types[type_id]
            if kind.opcode == Op.TypeStruct:
                offsets = [sum(map(self.count, kind.member_types[:index]))]
                type_id = kind.member_types[index or 0]
            elif kind.opcode in _SPREAD:
                type_id, every = kind.part_type, range(kind.part_count)
                chosen = every if index is None or index not in every else [index]
                offsets = [each * self.count(type_id) for each in chosen]
            else:
                type_id, offsets = kind.part_type, [0]
            starts = [start + offset for start in starts for offset in offsets]
        return starts

    def _count(self, type_id: int) -> int:
        if not self._types.holds_floats(type_id):
            return 0
        kind = self._module.types[type_id]
        if kind.opcode == Op.TypeStruct:
            return sum(map(self.count, kind.member_types))
        if kind.opcode in _SPREAD:
            return kind.part_count * self.count(kind.part_type)
        return self.count(kind.part_type) if kind.opcode in ARRAYS else 1
