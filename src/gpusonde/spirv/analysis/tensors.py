"""The loads and stores of SPV_NV_cooperative_matrix2 that address memory as a tensor."""

from typing import NamedTuple

from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import MemoryAccess, Op

TENSOR_ACCESSES = (Op.CooperativeMatrixLoadTensorNV, Op.CooperativeMatrixStoreTensorNV)
# Bits of the tensor addressing operands. Each adds one id.
_VIEW, _DECODE, _DECODE_VECTOR = 1, 2, 4
# The memory operands that add one word each.
MEMORY_OPERANDS_WITH_WORD = (
    MemoryAccess.Aligned | MemoryAccess.MakePointerAvailable | MemoryAccess.MakePointerVisible
)


class TensorAccess(NamedTuple):
    instruction: Instruction
    pointer: int
    object: int  # what is stored, or what a load keeps where its view clips it
    layout: int
    view: int  # 0 if it has none
    decoders: tuple[int, ...]  # functions that are called in place of reading memory

    @property
    def is_store(self) -> bool:
        return self.instruction.opcode == Op.CooperativeMatrixStoreTensorNV


def tensor_access(instruction: Instruction) -> TensorAccess:
    is_store = instruction.opcode == Op.CooperativeMatrixStoreTensorNV
    operands = instruction.operands if is_store else instruction.inputs
    pointer, matrix, layout, memory_mask, *rest = operands
    mask, *ids = rest[(memory_mask & MEMORY_OPERANDS_WITH_WORD).bit_count() :]
    view = ids.pop(0) if mask & _VIEW else 0
    decoders = ids[: (mask & (_DECODE | _DECODE_VECTOR)).bit_count()]
    return TensorAccess(instruction, pointer, matrix, layout, view, tuple(decoders))


def tensor_accesses(module: Module) -> list[TensorAccess]:
    return [tensor_access(each) for each in module.all(*TENSOR_ACCESSES)]


def may_be_clipped(module: Module, access: TensorAccess) -> bool:
    return bool(access.view and module.all(Op.TensorViewSetClipNV))
