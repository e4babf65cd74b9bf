"""SPV_NV_cooperative_matrix2's addressing in NumPy, and shaders that use the extension."""

from dataclasses import dataclass

import numpy as np
import pytest
from building import compute
from checking import matrix_prelude

UNDEFINED, CONSTANT, TO_EDGE, REPEAT, MIRROR = range(5)
WHOLE = (0, 0xFFFFFFFF, 0, 0xFFFFFFFF)
_EXTENSION = "#extension GL_NV_cooperative_matrix2 : require\n"


def matrix2_shader(body, *flags, declarations="", size=8):
    head = matrix_prelude() + _EXTENSION
    try:
        compute("", "--target-env", "vulkan1.3", declarations=head)
    except AssertionError:
        pytest.skip("this glslang lacks GL_NV_cooperative_matrix2")
    flags = ("-g", "--target-env", "vulkan1.3", *flags)
    return compute(body, *flags, size=size, declarations=head + declarations)


@dataclass
class Tensor:
    """A layout after its slice is taken, and a view. With no `order` there is no view."""

    sizes: list[int]
    strides: list[int]
    offsets: list[int]
    spans: list[int]
    clamp: int = UNDEFINED
    order: tuple[int, ...] = ()
    clip: tuple[int, ...] = WHOLE
    view_sizes: tuple[int, ...] = ()

    def elements(self, is_store, rows=8, columns=8):
        """Returns which elements touch memory, their indexes, and which have left the tensor."""
        row, column = np.indices((rows, columns))
        top, height, left, width = self.clip
        touches = (row >= top) & (row < top + height) & (column >= left) & (column < left + width)
        index = ((row - top) * min(columns, width) + column - left) * touches
        if self.order:
            shape = self.view_sizes or self.spans
            in_view = np.arange(np.prod(shape)).reshape(shape).transpose(self.order).ravel()
            index = in_view[index % len(in_view)]
        in_slice = np.unravel_index(index % np.prod(self.spans), self.spans)
        index, strays = 0, False
        for own, offset, size, stride in zip(
            in_slice, self.offsets, self.sizes, self.strides, strict=True
        ):
            at = own + offset
            is_outside = (at < 0) | (at >= size)
            if self.clamp == UNDEFINED:
                strays |= is_outside & (stride != 0)
            elif is_store or self.clamp == CONSTANT:
                touches &= ~is_outside
            else:
                mode = {TO_EDGE: "edge", REPEAT: "wrap", MIRROR: "reflect"}[self.clamp]
                at = np.pad(np.arange(size), 64, mode)[at + 64]
            index += at * stride
        return touches, index, strays & touches
