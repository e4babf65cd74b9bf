"""Finds the guards that WebGPU's compilers put around a division, a shift or a conversion.

WGSL defines these for all operands, and SPIR-V does not. So the compilers write:

    a / b, a % b    a call of a function that divides by `b == 0 ? 1 : b`    naga and Tint
    a << b          `a << (b & 31)`                                          Tint
    u32(x)          `u32(clamp(x, 0, 4294967040))`                           naga
                    a call of a function that clamps or selects likewise     Tint

They write it around every such operation, so a guard that the user wrote lies inside theirs.
"""

import struct
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.calls import Calls
from gpusonde.spirv.analysis.generators import is_from_naga, is_from_tint
from gpusonde.spirv.analysis.uses import is_pure, used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Glsl, Op

DIVISIONS = (Op.UDiv, Op.SDiv, Op.UMod, Op.SRem, Op.SMod)
SHIFTS = (Op.ShiftLeftLogical, Op.ShiftRightLogical, Op.ShiftRightArithmetic)
CONVERSIONS = (Op.ConvertFToU, Op.ConvertFToS)

_FRAME = (Op.Function, Op.FunctionParameter, Op.Label, Op.ReturnValue)
_AROUND_DIVISION = {Op.IEqual, Op.LogicalAnd, Op.LogicalOr, Op.Select, Op.IMul, Op.ISub}
_AROUND_CONVERSION = {Op.FOrdGreaterThanEqual, Op.FOrdLessThanEqual, Op.Select, Op.ExtInst}
_REMAINDERS = {Op.UDiv: Op.UMod, Op.SDiv: Op.SRem}
# By a float's width: its layout, and the bits of its significand.
_FLOATS = {16: ("<e", 11), 32: ("<f", 24), 64: ("<d", 53)}
_LARGEST_HALF = 65504


class Guarded(NamedTuple):
    """An operation as the user wrote it."""

    opcode: int
    operands: list[int]
    inner: Instruction  # what computes it behind the guard


class ArithmeticGuards(Analysis):
    """Empty for a module of another compiler."""

    def __init__(self, module: Module) -> None:
        super().__init__(module)
        # By the instruction that has the operation's result.
        self.operations: dict[Instruction, Guarded] = {}
        # The guards' own instructions, which are no operations of the user's.
        self.parts: set[Instruction] = set()
        if is_from_naga(module) or is_from_tint(module):
            for function in module.all(Op.Function):
                self._add_calls(function.result)
        if is_from_naga(module):
            self._add_clamped_conversions()
        if is_from_tint(module):
            self._add_masked_shifts()

    def _add_calls(self, function: int) -> None:
        calls, is_debug = Calls.of(self.module), Blocks.of(self.module).is_debug
        body = [e for e in calls.body(function) if e.opcode not in _FRAME and not is_debug(e)]
        if not all(is_pure(self.module, each) for each in body):
            return
        parameters = calls.parameters(function)
        for inner in body:
            if opcode := self._division(inner, body, parameters) or self._conversion(
                inner, body, parameters
            ):
                self.parts.update(body)
                for call in calls.to(function):
                    self.operations[call] = Guarded(opcode, call.arguments, inner)

    def _division(self, inner: Instruction, body: list[Instruction], parameters: list[int]) -> int:
        """Returns the operation that the function stands for, or 0."""
        others = {each.opcode for each in body if each is not inner}
        if inner.opcode not in DIVISIONS or not others <= _AROUND_DIVISION:
            return 0
        divisor = self.module.values[inner.right]
        if divisor.opcode != Op.Select or [inner.left, divisor.inputs[2]] != parameters:
            return 0
        # Tint computes a remainder as `a - a / b * b`.
        return _REMAINDERS.get(inner.opcode, 0) if Op.ISub in others else inner.opcode

    def _conversion(
        self, inner: Instruction, body: list[Instruction], parameters: list[int]
    ) -> int:
        others = {each.opcode for each in body if each is not inner}
        if inner.opcode not in CONVERSIONS or not others <= _AROUND_CONVERSION:
            return 0
        clamp = self._limiting_clamp(inner)
        if [clamp.arguments[0] if clamp else inner.operand] != parameters:
            return 0
        values = (value for each in body for value in used_values(self.module, each))
        return inner.opcode if any(self._is_limit(each, inner) for each in values) else 0

    def _add_clamped_conversions(self) -> None:
        for each in self.module.all(*CONVERSIONS):
            if each not in self.parts and (clamp := self._limiting_clamp(each)):
                self.operations[each] = Guarded(each.opcode, clamp.arguments[:1], each)
                self.parts.add(clamp)

    def _limiting_clamp(self, conversion: Instruction) -> Instruction | None:
        clamp = self.module.values[conversion.operand]
        if clamp.opcode != Op.ExtInst or not self.module.is_glsl(clamp):
            return None
        is_clamp = clamp.extended_opcode in (Glsl.FClamp, Glsl.NClamp)
        return clamp if is_clamp and self._is_limit(clamp.arguments[2], conversion) else None

    def _is_limit(self, value: int, conversion: Instruction) -> bool:
        """Whether it is the largest float that the conversion's integer holds."""
        constant = self._splatted(value)
        kind = constant and self.module.types[constant.result_type]
        if not (constant and kind and kind.opcode == Op.TypeFloat and kind.width in _FLOATS):
            return False
        layout, precision = _FLOATS[kind.width]
        words = struct.pack(f"<{len(constant.inputs)}I", *constant.inputs)
        bits = self._width(conversion.result_type) - (conversion.opcode == Op.ConvertFToS)
        limit = (1 << bits) - (1 << max(bits - precision, 0))
        (number,) = struct.unpack_from(layout, words)
        return bool(number == (min(limit, _LARGEST_HALF) if kind.width == 16 else limit))

    def _add_masked_shifts(self) -> None:
        varying = [each for each in self.module.all(*SHIFTS) if not self._splatted(each.inputs[1])]
        masks = [self.module.values[each.inputs[1]] for each in varying]
        pairs = list(zip(varying, masks, strict=True))
        # If one shift has no mask, this Tint writes none, and the others are the user's.
        if all(self._is_mask(mask, shift) for shift, mask in pairs):
            for shift, mask in pairs:
                operands = [shift.inputs[0], mask.inputs[0]]
                self.operations[shift] = Guarded(shift.opcode, operands, shift)

    def _is_mask(self, mask: Instruction, shift: Instruction) -> bool:
        constant = self._splatted(mask.inputs[1]) if mask.opcode == Op.BitwiseAnd else None
        return bool(constant and constant.inputs == [self._width(shift.result_type) - 1])

    def _splatted(self, value: int) -> Instruction | None:
        """Returns the constant that each component of the value is."""
        definition = self.module.values[value]
        if definition.opcode == Op.ConstantComposite and len(set(definition.constituents)) == 1:
            definition = self.module.values[definition.constituents[0]]
        return definition if definition.opcode == Op.Constant else None

    def _width(self, type_id: int) -> int:
        kind = self.module.types[type_id]
        return kind.width if kind.opcode == Op.TypeInt else self._width(kind.part_type)
