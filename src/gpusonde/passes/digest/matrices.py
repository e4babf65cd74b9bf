"""Notes each element of a cooperative matrix that is stored or loaded, with its place.

Which elements an invocation holds is the driver's secret. Two more matrices of the same type, which
are loaded from the workspace's rulers, have each element's row and column in its place.
"""

from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.extents import Extents
from gpusonde.passes.device.offsets import Layouts
from gpusonde.passes.device.workspace import QUAD_BYTES, WorkspaceMemory
from gpusonde.passes.digest.elements import declared_run, element_of
from gpusonde.passes.digest.gaps import UncoveredError
from gpusonde.passes.digest.notes import Notes, Place
from gpusonde.passes.digest.small_types import is_limited
from gpusonde.spirv.analysis.accesses import Access, index_word
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import CooperativeMatrixLayout, MemoryAccess, Op, StorageClass
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.workspace import RULER_LENGTH, Rulers, Workspace

_RULERS = {1: Rulers.of_8_bits, 2: Rulers.of_16_bits, 4: Rulers.of_32_bits}


class Matrices:
    def __init__(self, emitter: Emitter, layouts: Layouts, notes: Notes) -> None:
        self._emitter = emitter
        self._editor = emitter.editor
        self._module = emitter.editor.module
        self._layouts = layouts
        self._notes = notes
        self._extents = Extents(self._module)
        # An index that is not a constant needs a variable. These are by type.
        self._copies: dict[int, list[int]] = {}

    def note(self, code: Code, access: Access, place: Place) -> None:
        if not self._extents.has_lines(access):
            raise UncoveredError("gpusonde does not know the layout of their matrix")
        operands = access.instruction.operands
        layout, stride = operands[2:4] if access.mode.writes else operands[3:5]
        matrix = operands[1]
        type_id = self._module.type_of(matrix)
        element = element_of(self._module, self._module.types[type_id].operands[1])
        if not element or element.size not in _RULERS or element.name == "float8":
            raise UncoveredError("gpusonde cannot place the elements of such a matrix")
        if is_limited(self._module, type_id):
            raise UncoveredError(
                "the shader may only load and convert the elements of their matrix"
            )
        if type_id not in self._copies:
            self._copies[type_id] = [self._emitter.variable(type_id) for _ in range(3)]
        code.do(Op.Store, self._copies[type_id][0], matrix)
        line = code.by(Op.IMul, index_word(code, stride), self._layouts.size(access.path.pointee))
        by_columns, size = code.is_set(index_word(code, layout)), self._editor.u32(element.size)
        row_step = code.uint(Op.Select, by_columns, size, line)
        column_step = code.uint(Op.Select, by_columns, line, size)
        function = self._add_function(access, type_id, element.size, place)
        code.call(function, row_step, column_step, *place.indexes)

    def _add_function(self, access: Access, type_id: int, size: int, place: Place) -> int:
        editor, workspace = self._editor, self._emitter.helper(WorkspaceMemory)
        values, rows, columns = self._copies[type_id]
        with Function(editor, [editor.uint] * (2 + len(place.indexes))) as code:
            row_step, column_step, start, *outer = code.parameters
            counter = code.local(editor.uint, editor.u32(0))
            with code.when(workspace.exists(code)):
                ruler = (Workspace.rulers.offset + _RULERS[size].offset) // WORD_BYTES
                pointer = workspace.word(code, editor.u32(ruler))
                self._load(code, rows, type_id, pointer, CooperativeMatrixLayout.ColumnMajorKHR)
                self._load(code, columns, type_id, pointer, CooperativeMatrixLayout.RowMajorKHR)
                length = code.uint(Op.CooperativeMatrixLengthKHR, type_id)
                with code.count_up(counter, length) as index:
                    offset = start
                    for copy, step in ((rows, row_step), (columns, column_step)):
                        number = self._mark(code, copy, type_id, index)
                        offset = code.uint(Op.IAdd, offset, code.uint(Op.IMul, number, step))
                    run = declared_run(code, *self._element(code, values, type_id, index))
                    own = place._replace(indexes=[offset, *outer])
                    self._notes.add(code, access.instruction, own, run, not access.mode.writes)
        return code.id

    def _load(self, code: Code, copy: int, type_id: int, ruler: int, layout: int) -> None:
        u32, alignment = self._editor.u32, (MemoryAccess.Aligned, QUAD_BYTES)
        loaded = code.value(
            Op.CooperativeMatrixLoadKHR, type_id, ruler, u32(layout), u32(0), *alignment
        )
        code.do(Op.Store, copy, loaded)

    def _mark(self, code: Code, copy: int, type_id: int, index: int) -> int:
        """Returns the number that a ruler's entry holds."""
        run = declared_run(code, *self._element(code, copy, type_id, index))
        ((word,),) = run.values
        if run.element.name == "bfloat16":
            word = code.by(Op.ShiftRightLogical, word, 16)
        return code.by(Op.BitwiseAnd, word, RULER_LENGTH - 1)

    def _element(self, code: Code, copy: int, type_id: int, index: int) -> tuple[int, int]:
        """Returns it and its type."""
        component = self._module.types[type_id].operands[1]
        pointer_type = self._editor.pointer(StorageClass.Private, component)
        pointer = code.value(Op.AccessChain, pointer_type, copy, index)
        return code.value(Op.Load, component, pointer), component
