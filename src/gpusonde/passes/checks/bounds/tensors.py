"""The limits of a load or a store that addresses memory as a tensor.

Most slices lie within their memory as a whole, which takes a few instructions to see. Only for the
others are the elements searched, since a matrix need not reach all of its slice. The operands are
uniform over the matrix's scope, and so is the outcome: all invocations skip the access or none.
"""

from typing import NamedTuple

from gpusonde.passes.checks.bounds.limits import Limit
from gpusonde.passes.device import saturating
from gpusonde.passes.device.emitter import Emitter
from gpusonde.passes.device.tensor_addressing import Addressing, copies_of
from gpusonde.passes.device.words import WORD
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.tensors import TensorAccess
from gpusonde.spirv.ir.builder import Function
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt


class _Outcome(NamedTuple):
    """The words that a search returns. The last four are of one element that is out of bounds."""

    slice_end: UInt  # in bytes from the pointer, as the next
    end: UInt
    dimension: UInt  # counted from 1, or 0 if each coordinate is within the tensor
    coordinate: UInt
    size: UInt


class TensorLimits(NamedTuple):
    of_memory: Limit
    of_coordinates: Limit
    is_safe: Bool  # false if it is out of bounds, and might also leave its memory
    is_too_far: Bool  # both the slice and its memory go on for 4 GiB, so a word cannot tell


class TensorBounds:
    def __init__(self, emitter: Emitter) -> None:
        self._emitter = emitter
        self._code = emitter.code
        self._module = emitter.code.module
        # By the opcode and the types of the operands.
        self._searches: dict[tuple[int, ...], Function] = {}

    def limits(self, access: TensorAccess, room: UInt, place: str) -> TensorLimits:
        """`room` is the bytes from the pointer, which `place` names, to the end of its memory."""
        code, operands = self._code, (access.object, access.layout, access.view)
        key = (access.instruction.opcode, *(self._module.type_of(e) for e in operands if e))
        if key not in self._searches:
            self._searches[key] = self._add_search(access)
        words = self._searches[key](*copies_of(self._emitter, access), room)
        found = _Outcome(*code.components(words, len(_Outcome._fields)))
        start = f"{'wrote' if access.is_store else 'read'} a tensor from {place}"
        fits, is_inside = found.end <= room, found.dimension == 0
        past_memory = Limit(
            fits, f"{start} up to byte %_, but only %_ follow", [WORD, WORD], [found.end, room]
        )
        past_tensor = Limit(
            is_inside | ~fits,
            f"{start} at %_ in dimension %_, but its size is %_ and it is not clamped",
            [ValueType(Scalar.INT32), WORD, WORD],
            [found.coordinate, found.dimension - 1, found.size],
        )
        is_safe = (fits & is_inside) | (found.slice_end <= room)
        is_too_far = (found.slice_end & room) == saturating.LARGEST
        return TensorLimits(past_memory, past_tensor, is_safe, is_too_far)

    def _add_search(self, access: TensorAccess) -> Function:
        """It begins with the last element, which is the likeliest to be out of bounds."""
        code, module = self._code, self._module
        size = Layouts.of(module).size(module.declaration_of(access.object).part_type)

        def end_of(index: UInt) -> UInt:
            return saturating.multiply(saturating.add(index, 1), size)

        with code.function() as search:
            tensor, room = Addressing(self._emitter, search, access), search.parameter(UInt)
            found = [code.local(0) for _ in _Outcome._fields[1:]]
            end, dimension, coordinate, length = found
            slice_end, left = end_of(tensor.greatest_index()), code.local(0)
            # A stride of 0 repeats a row, and gives every coordinate the same memory.
            must_be_inside = [tensor.is_unclamped & (e != 0) for e in tensor.layout.strides]
            pairs = zip(must_be_inside, tensor.slice_is_inside(), strict=True)
            may_fail = code.any(must & ~is_inside for must, is_inside in pairs) | (slice_end > room)
            left.store(may_fail.select(tensor.rows * tensor.columns, 0))
            with code.repeat(
                lambda: (left.load() != 0) & (end.load() <= room) & (dimension.load() == 0)
            ):
                left.store(number := left.load() - 1)
                element = tensor.element(number // tensor.columns, number % tensor.columns)
                end.store(element.is_accessed.select(end_of(element.index), 0))
                for axis, own in enumerate(element.coordinates):
                    limit = tensor.layout.dimensions[axis]
                    is_outside = element.is_accessed & must_be_inside[axis] & (own >= limit)
                    for variable, word in (
                        (dimension, axis + 1),
                        (coordinate, own),
                        (length, limit),
                    ):
                        variable.store(is_outside.select(word, variable.load()))
            words = [slice_end, *(each.load() for each in found)]
            array = code.editor.type(Op.TypeArray, code.editor.uint, code.word(len(words)).id)
            search.result = code.op(Op.CompositeConstruct, array, *words)
        return search
