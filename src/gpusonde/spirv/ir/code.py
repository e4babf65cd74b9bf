"""Builds runs of instructions, and whole functions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce

from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.spec import NO_CONTROL, Op, StorageClass


class Code:
    """Instructions with no branch, which may go anywhere in a block of the module."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.words: list[int] = []

    def do(self, opcode: int, *operands: int) -> None:
        """Adds an instruction that has no result."""
        self.words += encode(opcode, *operands)

    def value(self, opcode: int, result_type: int, *operands: int) -> int:
        result = self.editor.new_id()
        self.words += ((len(operands) + 3) << 16 | opcode, result_type, result, *operands)
        return result

    def uint(self, opcode: int, *operands: int) -> int:
        return self.value(opcode, self.editor.uint, *operands)

    def test(self, opcode: int, *operands: int) -> int:
        return self.value(opcode, self.editor.bool, *operands)

    def by(self, opcode: int, word: int, number: int) -> int:
        """An operation on a word and a constant."""
        return self.uint(opcode, word, self.editor.u32(number))

    def is_set(self, word: int) -> int:
        return self.test(Op.INotEqual, word, self.editor.u32(0))

    def negated(self, condition: int) -> int:
        return self.test(Op.LogicalNot, condition)

    def is_below(self, left: Sequence[int], right: Sequence[int]) -> int:
        """Compares two unsigned numbers of one or more words, low first."""
        below = self.test(Op.ULessThan, left[0], right[0])
        for own, other in zip(left[1:], right[1:], strict=True):
            ties = self.test(Op.IEqual, own, other)
            below = self.test(Op.Select, ties, below, self.test(Op.ULessThan, own, other))
        return below

    def splat(self, scalar: int, scalar_type: int, size: int) -> int:
        vector = self.editor.type(Op.TypeVector, scalar_type, size)
        return self.value(Op.CompositeConstruct, vector, *[scalar] * size)

    def components(self, vector: int, size: int) -> list[int]:
        """Of a vector of words."""
        return [self.uint(Op.CompositeExtract, vector, index) for index in range(size)]

    def any(self, conditions: Sequence[int]) -> int:
        if not conditions:
            return self.editor.boolean(False)
        return reduce(partial(self.test, Op.LogicalOr), conditions)

    def all(self, conditions: Sequence[int]) -> int:
        if not conditions:
            return self.editor.boolean(True)
        return reduce(partial(self.test, Op.LogicalAnd), conditions)

    def choose(self, index: int, values: Sequence[int]) -> int:
        """One of some words. An array that is indexed by a variable would leave the registers."""
        chosen = values[0]
        for place, value in enumerate(values[1:], 1):
            is_this = self.test(Op.IEqual, index, self.editor.u32(place))
            chosen = self.uint(Op.Select, is_this, value, chosen)
        return chosen

    def call(self, function: int, *arguments: int) -> None:
        self.value(Op.FunctionCall, self.editor.void, function, *arguments)


class Function(Code):
    """A new function. Use it in a `with` block, which adds it. If it `returns`, set `result`."""

    def __init__(
        self, editor: Editor, parameter_types: Sequence[int] = (), returns: int = 0
    ) -> None:
        super().__init__(editor)
        self.result = 0
        self.comes_first = False  # in the module
        signature = editor.type(Op.TypeFunction, returns or editor.void, *parameter_types)
        self.id = self.value(Op.Function, returns or editor.void, NO_CONTROL, signature)
        self.parameters = [self.value(Op.FunctionParameter, each) for each in parameter_types]
        self.do(Op.Label, editor.new_id())

    def __enter__(self) -> "Function":
        return self

    def __exit__(self, *_: object) -> None:
        self.words += encode(Op.ReturnValue, self.result) if self.result else encode(Op.Return)
        self.do(Op.FunctionEnd)
        self.editor.add_function(self.words, self.comes_first)

    def local(self, pointee: int, initial: int) -> int:
        """Returns a new variable. These must come before all other code of the function."""
        pointer = self.editor.pointer(StorageClass.Function, pointee)
        return self.value(Op.Variable, pointer, StorageClass.Function, initial)

    @contextmanager
    def count_up(self, counter: int, end: int, step: int = 0) -> Iterator[int]:
        """Repeats what the block adds until the variable `counter` is at `end`. Gives its value."""
        with self.repeat(lambda: self.test(Op.ULessThan, self.uint(Op.Load, counter), end)):
            index = self.uint(Op.Load, counter)
            yield index
            self.do(Op.Store, counter, self.uint(Op.IAdd, index, step or self.editor.u32(1)))

    @contextmanager
    def each_set_bit(self, variable: int) -> Iterator[int]:
        """Repeats what the block adds for each set bit of a variable. Gives the bit's place."""
        with self.repeat(lambda: self.is_set(self.uint(Op.Load, variable))):
            bits = self.uint(Op.Load, variable)
            less_one = self.uint(Op.ISub, bits, self.editor.u32(1))
            below = self.uint(Op.BitwiseAnd, less_one, self.uint(Op.Not, bits))
            yield self.uint(Op.BitCount, below)
            self.do(Op.Store, variable, self.uint(Op.BitwiseAnd, bits, less_one))

    @contextmanager
    def repeat(self, goes_on: Callable[[], int]) -> Iterator[None]:
        """Repeats what the block adds while the condition that `goes_on` adds holds."""
        header, body, step, merge = (self.editor.new_id() for _ in range(4))
        self.do(Op.Branch, header)
        self.do(Op.Label, header)
        condition = goes_on()
        self.do(Op.LoopMerge, merge, step, NO_CONTROL)
        self.do(Op.BranchConditional, condition, body, merge)
        self.do(Op.Label, body)
        yield
        self.do(Op.Branch, step)
        self.do(Op.Label, step)
        self.do(Op.Branch, header)
        self.do(Op.Label, merge)

    @contextmanager
    def when(self, condition: int) -> Iterator[None]:
        """Runs what the block adds only where `condition` holds."""
        body, merge = self.editor.new_id(), self.editor.new_id()
        self.do(Op.SelectionMerge, merge, NO_CONTROL)
        self.do(Op.BranchConditional, condition, body, merge)
        self.do(Op.Label, body)
        yield
        self.do(Op.Branch, merge)
        self.do(Op.Label, merge)
