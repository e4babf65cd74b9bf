"""Finds the reads of buffers that can be compared with the pattern, and groups them for reports."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import islice

from gpusonde.events.site_kinds import UNINIT
from gpusonde.passes.checks.uninit.neighbours import has_neighbours
from gpusonde.passes.device.addresses import has_known_address
from gpusonde.passes.device.small_types import is_only_stored, scalar_of
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.accesses import BUFFERS, MATRIX_ACCESSES, Access, Mode
from gpusonde.spirv.analysis.decoding import BlockPointers
from gpusonde.spirv.analysis.pointers import UNTYPED_CHAINS
from gpusonde.spirv.analysis.uses import Uses
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op, StorageClass

# A value's words are judged as the bits of one word.
_MOST_WORDS = 30
# Each group costs a site at every use that it may reach.
_MOST_LINES = 6
# These take a pointer, and read nothing through it.
_PASSING_POINTERS = (
    *(Op.FunctionCall, Op.ReturnValue, Op.Phi, Op.Select, Op.PtrAccessChain, Op.Bitcast),
    *(Op.ConvertPtrToU, Op.CompositeConstruct, Op.CompositeInsert, *UNTYPED_CHAINS),
)


class BufferReads:
    def __init__(self, shader: Shader, may_alias: bool) -> None:
        """`may_alias` is whether a binding may get a second variable."""
        self._shader = shader
        self._module = shader.module
        self.may_alias = may_alias
        reads = list(filter(_is_read, shader.accesses.all))
        # By their results.
        self.judged = {e.instruction.result: e for e in reads if self._can_judge(e)}
        self.has_unjudged = len(self.judged) < len(reads) or any(
            path.storage in BUFFERS and each.opcode not in _PASSING_POINTERS
            for each, path in shader.accesses.escapes
        )
        # The reads of a group share a name and a bit of the marks.
        self.groups = self._grouped(by_line=True)
        if len(self.groups) > _MOST_LINES:
            self.groups = self._grouped(by_line=False)
        self.group_of = {
            each.instruction.result: number
            for number, group in enumerate(self.groups)
            for each in group
        }
        self.names = list(map(self._name, self.groups))

    def _name(self, reads: list[Access]) -> str:
        """Such as: unwritten `cache` (read at a.comp:9)."""
        first, *others = dict.fromkeys(map(self._location, reads))
        places = f"{first} or a later read" if others else first
        return f"unwritten {self._memory(reads)} (read at {places})"

    def _memory(self, reads: list[Access]) -> str:
        if reads[0].path.storage == StorageClass.PhysicalStorageBuffer:
            return "memory at a device address"
        places = (self._shader.place_format(each.path).replace("%%", "%") for each in reads)
        return " or ".join(f"`{e}`" for e in dict.fromkeys(e.partition("[")[0] for e in places))

    def _location(self, read: Access) -> str:
        return self._shader.site(UNINIT, read.instruction, "", ()).location

    def _grouped(self, by_line: bool) -> list[list[Access]]:
        groups: defaultdict[Hashable, list[Access]] = defaultdict(list)
        for read in self.judged.values():
            is_address = read.path.storage == StorageClass.PhysicalStorageBuffer
            variable = 0 if is_address else read.path.variable
            groups[variable, self._location(read) if by_line else ""].append(read)
        return list(groups.values())

    def _can_judge(self, read: Access) -> bool:
        module, (instruction, _, path) = self._module, read
        if instruction.opcode in (*MATRIX_ACCESSES, Op.CopyMemory):
            return False
        if BlockPointers.of(module).may_lead_to(path):
            return False
        type_id = instruction.result_type
        widths = list(islice(scalar_widths(module, type_id), _MOST_WORDS + 1))
        if not widths or 0 in widths or sum(widths) > _MOST_WORDS * 32:
            return False
        if min(widths) >= 32:
            return True
        if not has_neighbours(module, read, self.may_alias):
            return False
        if scalar_of(module, type_id).opcode != Op.TypeFloat:
            return True
        # Such a half can be set to zero only as a float, and a copy must not round on that way.
        users = Uses.of(module).users(instruction.result)
        is_copied = is_only_stored(module, type_id) and any(e.opcode == Op.Store for e in users)
        return widths[0] == 16 and not is_copied


def part_types(module: Module, type_id: int) -> list[int]:
    """Returns the types of a composite's parts, or none if there are too many."""
    kind = module.types[type_id]
    if kind.opcode == Op.TypeStruct:
        return kind.member_types
    if kind.opcode in (Op.TypeVector, Op.TypeMatrix):
        return [kind.part_type] * kind.part_count
    count = module.known_constant(kind.length) if kind.opcode == Op.TypeArray else None
    return [kind.part_type] * count if count and count <= _MOST_WORDS else []


def scalar_widths(module: Module, type_id: int) -> Iterator[int]:
    """Yields the bits of each scalar, and 0 for a part whose bits a shader cannot see."""
    kind = module.types[type_id]
    if kind.opcode in (Op.TypeInt, Op.TypeFloat):
        yield kind.width
    elif kind.opcode == Op.TypePointer:
        is_address = kind.storage_class == StorageClass.PhysicalStorageBuffer
        yield 64 if is_address and has_known_address(module, module.pointee(type_id)) else 0
    elif parts := part_types(module, type_id):
        for part in parts:
            yield from scalar_widths(module, part)
    else:
        yield 0


def _is_read(access: Access) -> bool:
    is_store = access.mode is Mode.WRITE or access.instruction.opcode == Op.AtomicStore
    return access.path.storage in BUFFERS and not is_store
