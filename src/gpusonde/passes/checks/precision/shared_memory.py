"""The marks of shared memory, which lie in the workgroup's shadow.

There is a plane for each lane and each component of a cell. Only sampled workgroups have a shadow,
and what the others store is left out of the sums.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpusonde.events.site_kinds import PRECISION
from gpusonde.passes.checks.precision.float_types import NARROW_BITS, FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks
from gpusonde.passes.checks.precision.tiles import Tiles
from gpusonde.passes.checks.precision.variables import Holder
from gpusonde.passes.device.cells import Cells
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.matrix_lines import Lines
from gpusonde.passes.device.memory import QUAD_BYTES, SharedWord
from gpusonde.passes.device.shadow import Shadow
from gpusonde.passes.device.words import index_word, to_words
from gpusonde.passes.device.workspace import WorkspaceMemory
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES, Access
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import CooperativeMatrixLayout, MemoryAccess, Op
from gpusonde.spirv.ir.values import UInt, Value, Variable, Word
from gpusonde.wire.ring import WORD_BYTES
from gpusonde.wire.workspace import INDEX_TABLE_LENGTH, IndexTables, Workspace

# A half's fraction lies so many bits higher once it is widened.
_WIDENING_SHIFT = 13


class SharedMarks:
    def __init__(
        self,
        shader: Shader,
        emitter: Emitter,
        marks: Marks,
        tiles: Tiles,
        accesses: Sequence[Access],
    ) -> None:
        """`accesses` are all those to the variables that have marks."""
        self._emitter = emitter
        self._code = emitter.code
        self._module = shader.module
        self._types = types = FloatTypes.of(shader.module)
        self._marks = marks
        self._tiles = tiles
        self._cells = emitter.helper(Cells, shader)
        self.shadow = emitter.helper(Shadow, shader)
        self.shadow.serve(PRECISION)
        sizes = (
            1 if self._cells.splits_vectors(access) else types.size(leaf)
            for access in accesses
            for leaf in types.leaves(access.path.pointee)
        )
        self._planes = self.shadow.new_planes(len(marks.lanes) * max(sizes, default=1))
        # A mark goes to and from a function through one of these, by its type.
        self._holders: dict[int, Holder] = {}
        self._functions: dict[tuple[int, int, bool], Function] = {}

    def load(self, access: Access) -> Mark:
        """Its code goes after the load."""
        instruction = access.instruction
        is_tile = instruction.opcode in MATRIX_ACCESSES
        type_id = instruction.result_type if is_tile else access.path.pointee
        self._holder(type_id).store(self._marks.none(type_id))
        self._transfer(access, instruction.result if is_tile else 0)
        return self._holder(type_id).load()

    def store(self, access: Access, mark: Mark) -> None:
        tile = access.instruction.object if access.instruction.opcode in MATRIX_ACCESSES else 0
        self._holder(self._module.type_of(tile) if tile else access.path.pointee).store(mark)
        self._transfer(access, tile)

    def _holder(self, type_id: int) -> Holder:
        if type_id not in self._holders:
            self._holders[type_id] = Holder.new(self._emitter, self._marks, type_id)
        return self._holders[type_id]

    def _word(self, cell: UInt, component: Word, lane: Lane) -> SharedWord:
        plane = component * len(self._marks.lanes) + (self._planes.start + lane)
        return self.shadow.in_plane(plane, cell)

    def _transfer(self, access: Access, tile: int) -> None:
        """Moves a mark between its holder and the shadow. `tile` is 0 for a plain access."""
        code, located = self._code, self._cells.locate(access)
        type_id = self._module.type_of(tile) if tile else access.path.pointee
        if tile:
            self._tiles.copy(type_id, "values").store(code.value(tile))
            located.append(index_word(code.value(access.instruction.memory_layout)))
        # Through one variable, tiles of one type may be reached by pointers of several.
        key = (access.path.pointer if tile else access.path.variable, type_id, access.mode.writes)
        if key not in self._functions:
            with code.function() as self._functions[key]:
                words = self._functions[key].words(len(located))
                with self.shadow.when_followed():
                    if tile:
                        self._transfer_tile(access, type_id, words)
                    else:
                        self._transfer_parts(access, words[0])
        self._functions[key](*located)

    def _transfer_parts(self, access: Access, first: UInt) -> None:
        code = self._code
        for cell, indexes, type_id in self._cells.parts(access, first):
            if type_id not in self._types.bits:
                continue
            held = self._holder(access.path.pointee).part(indexes, type_id)
            size = self._types.size(type_id)
            for lane, variable in zip(self._marks.lanes, held.lanes, strict=True):
                places = [self._word(cell, component, lane) for component in range(size)]
                if access.mode.writes:
                    value = variable.load()
                    words = code.components(value, size) if size > 1 else to_words(value)
                    for place, word in zip(places, words, strict=True):
                        place.atomic_store(word)
                else:
                    words = [each.atomic_load() for each in places]
                    variable.store(code.vector(words) if size > 1 else words[0])

    def _transfer_tile(self, access: Access, type_id: int, located: list[UInt]) -> None:
        tiles, lanes = self._tiles, self._marks.lanes
        errors, blame, *_ = self._holder(type_id).lanes
        with self._each_element(access, type_id, located) as (index, cell, component):
            value = tiles.element(tiles.copy(type_id, "values"), index).load()
            error = tiles.element(errors, index)
            places = [self._word(cell, component, lane) for lane in lanes]
            if access.mode.writes:
                mark = tiles.mark_of_element(value, error.load(), blame.load())
                for place, word in zip(places, mark, strict=True):
                    place.atomic_store(*to_words(word))
            else:
                mark = tuple(each.atomic_load() for each in places)
                error.store(tiles.error_of(value, mark))
                blame.store(tiles.first_blame([blame.load(), mark[Lane.BLAME]]))

    @contextmanager
    def _each_element(
        self, access: Access, type_id: int, located: list[UInt]
    ) -> Iterator[tuple[UInt, UInt, Word]]:
        """Gives the index of each of the invocation's elements, its cell and its component."""
        first, *of_lines, layout = located
        size = self._types.size(access.path.pointee)
        per_cell = 1 if self._cells.splits_vectors(access) else size
        rows = self._places(type_id, CooperativeMatrixLayout.ColumnMajorKHR)
        columns = self._places(type_id, CooperativeMatrixLayout.RowMajorKHR)
        by_columns, stride = layout != 0, Lines(*of_lines).stride * size
        with self._tiles.each_index(type_id) as index:
            row, column = self._place_at(rows, index), self._place_at(columns, index)
            scalar = by_columns.select(column, row) * stride + by_columns.select(row, column)
            with self._cells.if_inside(access, first + scalar // per_cell) as cell:
                yield index, cell, scalar % per_cell

    def _places(self, type_id: int, layout: int) -> Variable[Value]:
        """Returns a tile whose elements hold their rows, or their columns. See `IndexTables`."""
        code, is_half = self._code, self._types.bits[type_id] == NARROW_BITS
        table = IndexTables.of_16_bits if is_half else IndexTables.of_32_bits
        offset = (Workspace.index_tables.offset + table.offset) // WORD_BYTES
        pointer = self._emitter.helper(WorkspaceMemory).word(offset).pointer
        operands = (pointer, code.word(layout), code.word(0), MemoryAccess.Aligned, QUAD_BYTES)
        copy = self._tiles.copy(type_id, f"places {layout}")
        copy.store(code.op(Op.CooperativeMatrixLoadKHR, type_id, *operands))
        return copy

    def _place_at(self, places: Variable[Value], index: UInt) -> UInt:
        (word,) = to_words(self._tiles.element(places, index).load())
        if self._types.bits[places.pointee] == NARROW_BITS:
            word >>= _WIDENING_SHIFT
        return word & (INDEX_TABLE_LENGTH - 1)
