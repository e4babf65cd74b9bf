"""The operands of an access to one texel of an image."""

from typing import NamedTuple

from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.module import Instruction
from gpusonde.spirv.ir.spec import Dim, ImageOperands, Op
from gpusonde.spirv.ir.values import UInt, Value

TEXEL_ACCESSES = (
    *(Op.ImageRead, Op.ImageSparseRead, Op.ImageFetch, Op.ImageSparseFetch),
    Op.ImageWrite,
)
AXES = {Dim.Dim1D: 1, Dim.Dim2D: 2, Dim.Dim3D: 3, Dim.Cube: 2, Dim.Rect: 2, Dim.Buffer: 1}
# Those that an access to one texel can have before its sample, in order. Each takes one id.
_OPERANDS = (
    ImageOperands.Lod,
    ImageOperands.ConstOffset,
    ImageOperands.Offset,
    ImageOperands.Sample,
)


class Texel(NamedTuple):
    image: Value
    image_type: Instruction
    coordinate: int
    operands: dict[int, int]  # their ids, by their bit in the mask

    def coordinates(self) -> list[UInt]:
        """Returns them with the access's offset added."""
        dimension = self.image_type.dimension
        # A cube's face and its layer share the third.
        count = 3 if dimension == Dim.Cube else AXES[dimension] + self.image_type.is_arrayed
        place = self._words(self.coordinate, count)
        for bit in (ImageOperands.ConstOffset, ImageOperands.Offset):
            if bit in self.operands:
                for axis, offset in enumerate(self._words(self.operands[bit], AXES[dimension])):
                    place[axis] += offset
        return place

    def number(self, bit: int) -> UInt:
        """Returns its level or its sample."""
        return self._words(self.operands[bit], 1)[0]

    def _words(self, integers: int, count: int) -> list[UInt]:
        """Returns the first components of an integer or a vector of them, which are signed."""
        code = self.image.code
        kind, parts = code.module.declaration_of(integers), [code.value(integers)]
        if kind.opcode == Op.TypeVector:
            kind = code.module.types[kind.part_type]
            parts = [parts[0].part(index, kind.result) for index in range(count)]
        opcode = Op.Bitcast if kind.width == 32 else Op.SConvert
        return [each if isinstance(each, UInt) else code.uint(opcode, each) for each in parts]


def texel_operands(access: Instruction) -> tuple[int, int, dict[int, int]]:
    """Takes one of `TEXEL_ACCESSES`. Returns its image, its coordinate and its other operands."""
    if access.opcode == Op.ImageWrite:
        image, coordinate, _, *optional = access.operands
    else:
        image, coordinate, *optional = access.inputs
    mask, *ids = optional or [0]
    bits = (bit for bit in _OPERANDS if mask & bit)
    return image, coordinate, dict(zip(bits, ids, strict=False))


def accessed_texel(code: Builder, access: Instruction) -> Texel:
    image, coordinate, operands = texel_operands(access)
    return Texel(code.value(image), code.module.declaration_of(image), coordinate, operands)


def pointed_texel(code: Builder, texel_pointer: Instruction, instead: Value | None = None) -> Texel:
    """Loads the image, through the instruction's own pointer or the one that is given `instead`."""
    pointer, coordinate, sample = texel_pointer.inputs
    image_type = code.module.types[code.module.declaration_of(pointer).pointee]
    image = code.op(Op.Load, image_type.result, pointer if instead is None else instead)
    return Texel(image, image_type, coordinate, {ImageOperands.Sample: sample})
