"""Widens a half to the float that it stands for.

A driver may cancel a widening against the narrowing that made the half, as Mesa does. The rounding
would then be unseen, though what the shader stores has it. So the half's bits first go through an
exclusive or with a zero that no compiler knows.
"""

from gpusonde.passes.checks.precision.float_types import FloatTypes
from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.float_bits import is_half
from gpusonde.spirv.ir.spec import Capability, Glsl, Op
from gpusonde.spirv.ir.values import Value

_TWO_HALF_ONES = 0x3C003C00


class Widening:
    def __init__(self, emitter: Emitter) -> None:
        self._code = emitter.code
        self._module = emitter.code.module
        self._types = FloatTypes.of(self._module)
        self._zero = emitter.variable()
        emitter.at_start.append(self._start)

    def _start(self, start: Start) -> None:
        # An address is even.
        self._zero.store(start.workspace[0] & 1)

    def widened(self, leaf: Value) -> Value:
        """Returns a scalar or a vector of floats of 16 or 32 bits as 32-bit floats."""
        code, editor, size = self._code, self._code.editor, self._types.size(leaf.type)
        wide = editor.vector(editor.float32(), size)
        if leaf.type == wide:
            return leaf
        if not is_half(self._module, leaf.type):
            return code.op(Op.FConvert, wide, leaf)
        if Capability.Float16 in self._module.capabilities:
            return code.op(Op.FConvert, wide, self._through_words(leaf, size))
        # Such a shader may only convert its halves, so they are rounded once more.
        return self._through_words(code.op(Op.FConvert, wide, leaf), size)

    def one(self, half: int) -> Value:
        """Returns a factor that does the same for a tile of that type of scalar."""
        pair = self._code.editor.vector(half, 2)
        return self._code.op(Op.Bitcast, pair, self._zero.load() ^ _TWO_HALF_ONES).part(0, half)

    def _through_words(self, leaf: Value, size: int) -> Value:
        code, is_narrow = self._code, is_half(self._module, leaf.type)
        scalar = code.editor.type(Op.TypeFloat, 16) if is_narrow else code.editor.float32()
        parts = [leaf.part(at, scalar) for at in range(size)] if size > 1 else [leaf]
        after = []
        for at in range(0, size, 2):
            pair = code.vector([parts[at], parts[min(at + 1, size - 1)]])
            pair = self._pair_through_word(pair, is_narrow)
            after += [pair.part(index, scalar) for index in range(min(2, size - at))]
        return code.vector(after) if size > 1 else after[0]

    def _pair_through_word(self, pair: Value, is_narrow: bool) -> Value:
        code, glsl = self._code, self._code.editor.glsl
        if is_narrow:
            return code.op(Op.Bitcast, pair.type, code.uint(Op.Bitcast, pair) ^ self._zero.load())
        word = code.uint(Op.ExtInst, glsl, Glsl.PackHalf2x16, pair) ^ self._zero.load()
        return code.op(Op.ExtInst, pair.type, glsl, Glsl.UnpackHalf2x16, word)
