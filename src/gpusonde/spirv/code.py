"""Builds runs of instructions, and whole functions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpusonde.spirv.editor import Editor, encode
from gpusonde.spirv.spec import NO_CONTROL, Op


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

    def call(self, function: int, *arguments: int) -> None:
        self.value(Op.FunctionCall, self.editor.void, function, *arguments)


class Function(Code):
    """A new function. Use it in a `with` block, which adds it. If it `returns`, set `result`."""

    def __init__(
        self, editor: Editor, parameter_types: Sequence[int] = (), returns: int = 0
    ) -> None:
        super().__init__(editor)
        self.result = 0
        signature = editor.type(Op.TypeFunction, returns or editor.void, *parameter_types)
        self.id = self.value(Op.Function, returns or editor.void, NO_CONTROL, signature)
        self.parameters = [self.value(Op.FunctionParameter, each) for each in parameter_types]
        self.do(Op.Label, editor.new_id())

    def __enter__(self) -> "Function":
        return self

    def __exit__(self, *_: object) -> None:
        self.words += encode(Op.ReturnValue, self.result) if self.result else encode(Op.Return)
        self.do(Op.FunctionEnd)
        self.editor.add_function(self.words)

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
