"""Writes device code: runs of instructions at places in a module, and new functions.

    with code.before(store):
        report((index * 4 + offset) >= length)

Every instruction goes to the innermost open `before`, `after`, `instead_of`, `into` or `function`.
Only a function may have branches, since elsewhere they would split a block of the module.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce
from operator import and_, or_
from typing import Any, overload

from gpusonde.spirv.ir.editor import Editor, encode
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import NO_CONTROL, Op, StorageClass
from gpusonde.spirv.ir.values import Bool, UInt, V, Value, Variable, Word

# A value, or else a word as it is to stand: a literal, or the id of a type, a label or a function.
Operand = Value | int

_DONT_UNROLL = 0x2  # a loop control


class Function:
    """Get it from `Builder.function`. Once that block has ended, it can be called."""

    def __init__(self, code: Builder) -> None:
        self.id = code.editor.new_id()
        self.parameters: list[Value] = []
        self.locals: list[int] = []
        self.result: Value | None = None
        self._code = code

    def parameter(self, kind: type[V], type_id: int = 0) -> V:
        """Adds one. Only a plain `Value` needs its type given."""
        code = self._code
        self.parameters.append(
            value := kind(code, code.editor.new_id(), type_id or code.type(kind))
        )
        return value

    def words(self, count: int) -> list[UInt]:
        """Adds so many parameters."""
        return [self.parameter(UInt) for _ in range(count)]

    def __call__(self, *arguments: Value | int) -> Any:
        """Returns a value of the class of `result`."""
        code = self._code
        result_type = code.editor.void if self.result is None else self.result.type
        return code.op(Op.FunctionCall, result_type, self.id, *map(code.operand, arguments))

    def encoded(self, body: list[int]) -> list[int]:
        editor = self._code.editor
        result_type = editor.void if self.result is None else self.result.type
        signature = editor.type(Op.TypeFunction, result_type, *(e.type for e in self.parameters))
        words = encode(Op.Function, result_type, self.id, NO_CONTROL, signature)
        for each in self.parameters:
            words += encode(Op.FunctionParameter, each.type, each.id)
        ending = (
            encode(Op.Return) if self.result is None else encode(Op.ReturnValue, self.result.id)
        )
        label = encode(Op.Label, editor.new_id())
        return [*words, *label, *self.locals, *body, *ending, *encode(Op.FunctionEnd)]


@dataclass(slots=True)
class _Place:
    """Gathers the code of a `with` block. There is one for each site, so it is no generator."""

    open_places: list[list[int]]
    words: list[int]
    insert: Callable[[list[int]], None] | None = None

    def __enter__(self) -> list[int]:
        self.open_places.append(self.words)
        return self.words

    def __exit__(self, error: object, *_: object) -> None:
        self.open_places.pop()
        if self.insert and not error:
            self.insert(self.words)


class Builder:
    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.module = editor.module
        self._uint, self._bool = editor.uint, editor.bool
        self._kinds: dict[int, type[Value]] = {self._uint: UInt, self._bool: Bool}
        self._constants: dict[int, UInt] = {}
        self._places: list[list[int]] = []
        self._functions: list[Function] = []

    # Where instructions go.

    def into(self, words: list[int]) -> _Place:
        """For code whose place is chosen later, or that may be thrown away."""
        return _Place(self._places, words)

    def before(self, instruction: Instruction) -> _Place:
        return _Place(self._places, [], partial(self.editor.insert_before, instruction))

    def after(self, instruction: Instruction) -> _Place:
        return _Place(self._places, [], partial(self.editor.insert_after, instruction))

    def instead_of(self, instruction: Instruction) -> _Place:
        return _Place(self._places, [], partial(self.editor.replace, instruction))

    @contextmanager
    def function(self, comes_first: bool = False) -> Iterator[Function]:
        """Adds a function to the module. To return a value, set its `result`."""
        self._functions.append(function := Function(self))
        with self.into([]) as body:
            yield function
        self._functions.pop()
        self.editor.add_function(function.encoded(body), comes_first)

    # Instructions.

    def do(self, opcode: int, *operands: Operand) -> None:
        """Adds an instruction that has no result."""
        words = self._places[-1]
        words.append((len(operands) + 1) << 16 | opcode)
        for each in operands:
            words.append(each.id if isinstance(each, Value) else each)

    def op(self, opcode: int, result_type: int, *operands: Operand) -> Value:
        kind = self._kinds.get(result_type, Value)
        return kind(self, self._compute(opcode, result_type, operands), result_type)

    def uint(self, opcode: int, *operands: Operand) -> UInt:
        return UInt(self, self._compute(opcode, self._uint, operands), self._uint)

    def test(self, opcode: int, *operands: Operand) -> Bool:
        return Bool(self, self._compute(opcode, self._bool, operands), self._bool)

    def of_ids(self, opcode: int, result_type: int, *ids: int) -> Value:
        """The same as `op`, but quicker, for the instructions that each site has several of."""
        result = self.editor.new_id()
        self._places[-1] += ((len(ids) + 3) << 16 | opcode, result_type, result, *ids)
        return self._kinds.get(result_type, Value)(self, result, result_type)

    def binary(self, kind: type[V], opcode: int, left: Value, right: Value | int) -> V:
        """For operators. Most instructions come from them, so this makes as few calls as it can."""
        if not isinstance(right, Value):
            right = self._constants[right] if right in self._constants else self.word(right)
        result, type_id = self.editor.new_id(), self._bool if kind is Bool else self._uint
        self._places[-1] += (5 << 16 | opcode, type_id, result, left.id, right.id)
        return kind(self, result, type_id)

    def _compute(self, opcode: int, result_type: int, operands: Sequence[Operand]) -> int:
        result, words = self.editor.new_id(), self._places[-1]
        words += ((len(operands) + 3) << 16 | opcode, result_type, result)
        for each in operands:
            words.append(each.id if isinstance(each, Value) else each)
        return result

    # Values that take no instruction.

    def value(self, result: int, type_id: int = 0) -> Value:
        """Takes an id. One that the module did not have needs its type given."""
        type_id = type_id or self.module.type_of(result)
        return self._kinds.get(type_id, Value)(self, result, type_id)

    def word(self, value: Word) -> UInt:
        if isinstance(value, Value):
            return value
        if value not in self._constants:
            self._constants[value] = UInt(self, self.editor.u32(value), self._uint)
        return self._constants[value]

    def boolean(self, value: bool) -> Bool:
        return Bool(self, self.editor.boolean(value), self._bool)

    def null(self, type_id: int) -> Value:
        return self.value(self.editor.null(type_id), type_id)

    def operand(self, value: Value | int) -> Value:
        """Makes a constant of a Python number or bool."""
        if isinstance(value, Value):
            return value
        return self.boolean(value) if isinstance(value, bool) else self.word(value)

    def type(self, kind: type[Value]) -> int:
        return self._bool if kind is Bool else self._uint

    @overload
    def local(self, initial: Bool) -> Variable[Bool]: ...

    @overload
    def local(self, initial: int) -> Variable[UInt]: ...

    @overload
    def local(self, initial: Value) -> Variable[Value]: ...

    def local(self, initial: Value | int) -> Variable[Any]:
        """Returns a variable of the open function. `initial` must be a constant."""
        first, storage = self.operand(initial), StorageClass.Function
        pointer, result = self.editor.pointer(storage, first.type), self.editor.new_id()
        self._functions[-1].locals += encode(Op.Variable, pointer, result, storage, first.id)
        return Variable(self, result, pointer, first.type)

    # Several values.

    def all(self, conditions: Iterable[Bool]) -> Bool:
        listed = list(conditions)
        return reduce(and_, listed) if listed else self.boolean(True)

    def any(self, conditions: Iterable[Bool]) -> Bool:
        listed = list(conditions)
        return reduce(or_, listed) if listed else self.boolean(False)

    def is_below(self, left: Sequence[UInt], right: Sequence[Word]) -> Bool:
        """Compares two unsigned numbers of one or more words, low first."""
        below = left[0] < right[0]
        for own, other in zip(left[1:], right[1:], strict=True):
            below = (own == other).select(below, own < other)
        return below

    def choose(self, index: UInt, words: Sequence[Word]) -> UInt:
        """`words[index]`. An array that is indexed by a variable would leave the registers."""
        chosen = self.word(words[0])
        for place, word in enumerate(words[1:], 1):
            chosen = (index == place).select(word, chosen)
        return chosen

    def vector(self, components: Sequence[Value | int]) -> Value:
        parts = list(map(self.operand, components))
        vector_type = self.editor.type(Op.TypeVector, parts[0].type, len(parts))
        return self.op(Op.CompositeConstruct, vector_type, *parts)

    def components(self, vector: Value, size: int) -> list[UInt]:
        """Of a vector of words."""
        return [self.uint(Op.CompositeExtract, vector, index) for index in range(size)]

    # Control flow.

    @contextmanager
    def when(self, condition: Bool) -> Iterator[None]:
        """Runs what the block adds only where the condition holds."""
        body, merge = self.editor.new_id(), self.editor.new_id()
        self.do(Op.SelectionMerge, merge, NO_CONTROL)
        self.do(Op.BranchConditional, condition, body, merge)
        self.do(Op.Label, body)
        yield
        self.do(Op.Branch, merge)
        self.do(Op.Label, merge)

    @contextmanager
    def repeat(self, goes_on: Callable[[], Bool], stays_a_loop: bool = False) -> Iterator[None]:
        """Repeats what the block adds while the condition that `goes_on` adds holds."""
        header, body, step, merge = (self.editor.new_id() for _ in range(4))
        self.do(Op.Branch, header)
        self.do(Op.Label, header)
        condition = goes_on()
        self.do(Op.LoopMerge, merge, step, _DONT_UNROLL if stays_a_loop else NO_CONTROL)
        self.do(Op.BranchConditional, condition, body, merge)
        self.do(Op.Label, body)
        yield
        self.do(Op.Branch, step)
        self.do(Op.Label, step)
        self.do(Op.Branch, header)
        self.do(Op.Label, merge)

    @contextmanager
    def count_up(
        self, counter: Variable[UInt], end: Word, step: Word = 1, stays_a_loop: bool = False
    ) -> Iterator[UInt]:
        """Repeats what the block adds until the counter is at `end`. Gives its value."""
        with self.repeat(lambda: counter.load() < end, stays_a_loop):
            index = counter.load()
            yield index
            counter.store(index + step)

    @contextmanager
    def each_set_bit(self, variable: Variable[UInt]) -> Iterator[UInt]:
        """Repeats what the block adds for each set bit of a variable. Gives the bit's place."""
        with self.repeat(lambda: variable.load() != 0):
            bits = variable.load()
            less_one = bits - 1
            yield (less_one & ~bits).bit_count()
            variable.store(bits & less_one)
