"""Keeps the marks of what is in shared memory, in a word of the shadow for each cell.

    31                                            4 3                          0
    | the one mark of the components that are unset | a bit for each that is set |

With no mark, they come from the variable itself. So a cleared shadow says that nothing has written
any cell.
"""

from collections.abc import Callable

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks.marks import (
    ALL_BITS,
    COMPONENT_BITS,
    ORIGINS,
    UNSURE,
    Marks,
    if_nonzero,
    joined,
)
from gpusonde.passes.device.marks.partial_marks import as_whole
from gpusonde.passes.device.marks.taint import Taint
from gpusonde.passes.device.marks.tile_marks import MOST_LINES, TileMark, lowest_bits
from gpusonde.passes.device.matrix_lines import matrix_type
from gpusonde.passes.device.shadow import Shadow
from gpusonde.passes.device.words import index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Value

# The last operand of a cooperative matrix's type.
_USE_A, _USE_B = 0, 1


class SharedMarks:
    def __init__(self, shader: Shader, emitter: Emitter, marks: Marks, taint: Taint) -> None:
        self._code = emitter.code
        self._module = shader.module
        self._marks = marks
        self._taint = taint
        self._cells = emitter.helper(Cells, shader)
        self._shadow = emitter.helper(Shadow, shader)
        self._shadow.serve(UNINIT)
        (self._plane,) = self._shadow.new_planes(1)

    def load(self, access: Access) -> Value:
        """What is not followed, or is out of bounds, counts as set."""
        type_id = self._type_of(access)
        variable, is_tile = self._marks.scratch(type_id), self._marks.is_tile(type_id)
        variable.store(self._marks.none(type_id))
        self._call(access, self._load_tile if is_tile else self._load_parts)
        return variable.load()

    def store(self, access: Access, mark: Value) -> None:
        type_id = self._type_of(access)
        self._marks.scratch(type_id).store(mark)
        self._call(access, self._store_tile if self._marks.is_tile(type_id) else self._store_parts)

    def store_if_unset(self, access: Access, word: UInt) -> None:
        """For an atomic that combines a scalar with what is there."""
        self._marks.scratch(access.path.pointee).store(word)
        self._call(access, self._store_parts, word != 0)

    def _type_of(self, access: Access) -> int:
        if access.instruction.opcode in MATRIX_ACCESSES:
            return matrix_type(self._module, access).result
        return access.path.pointee

    def _call(
        self,
        access: Access,
        copy: Callable[[Access, list[UInt]], None],
        condition: Bool | bool = True,
    ) -> None:
        """`copy` moves marks between the shadow and the scratch variable of the access's type."""
        code, located = self._code, self._cells.locate(access)
        with code.function() as function:
            is_wanted = function.parameter(Bool)
            with code.when(is_wanted & self._shadow.is_followed()):
                copy(access, function.words(len(located)))
        function(condition, *located)

    def _load_parts(self, access: Access, located: list[UInt]) -> None:
        marks, variable = self._marks, self._marks.scratch(access.path.pointee)
        for cell, indexes, type_id in self._cells.parts(access, *located):
            mark = marks.of_words(self._words_in(access, cell, type_id))
            marks.pointer(variable, indexes, type_id).store(mark)

    def _words_in(self, access: Access, cell: UInt, type_id: int) -> list[UInt]:
        """Returns the mark of each component of a cell."""
        word = self._shadow.in_plane(self._plane, cell).atomic_load()
        stored = word & (ALL_BITS & ~COMPONENT_BITS)
        mark = (stored != 0).select(stored, self._taint.mark_bit(access.path.variable))
        count = len(self._marks.scalars(type_id))
        return [((word & 1 << at % 4) != 0).select(0, mark) for at in range(count)]

    def _store_parts(self, access: Access, located: list[UInt]) -> None:
        marks, variable = self._marks, self._marks.scratch(access.path.pointee)
        for cell, indexes, type_id in self._cells.parts(access, *located):
            words = marks.words(marks.pointer(variable, indexes, type_id).load(), type_id)
            if len(words) > 1:
                # The components share one mark, which has no room for the eighths of each.
                words = [as_whole(each) for each in words]
            word = joined((each != 0).select(each, 1 << at % 4) for at, each in enumerate(words))
            self._shadow.in_plane(self._plane, cell).atomic_store(word)

    def _load_tile(self, access: Access, located: list[UInt]) -> None:
        """Every lane looks at every cell, so that all have the same mark."""
        code, kind = self._code, matrix_type(self._module, access)
        variable, zero = self._marks.scratch(kind.result), code.word(0)
        use = self._module.known_constant(kind.inputs[-1])
        with self._cells.each_of_matrix(access, located, is_shared_out=False) as (cell, *at):
            words = self._words_in(access, cell, self._cells.type_of_one(access))
            rows, columns = self._covered(access, *at)
            lines = columns if use == _USE_B else rows
            word = joined(map(as_whole, words))
            # Of a cell that is partly unset, it is not known which lines that part is in.
            is_known = code.all(each != 0 for each in words) | (lines.bit_count() == 1)
            word = (is_known & self._fits(kind)).select(word, if_nonzero(word, UNSURE))
            unset = if_nonzero(word & ORIGINS, lines)
            # Until the loop ends, `written` has the lines in which something is set.
            set_lines = (word != 0).select(0, lines)
            own = TileMark(word, *((zero, unset) if use == _USE_B else (unset, zero)), set_lines)
            variable.store(code.op(Op.BitwiseOr, variable.pointee, variable.load(), own.as_mark()))
        tile = TileMark.of(variable.load())
        # One unset element stands for its line only in a factor, and not in an accumulator.
        if use in (_USE_A, _USE_B):
            tile = tile._replace(written=zero)
        else:
            tile = tile._replace(written=tile.rows & tile.written).settled()
        variable.store(tile.as_mark())

    def _store_tile(self, access: Access, located: list[UInt]) -> None:
        tile = TileMark.of(self._marks.scratch(self._type_of(access)).load()).settled()
        with self._cells.each_of_matrix(access, located, is_shared_out=True) as (cell, *at):
            rows, columns = self._covered(access, *at)
            unset_rows, unset_columns = rows & tile.rows, columns & tile.columns
            is_all_unset = (unset_rows == rows) | (unset_columns == columns)
            word = tile.word_of(is_all_unset, (unset_rows | unset_columns) != 0)
            word = (word != 0).select(word, COMPONENT_BITS)
            self._shadow.in_plane(self._plane, cell).atomic_store(word)

    def _covered(self, access: Access, line: UInt, place: UInt) -> tuple[UInt, UInt]:
        """Returns a bit for each row, and for each column, of the elements that one cell holds.

        `place` counts cells along a line, which is a row or a column by the access's layout.
        """
        code, size = self._code, Layouts.of(self._module).size
        cell_bytes = size(self._cells.type_of_one(access))
        element_bytes = size(matrix_type(self._module, access).part_type)
        elements = lowest_bits(code.word(max(cell_bytes // element_bytes, 1)))
        along = elements << (place * cell_bytes // element_bytes) % MOST_LINES
        across = 1 << line % MOST_LINES
        by_columns = index_word(code.value(access.instruction.memory_layout)) != 0
        return by_columns.select(along, across), by_columns.select(across, along)

    def _fits(self, kind: Instruction) -> Bool:
        """Whether a word has a bit for each row of a tile, and for each column."""
        rows, columns = (index_word(self._code.value(each)) for each in (kind.rows, kind.columns))
        return (rows <= MOST_LINES) & (columns <= MOST_LINES)
