"""The alignment that an access through a device address claims, and how much of it is the source's.

Vulkan requires the address to be a multiple of the instruction's `Aligned` operand. Compilers write
some operands that a correct source program does not promise:

- glslang copies a struct or an array part by part below SPIR-V 1.4, or if it holds a bool. Each
  part then claims the alignment of its own offset, whatever `buffer_reference_align` says.
- DXC claims the alignment of the accessed type, whatever that of the `vk::BufferPointer` is.
- A member or an element may claim more than its offset or its stride allows.
"""

from collections.abc import Sequence
from math import gcd

from gpusonde.spirv.analysis.accesses import Access, Mode
from gpusonde.spirv.analysis.generators import is_from_dxc, is_from_glslang
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import INDEXED_TYPES, Path
from gpusonde.spirv.analysis.tensors import MEMORY_OPERANDS_WITH_WORD
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import MemoryAccess, Op

# How many inputs come before the memory operands.
_LEADING_INPUTS: dict[int, int] = {Op.Load: 1, Op.Store: 2, Op.CopyMemory: 2}


def claimed_alignment(access: Access) -> int:
    """Returns the `Aligned` operand of a load, a store or a copy, or 0 if there is none."""
    instruction = access.instruction
    if instruction.opcode not in _LEADING_INPUTS:
        return 0
    operands = instruction.inputs if instruction.opcode == Op.Load else instruction.operands
    operands = operands[_LEADING_INPUTS[instruction.opcode] :]
    if operands and instruction.opcode == Op.CopyMemory and access.mode == Mode.READ:
        # A copy's source has the second set of operands, or shares the target's.
        first_length = 1 + (operands[0] & MEMORY_OPERANDS_WITH_WORD).bit_count()
        operands = operands[first_length:] or operands
    return operands[1] if operands and operands[0] & MemoryAccess.Aligned else 0


def with_claim(opcode: int, inputs: Sequence[int], alignment: int) -> list[int]:
    """Returns the inputs of a load or a store that has an `Aligned` operand, with another."""
    at = _LEADING_INPUTS[opcode] + 1
    return [*inputs[:at], alignment, *inputs[at + 1 :]]


def required_alignment(module: Module, access: Access) -> int:
    """Returns a power of two that divides the address in every correct source program."""
    path, claim = access.path, claimed_alignment(access)
    if access.mode in (Mode.ATOMIC, Mode.ATOMIC_READ):
        return Layouts.of(module).size(path.pointee)
    if not claim or is_from_dxc(module) or _may_copy_a_part(module, access, claim):
        claim = gcd(claim, scalar_alignment(module, path.pointee))
    return lowest_bit(gcd(claim, *distances(module, path)))


def lowest_bit(number: int) -> int:
    return number & -number


def distances(module: Module, path: Path) -> list[int]:
    """Returns the bytes that each step moves the pointer, or its stride if its index may vary."""
    layouts, layout = Layouts.of(module), Layout(module.pointee(path.root.result_type))
    found = []
    for container, index in path.steps:
        if container.opcode == Op.TypeStruct:
            distance, layout = layouts.member(container.result, module.constant(index))
        else:
            stride, layout = layouts.element(layout)
            known = module.known_constant(index)
            distance = stride if known is None else stride * known
        found.append(distance)
    return found


def scalar_alignment(module: Module, type_id: int) -> int:
    """Returns the size of the type's largest scalar, which Vulkan requires of every access."""
    kind = module.types[type_id]
    if kind.opcode == Op.TypeStruct:
        return max((scalar_alignment(module, each) for each in kind.member_types), default=1)
    if kind.opcode in INDEXED_TYPES:
        return scalar_alignment(module, kind.part_type)
    return Layouts.of(module).size(type_id)


def _may_copy_a_part(module: Module, access: Access, claim: int) -> bool:
    """Whether it looks like one of the stores by which glslang copies a struct or an array."""
    steps, layouts = access.path.steps, Layouts.of(module)
    if not is_from_glslang(module) or access.instruction.opcode != Op.Store or len(steps) < 2:
        return False
    container, index = steps[-1]
    if container.opcode == Op.TypeStruct:
        offset, member = layouts.member(container.result, module.constant(index))
        return claim == lowest_bit(offset | member.matrix_stride)
    if container.opcode == Op.TypeArray and module.known_constant(index) is not None:
        return claim == lowest_bit(layouts.array_stride(container.result))
    return False
