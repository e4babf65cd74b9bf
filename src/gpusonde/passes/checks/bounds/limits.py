"""What must hold for an access to be in bounds: the limit of an index, and those of a texel."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from gpusonde.passes.device.texels import AXES, Texel
from gpusonde.passes.device.words import WORD, index_word, to_words, value_type
from gpusonde.passes.shader import Shader
from gpusonde.printf.types import Scalar, ValueType
from gpusonde.spirv.analysis.pointers import Path
from gpusonde.spirv.ir.spec import Capability, Dim, ImageOperands, Op
from gpusonde.spirv.ir.values import Bool, UInt, Value

_CUBE_FACES = 6
_SIGNED = ValueType(Scalar.INT32)


class Limit(NamedTuple):
    holds: Bool
    # The message for where it does not.
    format: str
    types: Sequence[ValueType]
    words: Sequence[UInt]


def index_limit(index: Value, length: UInt, text: str) -> Limit:
    shown = value_type(index.code.module, index.type)
    assert shown
    holds = index_word(index) < length
    return Limit(holds, f"{text}, but the length is %_", [shown, WORD], [*to_words(index), length])


def range_limit(shader: Shader, verb: str, path: Path, fits: Bool, end: UInt, size: UInt) -> Limit:
    """Returns the limit of a bound range. Its message has each index that is no constant."""
    code, module = end.code, shader.module
    shown = [n for n, step in enumerate(path.steps) if module.known_constant(step.index) is None]
    indexes = [code.value(path.steps[each].index) for each in shown]
    types = [kind for each in indexes if (kind := value_type(module, each.type))]
    words = [word for each in indexes for word in to_words(each)]
    text = f"{verb} {shader.place_format(path, shown)} up to byte %_, but the bound range has %_"
    return Limit(fits, text, [*types, WORD, WORD], [*words, end, size])


def span_limit(index: Value, count: UInt, length: UInt, text: str) -> Limit:
    """Returns the limit of so many elements, which begin at the index."""
    first = index_limit(index, length, text)
    holds = first.holds & (count <= length - index_word(index))
    return Limit(holds, first.format, [WORD, *first.types], [count, *first.words])


def texel_limits(texel: Texel, verb: str, name: str, query: Callable[..., Value]) -> list[Limit]:
    """`query` adds a question about the image: its opcode, its type and any further operand."""
    code, kind = texel.image.code, texel.image_type
    # An attachment is read only at its own pixel.
    if kind.dimension not in AXES:
        return []
    code.editor.require_capability(Capability.ImageQuery)
    limits, axes = [], AXES[kind.dimension] + kind.is_arrayed
    size_type = code.editor.vector(code.editor.uint, axes)
    is_sampled = kind.sampled == 1
    if is_sampled and not kind.is_multisampled and kind.dimension not in (Dim.Buffer, Dim.Rect):
        level = code.word(0)
        if ImageOperands.Lod in texel.operands:
            wanted, levels = (
                texel.number(ImageOperands.Lod),
                cast(UInt, query(Op.ImageQueryLevels, code.editor.uint)),
            )
            limits.append(number_limit(wanted, levels, f"{verb} level %_ of {name}"))
            level = limits[0].holds.select(wanted, 0)
        size = query(Op.ImageQuerySizeLod, size_type, level)
    else:
        size = query(Op.ImageQuerySize, size_type)
    if kind.is_multisampled and ImageOperands.Sample in texel.operands:
        sample, samples = (
            texel.number(ImageOperands.Sample),
            cast(UInt, query(Op.ImageQuerySamples, code.editor.uint)),
        )
        limits.append(number_limit(sample, samples, f"{verb} sample %_ of {name}"))
    sizes = [size] if isinstance(size, UInt) else code.components(size, axes)
    if kind.dimension == Dim.Cube:
        sizes[2:] = [(sizes[2] if kind.is_arrayed else code.word(1)) * _CUBE_FACES]
    return [*limits, size_limit(texel.coordinates(), sizes, verb, name)]


def size_limit(place: Sequence[UInt], sizes: Sequence[UInt], verb: str, name: str) -> Limit:
    is_inside = place[0].code.all(own < end for own, end in zip(place, sizes, strict=True))
    text = f"{verb} texel (%_) of {name}, but its size is (%_)"
    types = [each._replace(components=len(sizes)) for each in (_SIGNED, WORD)]
    return Limit(is_inside, text, types, [*place, *sizes])


def number_limit(number: UInt, count: UInt, text: str) -> Limit:
    return Limit(number < count, f"{text}, but it has %_", [_SIGNED, WORD], [number, count])
