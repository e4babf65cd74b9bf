"""The marks of the results of linear algebra on ordinary matrices, component by component."""

from gpusonde.passes.device.marks.marks import joined
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt

MATRIX_OPERATIONS = (
    *(Op.Transpose, Op.MatrixTimesScalar, Op.MatrixTimesVector, Op.VectorTimesMatrix),
    *(Op.MatrixTimesMatrix, Op.OuterProduct),
)

# The words of each column. A vector is one column, and a scalar one word.
Columns = list[list[UInt]]


def result_columns(opcode: int, operands: list[Columns]) -> Columns:
    if opcode == Op.Transpose:
        return _transposed(operands[0])
    left, right = operands
    if opcode == Op.MatrixTimesScalar:
        return [[word | right[0][0] for word in column] for column in left]
    if opcode == Op.VectorTimesMatrix:
        return _product(_transposed(right), left)
    return _product(left, _transposed(right) if opcode == Op.OuterProduct else right)


def _product(left: Columns, right: Columns) -> Columns:
    rows = [joined(each) for each in _transposed(left)]
    columns = [joined(each) for each in right]
    return [[row | column for row in rows] for column in columns]


def _transposed(columns: Columns) -> Columns:
    return [list(row) for row in zip(*columns, strict=True)]
