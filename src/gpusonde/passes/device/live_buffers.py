"""Adds code that tells whether some bytes at a device address lie within one live buffer."""

from collections.abc import Sequence

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.passes.device.workspace import QUAD_BYTES, WorkspaceMemory
from gpusonde.spirv.ir.code import Code, Function
from gpusonde.spirv.ir.spec import Op
from gpusonde.wire.workspace import MOST_BUFFERS, LiveBuffers


class BufferSearch:
    def __init__(self, emitter: Emitter) -> None:
        self._editor = emitter.editor
        self._workspace = emitter.helper(WorkspaceMemory)
        # The range that was last found. The next access is most often in it too.
        self._found = [emitter.variable(self._editor.uint) for _ in range(4)]
        emitter.at_start.append(self._forget)
        self._function = self._add_function()

    def holds(self, code: Code, address: Sequence[int], size: int) -> int:
        return code.test(Op.FunctionCall, self._function, *address, size)

    def offset(self, code: Code, address: Sequence[int]) -> int:
        """Returns the address's distance from the start of its buffer, or 0 if it is in none."""
        is_live = self.holds(code, address, self._editor.u32(1))
        distance = code.uint(Op.ISub, address[0], code.uint(Op.Load, self._found[0]))
        return code.uint(Op.Select, is_live, distance, self._editor.u32(0))

    def _forget(self, start: Start) -> None:
        for variable in self._found:
            start.prologue.code.do(Op.Store, variable, self._editor.u32(0))

    def _add_function(self) -> int:
        editor, u32 = self._editor, self._editor.u32
        with Function(editor, [editor.uint] * 3, returns=editor.bool) as code:
            *address, size = code.parameters
            low, high = (code.local(editor.uint, u32(0)) for _ in range(2))
            passes = code.local(editor.bool, editor.boolean(True))
            end = code.uint(Op.IAdd, address[0], size)
            carry = code.uint(Op.Select, code.test(Op.ULessThan, end, size), u32(1), u32(0))
            span = [*address, end, code.uint(Op.IAdd, address[1], carry)]
            is_new = code.negated(self._is_in_found(code, span))
            with code.when(code.all([is_new, self._workspace.exists(code)])):
                # These come first in `LiveBuffers`.
                count, places, is_incomplete, _ = self._workspace.load_quad(code, u32(0))
                code.do(Op.Store, high, _at_most_all(code, count))
                self._bisect(code, address, low, high)
                code.do(Op.Store, low, u32(0))
                self._scan(code, span, low, _at_most_all(code, places))
                is_live = code.any([self._is_in_found(code, span), code.is_set(is_incomplete)])
                code.do(Op.Store, passes, is_live)
            code.result = code.test(Op.Load, passes)
        return code.id

    def _bisect(self, code: Function, address: list[int], low: int, high: int) -> None:
        """Finds the last range that starts at or before the address."""

        def ends() -> list[int]:
            return [code.uint(Op.Load, low), code.uint(Op.Load, high)]

        with code.repeat(lambda: code.test(Op.ULessThan, *ends())):
            first, last = ends()
            middle = code.by(Op.ShiftRightLogical, code.uint(Op.IAdd, first, last), 1)
            entry = self._entry(code, LiveBuffers.by_address.offset, middle)
            is_later = code.is_below(address, entry[:2])
            code.do(Op.Store, high, code.uint(Op.Select, is_later, middle, last))
            code.do(
                Op.Store, low, code.uint(Op.Select, is_later, first, code.by(Op.IAdd, middle, 1))
            )
            with code.when(code.negated(is_later)):
                self._take(code, entry)

    def _scan(self, code: Function, span: list[int], counter: int, places: int) -> None:
        def goes_on() -> int:
            has_more = code.test(Op.ULessThan, code.uint(Op.Load, counter), places)
            return code.all([has_more, code.negated(self._is_in_found(code, span))])

        with code.repeat(goes_on):
            place = code.uint(Op.Load, counter)
            self._take(code, self._entry(code, LiveBuffers.in_place.offset, place))
            code.do(Op.Store, counter, code.by(Op.IAdd, place, 1))

    def _entry(self, code: Code, list_offset: int, index: int) -> list[int]:
        return self._workspace.load_quad(code, code.by(Op.IAdd, index, list_offset // QUAD_BYTES))

    def _take(self, code: Code, entry: list[int]) -> None:
        for variable, word in zip(self._found, entry, strict=True):
            code.do(Op.Store, variable, word)

    def _is_in_found(self, code: Code, span: list[int]) -> int:
        found = [code.uint(Op.Load, each) for each in self._found]
        is_outside = code.any(
            [code.is_below(span[:2], found[:2]), code.is_below(found[2:], span[2:])]
        )
        # The second test fails for a span that wraps round the end of the addresses.
        return code.all([code.negated(is_outside), code.is_below(span[:2], found[2:])])


def _at_most_all(code: Code, count: int) -> int:
    """A shader may have written over the count."""
    most = code.editor.u32(MOST_BUFFERS)
    return code.uint(Op.Select, code.test(Op.ULessThan, count, most), count, most)
