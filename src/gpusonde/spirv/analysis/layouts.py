"""How types lie in a buffer, by the module's decorations."""

from collections.abc import Callable
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import ARRAYS
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Decoration, Op

_ADDRESS_BYTES = 8


class Layout(NamedTuple):
    """A type, with what the struct around it says of its matrices."""

    type_id: int
    matrix_stride: int = 0
    is_row_major: bool = False
    # Of a column of a row-major matrix, whose components do not lie side by side.
    component_stride: int = 0


class Layouts(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._decorations = Decorations.of(module)

    def member(self, struct: int, index: int) -> tuple[int, Layout]:
        """Returns its offset and its layout."""
        own, type_id = self._decorations.on(struct, index), self.module.types[struct].member_types
        layout = Layout(
            type_id[index], own.get(Decoration.MatrixStride, 0), Decoration.RowMajor in own
        )
        return own.get(Decoration.Offset, 0), layout

    def element(self, layout: Layout) -> tuple[int, Layout]:
        """Returns the stride and the layout of the parts of an array, a matrix or a vector."""
        declaration = self.module.types[layout.type_id]
        part = declaration.part_type
        if declaration.opcode in ARRAYS:
            return self.array_stride(layout.type_id), layout._replace(type_id=part)
        if declaration.opcode != Op.TypeMatrix:
            return layout.component_stride or self.size(part), Layout(part)
        if layout.is_row_major:
            component = self.module.types[part].part_type
            return self.size(component), Layout(part, component_stride=layout.matrix_stride)
        return layout.matrix_stride or self.size(part), Layout(part)

    def array_stride(self, type_id: int) -> int:
        return self._decorations.on(type_id).get(Decoration.ArrayStride, 0)

    def size(self, type_id: int, length_of: Callable[[int], int | None] | None = None) -> int:
        """Returns the bytes from a value's start to its last one, without trailing padding.

        `length_of` gives the value of an array's length. One that it does not know counts as 1.
        """
        return self.size_in(Layout(type_id), length_of or self.module.known_constant)

    def size_in(self, layout: Layout, length_of: Callable[[int], int | None]) -> int:
        declaration = self.module.types[layout.type_id]
        opcode = declaration.opcode
        if opcode in (Op.TypeInt, Op.TypeFloat):
            return declaration.width // 8
        if opcode == Op.TypeStruct:
            members = (
                self.member(layout.type_id, at) for at in range(len(declaration.member_types))
            )
            return max((offset + self.size_in(e, length_of) for offset, e in members), default=0)
        if opcode in (Op.TypeArray, Op.TypeVector, Op.TypeMatrix):
            is_array = opcode == Op.TypeArray
            count = (length_of(declaration.length) or 1) if is_array else declaration.part_count
            stride, part = self.element(layout)
            return (count - 1) * stride + self.size_in(part, length_of)
        if opcode == Op.TypeRuntimeArray:
            return 0
        return _ADDRESS_BYTES if opcode in (Op.TypePointer, Op.TypeUntypedPointerKHR) else 1
