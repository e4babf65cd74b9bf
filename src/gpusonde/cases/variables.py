"""A case's bytes as the shader's variables see them."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpusonde.cases.addresses import ADDRESS_BYTES
from gpusonde.cases.contents import Contents, Piece, Pieces, level_shape
from gpusonde.cases.element_types import ElementTypes, Member
from gpusonde.cases.formats import FORMATS, Format
from gpusonde.cases.manifest import Binding, Manifest, Range, View
from gpusonde.spirv.ir.module import malformed_as_error


@dataclass(frozen=True)
class Variable:
    """One descriptor's range or level, or a buffer that the shader reaches by its address."""

    name: str
    place: str
    piece: Piece
    offset: int
    type: np.dtype
    shape: tuple[int, ...]
    is_written: bool
    format: Format | None = None  # if it has texels
    mixed: frozenset[np.dtype] = frozenset()  # the types that its words stand in for

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.type.itemsize * math.prod(self.shape))

    def array_in(self, pieces: Pieces) -> np.ndarray:
        return np.ndarray(self.shape, self.type, pieces[self.piece][self.span].data)


def variables_of(contents: Contents) -> list[Variable]:
    """No two have one name."""
    manifest, types = contents.manifest, ElementTypes(contents.interface)
    uses = Counter(each.name for each in manifest.bindings)
    found: list[Variable] = []
    with malformed_as_error():
        for binding in manifest.bindings:
            name = (
                binding.name if binding.name and uses[binding.name] == 1 else _plain_name(binding)
            )
            found += _of_binding(manifest, binding, name, types)
        found += _by_address(manifest, types)
    taken, seen = {each.name for each in found}, Counter[str]()
    for at, each in enumerate(found):
        seen[each.name] += 1
        if seen[each.name] > 1:
            while f"{each.name}~{seen[each.name]}" in taken:
                seen[each.name] += 1
            found[at] = replace(each, name=f"{each.name}~{seen[each.name]}")
    return found


def _plain_name(binding: Binding) -> str:
    own = f"binding_{binding.binding}"
    return f"set_{binding.set}_{own}" if binding.set else own


def _of_binding(
    manifest: Manifest, binding: Binding, name: str, types: ElementTypes
) -> Iterator[Variable]:
    for each in binding.descriptors:
        own = f"{name}[{each.element}]" if binding.count > 1 else name
        if each.range:
            yield from _of_range(binding, own, each.range, types)
        if each.view:
            yield from _of_view(manifest, binding, own, each.view)


def _of_range(binding: Binding, name: str, own: Range, types: ElementTypes) -> Iterator[Variable]:
    where, place = (str(binding), Piece(False, own.buffer)), (binding.set, binding.binding)
    if texels := FORMATS.get(own.format):
        element, components = texels.texel()
        shape = own.size // texels.block_bytes, components
        yield Variable(name, *where, own.offset, element, shape, binding.writes, texels)
        return
    is_named, members = types.members(place, own.size)
    parts = [e._replace(name=f"{name}.{e.name}") if is_named else e for e in members]
    for part, offset, (element, length, mixed) in parts or [
        Member(name, 0, types.of_binding(place, own.size))
    ]:
        yield Variable(
            part, *where, own.offset + offset, element, (length,), binding.writes, mixed=mixed
        )


def _of_view(manifest: Manifest, binding: Binding, name: str, view: View) -> Iterator[Variable]:
    image, texels = manifest.images[view.image], FORMATS[view.format]
    element, components = texels.texel(image.aspect)
    for step in range(view.levels):
        _, (slices, height, width, _) = level_shape(image, view.level + step)
        shape: tuple[int, ...] = height, width, components
        offset = view.layer * math.prod(shape) * element.itemsize
        if view.type not in ("1d", "2d"):
            shape = (slices if view.type == "3d" else view.layers, *shape)
        yield Variable(
            f"{name}.level_{step}" if step else name,
            str(binding),
            Piece(True, view.image, view.level + step),
            offset,
            element,
            shape,
            binding.writes and not step,
            texels,
        )


def _by_address(manifest: Manifest, types: ElementTypes) -> Iterator[Variable]:
    """One for each pushed address, from there on, and one for each buffer that none begins."""
    pushed = bytes.fromhex(manifest.push_constants)
    for number, buffer in enumerate(manifest.buffers):
        if not buffer.address:
            continue
        starts = {}
        for each in manifest.pushed_addresses:
            address = int.from_bytes(pushed[each.offset : each.offset + ADDRESS_BYTES], "little")
            if 0 <= address - buffer.address < buffer.size:
                starts[each.name or f"address_{each.offset}"] = address - buffer.address
        if 0 not in starts.values():
            starts[buffer.name or f"buffer_{number}"] = 0
        for name, start in sorted(starts.items(), key=lambda each: -each[1]):
            element, length, mixed = types.through_addresses(buffer.size - start)
            shape = (length,)
            piece = Piece(False, number)
            yield Variable(
                name, "by its address", piece, start, element, shape, buffer.is_written, mixed=mixed
            )
