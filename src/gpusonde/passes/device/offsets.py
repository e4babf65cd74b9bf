"""Adds code that computes where a pointer points within its buffer, in bytes."""

from typing import NamedTuple

from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.layouts import Layout, Layouts
from gpusonde.spirv.analysis.pointers import ARRAYS, CHAINS, UNTYPED_CHAINS, Pointers
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Op
from gpusonde.spirv.ir.values import UInt


class Position(NamedTuple):
    origin: Instruction  # a variable, or whatever else made the first pointer
    offset: UInt  # from the origin, or from the start of the descriptor's buffer
    layout: Layout
    descriptor: UInt | None = None  # its index in an array of descriptors


def position_of(code: Builder, pointer_or_image: int) -> Position:
    module = code.module
    origin, *links = Pointers.of(module).derivation(pointer_or_image)
    position = Position(origin, code.word(0), Layout(module.pointee(origin.result_type)))
    for link in links:
        if link.opcode in UNTYPED_CHAINS:
            position = position._replace(layout=Layout(link.base_type))
        elif link.opcode == Op.PtrAccessChain:
            stride = Layouts.of(module).array_stride(module.type_of(link.base))
            distance = index_word(code.value(link.dynamic_index)) * stride
            position = position._replace(offset=position.offset + distance)
        elif link.opcode not in CHAINS:
            continue
        for index in link.indexes:
            position = _step(code, position, index)
    return position


def _step(code: Builder, position: Position, index: int) -> Position:
    module, layouts = code.module, Layouts.of(code.module)
    container = module.types[position.layout.type_id]
    if container.opcode == Op.TypeStruct:
        offset, layout = layouts.member(container.result, module.constant(index))
        return position._replace(offset=position.offset + offset, layout=layout)
    stride, layout = layouts.element(position.layout)
    word = index_word(code.value(index))
    if container.opcode in ARRAYS and _is_descriptor(module, layout.type_id):
        return position._replace(descriptor=word, layout=layout)
    return position._replace(offset=position.offset + word * stride, layout=layout)


def _is_descriptor(module: Module, type_id: int) -> bool:
    own = Decorations.of(module).on(type_id)
    is_image = module.types[type_id].opcode in (Op.TypeImage, Op.TypeSampledImage)
    return is_image or Decoration.Block in own or Decoration.BufferBlock in own
