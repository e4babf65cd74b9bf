"""The NumPy types of what a shader keeps in its buffers."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gpusonde.spirv.analysis.accesses import Accesses
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.descriptor_access import DescriptorAccess
from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, INDEXED_TYPES
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Op, StorageClass
from gpusonde.spirv.source.names import Names

_BYTE, _WORD, _ADDRESS = np.dtype(np.uint8), np.dtype(np.uint32), np.dtype(np.uint64)
# NumPy's limit for one element.
_MOST_ITEM_BYTES = (1 << 31) - 1
# Nested structs multiply their fields, and NumPy limits an array's dimensions.
_MOST_FIELDS, _MOST_DEPTH = 4096, 16


class ElementType(NamedTuple):
    type: np.dtype
    length: int
    mixed: frozenset[np.dtype] = frozenset()  # what its words or bytes stand in for


class Member(NamedTuple):
    name: str
    offset: int
    elements: ElementType


class _Summary(NamedTuple):
    scalars: frozenset[np.dtype]
    fields: int
    depth: int


class ElementTypes:
    """A buffer with one type of number is a flat array of that. Any other has named fields."""

    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self._module = interface.module
        self._layouts = Layouts.of(self._module)
        self._summaries: dict[int, _Summary] = {}
        self._known: dict[tuple[tuple[int, int], int], ElementType] = {}

    def of_binding(self, place: tuple[int, int], size: int) -> ElementType:
        """Several variables may share a binding. Those that are written decide, if any is."""
        if (place, size) not in self._known:
            self._known[place, size] = self._of_binding(place, size)
        return self._known[place, size]

    def members(self, place: tuple[int, int], size: int) -> tuple[bool, list[Member]]:
        """Whether the block has a name, and its members, if it has several with names."""
        names, variables = Names.of(self._module), self._variables_at(place)
        block = self._block_of(variables[0]) if len(variables) == 1 else None
        count = len(block.member_types) if block and block.opcode == Op.TypeStruct else 0
        if (
            block is None
            or count < 2
            or not all(names.member(block.result, e) for e in range(count))
        ):
            return False, []
        found = []
        for index in range(count):
            offset, layout = self._layouts.member(block.result, index)
            if offset < size and (own := self._of_member(layout, size - offset)).length:
                found.append(Member(names.member(block.result, index), offset, own))
        return bool(names.name(variables[0].result)), found

    def _of_member(self, layout: Layout, room: int) -> ElementType:
        summary = self._summary(layout.type_id)
        if room > _MOST_ITEM_BYTES or summary.fields > _MOST_FIELDS or summary.depth > _MOST_DEPTH:
            return _only(summary.scalars, room)
        whole = self._type_of(layout, room)
        if len(summary.scalars) == 1 or not 0 < whole.itemsize <= room:
            return _only(summary.scalars, min(whole.itemsize, room))
        return ElementType(whole.base, math.prod(whole.shape))

    def _variables_at(self, place: tuple[int, int]) -> list[Instruction]:
        binding = Decorations.of(self._module).binding
        return [each for each in self._interface.used_variables if binding(each.result) == place]

    def _of_binding(self, place: tuple[int, int], size: int) -> ElementType:
        access, variables = DescriptorAccess(self._interface), self._variables_at(place)
        variables = [each for each in variables if access.of(each)[1]] or variables
        blocks = {self._block_of(each) for each in variables}
        scalars = frozenset(e for block in blocks for e in self._summary(block.result).scalars)
        if len(scalars) > 1 and len(blocks) == 1 and size <= _MOST_ITEM_BYTES:
            [block] = blocks
            summary = self._summary(block.result)
            if summary.fields <= _MOST_FIELDS and summary.depth <= _MOST_DEPTH:
                record = self._record(block, size)
                if record.length and 0 < record.type.itemsize <= size:
                    return record
        return _only(scalars, size)

    def through_addresses(self, size: int) -> ElementType:
        return _only(self._addressed_scalars, size)

    @cached_property
    def _addressed_scalars(self) -> frozenset[np.dtype]:
        accesses = Accesses.of(self._module).all
        own = [e for e in accesses if e.path.storage == StorageClass.PhysicalStorageBuffer]
        types = (each.path.pointee for each in [e for e in own if e.mode.writes] or own)
        return frozenset(e for each in types if each for e in self._summary(each).scalars)

    def _block_of(self, variable: Instruction) -> Instruction:
        block = self._interface.type_in(variable)
        while block.opcode in ARRAYS:
            block = self._module.types[block.part_type]
        return block

    def _summary(self, type_id: int) -> _Summary:
        if type_id not in self._summaries:
            self._summaries[type_id] = self._summarise(self._module.types[type_id])
        return self._summaries[type_id]

    def _summarise(self, declared: Instruction) -> _Summary:
        if declared.opcode == Op.TypeStruct:
            parts = [self._summary(each) for each in declared.member_types]
        elif declared.opcode in INDEXED_TYPES:
            parts = [self._summary(declared.part_type)]
        else:
            return _Summary(frozenset([_scalar(declared)]), 1, 0)
        return _Summary(
            frozenset(scalar for each in parts for scalar in each.scalars),
            max(sum(each.fields for each in parts), 1),
            max((each.depth for each in parts), default=0) + 1,
        )

    def _record(self, block: Instruction, size: int) -> ElementType:
        """A block that is only an array of structs is that array. Any other is one element."""
        offset, layout = self._layouts.member(block.result, 0)
        is_list = self._module.types[layout.type_id].opcode in ARRAYS and not offset
        is_list = is_list and len(block.member_types) == 1
        whole = self._type_of(Layout(block.result), size)
        if is_list:
            return ElementType(whole[0].base, math.prod(whole[0].shape))
        return ElementType(whole, 1)

    def _type_of(self, layout: Layout, room: int) -> np.dtype:
        """An array has as many elements as fit into `room` bytes. A matrix lies as in memory."""
        declared = self._module.types[layout.type_id]
        if declared.opcode == Op.TypeStruct:
            return self._struct(declared, room)
        if declared.opcode not in INDEXED_TYPES:
            return _scalar(declared)
        if declared.opcode == Op.TypeMatrix and layout.is_row_major:
            column = self._module.types[declared.part_type]
            row = np.dtype((_scalar(self._module.types[column.part_type]), (declared.part_count,)))
            return np.dtype((_padded(row, layout.matrix_stride), (column.part_count,)))
        stride, part = self._layouts.element(layout)
        element = _padded(self._type_of(part, stride), stride)
        if not element.itemsize:
            return element
        count = max(room, 0) // element.itemsize
        if declared.opcode == Op.TypeArray:
            count = min(self._interface.length(declared), -(-max(room, 0) // element.itemsize))
        elif declared.opcode != Op.TypeRuntimeArray:
            count = declared.part_count
        return np.dtype((element, (count,)))

    def _struct(self, declared: Instruction, room: int) -> np.dtype:
        fields: dict[str, tuple[np.dtype, int]] = {}
        for index in range(len(declared.member_types)):
            offset, layout = self._layouts.member(declared.result, index)
            name = Names.of(self._module).member(declared.result, index)
            name = name if name and name not in fields else f"member_{index}"
            fields[name] = self._type_of(layout, room - offset), offset
        return _with_fields(fields, 0)


def _scalar(declared: Instruction) -> np.dtype:
    if declared.opcode == Op.TypeInt:
        return np.dtype(f"{'i' if declared.is_signed else 'u'}{max(declared.width // 8, 1)}")
    if declared.opcode == Op.TypeFloat:
        # A third operand names an encoding, such as bfloat16, that NumPy lacks.
        return np.dtype(f"{'u' if declared.operands[2:] else 'f'}{max(declared.width // 8, 1)}")
    return _ADDRESS


def _only(scalars: frozenset[np.dtype], size: int) -> ElementType:
    """The one type, or else words, or else bytes."""
    own = list(scalars)
    if len(own) == 1 and own[0].itemsize <= size:
        return ElementType(own[0], size // own[0].itemsize)
    plain = _BYTE if size % _WORD.itemsize else _WORD
    return ElementType(plain, size // plain.itemsize, scalars)


def _with_fields(fields: dict[str, tuple[np.dtype, int]], least_size: int) -> np.dtype:
    types, offsets = [own for own, _ in fields.values()], [at for _, at in fields.values()]
    size = max([least_size, *(own.itemsize + at for own, at in fields.values())])
    return np.dtype({"names": list(fields), "formats": types, "offsets": offsets, "itemsize": size})


def _padded(element: np.dtype, stride: int) -> np.dtype:
    if element.itemsize >= stride:
        return element
    fields = {name: own[:2] for name, own in (element.fields or {"value": (element, 0)}).items()}
    return _with_fields(fields, stride)


def leaves(array: np.ndarray, path: str = "") -> Iterator[tuple[str, np.ndarray]]:
    """Each field of plain numbers, as a view, with its path such as `.mass`."""
    if array.dtype.names is None:
        yield path, array
    for name in array.dtype.names or ():
        yield from leaves(array[name], f"{path}.{name}")
