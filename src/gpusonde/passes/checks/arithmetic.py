"""Reports a division by zero, a shift by too much, and a float that does not fit its integer."""

import math
import struct
from collections.abc import Sequence

from gpusonde.events.site_kinds import ARITHMETIC
from gpusonde.passes.base import PassReport
from gpusonde.passes.checks.check import CheckPass
from gpusonde.passes.device.emitter import Emitter, Report
from gpusonde.passes.device.float_bits import SIGN
from gpusonde.passes.device.needs import Need, Needs
from gpusonde.passes.device.phrase import Phrase
from gpusonde.passes.device.words import to_words
from gpusonde.printf.types import ValueType
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op

_DIVISIONS = {Op.UDiv: "/", Op.SDiv: "/", Op.UMod: "%", Op.SRem: "%", Op.SMod: "%"}
_SHIFTS = {Op.ShiftLeftLogical: "<<", Op.ShiftRightLogical: ">>", Op.ShiftRightArithmetic: ">>"}
_CONVERSIONS = {Op.ConvertFToU: "uint", Op.ConvertFToS: "int"}


class ArithmeticPass(CheckPass):
    name = "arithmetic"
    kind = ARITHMETIC

    def rewrite(self, emitter: Emitter, report: PassReport) -> None:
        module = self.shader.module
        opcodes = (*_DIVISIONS, *_SHIFTS, *_CONVERSIONS)
        found = sorted((e for op in opcodes for e in module.all(op)), key=lambda each: each.index)
        needs, of_matrices = Needs(self.shader), []
        report.tested[ARITHMETIC] = 0
        for each in found:
            result = self.shader.leaf_type(each.operands[0])
            if result is None:
                of_matrices.append(each)
                continue
            report.tested[ARITHMETIC] += 1
            if not self._is_surely_defined(each, result):
                for need in needs.of(each):
                    self._test(emitter, each, result, need)
        reason = "their operands are cooperative matrices or vectors"
        report.miss(self.shader, ARITHMETIC, of_matrices, "operation", reason)

    def _is_surely_defined(self, instruction: Instruction, result: ValueType) -> bool:
        module = self.shader.module
        last = module.values[instruction.operands[-1]]
        parts = last.operands[2:] if last.opcode == Op.ConstantComposite else last.operands[1:2]
        constants = [module.values[each] for each in parts]
        if any(each.opcode != Op.Constant for each in constants):
            return False
        if instruction.opcode in _DIVISIONS:
            return all(any(each.operands[2:]) for each in constants)
        is_small = all(max(each.operands[2:]) < result.scalar.bits for each in constants)
        return instruction.opcode in _SHIFTS and is_small

    def _test(self, emitter: Emitter, at: Instruction, result: ValueType, need: Need) -> None:
        code, bits = Code(emitter.editor), result.scalar.bits
        phrase, operands = Phrase(self.shader, code), at.operands[2:]
        if at.opcode in _DIVISIONS:
            phrase.text("division by zero: ").value(operands[0])
            phrase.text(f" {_DIVISIONS[at.opcode]} ").value(operands[1])
        elif at.opcode in _SHIFTS:
            phrase.text(f"shift of {bits} bits by too many: ").value(operands[0])
            phrase.text(f" {_SHIFTS[at.opcode]} ").value(operands[1])
        else:
            phrase.text("conversion out of range: ").value(operands[0])
            phrase.text(f" does not fit {_CONVERSIONS[at.opcode]}{bits}")
        values = [to_words(code, *each) for each in phrase.values]
        size = phrase.types[-1].scalar.words
        components = [values[-1][start : start + size] for start in range(0, len(values[-1]), size)]
        faults = [_is_undefined(code, at.opcode, bits, each) for each in components]
        site = self.shader.site(ARITHMETIC, at, phrase.format, tuple(phrase.types))
        words = [word for each in values for word in each]
        emitter.defer(code, [Report(need.narrow(code, faults), site, words)])
        emitter.editor.insert_before(need.place, code.words)


def _is_undefined(code: Code, opcode: int, bits: int, words: Sequence[int]) -> int:
    """`words` are one component of the last operand."""
    if opcode in _DIVISIONS:
        return code.negated(code.any([code.is_set(each) for each in words]))
    if opcode in _SHIFTS:
        return code.negated(code.is_below(words, _constant(code, bits, len(words))))
    # The least magnitudes that do not fit. A conversion rounds towards zero.
    above, below = (
        (1 << bits, 1) if opcode == Op.ConvertFToU else (1 << bits - 1, (1 << bits - 1) + 1)
    )
    is_negative = code.is_set(code.by(Op.BitwiseAnd, words[-1], SIGN))
    magnitude = [*words[:-1], code.by(Op.BitwiseAnd, words[-1], SIGN - 1)]
    ends = (
        _constant(code, _float_at_least(each, len(words)), len(words)) for each in (below, above)
    )
    end = [code.uint(Op.Select, is_negative, *pair) for pair in zip(*ends, strict=True)]
    # By their bits, which put a NaN above all, and which no driver may assume to be finite.
    return code.negated(code.is_below(magnitude, end))


def _float_at_least(number: int, words: int) -> int:
    """Returns the bits of the least float of so many words that is not below the number."""
    layout = "<f" if words == 1 else "<d"
    nearest = struct.pack(layout, number)
    is_too_small = math.trunc(struct.unpack(layout, nearest)[0]) < number
    return int.from_bytes(nearest, "little") + (1 if is_too_small else 0)


def _constant(code: Code, number: int, words: int) -> list[int]:
    return [code.editor.u32(number >> 32 * place & 0xFFFFFFFF) for place in range(words)]
