"""Whether a replacement uses each image as the program's samplers and image views allow."""

from collections import defaultdict
from collections.abc import Iterator

from gpusonde.spirv.analysis.interface import Interface
from gpusonde.spirv.analysis.pointers import Pointers
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import ImageFormat, Op, opcode_name

_FORMATS = {value: name.lower() for name, value in vars(ImageFormat).items() if name[0] != "_"}
_TAKES_SAMPLER = ("OpImageSample", "OpImageSparseSample")
_GATHERS = (Op.ImageGather, Op.ImageDrefGather, Op.ImageSparseGather, Op.ImageSparseDrefGather)

_Place = tuple[int, int]


def image_differences(original: Interface, new: Interface) -> Iterator[str]:
    known = _comparisons(original)
    for place, own in sorted(_comparisons(new).items()):
        for compares in own - known.get(place, own):
            how = "with" if compares else "without"
            yield f"it samples {_text(place)} {how} a depth comparison, and the original does not"
    formats = _formats(original)
    for place, name in sorted(_formats(new).items()):
        if name != (other := formats.get(place, name)):
            yield f"the format of its {_text(place)} is {name}, and the original's is {other}"


def _text(place: _Place) -> str:
    return "set {}, binding {}".format(*place)


def _comparisons(shader: Interface) -> dict[_Place, set[bool]]:
    """For each sampler, whether its samplings compare depths."""
    module, pointers = shader.module, Pointers.of(shader.module)
    found = defaultdict(set)
    for each in shader.code:
        name = opcode_name(each.opcode)
        if each.opcode in _GATHERS or name.startswith(_TAKES_SAMPLER):
            sampler = each.image
            # It is the sampler that was made to compare, or not to.
            if module.values[sampler].opcode == Op.SampledImage:
                _image, sampler = module.values[sampler].inputs
                if module.values[sampler].opcode == Op.Load:
                    sampler = module.values[sampler].pointer
            if place := pointers.binding(sampler):
                found[place].add("Dref" in name)
    return dict(found)


def _formats(shader: Interface) -> dict[_Place, str]:
    """Of each storage image that declares one. The format also settles whether it has atomics."""
    module, pointers = shader.module, Pointers.of(shader.module)
    found = {}
    for each in shader.code:
        if each.opcode in (Op.ImageRead, Op.ImageTexelPointer, Op.ImageWrite):
            place, number = pointers.binding(each.image), _format_of(module, each.image)
            if place and number != ImageFormat.Unknown:
                found[place] = _FORMATS.get(number, str(number))
    return found


def _format_of(module: Module, image_or_pointer: int) -> int:
    type_id = module.type_of(image_or_pointer)
    return module.types[module.pointee(type_id) or type_id].image_format
