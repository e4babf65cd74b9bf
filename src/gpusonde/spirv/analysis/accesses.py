"""Every access of a module to memory: to which variable, by which indexes, and what it does."""

from collections import defaultdict
from collections.abc import Collection
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.blocks import Blocks
from gpusonde.spirv.analysis.pointers import CHAINS, Path, Pointers
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, OpClass, StorageClass


class Mode(Enum):
    ATOMIC_READ = 0
    READ = 1
    ATOMIC = 2
    WRITE = 3

    @property
    def writes(self) -> bool:
        return self in (Mode.ATOMIC, Mode.WRITE)

    @property
    def verb(self) -> str:
        return {Mode.ATOMIC: "atomically changed", Mode.WRITE: "wrote"}.get(self, "read")


MATRIX_ACCESSES = (Op.CooperativeMatrixLoadKHR, Op.CooperativeMatrixStoreKHR)
BUFFERS = (StorageClass.StorageBuffer, StorageClass.Uniform, StorageClass.PhysicalStorageBuffer)
# What each does with its pointer.
_MODES = {
    **dict.fromkeys(OpClass.Atomic, Mode.ATOMIC),
    Op.AtomicLoad: Mode.ATOMIC_READ,
    Op.Load: Mode.READ,
    Op.Store: Mode.WRITE,
    Op.CooperativeMatrixLoadKHR: Mode.READ,
    Op.CooperativeMatrixStoreKHR: Mode.WRITE,
}
# These touch no memory through the pointer that they take.
_HARMLESS = (*CHAINS, Op.CopyObject, Op.ArrayLength, Op.ImageTexelPointer)


class Access(NamedTuple):
    instruction: Instruction
    mode: Mode
    path: Path


class Accesses(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self.all: list[Access] = []
        # Each instruction that takes a pointer and is no known access, such as a call.
        self.escapes: list[tuple[Instruction, Path]] = []
        path, is_debug = Pointers.of(module).path, Blocks.of(module).is_debug
        pointers = Pointers.of(module).storages.keys()
        for each in module.code:
            if each.opcode in _MODES:
                self.all.append(Access(each, _MODES[each.opcode], path(each.pointer)))
            elif each.opcode == Op.CopyMemory:
                self.all.append(Access(each, Mode.READ, path(each.source)))
                self.all.append(Access(each, Mode.WRITE, path(each.target)))
            elif pointers.isdisjoint(each.operands) or each.opcode in _HARMLESS or is_debug(each):
                continue
            else:
                taken = (value for value in used_values(module, each) if value in pointers)
                self.escapes += [(each, path(value)) for value in taken]

    @cached_property
    def by_variable(self) -> dict[int, list[Access]]:
        """All the accesses to each variable whose pointer goes nowhere else."""
        escaped, found = {path.variable for _, path in self.escapes}, defaultdict(list)
        for each in self.all:
            if each.path.root.opcode == Op.Variable and each.path.variable not in escaped:
                found[each.path.variable].append(each)
        return dict(found)

    def only_store(self, variable: int) -> Instruction | None:
        """Returns the store that sets a whole variable, if nothing else may write to it."""
        writes = [each for each in self.by_variable.get(variable, ()) if each.mode.writes]
        if len(writes) != 1 or writes[0].path.steps or writes[0].instruction.opcode != Op.Store:
            return None
        return writes[0].instruction

    def may_touch(self, storages: Collection[int], *modes: Mode) -> bool:
        """A pointer that goes to a call or to an unknown instruction may be used in any way."""
        paths = [each.path for each in self.all if each.mode in modes]
        paths += [path for _, path in self.escapes]
        return any(path.storage in storages for path in paths)
