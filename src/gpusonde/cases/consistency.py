"""Whether a manifest's parts fit together. What passes can be given to a driver."""

from collections.abc import Iterator

from gpusonde.cases.contents import piece_sizes
from gpusonde.cases.formats import COLOR, FORMATS
from gpusonde.cases.manifest import (
    MOST_BYTES,
    MOST_DESCRIPTORS,
    Binding,
    Descriptor,
    Image,
    Manifest,
    Range,
    Sampler,
    View,
)

_ADDRESS_BYTES = 8
_CUBE_FACES = 6


def faults(manifest: Manifest) -> Iterator[str]:
    """Take only the first, since later tests rely on the earlier ones."""
    for number, image in enumerate(manifest.images):
        yield from (f"image {number} {fault}" for fault in _of_image(image))
    if sum(piece_sizes(manifest).values()) > MOST_BYTES:
        yield f"it has more data than the limit of {MOST_BYTES >> 30} GiB"
    for number, buffer in enumerate(manifest.buffers):
        if buffer.address + buffer.size >= 1 << 64:
            yield f"buffer {number} has an impossible address"
    for number, sampler in enumerate(manifest.samplers):
        yield from (f"sampler {number} {fault}" for fault in _of_sampler(sampler))
    pushed = len(manifest.push_constants) // 2
    if pushed % 4:
        yield "its push constants are not whole words"
    if any(each.offset + _ADDRESS_BYTES > pushed for each in manifest.pushed_addresses):
        yield "a pushed address lies outside the push constants"
    if any(each.offset % 4 for each in manifest.pushed_addresses):
        yield "a pushed address does not begin at a word"
    if len({each.offset for each in manifest.pushed_addresses}) < len(manifest.pushed_addresses):
        yield "it has a pushed address twice"
    if manifest.required_subgroup_size.bit_count() > 1:
        yield "its required subgroup size is no power of two"
    if len({(each.set, each.binding) for each in manifest.bindings}) < len(manifest.bindings):
        yield "it has a binding twice"
    if sum(each.count for each in manifest.bindings) > MOST_DESCRIPTORS:
        yield f"it has more descriptors than the limit of {MOST_DESCRIPTORS:,}"
    for binding in manifest.bindings:
        if len({each.element for each in binding.descriptors}) < len(binding.descriptors):
            yield f"{binding} has an element twice"
        for descriptor in binding.descriptors:
            yield from (f"{binding} {e}" for e in _of_descriptor(manifest, binding, descriptor))


def _of_image(image: Image) -> Iterator[str]:
    if image.format not in FORMATS:
        yield f"has the unknown format {image.format!r}"
    if image.aspect not in FORMATS[image.format].aspects:
        yield f"has a format with no {image.aspect}"
    if any(side > 1 for side in image.extent[image.dimensions :]):
        yield "has more sides than dimensions"
    if image.dimensions == 3 and image.layers > 1:
        yield "has three dimensions and layers too"
    if list(image.levels) != sorted({0, *image.levels}):
        yield "has levels that do not rise from 0"
    if image.levels[-1] >= max(image.extent).bit_length():
        yield "has more levels than its extent allows"
    if list(image.written_levels) != sorted({*image.written_levels} & {*image.levels}):
        yield "has written levels that are not among its levels"


def _of_sampler(sampler: Sampler) -> Iterator[str]:
    if not sampler.min_lod <= sampler.max_lod:
        yield "has a least level of detail above its greatest"
    if sampler.anisotropy and sampler.anisotropy < 1:
        yield "has an anisotropy below 1"


def _of_descriptor(manifest: Manifest, binding: Binding, own: Descriptor) -> Iterator[str]:
    takes_sampler = binding.type.endswith("sampler")
    if own.element >= binding.count:
        yield "has an element past its count"
    if (own.range and "buffer" not in binding.type) or (own.view and "image" not in binding.type):
        yield f"holds what no {binding.type} does"
    if takes_sampler != (own.sampler is not None):
        yield "lacks a sampler" if takes_sampler else f"has a sampler, and is a {binding.type}"
    if own.sampler is not None and own.sampler >= len(manifest.samplers):
        yield "names a sampler that the case lacks"
    if own.range:
        yield from _of_range(manifest, binding, own.range)
    if own.view:
        yield from _of_view(manifest, binding, own.view)


def _of_range(manifest: Manifest, binding: Binding, own: Range) -> Iterator[str]:
    if own.buffer >= len(manifest.buffers):
        yield "names a buffer that the case lacks"
    if own.offset + own.size > manifest.buffers[own.buffer].size:
        yield "reaches past the end of its buffer"
    if binding.writes and not manifest.buffers[own.buffer].is_written:
        yield "is written, and its buffer is not"
    if ("texel" in binding.type) != (own.format in FORMATS):
        yield f"has the format {own.format!r}, which no {binding.type} has"
    if own.format and (own.format not in FORMATS or own.size % FORMATS[own.format].block_bytes):
        yield "is not a whole number of texels"


def _of_view(manifest: Manifest, binding: Binding, view: View) -> Iterator[str]:
    if view.image >= len(manifest.images):
        yield "names an image that the case lacks"
    image = manifest.images[view.image]
    if view.format not in FORMATS:
        yield f"has the unknown format {view.format!r}"
    own, other = FORMATS[view.format], FORMATS[image.format]
    is_alike = (own.block_bytes, own.block) == (other.block_bytes, other.block)
    if view.format != image.format and not (is_alike and own.aspects == other.aspects == [COLOR]):
        yield "has a format that does not fit its image's"
    if view.levels > len(image.levels) or any(
        level not in image.levels for level in range(view.level, view.level + view.levels)
    ):
        yield "has levels that its image lacks"
    if binding.writes and view.level not in image.written_levels:
        yield "is written, and its image's level is not"
    if view.layer + view.layers > image.layers:
        yield "has layers that its image lacks"
    is_cube = view.type.startswith("cube")
    layers = _CUBE_FACES if is_cube else 1
    has_right_layers = view.layers % layers == 0 if "array" in view.type else view.layers == layers
    has_right_sides = not is_cube or image.extent[0] == image.extent[1]
    if image.dimensions != (2 if is_cube else int(view.type[0])) or not (
        has_right_layers and has_right_sides
    ):
        yield f"is a {view.type} view, which its image cannot have"
