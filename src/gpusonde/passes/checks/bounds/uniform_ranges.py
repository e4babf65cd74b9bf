"""Tells whether a read lies within the range that is bound to its uniform buffer.

A shader cannot ask for that, so it comes from the table of descriptors.
"""

from gpusonde.passes.checks.bounds.descriptor_table import Limits
from gpusonde.passes.checks.bounds.limits import Limit, range_limit
from gpusonde.passes.device import saturating
from gpusonde.passes.device.offsets import position_of
from gpusonde.passes.device.words import index_word
from gpusonde.passes.shader import Shader
from gpusonde.spirv.analysis.layouts import Layouts
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.spec import Op
from gpusonde.spirv.ir.values import Bool, UInt


def uniform_limit(shader: Shader, code: Builder, path: Path, bound: Limits) -> tuple[Limit, Bool]:
    """Also returns whether the read fits only some of the launches that share a number."""
    end = _end_of(shader, code, path)
    fits = end <= bound.most
    return range_limit(shader, "read", path, fits, end, bound.most), fits & (end > bound.least)


def _end_of(shader: Shader, code: Builder, path: Path) -> UInt:
    module, layouts = shader.module, Layouts.of(shader.module)
    position = position_of(code, path.pointer)
    end = position.offset + layouts.size_in(position.layout, module.known_constant)
    for container, index in path.steps:
        # No other limit holds the index of such an array, so its offset may have wrapped.
        stride = layouts.array_stride(container.result)
        if container.opcode == Op.TypeRuntimeArray and stride:
            start = saturating.multiply(index_word(code.value(index)), stride)
            end = (end < start).select(saturating.LARGEST, end)
    return end
