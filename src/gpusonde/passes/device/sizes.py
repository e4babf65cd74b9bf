"""Sums and products of sizes, some of which are known only when the shader is specialised."""

from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import EntryPoint
from gpusonde.spirv.ir.spec import BuiltIn, Decoration, ExecutionMode, Op


class Sizes:
    """Each size is a constant word, or a specialisation constant, which the driver folds."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._known: dict[int, int] = {}

    def number(self, value: int) -> int:
        size = self._editor.u32(value & 0xFFFFFFFF)
        self._known[size] = value
        return size

    def known(self, size: int) -> int | None:
        return self._known.get(size)

    def of(self, constant: int) -> int:
        """Takes a 32-bit constant of the module."""
        known = self._editor.module.known_constant(constant)
        if known is None:
            return self._operation(Op.IAdd, constant, self.number(0))
        return self.number(known)

    def sum(self, left: int, right: int) -> int:
        if left in self._known and right in self._known:
            return self.number(self._known[left] + self._known[right])
        return self._operation(Op.IAdd, left, right)

    def product(self, left: int, right: int) -> int:
        if left in self._known and right in self._known:
            return self.number(self._known[left] * self._known[right])
        return self._operation(Op.IMul, left, right)

    def _operation(self, opcode: int, *operands: int) -> int:
        return self._editor.constant(Op.SpecConstantOp, self._editor.uint, opcode, *operands)

    def of_workgroup(self, entry: EntryPoint) -> list[int]:
        """Returns x, y and z. The built-in constant wins over an execution mode."""
        module = self._editor.module
        for each in module.all(Op.Decorate):
            if each.operands[1:] == [Decoration.BuiltIn, BuiltIn.WorkgroupSize]:
                return [self.of(axis) for axis in module.values[each.operands[0]].operands[2:5]]
        for each in module.all(Op.ExecutionMode) + module.all(Op.ExecutionModeId):
            if each.operands[:2] == [entry.function, ExecutionMode.LocalSize]:
                return [self.number(axis) for axis in each.operands[2:5]]
            if each.operands[:2] == [entry.function, ExecutionMode.LocalSizeId]:
                return [self.of(axis) for axis in each.operands[2:5]]
        raise entry.instruction.error("has no workgroup size")
