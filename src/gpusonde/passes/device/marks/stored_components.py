"""Which components of a texel, a coordinate or an output count.

A shader gives four components for an image that may have one, and compilers pad the rest with
undefined values. Only the pipeline knows what its attachments take, so the layer says that in two
specialisation constants.
"""

from functools import cached_property
from typing import NamedTuple

from gpusonde.passes.device.words import index_word
from gpusonde.spirv.analysis.decorations import Decorations
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Dim, ExecutionModel, ImageFormat, Op, opcode_name
from gpusonde.spirv.ir.values import UInt
from gpusonde.wire.workspace import MOST_ATTACHMENTS, UNUSED_OUTPUTS_ID, USED_OUTPUTS_ID

_AXES = {Dim.Dim1D: 1, Dim.Buffer: 1, Dim.Dim3D: 3, Dim.Cube: 3}
_FORMAT_NAMES = {value: name for name, value in vars(ImageFormat).items() if name[0] == "R"}
_RED_OF_EACH = 0x11111111


class ComponentMasks(NamedTuple):
    """A bit for each component. One that is in neither may or may not count."""

    used: UInt
    unused: UInt


def coordinate_size(module: Module, instruction: Instruction, image: int) -> int:
    kind = module.declaration_of(image)
    if kind.opcode == Op.TypeSampledImage:
        kind = module.types[kind.part_type]
    is_projective = "Proj" in opcode_name(instruction.opcode)
    return _AXES.get(kind.dimension, 2) + kind.is_arrayed + is_projective


def first_components(code: Builder, count: int) -> ComponentMasks:
    used = (1 << count) - 1
    return ComponentMasks(code.word(used), code.word(0xF & ~used))


def texel_components(code: Builder, image: int) -> ComponentMasks:
    name = _FORMAT_NAMES.get(code.module.declaration_of(image).image_format)
    if not name:
        return ComponentMasks(code.word(1), code.word(0))
    # Such as Rg16f, R11fG11fB10f or Rgb10A2.
    return first_components(code, sum(letter in name.upper() for letter in "RGBA"))


class Attachments:
    def __init__(self, code: Builder) -> None:
        self._code = code
        module = self._module = code.module
        fragments = (each for each in module.entry_points if each.model == ExecutionModel.Fragment)
        self._interface = {variable for each in fragments for variable in each.interface}

    def has(self, path: Path) -> bool:
        """Whether the path leads to a scalar or a vector in a colour output."""
        is_colour = Decoration.Location in Decorations.of(self._module).on(path.variable)
        types = [self._module.types[path.pointee], *(each.container for each in path.steps)]
        is_plain = types[0].opcode != Op.TypeArray and all(e.opcode != Op.TypeStruct for e in types)
        return is_colour and path.variable in self._interface and is_plain

    def components(self, path: Path) -> ComponentMasks:
        """Bit 0 is for the first component that is stored through the path."""
        code, decorations = self._code, Decorations.of(self._module).on(path.variable)
        location = code.word(decorations[Decoration.Location])
        component = code.word(decorations.get(Decoration.Component, 0))
        for container, index in path.steps:
            if container.opcode == Op.TypeVector:
                component += index_word(code.value(index))
            else:
                location += index_word(code.value(index))
        first = (location * 4 + component) % (4 * MOST_ATTACHMENTS)
        # The layer says nothing of the second source of a blend.
        is_second = decorations.get(Decoration.Index)
        is_told = code.boolean(False) if is_second else location < MOST_ATTACHMENTS
        used, unused = self._constants
        return ComponentMasks(
            is_told.select(used, _RED_OF_EACH) >> first, is_told.select(unused, 0) >> first
        )

    @cached_property
    def _constants(self) -> ComponentMasks:
        editor, words = self._code.editor, []
        for spec_id, default in ((USED_OUTPUTS_ID, _RED_OF_EACH), (UNUSED_OUTPUTS_ID, 0)):
            constant = editor.constant(Op.SpecConstant, editor.uint, default)
            editor.decorate(constant, Decoration.SpecId, spec_id)
            words.append(UInt(self._code, constant, editor.uint))
        return ComponentMasks(*words)
