"""The NumPy types of what a shader keeps in its buffers."""

from collections.abc import Iterable, Iterator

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


class ElementTypes:
    """A buffer with one type of number is a flat array of that. Any other has named fields."""

    def __init__(self, interface: Interface) -> None:
        self._interface = interface
        self._module = interface.module
        self._layouts = Layouts.of(self._module)

    def of_binding(self, place: tuple[int, int], size: int) -> np.dtype:
        """Several variables may share a binding. Those that are written decide, if any is."""
        module, access = self._module, DescriptorAccess(self._interface)
        binding = Decorations.of(module).binding
        variables = [e for e in self._interface.used_variables if binding(e.result) == place]
        variables = [each for each in variables if access.of(each)[1]] or variables
        blocks = [self._block_of(each) for each in variables]
        scalars = {scalar for block in blocks for scalar in self._scalars(block.result)}
        if len(scalars) > 1 and len(blocks) == 1 and size <= _MOST_ITEM_BYTES:
            record = self._record(blocks[0], size)
            if 0 < record.itemsize <= size:
                return record
        return _only(scalars, size)

    def through_addresses(self, size: int) -> np.dtype:
        accesses = Accesses.of(self._module).all
        own = [e for e in accesses if e.path.storage == StorageClass.PhysicalStorageBuffer]
        types = (each.path.pointee for each in [e for e in own if e.mode.writes] or own)
        return _only({scalar for each in types if each for scalar in self._scalars(each)}, size)

    def _block_of(self, variable: Instruction) -> Instruction:
        block = self._interface.type_in(variable)
        while block.opcode in ARRAYS:
            block = self._module.types[block.part_type]
        return block

    def _scalars(self, type_id: int) -> Iterator[np.dtype]:
        declared = self._module.types[type_id]
        if declared.opcode == Op.TypeStruct:
            for member in declared.member_types:
                yield from self._scalars(member)
        elif declared.opcode in INDEXED_TYPES:
            yield from self._scalars(declared.part_type)
        else:
            yield _scalar(declared)

    def _record(self, block: Instruction, size: int) -> np.dtype:
        """A block that is only an array of structs has the type of one of those."""
        offset, layout = self._layouts.member(block.result, 0)
        is_list = self._module.types[layout.type_id].opcode == Op.TypeRuntimeArray and not offset
        whole = self._type_of(Layout(block.result), size)
        return whole[0].base if is_list else whole

    def _type_of(self, layout: Layout, room: int) -> np.dtype:
        """An array has as many of its elements as fit into `room` bytes."""
        declared = self._module.types[layout.type_id]
        if declared.opcode == Op.TypeStruct:
            return self._struct(declared, room)
        if declared.opcode not in INDEXED_TYPES:
            return _scalar(declared)
        stride, part = self._layouts.element(layout)
        element = _padded(self._type_of(part, stride), stride)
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


def _only(scalars: Iterable[np.dtype], size: int) -> np.dtype:
    """The one type, or else words, or else bytes."""
    own = list(scalars)
    if len(own) == 1 and own[0].itemsize <= size:
        return own[0]
    return _BYTE if size % _WORD.itemsize else _WORD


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
