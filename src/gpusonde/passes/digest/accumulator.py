"""What one invocation has stored in one target so far, in private variables."""

from typing import NamedTuple

from gpusonde.events.site_kinds import NAN
from gpusonde.events.targets import Element
from gpusonde.passes.device import float_bits
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.float_bits import SIGN
from gpusonde.passes.digest.elements import Bits
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Decoration, ExecutionMode, Glsl, Op

# Traces hold hashes that were made with these, so they must never change.
_MIX_FACTORS = (0x7FEB352D, 0x846CA68B)
_MIX_SHIFTS = (16, 15, 16)
_PLACE_SEED = 0x9E3779B9
# The bits of 2^60. A value as large is a mask or a sentinel, and would drown a sum.
_HUGE = (127 + 60) << 23
_PLACE_FACTORS = {"plain": 1, "huge": 3, "huge and negative": 5, "nan": 7}
_FAST_MATH_NONE = 0


class Sums(NamedTuple):
    """Each is a word, or a variable that holds one. The last three are the bits of floats."""

    hash: int
    places: int
    greatest: int
    not_least: int
    count: int  # type: ignore[assignment]
    nans: int
    infinities: int
    squares: int
    total: int
    projection: int


def mixed(code: Code, word: int) -> int:
    """Spreads each bit over the word. No two words give the same result."""
    for shift, factor in zip(_MIX_SHIFTS, (*_MIX_FACTORS, 0), strict=True):
        word = code.uint(Op.BitwiseXor, word, code.by(Op.ShiftRightLogical, word, shift))
        if factor:
            word = code.by(Op.IMul, word, factor)
    return word


class Accumulator:
    def __init__(self, emitter: Emitter, element: Element) -> None:
        editor = self._editor = emitter.editor
        self._element = element
        modes = editor.module.all(Op.ExecutionModeId)
        self._has_fast_math = any(e.operands[1] == ExecutionMode.FPFastMathDefault for e in modes)
        self.variables = Sums(*(emitter.variable(editor.uint) for _ in Sums._fields))
        with Function(editor, [editor.uint] * (1 + element.words)) as code:
            place, *bits = code.parameters
            before = Sums(*(code.uint(Op.Load, each) for each in self.variables))
            after = self._with(code, before, place, bits)
            for variable, value in zip(self.variables, after, strict=True):
                code.do(Op.Store, variable, value)
        self._function = code.id

    def add(self, code: Code, place: int, bits: Bits) -> None:
        code.call(self._function, place, *bits)

    def clear(self, code: Code) -> None:
        for variable in self.variables:
            code.do(Op.Store, variable, self._editor.u32(0))

    def _with(self, code: Code, sums: Sums, place: int, bits: Bits) -> Sums:
        u32 = self._editor.u32
        own_hash = place_hash = mixed(code, code.by(Op.IAdd, place, _PLACE_SEED))
        for word in bits:
            own_hash = mixed(code, code.uint(Op.BitwiseXor, own_hash, word))
        number = self._as_float(code, bits)
        key = self._key(code, bits, number)
        not_key, nans, infinities = code.uint(Op.Not, key), sums.nans, sums.infinities
        factor, projected = u32(_PLACE_FACTORS["plain"]), number
        if self._element.is_float:
            factor, projected = self._without_huge(code, number)
            words = bits if self._element.words == 2 else [number]
            is_special = float_bits.is_not_finite(code, words)
            nan = code.uint(Op.Select, float_bits.is_of_kind(code, NAN, words), u32(1), u32(0))
            infinity = code.uint(Op.ISub, code.uint(Op.Select, is_special, u32(1), u32(0)), nan)
            nans = code.uint(Op.IAdd, nans, nan)
            infinities = code.uint(Op.IAdd, infinities, infinity)
            number, key, not_key = (
                code.uint(Op.Select, is_special, u32(0), each) for each in (number, key, not_key)
            )
        weighted = self._exactly(code, Op.FMul, projected, self._weight(code, place_hash))
        square = self._exactly(code, Op.FMul, number, number)
        return Sums(
            hash=code.uint(Op.IAdd, sums.hash, own_hash),
            places=code.uint(Op.IAdd, sums.places, code.uint(Op.IMul, place_hash, factor)),
            greatest=code.uint(Op.ExtInst, self._editor.glsl, Glsl.UMax, sums.greatest, key),
            not_least=code.uint(Op.ExtInst, self._editor.glsl, Glsl.UMax, sums.not_least, not_key),
            count=code.by(Op.IAdd, sums.count, 1),
            nans=nans,
            infinities=infinities,
            squares=self._exactly(code, Op.FAdd, sums.squares, square),
            total=self._exactly(code, Op.FAdd, sums.total, number),
            projection=self._exactly(code, Op.FAdd, sums.projection, weighted),
        )

    def _without_huge(self, code: Code, number: int) -> tuple[int, int]:
        """Returns the factor for its place's hash, and the number, or 0 if it is huge or a NaN."""
        u32 = self._editor.u32
        plain, huge, negative, nan = map(u32, _PLACE_FACTORS.values())
        is_huge = code.test(Op.UGreaterThanEqual, float_bits.magnitude(code, [number]), u32(_HUGE))
        factor = code.uint(Op.Select, code.test(Op.ULessThan, number, u32(SIGN)), huge, negative)
        factor = code.uint(Op.Select, float_bits.is_of_kind(code, NAN, [number]), nan, factor)
        return (
            code.uint(Op.Select, is_huge, factor, plain),
            code.uint(Op.Select, is_huge, u32(0), number),
        )

    def _weight(self, code: Code, place_hash: int) -> int:
        """Returns the bits of a float from 0.5 to 1, with a sign, all taken from the hash."""
        return code.by(Op.BitwiseOr, code.by(Op.BitwiseAnd, place_hash, 0x807FFFFF), 0x3F000000)

    def _exactly(self, code: Code, opcode: int, *words: int) -> int:
        """An operation on the bits of floats, which no driver may fuse with another."""
        float32 = self._editor.float32()
        result = code.value(opcode, float32, *(code.value(Op.Bitcast, float32, e) for e in words))
        if self._has_fast_math:
            self._editor.decorate(result, Decoration.FPFastMathMode, _FAST_MATH_NONE)
        else:
            self._editor.decorate(result, Decoration.NoContraction)
        return code.uint(Op.Bitcast, result)

    def _as_float(self, code: Code, bits: Bits) -> int:
        """Returns the bits of the nearest 32-bit float."""
        editor, element, float32 = self._editor, self._element, self._editor.float32()
        if element.dtype == "float32":
            return bits[0]
        if element.dtype == "float16":
            pair_type = editor.type(Op.TypeVector, float32, 2)
            pair = code.value(Op.ExtInst, pair_type, editor.glsl, Glsl.UnpackHalf2x16, bits[0])
            return code.uint(Op.Bitcast, code.value(Op.CompositeExtract, float32, pair, 0))
        if element.words == 2:
            wide = (Op.TypeFloat, 64) if element.is_float else (Op.TypeInt, 64, 0)
            halves = code.value(Op.CompositeConstruct, editor.uvec(2), *bits)
            value = code.value(Op.Bitcast, editor.type(*wide), halves)
        else:
            value = self._extended(code, bits[0])
        opcode = Op.ConvertSToF if element.is_signed_integer else Op.ConvertUToF
        converted = code.value(Op.FConvert if element.is_float else opcode, float32, value)
        return code.uint(Op.Bitcast, converted)

    def _extended(self, code: Code, word: int) -> int:
        u32, element = self._editor.u32, self._element
        if element.is_signed_integer and element.size < 4:
            return code.uint(Op.BitFieldSExtract, word, u32(0), u32(8 * element.size))
        return word

    def _key(self, code: Code, bits: Bits, number: int) -> int:
        """Returns a word that orders the values. runtimes/vulkan/digest_rows.py reads it back."""
        element = self._element
        if element.is_float or element.words == 2:
            flips = code.by(Op.BitwiseOr, code.by(Op.ShiftRightArithmetic, number, 31), SIGN)
            return code.uint(Op.BitwiseXor, number, flips)
        if element.is_signed_integer:
            return code.by(Op.BitwiseXor, self._extended(code, bits[0]), SIGN)
        return bits[0]
