"""How much memory a value takes, and how much a cooperative matrix's load or store reaches."""

from typing import NamedTuple

from gpusonde.passes.device.accesses import Access, index_word
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import CooperativeMatrixLayout, Decoration, Op

_ADDRESS_BYTES = 8


class Lines(NamedTuple):
    """The rows or columns of a matrix in memory. Each is a word, in elements of the pointer's."""

    count: int  # type: ignore[assignment]
    length: int
    stride: int

    def reach(self, code: Code) -> int:
        """From the first element to just past the last."""
        before_last = code.uint(Op.IMul, code.by(Op.ISub, self.count, 1), self.stride)
        return code.uint(Op.IAdd, before_last, self.length)


class Extents:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._strides = {
            each.operands[0]: each.operands[2]
            for each in module.all(Op.Decorate)
            if each.operands[1] == Decoration.ArrayStride
        }
        self._offsets = {
            (each.operands[0], each.operands[1]): each.operands[3]
            for each in module.all(Op.MemberDecorate)
            if each.operands[2] == Decoration.Offset
        }

    def size(self, type_id: int) -> int:
        """In bytes. It is never too large: padding in a matrix, for one, is left out."""
        declaration = self._module.types[type_id]
        opcode, operands = declaration.opcode, declaration.operands
        if opcode in (Op.TypeInt, Op.TypeFloat):
            return operands[1] // 8
        if opcode in (Op.TypeVector, Op.TypeMatrix):
            return operands[2] * self.size(operands[1])
        if opcode == Op.TypeArray:
            length = self._module.known_constant(operands[2]) or 1
            return (length - 1) * self._strides.get(type_id, 0) + self.size(operands[1])
        if opcode == Op.TypeStruct:
            members = enumerate(operands[1:])
            ends = (self._offsets.get((type_id, at), 0) + self.size(each) for at, each in members)
            return max(ends, default=1)
        return _ADDRESS_BYTES if opcode == Op.TypePointer else 1

    def has_lines(self, access: Access) -> bool:
        """Whether a cooperative matrix's access has a layout that `lines` knows."""
        layout, *stride = access.instruction.operands[2 if access.mode.writes else 3 :]
        known = self._module.known_constant(layout) or 0
        is_plain = known <= CooperativeMatrixLayout.ColumnMajorKHR
        return bool(is_plain and stride and access.path.pointee)

    def lines(self, code: Code, access: Access) -> Lines:
        module, operands = self._module, access.instruction.operands
        matrix = module.type_of(operands[1]) if access.mode.writes else operands[0]
        _, component, _, rows, columns, _ = module.types[matrix].operands
        layout, stride = operands[2:4] if access.mode.writes else operands[3:5]
        rows, columns, layout, stride = (
            index_word(code, each) for each in (rows, columns, layout, stride)
        )
        by_columns = code.is_set(layout)
        components = code.uint(Op.Select, by_columns, rows, columns)
        element = self.size(access.path.pointee)
        line_bytes = code.by(Op.IMul, components, self.size(component))
        length = code.by(Op.UDiv, code.by(Op.IAdd, line_bytes, element - 1), element)
        return Lines(code.uint(Op.Select, by_columns, columns, rows), length, stride)
