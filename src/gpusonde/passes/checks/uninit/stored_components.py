"""Which components of a texel, a coordinate or an output count.

A shader gives four components for an image that may have one, and compilers pad the rest with
undefined values. Only the pipeline knows what its attachments take, so the layer says that in two
specialisation constants.
"""

from functools import cached_property
from typing import NamedTuple

from gpusonde.spirv.analysis.accesses import Path, index_word
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.editor import Editor
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Decoration, Dim, ExecutionModel, ImageFormat, Op, opcode_name
from gpusonde.wire.workspace import MOST_ATTACHMENTS, UNUSED_OUTPUTS_ID, USED_OUTPUTS_ID

_AXES = {Dim.Dim1D: 1, Dim.Buffer: 1, Dim.Dim3D: 3, Dim.Cube: 3}
_FORMAT_NAMES = {value: name for name, value in vars(ImageFormat).items() if name[0] == "R"}
_RED_OF_EACH = 0x11111111


class Counted(NamedTuple):
    """Two words, with a bit for each component. One that is in neither may or may not count."""

    used: int
    unused: int


def coordinate_size(module: Module, instruction: Instruction, image: int) -> int:
    declaration = module.types[module.type_of(image)]
    if declaration.opcode == Op.TypeSampledImage:
        declaration = module.types[declaration.operands[1]]
    _, _, dim, _, is_arrayed, *_ = declaration.operands
    is_projective = "Proj" in opcode_name(instruction.opcode)
    return _AXES.get(dim, 2) + is_arrayed + is_projective


def first_components(editor: Editor, count: int) -> Counted:
    used = (1 << count) - 1
    return Counted(editor.u32(used), editor.u32(0xF & ~used))


def texel_components(editor: Editor, image: int) -> Counted:
    name = _FORMAT_NAMES.get(editor.module.types[editor.module.type_of(image)].operands[7])
    if not name:
        return Counted(editor.u32(1), editor.u32(0))
    # Such as Rg16f, R11fG11fB10f or Rgb10A2.
    return first_components(editor, sum(letter in name.upper() for letter in "RGBA"))


class Attachments:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        module = self._module = editor.module
        self._decorations = {
            (each.operands[0], each.operands[1]): each.operands[2]
            for each in module.all(Op.Decorate)
            if len(each.operands) == 3
        }
        fragments = (each for each in module.entry_points if each.model == ExecutionModel.Fragment)
        self._interface = {variable for each in fragments for variable in each.interface}

    def has(self, path: Path) -> bool:
        """Whether the path leads to a scalar or a vector in a colour output."""
        is_colour = (path.variable, Decoration.Location) in self._decorations
        types = [self._module.types[path.pointee], *(each.container for each in path.steps)]
        is_plain = types[0].opcode != Op.TypeArray and all(e.opcode != Op.TypeStruct for e in types)
        return is_colour and path.variable in self._interface and is_plain

    def components(self, code: Code, path: Path) -> Counted:
        """Bit 0 is for the first component that is stored through the path."""
        u32, variable = self._editor.u32, path.variable
        location = u32(self._decorations[variable, Decoration.Location])
        component = u32(self._decorations.get((variable, Decoration.Component), 0))
        for container, index in path.steps:
            if container.opcode == Op.TypeVector:
                component = code.uint(Op.IAdd, component, index_word(code, index))
            else:
                location = code.uint(Op.IAdd, location, index_word(code, index))
        first = code.uint(Op.IAdd, code.by(Op.IMul, location, 4), component)
        first = code.by(Op.UMod, first, 4 * MOST_ATTACHMENTS)
        is_told = code.test(Op.ULessThan, location, u32(MOST_ATTACHMENTS))
        # The layer says nothing of the second source of a blend.
        if self._decorations.get((variable, Decoration.Index)):
            is_told = self._editor.boolean(False)
        masks = (
            code.uint(Op.Select, is_told, *pair)
            for pair in zip(self._constants, (u32(_RED_OF_EACH), u32(0)), strict=True)
        )
        return Counted(*(code.uint(Op.ShiftRightLogical, each, first) for each in masks))

    @cached_property
    def _constants(self) -> Counted:
        editor = self._editor
        used = editor.constant(Op.SpecConstant, editor.uint, _RED_OF_EACH)
        unused = editor.constant(Op.SpecConstant, editor.uint, 0)
        editor.decorate(used, Decoration.SpecId, USED_OUTPUTS_ID)
        editor.decorate(unused, Decoration.SpecId, UNUSED_OUTPUTS_ID)
        return Counted(used, unused)
