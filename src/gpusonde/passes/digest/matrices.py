"""Records each element of a cooperative matrix that is stored or loaded, with its place.

Which elements an invocation holds is the driver's secret, but it is the same for all matrices of a
type. So two more are loaded from a table of indexes in the workspace, with a stride of 0:

    the table    by columns    by rows
    0 1 2          0 0 0        0 1 2
                   1 1 1        0 1 2
                   2 2 2        0 1 2

An invocation's nth elements of these are the row and the column of its nth element of the matrix.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.matrix_lines import has_lines, matrix_type
from gpusonde.passes.device.memory import QUAD_BYTES
from gpusonde.passes.device.small_types import is_only_stored
from gpusonde.passes.device.tensor_addressing import (
    UNKNOWN_LAYOUT,
    Addressing,
    can_address,
    copies_of,
)
from gpusonde.passes.device.words import index_word
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.digest.elements import Run, declared_run, element_of
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.recorder import Place, Recorder
from gpusonde.spirv.analysis.accesses import Access
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.tensors import TensorAccess
from gpusonde.spirv.ir.spec import CooperativeMatrixLayout, MemoryAccess, Op, Scope, StorageClass
from gpusonde.spirv.ir.values import UInt, Value, Variable
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.workspace import INDEX_TABLE_LENGTH, IndexTables, Workspace

# By the bytes of an element.
_TABLES = {1: IndexTables.of_8_bits, 2: IndexTables.of_16_bits, 4: IndexTables.of_32_bits}
_BYTE_VALUES = 256


class Matrices:
    def __init__(self, emitter: Emitter, recorder: Recorder) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.editor.module
        self._recorder = recorder
        # An index that is not a constant needs a variable. These are by type.
        self._copies: dict[int, list[Variable[Value]]] = {}

    def record(self, access: Access, place: Place) -> None:
        code, module, instruction = self._code, self._module, access.instruction
        if not has_lines(module, access):
            raise UncoveredError("gpusonde does not know the layout of their matrix")
        type_id = matrix_type(module, access).result
        size = self._keep(instruction.object if access.mode.writes else instruction.result)
        stride = index_word(code.value(instruction.stride))
        line = stride * Layouts.of(module).size(access.path.pointee)
        by_columns = index_word(code.value(instruction.memory_layout)) != 0
        steps = by_columns.select(size, line), by_columns.select(line, size)
        with code.function() as function:
            row_step, column_step, start, *outer = function.words(2 + len(place.indexes))
            with self._each_element(type_id, size) as (row, column, run):
                own = place._replace(
                    indexes=[start + row * row_step + column * column_step, *outer]
                )
                self._recorder.add(instruction, own, run, not access.mode.writes)
        function(*steps, *place.indexes)

    def record_tensor(self, access: TensorAccess, place: Place) -> None:
        """An element that is clipped or discarded, or is the clamp value, touches no memory."""
        code, module = self._code, self._module
        if not can_address(module, access):
            raise UncoveredError(UNKNOWN_LAYOUT)
        size = self._keep(access.object if access.is_store else access.instruction.result)
        with code.function() as function:
            tensor = Addressing(self._emitter, function, access)
            start, *outer = function.words(len(place.indexes))
            with self._each_element(module.type_of(access.object), size) as (row, column, run):
                element = tensor.element(row, column)
                with code.when(element.is_accessed):
                    own = place._replace(indexes=[start + element.index * size, *outer])
                    self._recorder.add(access.instruction, own, run, not access.is_store)
        function(*copies_of(self._emitter, access), *place.indexes)

    def _keep(self, matrix: int) -> int:
        """Copies the matrix for `_each_element`. Returns the bytes of an element."""
        module, type_id = self._module, self._module.type_of(matrix)
        kind = module.types[type_id]
        element = element_of(module, kind.part_type)
        if not element or element.size not in _TABLES or element.name == "float8":
            raise UncoveredError("gpusonde cannot place the elements of such a matrix")
        sides = (module.known_constant(each) for each in (kind.rows, kind.columns))
        is_whole = module.known_constant(kind.scope) == Scope.Workgroup
        if element.size == 1 and is_whole and not all(e and e <= _BYTE_VALUES for e in sides):
            raise UncoveredError("a byte may be too small to number the rows of their matrix")
        if is_only_stored(module, type_id):
            raise UncoveredError(
                "the shader may only load and convert the elements of their matrix"
            )
        if type_id not in self._copies:
            self._copies[type_id] = [self._emitter.variable_of(type_id) for _ in range(3)]
        self._copies[type_id][0].store(self._code.value(matrix))
        return element.size

    @contextmanager
    def _each_element(self, type_id: int, size: int) -> Iterator[tuple[UInt, UInt, Run]]:
        """Repeats what the block adds for the invocation's own elements, with row and column."""
        code, workspace = self._code, self._emitter.helper(WorkspaceMemory)
        values, rows, columns = self._copies[type_id]
        with code.when(workspace.exists()):
            table_offset = Workspace.index_tables.offset + _TABLES[size].offset
            table = workspace.word(table_offset // WORD_BYTES)
            self._load(rows, table.pointer, CooperativeMatrixLayout.ColumnMajorKHR)
            self._load(columns, table.pointer, CooperativeMatrixLayout.RowMajorKHR)
            length = code.uint(Op.CooperativeMatrixLengthKHR, type_id)
            with code.count_up(code.local(0), length) as index:
                row, column = self._table_entry(rows, index), self._table_entry(columns, index)
                yield row, column, self._element(values, index)

    def _load(self, copy: Variable[Value], table: Value, layout: int) -> None:
        code, alignment = self._code, (MemoryAccess.Aligned, QUAD_BYTES)
        operands = (table, code.word(layout), code.word(0), *alignment)
        copy.store(code.op(Op.CooperativeMatrixLoadKHR, copy.pointee, *operands))

    def _table_entry(self, copy: Variable[Value], index: UInt) -> UInt:
        """Returns the index that an element holds in its low bits."""
        run = self._element(copy, index)
        ((word,),) = run.values
        if run.element.name == "bfloat16":
            word >>= 16
        return word & (INDEX_TABLE_LENGTH - 1)

    def _element(self, copy: Variable[Value], index: UInt) -> Run:
        code, component = self._code, self._module.types[copy.pointee].part_type
        pointer_type = code.editor.pointer(StorageClass.Private, component)
        pointer = code.op(Op.AccessChain, pointer_type, copy, index)
        return declared_run(code.op(Op.Load, component, pointer))
