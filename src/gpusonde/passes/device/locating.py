"""Gives a site that accesses a buffer or an image its `Locator`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from gpusonde.events.locators import Locator, Sum, Term
from gpusonde.events.sites import Site
from gpusonde.passes.device.addresses import address_of, has_known_address
from gpusonde.passes.device.words import to_words, value_type
from gpusonde.printf.types import Scalar
from gpusonde.spirv.analysis.accesses import MATRIX_ACCESSES
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.extents import part_of, scalars_of
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.analysis.positions import Distance, derive_position
from gpusonde.spirv.analysis.tensors import TENSOR_ACCESSES
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import StorageClass
from gpusonde.spirv.ir.values import UInt

_BUFFERS = (StorageClass.Uniform, StorageClass.StorageBuffer)


class Locating:
    """For one site. Afterwards its report must have the words of `extra` after its own."""

    def __init__(self, code: Builder, shown: Mapping[int, int], words: int) -> None:
        """The report has so many `words`. `shown` gives the first of a value's, by its id."""
        self.extra: list[UInt] = []
        self._code = code
        self._module = code.module
        self._pointers = Pointers.of(code.module)
        self._shown = dict(shown)
        self._own_words = words

    def locator(
        self, through: int, has_byte: bool, components: Sequence[int] = (), address: int = -1
    ) -> Locator | None:
        """`through` is a pointer or an image. `address` is the word where the report has that.

        Without `has_byte` it names only the descriptor. None for memory that is no resource.
        """
        storage, binding = self._pointers.storage(through), self._pointers.binding(through)
        element = byte = None
        if storage == StorageClass.PhysicalStorageBuffer:
            if not (byte := self._address(through, address)):
                return None
        elif binding:
            found = derive_position(self._module, through)
            if found.descriptor:
                element = self._sum([Distance(1, found.descriptor)])
            if has_byte and storage in _BUFFERS:
                byte = self._sum(found.distances)
        else:
            return None
        return Locator(binding, element, byte, tuple(components) if byte else (), len(self.extra))

    def _address(self, pointer: int, word: int) -> Sum | None:
        path = self._pointers.path(pointer)
        # A decode function's pointer is the driver's own affair.
        is_in_block = BlockPointers.of(self._module).may_lead_to(path)
        if is_in_block or not (path.pointee and has_known_address(self._module, path.pointee)):
            return None
        if word < 0:
            word = self._add(self._code.components(address_of(self._code.value(pointer)), 2))
        return Sum(0, (Term(word, Scalar.POINTER),))

    def _sum(self, distances: Sequence[Distance]) -> Sum:
        constant, terms = 0, []
        for size, index in distances:
            if not index:
                constant += size
                continue
            kind = value_type(self._module, self._module.type_of(index))
            assert kind
            if (known := self._module.known_constant(index)) is not None:
                is_negative = kind.scalar.is_signed and known >> kind.scalar.bits - 1
                constant += size * (known % -(1 << kind.scalar.bits) if is_negative else known)
                continue
            if index not in self._shown:
                self._shown[index] = self._add(to_words(self._code.value(index)))
            terms.append(Term(self._shown[index], kind.scalar, size))
        return Sum(constant, tuple(terms))

    def _add(self, words: Sequence[UInt]) -> int:
        """Returns the place of the first in the report."""
        self.extra += words
        return self._own_words + len(self.extra) - len(words)


def with_locator(
    code: Builder, site: Site, words: Sequence[UInt], access: Instruction | None, through: int
) -> tuple[Site, list[UInt]]:
    """Returns a report's site and words, with what locates the access through this pointer.

    Without an `access`, the report is about the descriptor, and no byte is told.
    """
    starts = accumulate((each.words for each in site.arguments), initial=0)
    kinds = dict(zip(starts, site.arguments, strict=False))
    shown = {words[start].id: start for start, kind in kinds.items() if kind.words == 1}
    address = next((start for start, kind in kinds.items() if kind.scalar is Scalar.POINTER), -1)
    locating = Locating(code, shown, len(words))
    # These take many elements, and the pointer's need not be the one at fault.
    has_byte = access is not None and access.opcode not in (*MATRIX_ACCESSES, *TENSOR_ACCESSES)
    locator = locating.locator(through, has_byte, address=address)
    return replace(site, locator=locator), [*words, *locating.extra]


def component_offsets(module: Module, pointer: int, part: Sequence[int]) -> list[int]:
    """Where each scalar of what it points to lies, or of a part of that, in a message's order."""
    layouts, start = Layouts.of(module), 0
    layout = derive_position(module, pointer).layout
    for index in part:
        offset, layout = part_of(layouts, layout, index)
        start += offset
    return [offset for offset, _ in scalars_of(layouts, layout, start)]
