"""Adds code that computes where a pointer points within its buffer, in bytes."""

from typing import NamedTuple

from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.layouts import Layout
from gpusonde.spirv.analysis.positions import derive_position
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.values import UInt


class Position(NamedTuple):
    origin: Instruction  # a variable, or whatever else made the first pointer
    offset: UInt  # from the origin, or from the start of the descriptor's buffer
    layout: Layout
    descriptor: UInt | None = None  # its index in an array of descriptors


def position_of(code: Builder, pointer_or_image: int) -> Position:
    found = derive_position(code.module, pointer_or_image)
    offset = code.word(0)
    descriptor = index_word(code.value(found.descriptor)) if found.descriptor else None
    for size, index in found.distances:
        offset += index_word(code.value(index)) * size if index else size
    return Position(found.origin, offset, found.layout, descriptor)
