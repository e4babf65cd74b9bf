"""Adds code that finds where in a tensor an element of a cooperative matrix lies.

It follows "Tensor Layout and View" in SPV_NV_cooperative_matrix2:

    row, column -> index in the view -> coordinates in the slice -> in the tensor -> index in memory
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from gpusonde.passes.device import saturating
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.saturating import LARGEST, at_least_one
from gpusonde.passes.device.tensor_states import (
    TensorLayout,
    TensorStates,
    TensorValues,
    TensorView,
    packed_strides,
    rank_of,
)
from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.tensors import TensorAccess
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt, Value

UNKNOWN_LAYOUT = "gpusonde cannot follow their tensor layout or view"


class Clamp(IntEnum):
    UNDEFINED = 0
    CONSTANT = 1
    TO_EDGE = 2
    REPEAT = 3
    MIRROR = 4


class TensorElement(NamedTuple):
    is_accessed: Bool  # it is not clipped, discarded or replaced by the clamp value
    index: UInt  # type: ignore[assignment]
    coordinates: list[UInt]  # in the tensor, before any clamping


def can_address(module: Module, access: TensorAccess) -> bool:
    if not TensorValues.of(module).knows(access):
        return False
    if not access.view:
        return True
    view = module.declaration_of(access.view)
    _, has_dimensions, *order = view.inputs
    if any(module.known_constant(each) is None for each in order):
        return False
    if module.values[has_dimensions].opcode == Op.ConstantFalse:
        return len(order) == rank_of(module, module.declaration_of(access.layout))
    return module.values[has_dimensions].opcode == Op.ConstantTrue


def copies_of(emitter: Emitter, access: TensorAccess) -> list[Value]:
    """Returns the copy of its layout, and of any view: the arguments for `Addressing`."""
    states = emitter.helper(TensorStates)
    return [states.copy_of(each) for each in (access.layout, access.view) if each]


class Addressing:
    """Make it inside a function, to which it adds the parameters that `copies_of` fills."""

    def __init__(self, emitter: Emitter, function: Function, access: TensorAccess) -> None:
        code = self._code = emitter.code
        module = code.module
        copies = [function.parameter(Value, each.type) for each in copies_of(emitter, access)]
        kind, matrix = module.declaration_of(access.layout), module.declaration_of(access.object)
        self.rows, self.columns = (index_word(code.value(e)) for e in (matrix.rows, matrix.columns))
        self.layout = TensorLayout.of(copies[0], rank_of(module, kind))
        # The mode may be a specialisation constant.
        self._clamp = index_word(code.value(kind.inputs[1]))
        self.is_unclamped = self._clamp == Clamp.UNDEFINED
        self._discards = ~self.is_unclamped if access.is_store else self._clamp == Clamp.CONSTANT
        self._view: TensorView | None = None
        if access.view:
            _, has_dimensions, *order = module.declaration_of(access.view).inputs
            self._order = [module.constant(each) for each in order]
            self._view = TensorView.of(copies[1], len(order))
            if module.values[has_dimensions].opcode == Op.ConstantFalse:
                spans = self.layout.spans
                self._view = self._view._replace(dimensions=spans, strides=packed_strides(spans))

    def element(self, row: UInt, column: UInt) -> TensorElement:
        layout = self.layout
        is_accessed, index = self._through_view(row, column)
        in_slice = _digits(index, layout.spans, range(len(layout.spans)))
        coordinates = [own + start for own, start in zip(in_slice, layout.offsets, strict=True)]
        clamped = []
        for coordinate, size in zip(coordinates, layout.dimensions, strict=True):
            # A negative coordinate is a large word.
            is_inside = coordinate < size
            is_accessed &= is_inside | ~self._discards
            clamped.append(is_inside.select(coordinate, self._clamped(coordinate, size)))
        return TensorElement(is_accessed, self._index_of(clamped), coordinates)

    def slice_is_inside(self) -> list[Bool]:
        """Returns, for each dimension, whether the whole slice lies within the tensor."""
        pairs = zip(self._slice_ends(), self.layout.dimensions, strict=True)
        return [end < size for end, size in pairs]

    def greatest_index(self) -> UInt:
        """No element's index is greater. Where the matrix fills its slice, one has just this."""
        corner = [
            self.is_unclamped.select(end, saturating.least(end, size - 1))
            for end, size in zip(self._slice_ends(), self.layout.dimensions, strict=True)
        ]
        return self._index_of(corner)

    def _slice_ends(self) -> list[UInt]:
        """Returns the last coordinates. One that begins below zero counts as the largest."""
        pairs = zip(self.layout.offsets, self.layout.spans, strict=True)
        return [
            (start.signed() < 0).select(LARGEST, saturating.add(start, at_least_one(span) - 1))
            for start, span in pairs
        ]

    def _index_of(self, coordinates: Sequence[UInt]) -> UInt:
        pairs = zip(coordinates, self.layout.blocks, strict=True)
        return block_index(
            [own // at_least_one(block) for own, block in pairs], self.layout.strides
        )

    def _through_view(self, row: UInt, column: UInt) -> tuple[Bool, UInt]:
        """Returns whether the element is within the clip, and its index in the slice."""
        code, view = self._code, self._view
        if view is None:
            return code.boolean(True), row * self.columns + column
        top, height, left, width = view.clip
        is_kept = (row >= top) & (row - top < height) & (column >= left) & (column - left < width)
        in_clip = (row - top) * saturating.least(self.columns, width) + (column - left)
        coordinates, index = _digits(in_clip, view.dimensions, self._order), code.word(0)
        for coordinate, stride in zip(coordinates, view.strides, strict=True):
            index += coordinate * stride
        return is_kept, index

    def _clamped(self, coordinate: UInt, size: UInt) -> UInt:
        """Returns what a load takes for a coordinate that is outside the tensor."""
        period = at_least_one(2 * size - 2)
        folded = _remainder(coordinate, period)
        by_mode = {
            Clamp.TO_EDGE: (coordinate.signed() < 0).select(0, size - 1),
            Clamp.REPEAT: _remainder(coordinate, at_least_one(size)),
            Clamp.MIRROR: (folded >= size).select(period - folded, folded),
        }
        for mode, own in by_mode.items():
            coordinate = (self._clamp == mode).select(own, coordinate)
        return coordinate


def block_index(coordinates: Sequence[UInt], strides: Sequence[UInt]) -> UInt:
    index = coordinates[0].code.word(0)
    for coordinate, stride in zip(coordinates, strides, strict=True):
        index = saturating.add(index, saturating.multiply(coordinate, stride))
    return index


def _digits(index: UInt, lengths: Sequence[UInt], order: Sequence[int]) -> list[UInt]:
    """Returns a coordinate for each dimension. The last in `order` varies fastest."""
    digits = {}
    for axis in reversed(order):
        length = at_least_one(lengths[axis])
        digits[axis] = index % length
        index //= length
    return [digits[axis] for axis in range(len(lengths))]


def _remainder(number: UInt, divisor: UInt) -> UInt:
    """That of a signed number, never negative. Vulkan leaves OpSMod undefined below zero."""
    return (number.signed() < 0).select(divisor - 1 - ~number % divisor, number % divisor)
