"""Keeps the marks of what is in shared memory, in the shadow.

A cell's word has a low bit for each component that is set, and above those the mark of the others.
With no mark, they come from the variable itself: nothing has written the cell.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.checks.uninit.partial_marks import as_whole
from gpusonde.passes.checks.uninit.tile_marks import MOST_LINES, TileMark, lowest_bits, origins_of
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.marks import (
    ALL_BITS,
    COMPONENT_BITS,
    UNSURE,
    Marks,
    joined,
    when_set,
)
from gpusonde.passes.device.shadow import Shadow
from gpusonde.passes.device.unset_origins import UnsetOrigins
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access, index_word
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op

# The last operand of a cooperative matrix's type.
_USE_A, _USE_B = 0, 1


class _Covered(NamedTuple):
    """The elements of a tile that one cell holds: a bit for each of their rows and columns."""

    rows: int
    columns: int


class SharedMarks:
    def __init__(
        self, shader: Shader, emitter: Emitter, marks: Marks, origins: UnsetOrigins
    ) -> None:
        self._editor = emitter.editor
        self._module = shader.module
        self._marks = marks
        self._origins = origins
        self._cells = emitter.helper(Cells, shader)
        self._shadow = emitter.helper(Shadow, shader)
        self._shadow.serve(UNINIT)
        (self._plane,) = self._shadow.new_planes(1)

    def load(self, code: Code, access: Access) -> int:
        """What is not followed, or is out of bounds, counts as set."""
        type_id = self._type_of(access)
        variable, is_tile = self._marks.scratch(type_id), self._marks.is_tile(type_id)
        code.do(Op.Store, variable, self._marks.none(type_id))
        self._call(code, access, self._load_tile if is_tile else self._load_parts)
        return code.value(Op.Load, self._marks.type(type_id), variable)

    def store(self, code: Code, access: Access, mark: int) -> None:
        type_id = self._type_of(access)
        code.do(Op.Store, self._marks.scratch(type_id), mark)
        self._call(code, access, self._store_tile if self._marks.is_tile(type_id) else self._store)

    def store_if_unset(self, code: Code, access: Access, word: int) -> None:
        """For an atomic that combines a scalar with what is there."""
        code.do(Op.Store, self._marks.scratch(access.path.pointee), word)
        self._call(code, access, self._store, code.is_set(word))

    def _type_of(self, access: Access) -> int:
        if access.instruction.opcode in MATRIX_ACCESSES:
            return self._module.type_of(access.instruction.operands[1])
        return access.path.pointee

    def _call(
        self,
        code: Code,
        access: Access,
        copy: Callable[[Function, Access, list[int]], None],
        condition: int = 0,
    ) -> None:
        """`copy` moves marks between the shadow and the scratch variable of the access's type."""
        editor, located = self._editor, self._cells.locate(code, access)
        with Function(editor, [editor.bool, *[editor.uint] * len(located)]) as function:
            is_wanted, *place = function.parameters
            with function.when(function.all([is_wanted, self._shadow.is_followed(function)])):
                copy(function, access, place)
        code.call(function.id, condition or editor.boolean(True), *located)

    def _load_parts(self, code: Function, access: Access, located: list[int]) -> None:
        variable = self._marks.scratch(access.path.pointee)
        for cell, indexes, type_id in self._cells.parts(code, access, *located):
            mark = self._marks.of_words(code, self._words_in(code, access, cell, type_id))
            code.do(Op.Store, self._marks.pointer(code, variable, indexes, type_id), mark)

    def _words_in(self, code: Code, access: Access, cell: int, type_id: int) -> list[int]:
        """Returns the mark of each component of a cell."""
        u32 = self._editor.u32
        word = self._shadow.load(code, self._shadow.in_plane(code, self._plane, cell))
        mark = code.by(Op.BitwiseAnd, word, ALL_BITS & ~COMPONENT_BITS)
        own_bit = u32(self._origins.own_bit(access.path.variable))
        mark = code.uint(Op.Select, code.is_set(mark), mark, own_bit)
        count = len(self._marks.parts(type_id) or [type_id])
        bits = (code.by(Op.BitwiseAnd, word, 1 << at % 4) for at in range(count))
        return [code.uint(Op.Select, code.is_set(each), u32(0), mark) for each in bits]

    def _store(self, code: Function, access: Access, located: list[int]) -> None:
        marks, u32 = self._marks, self._editor.u32
        for cell, indexes, type_id in self._cells.parts(code, access, *located):
            pointer = marks.pointer(code, marks.scratch(access.path.pointee), indexes, type_id)
            words = marks.words(code, code.value(Op.Load, marks.type(type_id), pointer), type_id)
            if len(words) > 1:
                # The components share one mark, which has no room for the eighths of each.
                words = [as_whole(code, each) for each in words]
            bits = [
                code.uint(Op.Select, code.is_set(each), each, u32(1 << at % 4))
                for at, each in enumerate(words)
            ]
            self._store_word(code, cell, joined(code, bits))

    def _store_word(self, code: Code, cell: int, word: int) -> None:
        self._shadow.store(code, self._shadow.in_plane(code, self._plane, cell), word)

    def _load_tile(self, code: Function, access: Access, located: list[int]) -> None:
        """Every lane looks at every cell, so that all have the same mark."""
        u32, type_id = self._editor.u32, self._type_of(access)
        variable, mark_type = self._marks.scratch(type_id), self._marks.type(type_id)
        is_b = self._module.known_constant(self._module.types[type_id].operands[5]) == _USE_B
        with self._cells.each_of_matrix(code, access, located, is_shared_out=False) as (cell, *at):
            words = self._words_in(code, access, cell, self._cells.type_of_one(access))
            covered = self._covered(code, access, *at)
            lines = covered.columns if is_b else covered.rows
            word = joined(code, [as_whole(code, each) for each in words])
            # Of a cell that is partly unset, it is not known which lines that part is in.
            is_known = code.any(
                [
                    code.all([code.is_set(each) for each in words]),
                    code.test(Op.IEqual, code.uint(Op.BitCount, lines), u32(1)),
                ]
            )
            is_known = code.all([is_known, self._fits(code, type_id)])
            word = code.uint(Op.Select, is_known, word, when_set(code, word, u32(UNSURE)))
            unset, zero = when_set(code, origins_of(code, word), lines), u32(0)
            # Until the loop ends, `written` has the lines in which something is set.
            set_lines = code.uint(Op.Select, code.is_set(word), zero, lines)
            own = TileMark(word, *((zero, unset) if is_b else (unset, zero)), set_lines)
            earlier = code.value(Op.Load, mark_type, variable)
            both = code.value(Op.BitwiseOr, mark_type, earlier, own.as_mark(code))
            code.do(Op.Store, variable, both)
        tile = TileMark.of(code, code.value(Op.Load, mark_type, variable))
        code.do(Op.Store, variable, self._finished(code, tile, type_id).as_mark(code))

    def _finished(self, code: Code, tile: TileMark, type_id: int) -> TileMark:
        """One unset element stands for its line only in a factor, and not in an accumulator."""
        zero = self._editor.u32(0)
        if self._module.known_constant(self._module.types[type_id].operands[5]) in (_USE_A, _USE_B):
            return tile._replace(written=zero)
        mixed_rows = code.uint(Op.BitwiseAnd, tile.rows, tile.written)
        return tile._replace(written=mixed_rows).settled(code)

    def _store_tile(self, code: Function, access: Access, located: list[int]) -> None:
        u32, type_id = self._editor.u32, self._type_of(access)
        mark = code.value(Op.Load, self._marks.type(type_id), self._marks.scratch(type_id))
        tile = TileMark.of(code, mark).settled(code)
        with self._cells.each_of_matrix(code, access, located, is_shared_out=True) as (cell, *at):
            covered = self._covered(code, access, *at)
            unset = list(map(partial(code.uint, Op.BitwiseAnd), covered, (tile.rows, tile.columns)))
            is_all_unset = code.any(list(map(partial(code.test, Op.IEqual), unset, covered)))
            word = tile.word_of(code, is_all_unset, code.is_set(joined(code, unset)))
            word = code.uint(Op.Select, code.is_set(word), word, u32(COMPONENT_BITS))
            self._store_word(code, cell, word)

    def _covered(self, code: Code, access: Access, line: int, place: int) -> _Covered:
        """`place` counts cells along a line, which is a row or a column by the access's layout."""
        u32, operands = self._editor.u32, access.instruction.operands
        component = self._module.types[self._type_of(access)].operands[1]
        cell_bytes = self._cells.extents.size(self._cells.type_of_one(access))
        element_bytes = self._cells.extents.size(component)
        first = code.by(Op.UDiv, code.by(Op.IMul, place, cell_bytes), element_bytes)
        elements = lowest_bits(code, u32(max(cell_bytes // element_bytes, 1)))
        along = code.uint(Op.ShiftLeftLogical, elements, code.by(Op.UMod, first, MOST_LINES))
        across = code.uint(Op.ShiftLeftLogical, u32(1), code.by(Op.UMod, line, MOST_LINES))
        by_columns = code.is_set(index_word(code, operands[2 if access.mode.writes else 3]))
        return _Covered(
            code.uint(Op.Select, by_columns, along, across),
            code.uint(Op.Select, by_columns, across, along),
        )

    def _fits(self, code: Code, type_id: int) -> int:
        """Whether a word has a bit for each row, and for each column."""
        sizes = (index_word(code, each) for each in self._module.types[type_id].operands[3:5])
        most = self._editor.u32(MOST_LINES)
        return code.all([code.test(Op.ULessThanEqual, each, most) for each in sizes])
