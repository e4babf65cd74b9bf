"""Sums and products of sizes, some of which are known only when the shader is specialised."""

from gpusonde.spirv.analysis.modes import workgroup_size
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import EntryPoint
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt


class Sizes:
    """Each size is a constant word, or a specialisation constant, which the driver folds."""

    def __init__(self, code: Builder) -> None:
        self._code = code
        self._known: dict[int, int] = {}  # by id

    def number(self, value: int) -> UInt:
        size = self._code.word(value & 0xFFFFFFFF)
        self._known[size.id] = value
        return size

    def known(self, size: UInt) -> int | None:
        return self._known.get(size.id)

    def of(self, constant: int) -> UInt:
        """Takes the id of a 32-bit constant of the module."""
        known = self._code.module.known_constant(constant)
        if known is None:
            return self._operation(Op.IAdd, constant, self.number(0).id)
        return self.number(known)

    def sum(self, left: UInt, right: UInt) -> UInt:
        if left.id in self._known and right.id in self._known:
            return self.number(self._known[left.id] + self._known[right.id])
        return self._operation(Op.IAdd, left.id, right.id)

    def product(self, left: UInt, right: UInt) -> UInt:
        if left.id in self._known and right.id in self._known:
            return self.number(self._known[left.id] * self._known[right.id])
        return self._operation(Op.IMul, left.id, right.id)

    def _operation(self, opcode: int, *ids: int) -> UInt:
        editor = self._code.editor
        result = editor.constant(Op.SpecConstantOp, editor.uint, opcode, *ids)
        return UInt(self._code, result, editor.uint)

    def of_workgroup(self, entry: EntryPoint) -> list[UInt]:
        """Returns x, y and z."""
        axes, are_ids = workgroup_size(self._code.module, entry)
        if not axes:
            raise entry.instruction.error("has no workgroup size")
        return [self.of(axis) if are_ids else self.number(axis) for axis in axes]
