"""Values on the device, with operators that emit the instructions which they stand for.

A Python number beside one is a constant. Each instruction goes where its `Builder` is writing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar, overload

from gpusonde.spirv.ir.spec import Op

if TYPE_CHECKING:
    from gpusonde.spirv.ir.builder import Builder

WORD_BITS = 32


class Value:
    """The result of an instruction, of any type. Use its `id` as a key."""

    __slots__ = ("code", "id", "type")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, code: Builder, result: int, type_id: int) -> None:
        self.code = code
        self.id = result
        self.type = type_id

    def __bool__(self) -> NoReturn:
        raise TypeError("a device value is not known until the shader runs; use `code.when`")

    def part(self, index: int, part_type: int) -> Value:
        return self.code.op(Op.CompositeExtract, part_type, self, index)


V = TypeVar("V", bound=Value)


class Bool(Value):
    """Its operators are `&`, `|` and `~`. Both sides are always computed."""

    __slots__ = ()

    def __and__(self, other: Bool) -> Bool:
        return self.code.binary(Bool, Op.LogicalAnd, self, other)

    def __or__(self, other: Bool) -> Bool:
        return self.code.binary(Bool, Op.LogicalOr, self, other)

    def __invert__(self) -> Bool:
        return self.code.test(Op.LogicalNot, self)

    @overload
    def select(self, if_true: Word, if_false: Word) -> UInt: ...

    @overload
    def select(self, if_true: V, if_false: V) -> V: ...

    def select(self, if_true: Value | int, if_false: Value | int) -> Value:
        code = self.code
        first = if_true if isinstance(if_true, Value) else code.operand(if_true)
        second = if_false if isinstance(if_false, Value) else code.operand(if_false)
        return code.of_ids(Op.Select, first.type, self.id, first.id, second.id)


def _arithmetic(opcode: int) -> Callable[[UInt, Word], UInt]:
    return lambda left, right: left.code.binary(UInt, opcode, left, right)


def _reflected(opcode: int) -> Callable[[UInt, int], UInt]:
    return lambda right, left: right.code.binary(UInt, opcode, right.code.word(left), right)


def _comparison(opcode: int) -> Callable[[Value, Word], Bool]:
    return lambda left, right: left.code.binary(Bool, opcode, left, right)


class UInt(Value):
    """A 32-bit word. Its arithmetic wraps."""

    __slots__ = ()

    __add__, __radd__ = _arithmetic(Op.IAdd), _reflected(Op.IAdd)
    __sub__, __rsub__ = _arithmetic(Op.ISub), _reflected(Op.ISub)
    __mul__, __rmul__ = _arithmetic(Op.IMul), _reflected(Op.IMul)
    __floordiv__, __mod__ = _arithmetic(Op.UDiv), _arithmetic(Op.UMod)
    __and__, __rand__ = _arithmetic(Op.BitwiseAnd), _reflected(Op.BitwiseAnd)
    __or__, __ror__ = _arithmetic(Op.BitwiseOr), _reflected(Op.BitwiseOr)
    __xor__ = _arithmetic(Op.BitwiseXor)
    __lshift__, __rlshift__ = _arithmetic(Op.ShiftLeftLogical), _reflected(Op.ShiftLeftLogical)
    __rshift__ = _arithmetic(Op.ShiftRightLogical)
    __lt__, __le__ = _comparison(Op.ULessThan), _comparison(Op.ULessThanEqual)
    __gt__, __ge__ = _comparison(Op.UGreaterThan), _comparison(Op.UGreaterThanEqual)

    def __eq__(self, other: Word) -> Bool:  # type: ignore[override]
        return self.code.binary(Bool, Op.IEqual, self, other)

    def __ne__(self, other: Word) -> Bool:  # type: ignore[override]
        return self.code.binary(Bool, Op.INotEqual, self, other)

    def __invert__(self) -> UInt:
        return self.code.uint(Op.Not, self)

    def bit_count(self) -> UInt:
        return self.code.uint(Op.BitCount, self)

    def signed(self) -> Signed:
        return Signed(self.code, self.id, self.type)


class Signed(Value):
    """A word that compares as a signed number."""

    __slots__ = ()

    __lt__, __le__ = _comparison(Op.SLessThan), _comparison(Op.SLessThanEqual)
    __gt__, __ge__ = _comparison(Op.SGreaterThan), _comparison(Op.SGreaterThanEqual)


# A word that may be a constant.
Word = UInt | int


class Variable(Value, Generic[V]):
    """A pointer to memory that no other invocation uses."""

    __slots__ = ("pointee",)

    def __init__(self, code: Builder, result: int, type_id: int, pointee: int) -> None:
        super().__init__(code, result, type_id)
        self.pointee = pointee

    def load(self) -> V:
        return self.code.of_ids(Op.Load, self.pointee, self.id)  # type: ignore[return-value]

    def store(self, value: V | int) -> None:
        self.code.do(Op.Store, self, self.code.operand(value))
