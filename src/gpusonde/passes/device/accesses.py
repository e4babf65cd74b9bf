"""Every access of a module to memory: to which variable, by which indexes, and what it does."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from gpusonde.passes.device.phrase import storage_of
from gpusonde.passes.device.words import to_words
from gpusonde.passes.shader import Shader
from gpusonde.printf.template import PLACEHOLDER
from gpusonde.spirv.analysis.uses import used_values
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.names import COMPONENTS, UNKNOWN_INDEX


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


CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
MATRIX_ACCESSES = (Op.CooperativeMatrixLoadKHR, Op.CooperativeMatrixStoreKHR)
INDEXED_TYPES = (Op.TypeArray, Op.TypeRuntimeArray, Op.TypeVector, Op.TypeMatrix)
_CHANGING_ATOMICS = (
    *range(Op.AtomicExchange, Op.AtomicXor + 1),
    *(Op.AtomicFAddEXT, Op.AtomicFMinEXT, Op.AtomicFMaxEXT),
)
# Which operands of each are pointers, and what it does with them.
_POINTERS: dict[int, dict[int, Mode]] = {
    Op.Load: {2: Mode.READ},
    Op.Store: {0: Mode.WRITE},
    Op.CopyMemory: {1: Mode.READ, 0: Mode.WRITE},
    Op.AtomicLoad: {2: Mode.ATOMIC_READ},
    Op.AtomicStore: {0: Mode.ATOMIC},
    Op.CooperativeMatrixLoadKHR: {2: Mode.READ},
    Op.CooperativeMatrixStoreKHR: {0: Mode.WRITE},
    **{opcode: {2: Mode.ATOMIC} for opcode in _CHANGING_ATOMICS},
}
# These touch no memory through the pointer that they take.
_HARMLESS = (*CHAINS, Op.CopyObject, Op.ArrayLength, Op.ImageTexelPointer)
# What to call a variable that has no name.
_PLACES = {
    StorageClass.Function: "local",
    StorageClass.Private: "private",
    StorageClass.Workgroup: "shared",
    StorageClass.PushConstant: "push_constants",
    StorageClass.Input: "input",
    StorageClass.Output: "output",
    StorageClass.UniformConstant: "descriptors",
}


class Step(NamedTuple):
    container: Instruction  # the type that is indexed
    index: int  # type: ignore[assignment]


@dataclass(frozen=True)
class Path:
    """Where a pointer points."""

    pointer: int
    root: Instruction  # a variable or a parameter, or whatever else made the first pointer
    storage: int
    steps: tuple[Step, ...]
    pointee: int  # 0 for an untyped pointer

    @property
    def variable(self) -> int:
        return self.root.operands[1]


class Access(NamedTuple):
    instruction: Instruction
    mode: Mode
    path: Path


class Accesses:
    def __init__(self, shader: Shader) -> None:
        module = self._module = shader.module
        self._shader = shader
        self.all: list[Access] = []
        # Each instruction that takes a pointer and is no known access, such as a call.
        self.escapes: list[tuple[Instruction, Path]] = []
        pointers = {each for each in module.values if storage_of(module, each) is not None}
        for each in module.instructions[module.all(Op.Function)[0].index :]:
            if each.opcode in _POINTERS:
                for place, mode in _POINTERS[each.opcode].items():
                    self.all.append(Access(each, mode, self.path(each.operands[place])))
            elif not pointers.isdisjoint(each.operands) and not self._is_harmless(each):
                taken = (value for value in used_values(module, each) if value in pointers)
                self.escapes += [(each, self.path(value)) for value in taken]

    def _is_harmless(self, instruction: Instruction) -> bool:
        return instruction.opcode in _HARMLESS or self._shader.blocks.is_debug(instruction)

    def path(self, pointer: int) -> Path:
        module = self._module
        indexes: list[int] = []
        root = module.values[pointer]
        while root.opcode in (*CHAINS, Op.CopyObject):
            base = module.values[root.operands[2]]
            if base.index >= root.index:
                raise root.error("uses a pointer before it is defined")
            indexes[:0], root = root.operands[3:], base
        steps, type_id = [], module.pointee(root.operands[0])
        for index in indexes:
            container = module.types[type_id]
            steps.append(Step(container, index))
            type_id = part_type(module, container, index)
        storage = module.types[root.operands[0]].operands[1]
        return Path(pointer, root, storage, tuple(steps), type_id)

    def text(self, path: Path, shown: Sequence[int] = (), depth: int | None = None) -> str:
        """A format that names the first `depth` steps, with a value for the steps in `shown`."""
        module, names = self._module, self._shader.names
        text = names.of(path.variable)
        for place, (container, index) in enumerate(path.steps[:depth]):
            constant = module.known_constant(index)
            if container.opcode == Op.TypeStruct:
                member = names.member(container.operands[0], module.constant(index))
                # Compilers wrap a buffer's array in a struct that the source does not have.
                if member and member[0] not in "_@":
                    text += f".{member}" if text else member
                elif len(container.operands) > 2:
                    text = f"{text or _place(path)}.{member or f'_{constant}'}"
                continue
            text = text or _place(path)
            if place in shown:
                text += "[\0]"
            elif constant is None:
                text += UNKNOWN_INDEX
            elif container.opcode == Op.TypeVector and constant < len(COMPONENTS):
                text += f".{COMPONENTS[constant]}"
            else:
                text += f"[{constant}]"
        return (text or _place(path)).replace("%", "%%").replace("\0", PLACEHOLDER)


@lru_cache(maxsize=1)
def accesses_of(shader: Shader) -> Accesses:
    return Accesses(shader)


def _place(path: Path) -> str:
    return _PLACES.get(path.storage, "buffer")


def part_type(module: Module, container: Instruction, index: int) -> int:
    if container.opcode == Op.TypeStruct:
        return container.operands[1 + module.constant(index)]
    return container.operands[1]


def index_word(code: Code, index: int) -> int:
    """Returns an integer of the module as one word. One that does not fit becomes the largest."""
    module = code.editor.module
    declaration = module.types[module.type_of(index)]
    _, width, is_signed = declaration.operands
    if width < 32 and is_signed:
        return code.uint(Op.SConvert, index)
    low, *high = to_words(code, index, declaration.operands[0])
    if not high:
        return low
    return code.uint(Op.Select, code.is_set(high[0]), code.editor.u32(0xFFFFFFFF), low)


def declared_length(code: Code, container: Instruction) -> int:
    """Returns the word that is the length of an array, a vector or a matrix."""
    if container.opcode == Op.TypeArray:
        return index_word(code, container.operands[2])
    return code.editor.u32(container.operands[2])


def is_surely_inside(module: Module, step: Step) -> bool:
    container, index = step.container, module.known_constant(step.index)
    if container.opcode not in INDEXED_TYPES:
        return True
    if index is None or container.opcode == Op.TypeRuntimeArray:
        return False
    if container.opcode == Op.TypeArray:
        return index < (module.known_constant(container.operands[2]) or 0)
    return index < container.operands[2]
