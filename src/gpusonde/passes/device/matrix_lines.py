"""The memory that a cooperative matrix's load or store reaches."""

from typing import NamedTuple

from gpusonde.passes.device import saturating
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import CooperativeMatrixLayout
from gpusonde.spirv.ir.values import Bool, UInt


class Lines(NamedTuple):
    """The rows or columns of a matrix in memory, measured in the elements of the pointer."""

    count: UInt  # type: ignore[assignment]
    length: UInt
    stride: UInt

    def reach(self) -> UInt:
        """Returns the distance from the first element to just past the last."""
        return saturating.add(saturating.multiply(self.count - 1, self.stride), self.length)


def matrix_type(module: Module, access: Access) -> Instruction:
    instruction = access.instruction
    return module.declaration_of(instruction.object if access.mode.writes else instruction.result)


def has_lines(module: Module, access: Access) -> bool:
    """Whether the access has a layout that `lines_of` knows."""
    layout = module.known_constant(access.instruction.memory_layout) or 0
    is_plain = layout <= CooperativeMatrixLayout.ColumnMajorKHR
    return bool(is_plain and access.instruction.stride and access.path.pointee)


def lines_of(code: Builder, access: Access) -> Lines:
    rows, columns, by_columns = _shape(code, access)
    element = Layouts.of(code.module).size(access.path.pointee)
    length = (line_bytes(code, access) + (element - 1)) // element
    stride = index_word(code.value(access.instruction.stride))
    return Lines(by_columns.select(columns, rows), length, stride)


def line_bytes(code: Builder, access: Access) -> UInt:
    """Returns the size of a row, or of a column if the layout is by columns."""
    rows, columns, by_columns = _shape(code, access)
    component = matrix_type(code.module, access).part_type
    return by_columns.select(rows, columns) * Layouts.of(code.module).size(component)


def _shape(code: Builder, access: Access) -> tuple[UInt, UInt, Bool]:
    """Returns the numbers of rows and of columns, and whether the layout is by columns."""
    matrix = matrix_type(code.module, access)
    given = (matrix.rows, matrix.columns, access.instruction.memory_layout)
    rows, columns, layout = (index_word(code.value(each)) for each in given)
    return rows, columns, layout != 0
