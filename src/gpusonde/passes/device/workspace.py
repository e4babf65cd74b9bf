"""Reaches the device memory that `wire/workspace.py` lays out."""

from gpusonde.passes.device.emitter import Emitter, Start
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.spec import MemoryAccess, Op, StorageClass
from gpusonde.wire.ring import WORD_BYTES

QUAD_BYTES = 16
_PHYSICAL = StorageClass.PhysicalStorageBuffer


class WorkspaceMemory:
    """Its address is loaded, and not a constant, so that the driver's cache serves every run."""

    def __init__(self, emitter: Emitter) -> None:
        editor = self._editor = emitter.editor
        self._address = emitter.variable(editor.uvec(2))
        self._words = emitter.array_block(editor.uint, WORD_BYTES)
        self._quads = emitter.array_block(editor.uvec(4), QUAD_BYTES)
        emitter.at_start.append(self._note_address)

    def _note_address(self, start: Start) -> None:
        code = start.prologue.code
        address = code.value(Op.CompositeConstruct, self._editor.uvec(2), *start.workspace)
        code.do(Op.Store, self._address, address)

    def address(self, code: Code) -> int:
        return code.value(Op.Load, self._editor.uvec(2), self._address)

    def exists(self, code: Code) -> int:
        """If it does not, the probe has reported a gap."""
        words = code.components(self.address(code), 2)
        return code.is_set(code.uint(Op.BitwiseOr, *words))

    def word(self, code: Code, index: int) -> int:
        """Returns a pointer."""
        return self._element(code, self._words, self._editor.uint, index)

    def load_quad(self, code: Code, index: int) -> list[int]:
        quad = self._editor.uvec(4)
        pointer = self._element(code, self._quads, quad, index)
        loaded = code.value(Op.Load, quad, pointer, MemoryAccess.Aligned, QUAD_BYTES)
        return code.components(loaded, 4)

    def _element(self, code: Code, block: int, element: int, index: int) -> int:
        editor = self._editor
        base = code.value(Op.Bitcast, editor.pointer(_PHYSICAL, block), self.address(code))
        pointer = editor.pointer(_PHYSICAL, element)
        return code.value(Op.AccessChain, pointer, base, editor.u32(0), index)
