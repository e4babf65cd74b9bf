"""Adds the code that gives the result of an operation its mark."""

from typing import cast

from gpusonde.passes.device.marks import tile_marks
from gpusonde.passes.device.marks.bit_flow import BitFlow, in_groups
from gpusonde.passes.device.marks.copies import is_filling
from gpusonde.passes.device.marks.marks import UNSURE, Marks, as_word, if_nonzero, joined
from gpusonde.passes.device.marks.matrix_marks import MATRIX_OPERATIONS, Columns, result_columns
from gpusonde.passes.device.marks.stored_components import coordinate_size
from gpusonde.passes.device.marks.taint import Taint
from gpusonde.passes.device.unset_origins import sources_of
from gpusonde.spirv.analysis.uses import is_pure
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, OpClass
from gpusonde.spirv.ir.values import Bool, UInt, Value

# These only move what some of their inputs hold, so the same instruction moves those inputs' marks.
MOVED_INPUTS = {
    Op.VectorShuffle: (0, 1),
    Op.VectorExtractDynamic: (0,),
    Op.VectorInsertDynamic: (0, 1),
    Op.Select: (1, 2),
    Op.GroupNonUniformBroadcast: (1,),
    Op.GroupNonUniformBroadcastFirst: (1,),
    Op.GroupNonUniformShuffle: (1,),
    Op.GroupNonUniformShuffleXor: (1,),
    Op.GroupNonUniformShuffleUp: (1,),
    Op.GroupNonUniformShuffleDown: (1,),
    Op.GroupNonUniformQuadBroadcast: (1,),
    Op.GroupNonUniformQuadSwap: (1,),
    Op.GroupNonUniformRotateKHR: (1,),
}
_REDUCTIONS = range(Op.GroupNonUniformIAdd, Op.GroupNonUniformLogicalXor + 1)
# One operand can decide the result alone.
_DECIDED_BY = (Op.LogicalAnd, Op.LogicalOr, Op.BitwiseAnd, Op.IMul)


class MarkFlow:
    """Its methods take the ids of the shader's values."""

    def __init__(self, code: Builder, marks: Marks, taint: Taint) -> None:
        self._code = code
        self._module = code.module
        self._marks = marks
        self._taint = taint
        self._bits = BitFlow(code, marks, taint, self.words)
        self.known: dict[int, Value] = {}  # the mark of each value that has one so far

    def of(self, value: int) -> Value:
        if value in self.known:
            return self.known[value]
        definition, marks = self._module.values[value], self._marks
        type_id = definition.result_type
        if definition.opcode == Op.Undef:
            return marks.constant(self._taint.mark_bit(value), type_id)
        if self._taint.reaches(value) and definition.opcode == Op.ConstantComposite:
            if not marks.has_parts(self._module.types[type_id]):
                return marks.constant(self._taint.mark_bit(definition.constituents[0]), type_id)
            return marks.constant_of_parts(type_id, list(map(self.of, definition.constituents)))
        return marks.none(type_id)

    def any(self, value: int) -> UInt:
        return self._marks.any(self.of(value), self._module.type_of(value))

    def words(self, value: int) -> list[UInt]:
        return self._marks.words(self.of(value), self._module.type_of(value))

    def _whole(self, value: int) -> Value:
        """Returns an operand's mark, for an operation that does not follow parts of it."""
        type_id = self._module.type_of(value)
        if self._marks.is_tile(type_id):
            return tile_marks.TileMark.of(self.of(value)).settled().as_mark()
        if value not in self._taint.partial or not self._is_flat(type_id):
            return self.of(value)
        return self._marks.of_words(self._bits.whole_words(value))

    def _is_flat(self, type_id: int) -> bool:
        """Whether its mark is a word or a vector."""
        kind = self._module.types[type_id]
        return kind.opcode == Op.TypeVector or not self._marks.has_parts(kind)

    def compute(self, instruction: Instruction) -> Value:
        opcode, type_id, inputs = instruction.opcode, instruction.result_type, instruction.inputs
        code, marks, mark_type = self._code, self._marks, self._marks.type(type_id)
        if opcode in (Op.CompositeExtract, Op.CompositeInsert):
            return self._of_part(instruction)
        if opcode == Op.CompositeConstruct and marks.has_parts(self._module.types[type_id]):
            return code.op(opcode, mark_type, *map(self.of, inputs))
        if opcode in (Op.CopyObject, Op.CopyLogical):
            return self.of(instruction.operand)
        if places := MOVED_INPUTS.get(opcode):
            operands = (self.of(each) if at in places else each for at, each in enumerate(inputs))
            mark = code.op(opcode, mark_type, *operands)
            is_choice = opcode == Op.Select
            return self._joined(type_id, [instruction.condition], mark) if is_choice else mark
        if opcode in _REDUCTIONS:
            scope, operation, value, *cluster = inputs
            mark = self._whole(value)
            return code.op(Op.GroupNonUniformBitwiseOr, mark_type, scope, operation, mark, *cluster)
        if marks.is_tile(type_id):
            return self._of_tile(instruction)
        if opcode in MATRIX_OPERATIONS:
            columns = result_columns(opcode, list(map(self._columns, inputs)))
            parts = [marks.of_words(each) for each in columns]
            return code.op(Op.CompositeConstruct, mark_type, *parts) if parts[1:] else parts[0]
        if opcode == Op.BitFieldInsert:
            return self._bits.of_insert(instruction)
        if is_filling(self._module, instruction):
            return self._bits.of_filling(instruction)
        if opcode in _DECIDED_BY:
            return self._unless_decided(instruction)
        if opcode == Op.Bitcast:
            return self._bits.of_bitcast(instruction)
        if opcode in OpClass.Image and len(inputs) > 1:
            # Compilers pad a coordinate with undefined components.
            image, coordinate, *_ = inputs
            size = coordinate_size(self._module, instruction, image)
            return marks.spread(joined(self._bits.whole_words(coordinate)[:size]), type_id)
        return self._joined(type_id, sources_of(self._module, instruction))

    def _of_tile(self, instruction: Instruction) -> Value:
        if instruction.opcode == Op.CooperativeMatrixMulAddKHR:
            left, right, addend, *_ = instruction.inputs
            return tile_marks.product(self.of(left), self.of(right), self.of(addend))
        sources = sources_of(self._module, instruction)
        if is_pure(self._module, instruction):
            return self._joined(instruction.result_type, sources)
        # An extension's operation may move elements to other rows and columns.
        word = joined(map(self.any, filter(self._taint.reaches, sources)))
        return self._marks.spread(if_nonzero(word, UNSURE), instruction.result_type)

    def _columns(self, value: int) -> Columns:
        kind = self._module.declaration_of(value)
        count = kind.part_count if kind.opcode == Op.TypeMatrix else 1
        return in_groups(self._bits.whole_words(value), count)

    def chosen_by(self, condition: int, mark: Value, type_id: int) -> Value:
        """What an unset condition has chosen is unset too."""
        if self._is_flat(type_id) or not self._taint.reaches(condition):
            return self._joined(type_id, [condition], mark)
        return self.with_word(self.any(condition), mark, type_id)

    def with_word(self, word: UInt, mark: Value, type_id: int) -> Value:
        """Adds the word to each scalar's mark. A type that is too large keeps its mark."""
        code, marks = self._code, self._marks
        if self._is_flat(type_id):
            return _union(mark, marks.spread(word, type_id))
        parts = [
            self.with_word(word, code.op(Op.CompositeExtract, marks.type(each), mark, at), each)
            for at, each in enumerate(marks.parts(type_id) or ())
        ]
        return code.op(Op.CompositeConstruct, mark.type, *parts) if parts else mark

    def _of_part(self, instruction: Instruction) -> Value:
        """Returns the mark of an extraction or an insertion."""
        code, marks, is_insert = self._code, self._marks, instruction.opcode == Op.CompositeInsert
        indexes, kind = [], self._module.declaration_of(instruction.composite)
        for index in instruction.indexes:
            if not marks.has_parts(kind):
                break
            indexes.append(index)
            is_struct = kind.opcode == Op.TypeStruct
            kind = self._module.types[kind.member_types[index] if is_struct else kind.part_type]
        whole = self.of(instruction.composite)
        part = self.of(instruction.object) if is_insert else whole
        if marks.is_tile(kind.result) and indexes != instruction.indexes:
            element, tile = code.word(instruction.indexes[-1]), whole
            if indexes:
                tile = code.op(Op.CompositeExtract, marks.type(kind.result), whole, *indexes)
            if not is_insert:
                return tile_marks.element(tile, element)
            part = tile_marks.with_element(tile, kind.result, element, as_word(part))
        if not indexes:
            return part
        operands = [part, whole] if is_insert else [whole]
        return code.op(instruction.opcode, marks.type(instruction.result_type), *operands, *indexes)

    def _joined(self, type_id: int, sources: list[int], mark: Value | None = None) -> Value:
        """A source of the result's shape goes component by component. Any other taints all."""
        marks, mark_type, is_flat = self._marks, self._marks.type(type_id), self._is_flat(type_id)
        words = []
        for source in filter(self._taint.reaches, sources):
            own = self._whole(source)
            if is_flat and own.type == mark_type:
                mark = _union(mark, own)
            else:
                words.append(marks.any(own, self._module.type_of(source)))
        if words and (is_flat or mark is None):
            mark = _union(mark, marks.spread(joined(words), type_id))
        return marks.none(type_id) if mark is None else mark

    def _unless_decided(self, instruction: Instruction) -> Value:
        code, type_id, inputs = self._code, instruction.result_type, instruction.inputs
        mark = self._joined(type_id, inputs)
        if instruction.opcode == Op.BitwiseAnd and not self._taint.partial.isdisjoint(inputs):
            mark = self._bits.of_conjunction(instruction, mark)
        if self._module.types[type_id].opcode not in (Op.TypeBool, Op.TypeInt):
            return mark
        for each in map(code.value, inputs):
            if instruction.opcode == Op.LogicalOr:
                decides = cast(Bool, each)
            elif instruction.opcode == Op.LogicalAnd:
                decides = ~cast(Bool, each)
            else:
                decides = code.test(Op.IEqual, each, code.null(each.type))
            is_unset = as_word(self.of(each.id)) != 0
            mark = (decides & ~is_unset).select(0, as_word(mark))
        return mark


def _union(mark: Value | None, other: Value) -> Value:
    """Takes marks that are words or vectors."""
    return other if mark is None else other.code.op(Op.BitwiseOr, other.type, mark, other)
