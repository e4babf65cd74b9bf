"""Where a pointer points within its buffer, as a sum of its indexes and their strides."""

from typing import NamedTuple

from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, CHAINS, UNTYPED_CHAINS, Pointers
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op

_OPAQUE = (Op.TypeImage, Op.TypeSampledImage, Op.TypeSampler, Op.TypeAccelerationStructureKHR)


class Distance(NamedTuple):
    size: int  # in bytes
    times: int = 0  # the id of an index that it is multiplied by, or 0


class Derivation(NamedTuple):
    origin: Instruction  # a variable, or whatever else made the first pointer
    layout: Layout
    # Their sum counts from the origin, or from the start of the descriptor's range.
    distances: tuple[Distance, ...] = ()
    descriptor: int = 0  # the id of its index in an array of descriptors, or 0


def derive_position(module: Module, pointer_or_image: int) -> Derivation:
    origin, *links = Pointers.of(module).derivation(pointer_or_image)
    found = Derivation(origin, Layout(module.pointee(origin.result_type)))
    for link in links:
        if link.opcode in UNTYPED_CHAINS:
            found = found._replace(layout=Layout(link.base_type))
        elif link.opcode == Op.PtrAccessChain:
            stride = Layouts.of(module).array_stride(module.type_of(link.base))
            found = _moved(found, Distance(stride, link.dynamic_index), found.layout)
        elif link.opcode not in CHAINS:
            continue
        for index in link.indexes:
            found = _step(module, found, index)
    return found


def _step(module: Module, found: Derivation, index: int) -> Derivation:
    layouts, container = Layouts.of(module), module.types[found.layout.type_id]
    if container.opcode == Op.TypeStruct:
        offset, layout = layouts.member(container.result, module.constant(index))
        return _moved(found, Distance(offset), layout)
    stride, layout = layouts.element(found.layout)
    if container.opcode in ARRAYS and _is_descriptor(module, layout.type_id):
        return found._replace(descriptor=index, layout=layout)
    return _moved(found, Distance(stride, index), layout)


def _moved(found: Derivation, distance: Distance, layout: Layout) -> Derivation:
    return found._replace(distances=(*found.distances, distance), layout=layout)


def _is_descriptor(module: Module, type_id: int) -> bool:
    own = Decorations.of(module).on(type_id)
    is_opaque = module.types[type_id].opcode in _OPAQUE
    return is_opaque or Decoration.Block in own or Decoration.BufferBlock in own
