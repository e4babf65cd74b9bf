"""Adds the code that gives a mark to the result of an operation on parts of a scalar."""

from collections.abc import Callable

from gpusonde.passes.device.marks import partial_marks
from gpusonde.passes.device.marks.marks import Marks, joined
from gpusonde.passes.device.marks.taint import Taint
from gpusonde.passes.device.words import to_words
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import UInt, Value


class BitFlow:
    def __init__(
        self, code: Builder, marks: Marks, taint: Taint, words: Callable[[int], list[UInt]]
    ) -> None:
        """`words` returns those of a value's mark."""
        self._code = code
        self._module = code.module
        self._marks = marks
        self._taint = taint
        self._words = words

    def whole_words(self, value: int) -> list[UInt]:
        """Returns a value's words, for an operation that does not follow parts of a scalar."""
        words = self._words(value)
        return list(map(partial_marks.as_whole, words)) if value in self._taint.partial else words

    def of_bitcast(self, cast: Instruction) -> Value:
        """A cast may change the number of components."""
        words, count = self._words(cast.operand), len(self._marks.scalars(cast.result_type))
        if len(words) > count:
            words = [partial_marks.packed(each) for each in in_groups(words, count)]
        elif len(words) < count:
            size = count // len(words)
            words = [part for each in words for part in partial_marks.unpacked(each, size)]
        return self._marks.of_words(words)

    def of_insert(self, insert: Instruction) -> Value:
        code, type_id = self._code, insert.result_type
        base, part, *field = insert.inputs
        zeros = code.null(type_id)
        kept = code.op(Op.BitFieldInsert, type_id, code.op(Op.Not, type_id, zeros), zeros, *field)
        of_base = self._masked(self._words(base), kept)
        of_part = self._masked(self.whole_words(part), code.op(Op.Not, type_id, kept))
        words = list(map(partial_marks.merged, of_base, of_part))
        if any(map(self._taint.reaches, field)):
            # If the field's place is unset, all of the result is.
            place = joined(self.whole_words(each)[0] for each in field)
            words = [partial_marks.merged(each, place) for each in words]
        return self._marks.of_words(words)

    def of_filling(self, disjunction: Instruction) -> Value:
        """Returns the mark of `word & mask | part`."""
        left, right = map(self._piece, disjunction.inputs)
        return self._marks.of_words(list(map(partial_marks.merged, left, right)))

    def of_conjunction(self, conjunction: Instruction, mark: Value) -> Value:
        """An AND may take the filled part out of a word. Otherwise its result has `mark`."""
        pieces = self._piece(conjunction.result)
        wholes = self._marks.words(mark, conjunction.result_type)
        sources = map(self._words, conjunction.inputs)
        words = [
            partial_marks.is_partial(left | right).select(piece, whole)
            for left, right, piece, whole in zip(*sources, pieces, wholes, strict=True)
        ]
        return self._marks.of_words(words)

    def _piece(self, value: int) -> list[UInt]:
        """Returns the words of a value, which leave out what it has masked away if it is an AND."""
        definition = self._module.values[value]
        if definition.opcode != Op.BitwiseAnd or not self._taint.reaches(value):
            return self._words(value)
        operands = definition.inputs
        pieces = [
            self._masked(self._words(each), self._code.value(mask))
            for each, mask in (operands, reversed(operands))
            if self._taint.reaches(each)
        ]
        if len(pieces) == 1:
            return pieces[0]
        # An operand that is itself unset masks nothing away.
        return [
            ((left != 0) & (right != 0)).select(partial_marks.merged(left, right), joined(masked))
            for left, right, *masked in zip(*map(self._words, operands), *pieces, strict=True)
        ]

    def _masked(self, words: list[UInt], mask: Value) -> list[UInt]:
        width = self._module.types[self._marks.scalars(mask.type)[0]].width
        pairs = zip(words, in_groups(to_words(mask), len(words)), strict=True)
        return [partial_marks.masked(word, bits, width) for word, bits in pairs]


def in_groups(words: list[UInt], count: int) -> list[list[UInt]]:
    """Returns so many groups of one size."""
    size = len(words) // count
    return [words[start : start + size] for start in range(0, len(words), size)]
