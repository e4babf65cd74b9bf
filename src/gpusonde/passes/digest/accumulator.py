"""What one invocation has stored in one target so far, in private variables.

Each stored element adds a term to each sum, so the order of the stores does not show in a hash:

    hash        += mix(mix(place) ^ bits)        changes with any bit of any element
    places      += mix(place) * a factor         changes with where values, huge ones and NaNs lie
    projection  += value * weight(mix(place))    moves a little if the values move a little
"""

from gpusonde.events.site_kinds import NAN
from gpusonde.events.targets import Element
from gpusonde.passes.device import float_bits
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.float_bits import SIGN
from gpusonde.passes.device.sheet import Sums, mixed
from gpusonde.passes.digest.elements import Bits
from gpusonde.spirv.analysis.modes import modes_of
from gpusonde.spirv.ir.spec import Decoration, ExecutionMode, Glsl, Op
from gpusonde.spirv.ir.values import UInt, Value

# Traces hold hashes that were made with this, so it must never change.
_PLACE_SEED = 0x9E3779B9
# The bits of 2^60. A value as large is a mask or a sentinel, and would drown a sum.
_HUGE = (127 + 60) << 23
# The factors of a place's hash, by what is stored there.
_OF_PLAIN, _OF_HUGE, _OF_HUGE_NEGATIVE, _OF_NAN = 1, 3, 5, 7
_FAST_MATH_NONE = 0


class Accumulator:
    def __init__(self, emitter: Emitter, element: Element) -> None:
        self._code = emitter.code
        self._editor = emitter.editor
        self._element = element
        module = emitter.editor.module
        self._has_fast_math = any(
            ExecutionMode.FPFastMathDefault in modes_of(module, e) for e in module.entry_points
        )
        self._variables = [emitter.variable() for _ in Sums._fields]
        with self._code.function() as self._add:
            place, *bits = self._add.words(1 + element.words)
            after = self._with(self.load(), place, bits)
            for variable, value in zip(self._variables, after, strict=True):
                variable.store(value)

    def add(self, place: UInt, bits: Bits) -> None:
        self._add(place, *bits)

    def load(self) -> Sums:
        return Sums(*(each.load() for each in self._variables))

    def clear(self) -> None:
        for variable in self._variables:
            variable.store(0)

    def _with(self, sums: Sums, place: UInt, bits: Bits) -> Sums:
        code, glsl = self._code, self._editor.glsl
        own_hash = place_hash = mixed(place + _PLACE_SEED)
        for word in bits:
            own_hash = mixed(own_hash ^ word)
        number = self._as_float(bits)
        key = self._key(bits, number)
        not_key, nans, infinities = ~key, sums.nans, sums.infinities
        factor, projected = code.word(_OF_PLAIN), number
        if self._element.is_float:
            factor, projected = _without_huge(number)
            words = bits if self._element.words == 2 else [number]
            is_special = float_bits.is_not_finite(words)
            nan = float_bits.is_of_kind(NAN, words).select(1, 0)
            nans += nan
            infinities += is_special.select(1, 0) - nan
            number, key, not_key = (is_special.select(0, each) for each in (number, key, not_key))
        # The bits of a float from 0.5 to 1, with a sign, all taken from the hash.
        weight = place_hash & 0x807FFFFF | 0x3F000000
        weighted = self._exactly(Op.FMul, projected, weight)
        square = self._exactly(Op.FMul, number, number)
        return Sums(
            hash=sums.hash + own_hash,
            places=sums.places + place_hash * factor,
            greatest=code.uint(Op.ExtInst, glsl, Glsl.UMax, sums.greatest, key),
            not_least=code.uint(Op.ExtInst, glsl, Glsl.UMax, sums.not_least, not_key),
            count=sums.count + 1,
            nans=nans,
            infinities=infinities,
            squares=self._exactly(Op.FAdd, sums.squares, square),
            total=self._exactly(Op.FAdd, sums.total, number),
            projection=self._exactly(Op.FAdd, sums.projection, weighted),
        )

    def _exactly(self, opcode: int, *words: UInt) -> UInt:
        """Returns the result of an operation on the bits of floats, which no driver may fuse."""
        code, float32 = self._code, self._editor.float32()
        result = code.op(opcode, float32, *(code.op(Op.Bitcast, float32, each) for each in words))
        if self._has_fast_math:
            self._editor.decorate(result.id, Decoration.FPFastMathMode, _FAST_MATH_NONE)
        else:
            self._editor.decorate(result.id, Decoration.NoContraction)
        return code.uint(Op.Bitcast, result)

    def _as_float(self, bits: Bits) -> UInt:
        """Returns the bits of the nearest 32-bit float."""
        code, editor, element = self._code, self._editor, self._element
        float32 = editor.float32()
        if element.dtype == "float32":
            return bits[0]
        if element.dtype == "float16":
            pair_type = editor.vector(float32, 2)
            pair = code.op(Op.ExtInst, pair_type, editor.glsl, Glsl.UnpackHalf2x16, bits[0])
            return code.uint(Op.Bitcast, pair.part(0, float32))
        value: Value
        if element.words == 2:
            wide = (Op.TypeFloat, 64) if element.is_float else (Op.TypeInt, 64, 0)
            value = code.op(Op.Bitcast, editor.type(*wide), code.vector(bits))
        else:
            value = self._extended(bits[0])
        opcode = Op.ConvertSToF if element.is_signed_integer else Op.ConvertUToF
        converted = code.op(Op.FConvert if element.is_float else opcode, float32, value)
        return code.uint(Op.Bitcast, converted)

    def _extended(self, word: UInt) -> UInt:
        code, element = self._code, self._element
        if element.is_signed_integer and element.size < 4:
            return code.uint(Op.BitFieldSExtract, word, code.word(0), code.word(8 * element.size))
        return word

    def _key(self, bits: Bits, number: UInt) -> UInt:
        """Returns a word that orders the values. runtimes/vulkan/digest_rows.py reads it back."""
        code, element = self._code, self._element
        if element.is_float or element.words == 2:
            # A negative float has all its bits flipped, and another only its sign.
            return number ^ (code.uint(Op.ShiftRightArithmetic, number, code.word(31)) | SIGN)
        return self._extended(bits[0]) ^ SIGN if element.is_signed_integer else bits[0]


def _without_huge(number: UInt) -> tuple[UInt, UInt]:
    """Returns the factor for its place's hash, and the number, or 0 if it is huge or a NaN."""
    is_huge = float_bits.magnitude([number]) >= _HUGE
    factor = (number < SIGN).select(_OF_HUGE, _OF_HUGE_NEGATIVE)
    factor = float_bits.is_of_kind(NAN, [number]).select(_OF_NAN, factor)
    return is_huge.select(factor, _OF_PLAIN), is_huge.select(0, number)
