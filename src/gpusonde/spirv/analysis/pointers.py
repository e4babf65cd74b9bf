"""Where a pointer or an image comes from, and what it points to."""

from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.base import Analysis
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Op

CHAINS = (Op.AccessChain, Op.InBoundsAccessChain)
UNTYPED_CHAINS = (Op.UntypedAccessChainKHR, Op.UntypedInBoundsAccessChainKHR)
ARRAYS = (Op.TypeArray, Op.TypeRuntimeArray)
INDEXED_TYPES = (*ARRAYS, Op.TypeVector, Op.TypeMatrix)
_TYPED_LINKS = (*CHAINS, Op.CopyObject)
# The result of each lies in the same variable as its first input.
_LINKS = (*_TYPED_LINKS, Op.PtrAccessChain, Op.SampledImage, Op.Image, Op.ImageTexelPointer)
_HANDLES = (Op.TypeImage, Op.TypeSampledImage, Op.TypeTensorARM)


class Step(NamedTuple):
    container: Instruction  # the type that is indexed
    index: int  # type: ignore[assignment]

    def is_surely_inside(self, module: Module) -> bool:
        container, index = self.container, module.known_constant(self.index)
        if container.opcode not in INDEXED_TYPES:
            return True
        if index is None or container.opcode == Op.TypeRuntimeArray:
            return False
        if container.opcode == Op.TypeArray:
            return index < (module.known_constant(container.length) or 0)
        return index < container.part_count


class Path(NamedTuple):
    """Where a pointer points, as far back as plain access chains and copies tell."""

    pointer: int
    root: Instruction  # a variable or a parameter, or whatever else made the first pointer
    storage: int
    steps: tuple[Step, ...]
    pointee: int  # 0 for an untyped pointer

    @property
    def variable(self) -> int:
        return self.root.result


def part_type(module: Module, container: Instruction, index: int) -> int:
    """Returns the type of the part of a composite type that the value `index` chooses."""
    if container.opcode == Op.TypeStruct:
        return container.member_types[module.constant(index)]
    return container.part_type


class Pointers(Analysis):
    def __init__(self, module: Module) -> None:
        super().__init__(module)
        self._paths: dict[int, Path] = {}

    def derivation(self, value: int) -> list[Instruction]:
        """Returns the definition of the value's origin, and then each that leads from it to this.

        It goes through access chains of every kind, copies, and the loads and parts of images.
        """
        values = self.module.values
        links = [values[value]]
        while source := values.get(self._source_of(links[-1])):
            if source.index >= links[-1].index:
                raise links[-1].error("uses a pointer before it is defined")
            links.append(source)
        return links[::-1]

    def _source_of(self, link: Instruction) -> int:
        if link.opcode in UNTYPED_CHAINS:
            return link.base
        if link.opcode == Op.Load and self.module.types[link.result_type].opcode in _HANDLES:
            return link.pointer
        return link.inputs[0] if link.opcode in _LINKS else 0

    def origin(self, value: int) -> int:
        """Returns the variable that a pointer or an image lies in, or what else began it."""
        return self.derivation(value)[0].result if value in self.module.values else value

    def binding(self, value: int) -> tuple[int, int] | None:
        """Returns the set and the binding of a pointer or an image, if it has a descriptor."""
        return Decorations.of(self.module).binding(self.origin(value))

    def path(self, pointer: int) -> Path:
        if pointer not in self._paths:
            self._paths[pointer] = self._find_path(pointer)
        return self._paths[pointer]

    def _find_path(self, pointer: int) -> Path:
        module, links = self.module, self.derivation(pointer)
        indexes: list[int] = []
        while len(links) > 1 and links[-1].opcode in _TYPED_LINKS:
            indexes[:0] = links.pop().inputs[1:]
        root = links[-1]
        steps, type_id = [], module.pointee(root.result_type)
        for index in indexes:
            steps.append(Step(module.types[type_id], index))
            type_id = part_type(module, *steps[-1])
        storage = module.types[root.result_type].storage_class
        return Path(pointer, root, storage, tuple(steps), type_id)

    def storage(self, value: int) -> int | None:
        """Returns a pointer's storage class, or None if the value is no pointer."""
        return self.storages.get(value)

    @cached_property
    def storages(self) -> dict[int, int]:
        """The storage class of each value that is a pointer."""
        types = self.module.all(Op.TypePointer, Op.TypeUntypedPointerKHR)
        by_type = {each.result: each.storage_class for each in types}
        values = self.module.values.items()
        return {at: by_type[own] for at, each in values if (own := each.result_type) in by_type}
