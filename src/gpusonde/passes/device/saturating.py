"""Arithmetic on sizes that stops at the largest word, so that an overflow cannot look small."""

from gpusonde.spirv.ir.spec import Glsl, Op
from gpusonde.spirv.ir.values import UInt, Word

LARGEST = 0xFFFFFFFF


def add(left: UInt, right: Word) -> UInt:
    total = left + right
    return (total < left).select(LARGEST, total)


def subtract(left: UInt, right: Word) -> UInt:
    return (left < right).select(0, left - right)


def multiply(left: UInt, right: Word) -> UInt:
    code = left.code
    pair = code.editor.type(Op.TypeStruct, code.editor.uint, code.editor.uint)
    low, high = code.components(code.op(Op.UMulExtended, pair, left, code.word(right)), 2)
    return (high != 0).select(LARGEST, low)


def least(left: UInt, right: Word) -> UInt:
    code = left.code
    return code.uint(Op.ExtInst, code.editor.glsl, Glsl.UMin, left, code.word(right))


def at_least_one(divisor: UInt) -> UInt:
    return (divisor == 0).select(1, divisor)
