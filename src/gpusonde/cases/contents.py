"""A case in memory, and the arrays that its manifest calls for."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpusonde.cases.formats import FORMATS
from gpusonde.cases.manifest import Image, Manifest
from gpusonde.errors import Error
from gpusonde.spirv.analysis.demands import Demands
from gpusonde.spirv.ir.module import Module
from gpusonde.spirv.ir.spec import ExecutionModel

Bytes: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]


class Piece(NamedTuple):
    """A buffer, or one level of an image."""

    is_image: bool
    number: int
    level: int = 0

    def __str__(self) -> str:
        return (
            f"image-{self.number}-level-{self.level}" if self.is_image else f"buffer-{self.number}"
        )


Pieces: TypeAlias = dict[Piece, Bytes]


def level_shape(image: Image, level: int) -> tuple[np.dtype, tuple[int, int, int, int]]:
    """Its axes are the layer or slice, the row, the column and the component."""
    texel_format = FORMATS[image.format]
    sides = zip(image.extent_of(level), texel_format.block, strict=True)
    width, height, depth = (-(-side // block) for side, block in sides)
    component, count = texel_format.texel(image.aspect)
    return component, (depth * image.layers, height, width, count)


def piece_sizes(manifest: Manifest) -> dict[Piece, int]:
    sizes = {Piece(False, number): each.size for number, each in enumerate(manifest.buffers)}
    for number, image in enumerate(manifest.images):
        for level in image.levels:
            component, shape = level_shape(image, level)
            sizes[Piece(True, number, level)] = component.itemsize * math.prod(shape)
    return sizes


def written_pieces(manifest: Manifest) -> list[Piece]:
    pieces = [Piece(False, at) for at, each in enumerate(manifest.buffers) if each.is_written]
    for number, image in enumerate(manifest.images):
        pieces += [Piece(True, number, level) for level in image.written_levels]
    return pieces


def compute_interface(module: Module, entry: str, constants: dict[int, bytes]) -> Demands:
    bits = {number: int.from_bytes(value, "little") for number, value in constants.items()}
    for each in module.entry_points:
        if (each.model, each.name) == (ExecutionModel.GLCompute, entry):
            return Demands(module, each, bits)
    raise Error(f"the shader has no compute entry point called {entry!r}")


# `verify` gets a few kernels again and again, and a module keeps its analyses.
@lru_cache(maxsize=32)
def _parsed(code: bytes) -> Module:
    return Module(code)


@dataclass
class Contents:
    manifest: Manifest
    code: bytes
    before: Pieces
    after: Pieces  # empty if the launch never ended

    @property
    def constants(self) -> dict[int, bytes]:
        return {number: bytes.fromhex(text) for number, text in self.manifest.constants.items()}

    @cached_property
    def interface(self) -> Demands:
        return compute_interface(_parsed(self.code), self.manifest.entry, self.constants)

    @property
    def size(self) -> int:
        return sum(each.size for each in (*self.before.values(), *self.after.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Contents, (self.manifest, self.code, self.before, self.after)
