"""Adds the code that gives the result of an operation its mark."""

from gpusonde.passes.checks.uninit import tile_marks
from gpusonde.passes.checks.uninit.bit_flow import BitFlow
from gpusonde.passes.checks.uninit.matrix_marks import MATRIX_OPERATIONS, Columns, result_columns
from gpusonde.passes.checks.uninit.stored_components import coordinate_size
from gpusonde.passes.device.marks import UNSURE, Marks, joined, when_set
from gpusonde.passes.device.needs import is_pure
from gpusonde.passes.device.unset_origins import UnsetOrigins, is_filling, sources_of
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, opcode_name

# The result comes from another invocation's first operand.
_MOVES = (
    *(Op.GroupNonUniformBroadcast, Op.GroupNonUniformBroadcastFirst, Op.GroupNonUniformShuffle),
    *(Op.GroupNonUniformShuffleXor, Op.GroupNonUniformShuffleUp, Op.GroupNonUniformShuffleDown),
    *(Op.GroupNonUniformQuadBroadcast, Op.GroupNonUniformQuadSwap, Op.GroupNonUniformRotateKHR),
)
_REDUCTIONS = range(Op.GroupNonUniformIAdd, Op.GroupNonUniformLogicalXor + 1)
# One operand can decide the result alone.
_DECIDED_BY = (Op.LogicalAnd, Op.LogicalOr, Op.BitwiseAnd, Op.IMul)


class MarkFlow:
    def __init__(self, editor: Editor, marks: Marks, origins: UnsetOrigins) -> None:
        self._editor = editor
        self._module = editor.module
        self._marks = marks
        self._origins = origins
        self._bits = BitFlow(editor, marks, origins, self.words)
        self.known: dict[int, int] = {}  # the mark of each value that has one so far

    def of(self, value: int) -> int:
        definition, marks = self._module.values[value], self._marks
        type_id = definition.operands[0]
        if value in self.known:
            return self.known[value]
        if definition.opcode == Op.Undef:
            return marks.constant(self._origins.own_bit(value), type_id)
        if self._origins.bits[value] and definition.opcode == Op.ConstantComposite:
            if not marks.has_parts(self._module.types[type_id]):
                return marks.constant(self._origins.own_bit(definition.operands[2]), type_id)
            parts = [self.of(each) for each in definition.operands[2:]]
            return self._editor.constant(Op.ConstantComposite, marks.type(type_id), *parts)
        return marks.none(type_id)

    def any(self, code: Code, value: int) -> int:
        return self._marks.any(code, self.of(value), self._module.type_of(value))

    def words(self, code: Code, value: int) -> list[int]:
        return self._marks.words(code, self.of(value), self._module.type_of(value))

    def _whole(self, code: Code, value: int) -> int:
        """Returns an operand's mark, for an operation that does not follow parts of it."""
        type_id = self._module.type_of(value)
        if self._marks.is_tile(type_id):
            return tile_marks.TileMark.of(code, self.of(value)).settled(code).as_mark(code)
        if value not in self._origins.partial or not self._is_flat(type_id):
            return self.of(value)
        return self._marks.of_words(code, self._bits.whole_words(code, value))

    def _is_flat(self, type_id: int) -> bool:
        """Whether its mark is a word or a vector."""
        declaration = self._module.types[type_id]
        return declaration.opcode == Op.TypeVector or not self._marks.has_parts(declaration)

    def compute(self, code: Code, instruction: Instruction) -> int:
        opcode, (type_id, _, *operands) = instruction.opcode, instruction.operands
        mark_type = self._marks.type(type_id)
        if opcode in (Op.CompositeExtract, Op.CompositeInsert):
            return self._part(code, instruction)
        if opcode == Op.CompositeConstruct and self._marks.has_parts(self._module.types[type_id]):
            return code.value(opcode, mark_type, *map(self.of, operands))
        if opcode == Op.VectorShuffle:
            return code.value(opcode, mark_type, *map(self.of, operands[:2]), *operands[2:])
        if opcode in (Op.CopyObject, Op.CopyLogical):
            return self.of(operands[0])
        if opcode in (Op.VectorExtractDynamic, Op.VectorInsertDynamic):
            return code.value(opcode, mark_type, *map(self.of, operands[:-1]), operands[-1])
        if opcode == Op.Select:
            chosen = code.value(opcode, mark_type, operands[0], *map(self.of, operands[1:]))
            return self.chosen_by(code, operands[0], chosen, type_id)
        if opcode in _MOVES:
            return code.value(opcode, mark_type, operands[0], self.of(operands[1]), *operands[2:])
        if opcode in _REDUCTIONS:
            scope, operation, value, *cluster = operands
            mark = self._whole(code, value)
            return code.value(
                Op.GroupNonUniformBitwiseOr, mark_type, scope, operation, mark, *cluster
            )
        if self._marks.is_tile(type_id):
            return self._of_tile(code, instruction)
        if opcode in MATRIX_OPERATIONS:
            columns = result_columns(code, opcode, [self._columns(code, e) for e in operands])
            parts = [self._marks.of_words(code, each) for each in columns]
            return code.value(Op.CompositeConstruct, mark_type, *parts) if parts[1:] else parts[0]
        if opcode == Op.BitFieldInsert or is_filling(self._module, instruction):
            return self._bits.filled(code, instruction)
        if opcode in _DECIDED_BY:
            return self._unless_decided(code, instruction)
        if opcode == Op.Bitcast:
            return self._bits.regrouped(code, operands[0], type_id)
        if opcode_name(opcode).startswith("OpImage") and len(operands) > 1:
            # Compilers pad a coordinate with undefined components.
            size = coordinate_size(self._module, instruction, operands[0])
            words = self._bits.whole_words(code, operands[1])
            return self._marks.spread(code, joined(code, words[:size]), type_id)
        return self._joined(code, type_id, sources_of(self._module, instruction))

    def _of_tile(self, code: Code, instruction: Instruction) -> int:
        type_id, _, *operands = instruction.operands
        if instruction.opcode == Op.CooperativeMatrixMulAddKHR:
            return tile_marks.product(code, *map(self.of, operands[:3]))
        sources = sources_of(self._module, instruction)
        if is_pure(self._module, instruction):
            return self._joined(code, type_id, sources)
        # An extension's operation may move elements to other rows and columns.
        word = joined(code, [self.any(code, each) for each in sources if self._origins.bits[each]])
        return self._marks.spread(code, when_set(code, word, self._editor.u32(UNSURE)), type_id)

    def _columns(self, code: Code, value: int) -> Columns:
        declaration = self._module.types[self._module.type_of(value)]
        words = self._bits.whole_words(code, value)
        count = declaration.operands[2] if declaration.opcode == Op.TypeMatrix else 1
        height = len(words) // count
        return [words[start : start + height] for start in range(0, len(words), height)]

    def chosen_by(self, code: Code, condition: int, mark: int, type_id: int) -> int:
        """What an unset condition has chosen is unset too."""
        return self._joined(code, type_id, [condition], mark)

    def _part(self, code: Code, instruction: Instruction) -> int:
        is_insert = instruction.opcode == Op.CompositeInsert
        values = instruction.operands[2 : 4 if is_insert else 3]
        indexes, type_id = [], self._module.type_of(values[-1])
        all_indexes = instruction.operands[2 + len(values) :]
        for index in all_indexes:
            declaration = self._module.types[type_id]
            if not self._marks.has_parts(declaration):
                break
            indexes.append(index)
            type_id = declaration.operands[1 + index if declaration.opcode == Op.TypeStruct else 1]
        whole, mark_type = self.of(values[-1]), self._marks.type(instruction.operands[0])
        part = self.of(values[0])
        if self._marks.is_tile(type_id) and len(indexes) < len(all_indexes):
            index, tile = self._editor.u32(all_indexes[-1]), whole
            if indexes:
                tile = code.value(Op.CompositeExtract, self._marks.type(type_id), whole, *indexes)
            if not is_insert:
                return tile_marks.element(code, tile, index)
            part = tile_marks.with_element(code, tile, type_id, index, part)
        if not indexes:
            return part
        marks = [part, whole] if is_insert else [whole]
        return code.value(instruction.opcode, mark_type, *marks, *indexes)

    def _joined(self, code: Code, type_id: int, sources: list[int], mark: int = 0) -> int:
        """A source of the result's shape goes component by component. Any other taints all."""
        marks, mark_type, is_flat = self._marks, self._marks.type(type_id), self._is_flat(type_id)
        words = []
        for source in (each for each in sources if self._origins.bits[each]):
            own, own_type = self._whole(code, source), self._module.type_of(source)
            if is_flat and marks.type(own_type) == mark_type:
                mark = code.value(Op.BitwiseOr, mark_type, mark, own) if mark else own
            else:
                words.append(marks.any(code, own, own_type))
        if not words or (mark and not is_flat):
            return mark or marks.none(type_id)
        spread = marks.spread(code, joined(code, words), type_id)
        return code.value(Op.BitwiseOr, mark_type, mark, spread) if mark else spread

    def _unless_decided(self, code: Code, instruction: Instruction) -> int:
        type_id, _, *operands = instruction.operands
        mark = self._joined(code, type_id, operands)
        if instruction.opcode == Op.BitwiseAnd and not self._origins.partial.isdisjoint(operands):
            mark = self._bits.extracted(code, instruction, mark)
        if self._module.types[type_id].opcode not in (Op.TypeBool, Op.TypeInt):
            return mark
        for each in operands:
            if instruction.opcode == Op.LogicalOr:
                decides = each
            elif instruction.opcode == Op.LogicalAnd:
                decides = code.negated(each)
            else:
                decides = code.test(Op.IEqual, each, self._editor.null(self._module.type_of(each)))
            is_decided = code.all([decides, code.negated(code.is_set(self.of(each)))])
            mark = code.uint(Op.Select, is_decided, self._editor.u32(0), mark)
        return mark
