"""Reports a division by zero, a shift by too much, and a float that does not fit its integer."""

import math
import struct
from typing import ClassVar

from gpusonde.events.site_kinds import ARITHMETIC
from gpusonde.passes.checks.check import BlindSpots, CheckPass
from gpusonde.passes.device.emitter import Report
from gpusonde.passes.device.float_bits import SIGN
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.device.words import to_words
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.generators import is_from_tint, is_from_webgpu
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import GLSL_SET, Glsl, Op
from gpusonde.spirv.ir.values import Bool, UInt

_DIVISIONS = {Op.UDiv: "/", Op.SDiv: "/", Op.UMod: "%", Op.SRem: "%", Op.SMod: "%"}
_SHIFTS = {Op.ShiftLeftLogical: "<<", Op.ShiftRightLogical: ">>", Op.ShiftRightArithmetic: ">>"}
_CONVERSIONS = {Op.ConvertFToU: "uint", Op.ConvertFToS: "int"}
_BIT_FIELDS = (Op.BitFieldInsert, Op.BitFieldSExtract, Op.BitFieldUExtract)
# Their results are undefined for some finite operands.
_PARTIAL_FUNCTIONS = {
    *(Glsl.Pow, Glsl.Sqrt, Glsl.InverseSqrt, Glsl.Log, Glsl.Log2, Glsl.Asin, Glsl.Acos, Glsl.Atan2),
    *(Glsl.Acosh, Glsl.Atanh, Glsl.Normalize, Glsl.SmoothStep, Glsl.MatrixInverse, Glsl.Ldexp),
    *(Glsl.FClamp, Glsl.NClamp, Glsl.SClamp, Glsl.UClamp),
}


def _may_overflow_division(shader: Shader) -> bool:
    divisors = (shader.module.values[each.right] for each in shader.module.all(Op.SDiv))
    return any(each.opcode != Op.Constant or each.inputs[-1] & SIGN for each in divisors)


def _has_varying_bit_fields(shader: Shader) -> bool:
    def is_varying(field: Instruction) -> bool:
        offset, count = map(shader.module.known_constant, field.inputs[-2:])
        result = shader.leaf_type(field.result_type)
        return offset is None or count is None or not result or offset + count > result.scalar.bits

    return any(map(is_varying, shader.module.all(*_BIT_FIELDS)))


def _has_partial_functions(shader: Shader) -> bool:
    called = {each.extended_opcode for each in shader.module.extended(GLSL_SET)}
    return bool(called & _PARTIAL_FUNCTIONS or shader.module.all(Op.FMod, Op.FRem))


def _has_webgpu_guards(shader: Shader) -> bool:
    module = shader.module
    if is_from_tint(module) and module.all(*_SHIFTS):
        return True
    return is_from_webgpu(module) and bool(module.all(*_DIVISIONS, *_CONVERSIONS))


class ArithmeticPass(CheckPass):
    kind = ARITHMETIC
    blind_spots: ClassVar[BlindSpots] = {
        "INT_MIN / -1": _may_overflow_division,
        "% of a negative number": lambda shader: shader.module.all(Op.SRem, Op.SMod),
        "bit fields past their word": _has_varying_bit_fields,
        "the domains of pow, sqrt, clamp and the like": _has_partial_functions,
        "operations that Dawn or naga has guarded": _has_webgpu_guards,
    }

    def add_tests(self) -> int:
        operations = self.module.all(*_DIVISIONS, *_SHIFTS, *_CONVERSIONS)
        of_matrices = []
        for each in operations:
            result = self.shader.leaf_type(each.result_type)
            if result is None:
                of_matrices.append(each)
            elif not self._is_surely_defined(each, result.scalar.bits):
                for need in Needs(self.shader).of(each):
                    with self.code.before(need.place):
                        self._test(each, result.scalar.bits, need)
        self.miss(of_matrices, "operation", "their operands are cooperative matrices or vectors")
        return len(operations) - len(of_matrices)

    def _is_surely_defined(self, operation: Instruction, bits: int) -> bool:
        last = self.module.values[operation.inputs[-1]]
        parts = last.constituents if last.opcode == Op.ConstantComposite else [last.result]
        constants = [self.module.values[each] for each in parts]
        if any(each.opcode != Op.Constant for each in constants):
            return False
        if operation.opcode in _DIVISIONS:
            return all(any(each.inputs) for each in constants)
        return operation.opcode in _SHIFTS and all(max(each.inputs) < bits for each in constants)

    def _test(self, operation: Instruction, bits: int, need: Need) -> None:
        phrase = self._message(operation, bits)
        values = [to_words(each) for each in phrase.values]
        last, size = values[-1], phrase.types[-1].scalar.words
        components = [last[start : start + size] for start in range(0, len(last), size)]
        faults = [self._is_undefined(operation.opcode, bits, each) for each in components]
        site = self.shader.site(ARITHMETIC, operation, phrase.format, tuple(phrase.types))
        words = [word for each in values for word in each]
        self.emitter.defer(Report(need.narrow(self.code, faults), site, words))

    def _message(self, operation: Instruction, bits: int) -> Phrase:
        phrase, opcode = Phrase(self.shader, self.code), operation.opcode
        if opcode in _CONVERSIONS:
            phrase.text("conversion out of range: ").value(operation.operand)
            return phrase.text(f" does not fit {_CONVERSIONS[opcode]}{bits}")
        if opcode in _DIVISIONS:
            problem, operator = "division by zero", _DIVISIONS[opcode]
        else:
            problem, operator = f"shift of {bits} bits by too many", _SHIFTS[opcode]
        left, right = operation.inputs
        return phrase.text(f"{problem}: ").value(left).text(f" {operator} ").value(right)

    def _is_undefined(self, opcode: int, bits: int, words: list[UInt]) -> Bool:
        """`words` are one component of the last operand."""
        code, size = self.code, len(words)
        if opcode in _DIVISIONS:
            return ~code.any(each != 0 for each in words)
        if opcode in _SHIFTS:
            return ~code.is_below(words, _split(bits, size))
        # The least magnitudes that do not fit. A conversion rounds towards zero.
        above = 1 << bits if opcode == Op.ConvertFToU else 1 << bits - 1
        below = 1 if opcode == Op.ConvertFToU else above + 1
        *low, high = words
        is_negative = high & SIGN != 0
        limits = zip(_float_at_least(below, size), _float_at_least(above, size), strict=True)
        limit = [is_negative.select(*pair) for pair in limits]
        # By their bits, which put a NaN above all, and which no driver may assume to be finite.
        return ~code.is_below([*low, high & (SIGN - 1)], limit)


def _float_at_least(number: int, size: int) -> list[int]:
    """Returns the words of the least float of that many words that is not below the number."""
    layout = "<f" if size == 1 else "<d"
    nearest = struct.pack(layout, number)
    is_too_small = math.trunc(struct.unpack(layout, nearest)[0]) < number
    return _split(int.from_bytes(nearest, "little") + (1 if is_too_small else 0), size)


def _split(number: int, size: int) -> list[int]:
    """Returns a number as that many words, low first."""
    return [number >> 32 * place & 0xFFFFFFFF for place in range(size)]
