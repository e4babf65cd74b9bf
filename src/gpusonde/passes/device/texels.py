"""The limits of an access to one texel of an image."""

from typing import NamedTuple

from gpusonde.passes.device.limits import WORD, Limit
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.ir.code import Code
from gpusonde.spirv.ir.module import Instruction, Module
from gpusonde.spirv.ir.spec import Capability, Dim, ImageOperands, Op

TEXEL_ACCESSES = (
    *(Op.ImageRead, Op.ImageSparseRead, Op.ImageFetch, Op.ImageSparseFetch),
    Op.ImageWrite,
)
_AXES = {Dim.Dim1D: 1, Dim.Dim2D: 2, Dim.Dim3D: 3, Dim.Cube: 2, Dim.Rect: 2, Dim.Buffer: 1}
_CUBE_FACES = 6
# Those that an access to one texel can have before its sample, in order. Each takes one id.
_OPERANDS = (
    ImageOperands.Lod,
    ImageOperands.ConstOffset,
    ImageOperands.Offset,
    ImageOperands.Sample,
)
_SIGNED = ValueType(Scalar.INT32)


class Texel(NamedTuple):
    image: int
    image_type: Instruction
    coordinate: int
    operands: dict[int, int]  # by their bit in the mask


def accessed_texel(module: Module, instruction: Instruction) -> Texel:
    """Of one of `TEXEL_ACCESSES`."""
    is_write = instruction.opcode == Op.ImageWrite
    image, coordinate = instruction.operands[:2] if is_write else instruction.operands[2:4]
    mask, *ids = instruction.operands[3 if is_write else 4 :] or [0]
    operands = dict(zip((bit for bit in _OPERANDS if mask & bit), ids, strict=False))
    return Texel(image, module.types[module.type_of(image)], coordinate, operands)


def pointed_texel(code: Code, texel_pointer: Instruction, image_pointer: int = 0) -> Texel:
    """`image_pointer` is loaded in place of the instruction's own."""
    module = code.editor.module
    pointer, coordinate, sample = texel_pointer.operands[2:5]
    image_type = module.types[module.pointee(module.type_of(pointer))]
    image = code.value(Op.Load, image_type.operands[0], image_pointer or pointer)
    return Texel(image, image_type, coordinate, {ImageOperands.Sample: sample})


def texel_limits(code: Code, texel: Texel, verb: str, name: str) -> list[Limit]:
    editor = code.editor
    _, _, dim, _, is_arrayed, has_samples, sampled, *_ = texel.image_type.operands
    # An attachment is read only at its own pixel.
    if dim not in _AXES:
        return []
    editor.require_capability(Capability.ImageQuery)
    limits, axes = [], _AXES[dim] + is_arrayed
    size_type = editor.uvec(axes) if axes > 1 else editor.uint
    if sampled == 1 and not has_samples and dim not in (Dim.Buffer, Dim.Rect):
        level = editor.u32(0)
        if ImageOperands.Lod in texel.operands:
            (wanted,) = _words(code, texel.operands[ImageOperands.Lod], 1)
            levels = code.uint(Op.ImageQueryLevels, texel.image)
            limits.append(_numbered(code, wanted, levels, f"{verb} level %_ of {name}"))
            level = code.uint(Op.Select, limits[0].holds, wanted, level)
        size = code.value(Op.ImageQuerySizeLod, size_type, texel.image, level)
    else:
        size = code.value(Op.ImageQuerySize, size_type, texel.image)
    if has_samples and ImageOperands.Sample in texel.operands:
        (sample,) = _words(code, texel.operands[ImageOperands.Sample], 1)
        samples = code.uint(Op.ImageQuerySamples, texel.image)
        limits.append(_numbered(code, sample, samples, f"{verb} sample %_ of {name}"))
    sizes = code.components(size, axes) if axes > 1 else [size]
    if dim == Dim.Cube:
        sizes[2:] = [code.by(Op.IMul, sizes[2] if is_arrayed else editor.u32(1), _CUBE_FACES)]
    place = _coordinates(code, texel)
    inside = [code.test(Op.ULessThan, *pair) for pair in zip(place, sizes, strict=True)]
    text = f"{verb} texel (%_) of {name}, but its size is (%_)"
    types = [each._replace(components=len(sizes)) for each in (_SIGNED, WORD)]
    return [*limits, Limit(code.all(inside), text, types, [*place, *sizes])]


def texel_indexes(code: Code, texel: Texel) -> list[int]:
    """Returns its coordinates, and then its sample or its level if the access names one."""
    indexes, has_samples = _coordinates(code, texel), texel.image_type.operands[5]
    outer = texel.operands.get(ImageOperands.Sample if has_samples else ImageOperands.Lod)
    if outer and (has_samples or code.editor.module.known_constant(outer) != 0):
        indexes += _words(code, outer, 1)
    return indexes


def _coordinates(code: Code, texel: Texel) -> list[int]:
    _, _, dim, _, is_arrayed, *_ = texel.image_type.operands
    # A cube's face and its layer share the third.
    place = _words(code, texel.coordinate, 3 if dim == Dim.Cube else _AXES[dim] + is_arrayed)
    for bit in (ImageOperands.ConstOffset, ImageOperands.Offset):
        if bit in texel.operands:
            for axis, offset in enumerate(_words(code, texel.operands[bit], _AXES[dim])):
                place[axis] = code.uint(Op.IAdd, place[axis], offset)
    return place


def _numbered(code: Code, number: int, count: int, text: str) -> Limit:
    holds = code.test(Op.ULessThan, number, count)
    return Limit(holds, f"{text}, but it has %_", [_SIGNED, WORD], [number, count])


def _words(code: Code, value: int, count: int) -> list[int]:
    """Returns the first components of an integer or a vector of them, which are signed."""
    module = code.editor.module
    declaration = module.types[module.type_of(value)]
    parts = [value]
    if declaration.opcode == Op.TypeVector:
        declaration = module.types[declaration.operands[1]]
        scalar = declaration.operands[0]
        parts = [code.value(Op.CompositeExtract, scalar, value, at) for at in range(count)]
    if declaration.operands[0] == code.editor.uint:
        return parts
    opcode = Op.Bitcast if declaration.operands[1] == 32 else Op.SConvert
    return [code.uint(opcode, each) for each in parts]
