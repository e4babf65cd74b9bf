"""Marks: values of the same shape as the shader's, which say how far off each float is.

A mark has two or three *lanes*, each with a word for each scalar:

    EXACT    the bits of what 32-bit arithmetic gives, less the bits of the program's float
    BLAME    1 + the number of the site whose rounding added most to the error, or 0
    NARROW   as EXACT, for what a driver gives that honours RelaxedPrecision

The last exists only in a shader that has such floats. Differences of bits lose nothing, even
beside an infinity, and zero stands for no error. So whatever has no mark needs no code, and
cleared memory is right. A tile's mark is of another kind, which `tiles.py` describes.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.checks.precision.widening import Widening
from gpusonde.passes.device.emitter import Emitter
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Value

Mark = tuple[Value, ...]  # by lane


class Lane(IntEnum):
    EXACT = 0
    BLAME = 1
    NARROW = 2


class Reading(NamedTuple):
    """A scalar or a vector with its mark spelled out. The first three are 32-bit floats."""

    actual: Value  # what the program has
    narrow: Value  # what 16-bit arithmetic gives
    exact: Value
    blame: Value


class Marks:
    """Its methods take the types of the shader's values, and not those of their marks."""

    def __init__(self, emitter: Emitter, has_relaxed: bool) -> None:
        self.lanes = [each for each in Lane if has_relaxed or each is not Lane.NARROW]
        self.known: dict[int, Mark] = {}  # by the id of each value that has one so far
        self.widening = Widening(emitter)
        self._code = code = emitter.code
        self._module = code.module
        self._types = FloatTypes.of(code.module)

    @property
    def has_relaxed(self) -> bool:
        return Lane.NARROW in self.lanes

    def type(self, type_id: int, lane: Lane) -> int:
        editor, kind = self._code.editor, self._module.types[type_id]
        if kind.opcode == Op.TypeVector:
            return editor.uvec(kind.part_count)
        if kind.opcode in (Op.TypeMatrix, Op.TypeArray):
            length = kind.length if kind.opcode == Op.TypeArray else editor.u32(kind.part_count)
            return editor.type(Op.TypeArray, self.type(kind.part_type, lane), length)
        if kind.opcode == Op.TypeStruct:
            return editor.type(Op.TypeStruct, *(self.type(e, lane) for e in kind.member_types))
        return type_id if lane is Lane.EXACT and self._types.is_tile(type_id) else editor.uint

    def none(self, type_id: int) -> Mark:
        return tuple(self._zero(self.type(type_id, lane)) for lane in self.lanes)

    def _zero(self, mark_type: int) -> Value:
        if mark_type not in self._module.types or not self._types.is_tile(mark_type):
            return self._code.null(mark_type)
        # Compilers write a tile of zeros in this way, so every driver has met it.
        editor = self._code.editor
        zero = editor.null(self._module.types[mark_type].part_type)
        return self._code.value(editor.constant(Op.ConstantComposite, mark_type, zero), mark_type)

    def of(self, value: int) -> Mark:
        return self.known.get(value) or self.none(self._module.type_of(value))

    def part(self, mark: Mark, indexes: Sequence[int], type_id: int) -> Mark:
        """Returns the mark of a part, which is of that type."""
        if not indexes:
            return mark
        return tuple(
            self._code.op(Op.CompositeExtract, self.type(type_id, lane), mark[lane], *indexes)
            for lane in self.lanes
        )

    def read(self, leaf: Value, mark: Mark | None) -> Reading:
        code, actual = self._code, self.widening.widened(leaf)
        words = self.type(leaf.type, Lane.BLAME)
        if mark is None:
            return Reading(actual, actual, actual, code.null(words))
        bits = code.op(Op.Bitcast, words, actual)

        def moved(lane: Lane) -> Value:
            return code.op(Op.Bitcast, actual.type, code.op(Op.IAdd, words, bits, mark[lane]))

        narrow = moved(Lane.NARROW) if self.has_relaxed else actual
        return Reading(actual, narrow, moved(Lane.EXACT), mark[Lane.BLAME])

    def mark_of(self, reading: Reading) -> Mark:
        code, words = self._code, reading.blame.type
        bits = code.op(Op.Bitcast, words, reading.actual)

        def distance(floats: Value) -> Value:
            return code.op(Op.ISub, words, code.op(Op.Bitcast, words, floats), bits)

        mark = (distance(reading.exact), reading.blame)
        return (*mark, distance(reading.narrow)) if self.has_relaxed else mark
