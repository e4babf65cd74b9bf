"""Adds the code that gives a mark to a result which is made of its operands, as they are."""

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.marks import Lane, Mark, Marks
from gpusonde.passes.checks.precision.operations import MOVED_INPUTS
from gpusonde.passes.checks.precision.tiles import Tiles
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op


class Moves:
    def __init__(self, code: Builder, marks: Marks, tiles: Tiles) -> None:
        self._code = code
        self._module = code.module
        self._types = FloatTypes.of(code.module)
        self._marks = marks
        self._tiles = tiles

    def mark_of(self, instruction: Instruction) -> Mark:
        opcode, inputs, marks = instruction.opcode, instruction.inputs, self._marks
        if opcode in (Op.CopyObject, Op.CopyLogical) and self._has_same_marks(instruction):
            return marks.of(instruction.operand)
        if opcode == Op.CompositeConstruct and self._types.is_tile(instruction.result_type):
            return self._tiles.filled(instruction.result_type, inputs[0])
        if opcode in (Op.CompositeExtract, Op.CompositeInsert) and self._tile_of(instruction):
            is_extract = opcode == Op.CompositeExtract
            return self._from_tile(instruction) if is_extract else self._into_tile(instruction)
        places = MOVED_INPUTS.get(opcode, range(len(inputs)))
        return tuple(
            self._code.op(
                opcode,
                marks.type(instruction.result_type, lane),
                *(marks.of(e)[lane] if at in places else e for at, e in enumerate(inputs)),
            )
            for lane in marks.lanes
        )

    def _has_same_marks(self, copy: Instruction) -> bool:
        """A logical copy must change the type, and most leave that of the mark as it is."""
        before, after = self._module.type_of(copy.operand), copy.result_type
        return self._marks.type(before, Lane.BLAME) == self._marks.type(after, Lane.BLAME)

    def _tile_of(self, instruction: Instruction) -> int:
        """Returns the type of the tile whose element it extracts or inserts, or else 0."""
        kind = self._module.declaration_of(instruction.composite)
        for index in instruction.indexes[:-1]:
            is_struct = kind.opcode == Op.TypeStruct
            kind = self._module.types[kind.member_types[index] if is_struct else kind.part_type]
        return kind.result if self._types.is_tile(kind.result) else 0

    def _mark_of_tile(self, instruction: Instruction) -> Mark:
        whole = self._marks.of(instruction.composite)
        return self._marks.part(whole, instruction.indexes[:-1], self._tile_of(instruction))

    def _from_tile(self, extract: Instruction) -> Mark:
        tile, value = self._mark_of_tile(extract), self._code.value(extract.result)
        error = tile[Lane.EXACT].part(extract.indexes[-1], value.type)
        return self._tiles.mark_of_element(value, error, tile[Lane.BLAME])

    def _into_tile(self, insert: Instruction) -> Mark:
        code, indexes = self._code, insert.indexes
        own, whole = self._marks.of(insert.object), self._marks.of(insert.composite)
        errors, blames, *rest = whole
        error = self._tiles.error_of(code.value(insert.object), own)
        errors = code.op(Op.CompositeInsert, errors.type, error, errors, *indexes)
        blame = self._tiles.first_blame([own[Lane.BLAME], self._mark_of_tile(insert)[Lane.BLAME]])
        if indexes[:-1]:
            blame = code.op(Op.CompositeInsert, blames.type, blame, blames, *indexes[:-1])
        return (errors, blame, *rest)
