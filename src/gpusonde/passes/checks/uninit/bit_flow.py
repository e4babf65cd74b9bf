"""Adds the code that gives a mark to the result of an operation on parts of a scalar."""

from collections.abc import Callable

from gpusonde.passes.checks.uninit import partial_marks
from gpusonde.passes.device.marks import Marks, joined
from gpusonde.passes.device.unset_origins import UnsetOrigins
from gpusonde.passes.device.words import to_words
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op


class BitFlow:
    def __init__(
        self,
        editor: Editor,
        marks: Marks,
        origins: UnsetOrigins,
        words: Callable[[Code, int], list[int]],
    ) -> None:
        """`words` returns those of a value's mark."""
        self._editor = editor
        self._module = editor.module
        self._marks = marks
        self._origins = origins
        self._words = words

    def whole_words(self, code: Code, value: int) -> list[int]:
        """Returns a value's words, for an operation that does not follow parts of a scalar."""
        words = self._words(code, value)
        if value not in self._origins.partial:
            return words
        return [partial_marks.as_whole(code, each) for each in words]

    def regrouped(self, code: Code, value: int, type_id: int) -> int:
        """Of a cast of the value's bits, which may change the number of components."""
        words, count = self._words(code, value), len(self._marks.parts(type_id) or [type_id])
        if len(words) > count:
            size = len(words) // count
            groups = (words[start : start + size] for start in range(0, len(words), size))
            words = [partial_marks.packed(code, each) for each in groups]
        elif len(words) < count:
            size = count // len(words)
            words = [part for each in words for part in partial_marks.unpacked(code, each, size)]
        return self._marks.of_words(code, words)

    def filled(self, code: Code, instruction: Instruction) -> int:
        """Of `bitfieldInsert`, or of `word & mask | part`."""
        type_id, _, *operands = instruction.operands
        if instruction.opcode == Op.BitFieldInsert:
            base, part, *field = operands
            zeros = self._editor.null(type_id)
            ones = code.value(Op.Not, type_id, zeros)
            kept = code.value(Op.BitFieldInsert, type_id, ones, zeros, *field)
            inserted = code.value(Op.Not, type_id, kept)
            part_words = self.whole_words(code, part)
            pieces = [
                self._masked(code, self._words(code, base), kept, type_id),
                self._masked(code, part_words, inserted, type_id),
            ]
        else:
            field, pieces = [], [self._piece(code, each) for each in operands]
        words = [partial_marks.merged(code, pair) for pair in zip(*pieces, strict=True)]
        if any(self._origins.bits[each] for each in field):
            # If the field's place is unset, all of the result is.
            place = joined(code, [self.whole_words(code, each)[0] for each in field])
            words = [partial_marks.merged(code, [each, place]) for each in words]
        return self._marks.of_words(code, words)

    def _piece(self, code: Code, value: int) -> list[int]:
        """Returns the words of a value, which leave out what it has masked away if it is an AND."""
        definition = self._module.values[value]
        if definition.opcode != Op.BitwiseAnd or not self._origins.bits[value]:
            return self._words(code, value)
        operands = definition.operands[2:]
        pieces = [
            self._masked(code, self._words(code, each), mask, self._module.type_of(mask))
            for each, mask in (operands, reversed(operands))
            if self._origins.bits[each]
        ]
        if len(pieces) == 1:
            return pieces[0]
        # An operand that is itself unset masks nothing away.
        words = []
        for left, right, *masked in zip(
            *(self._words(code, e) for e in operands), *pieces, strict=True
        ):
            are_both_unset = code.all([code.is_set(left), code.is_set(right)])
            unmasked = partial_marks.merged(code, [left, right])
            words.append(code.uint(Op.Select, are_both_unset, unmasked, joined(code, masked)))
        return words

    def extracted(self, code: Code, conjunction: Instruction, mark: int) -> int:
        """An AND may take the filled part out of a word. Otherwise its result has `mark`."""
        type_id, result, *operands = conjunction.operands
        choices = self._piece(code, result), self._marks.words(code, mark, type_id)
        sources = zip(*(self._words(code, each) for each in operands), strict=True)
        words = [
            code.uint(Op.Select, partial_marks.is_partial(code, joined(code, pair)), piece, whole)
            for pair, piece, whole in zip(sources, *choices, strict=True)
        ]
        return self._marks.of_words(code, words)

    def _masked(self, code: Code, words: list[int], mask: int, mask_type: int) -> list[int]:
        scalar = (self._marks.parts(mask_type) or [mask_type])[0]
        width, bits = self._module.types[scalar].operands[1], to_words(code, mask, mask_type)
        size = len(bits) // len(words)
        return [
            partial_marks.masked(code, word, bits[at * size : (at + 1) * size], width)
            for at, word in enumerate(words)
        ]
