"""What cutting needs to know of a kernel's code."""

import math
from typing import NamedTuple

from gpusonde.cases.contents import compute_interface
from gpusonde.runtimes.kernel_book import ComputeStage
from gpusonde.runtimes.vulkan.bindings.uses import Uses, uses_of
from gpusonde.spirv.analysis.accesses import BUFFERS, Accesses, Mode
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.analysis.slices import Slices
from gpusonde.spirv.ir.module import Module, malformed_as_error
from gpusonde.spirv.ir.spec import Op, StorageClass

_BY_ADDRESS = (StorageClass.PhysicalStorageBuffer,)


class ShaderFacts(NamedTuple):
    uses: Uses
    push_bytes: int
    unsized: set[tuple[int, int]]  # the sets and bindings of its arrays that have no size
    follows_addresses: bool
    writes_by_address: bool
    loads_addresses: bool  # from buffers, so that it may reach any buffer that has one


def shader_facts(stage: ComputeStage) -> ShaderFacts:
    with malformed_as_error():
        module = Module(stage.code)
        interface = compute_interface(module, stage.entry, stage.constants)
        uses, accesses = uses_of(module, interface.entry), Accesses.of(module)
        follows = uses.has_addresses and accesses.may_touch(_BY_ADDRESS, *Mode)
        return ShaderFacts(
            uses,
            -(-max(uses.push_size, interface.push_constants().stop) // 4) * 4,
            {at for at, own in interface.descriptors().items() if math.isinf(own[0].elements)},
            follows,
            follows and accesses.may_touch(_BY_ADDRESS, Mode.WRITE, Mode.ATOMIC),
            follows and _loads_addresses(module),
        )


def _loads_addresses(module: Module) -> bool:
    storage = Pointers.of(module).storage
    loads = {e for e in module.all(Op.Load) if storage(e.pointer) in BUFFERS}
    if any(_has_address(module, each.result_type) for each in loads):
        return True
    # A float is no part of an address, though it may choose an index that is added to one.
    numbers = {each for each in loads if not _is_float(module, each.result_type)}
    casts = (
        e for e in module.all(Op.ConvertUToPtr, Op.Bitcast) if storage(e.result) in _BY_ADDRESS
    )
    return any(not numbers.isdisjoint(Slices.of(module).sources(each)) for each in casts)


def _has_address(module: Module, type_id: int) -> bool:
    declared = module.types[type_id]
    if declared.opcode == Op.TypeStruct:
        return any(_has_address(module, each) for each in declared.member_types)
    if declared.opcode == Op.TypeArray:
        return _has_address(module, declared.part_type)
    return declared.opcode in (Op.TypePointer, Op.TypeUntypedPointerKHR)


def _is_float(module: Module, type_id: int) -> bool:
    declared = module.types[type_id]
    if declared.opcode in (Op.TypeVector, Op.TypeMatrix):
        return _is_float(module, declared.part_type)
    return declared.opcode == Op.TypeFloat
