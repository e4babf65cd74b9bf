"""How the texels of a format lie in a NumPy array."""

from typing import NamedTuple

import numpy as np

from gpusonde.client import vk

COLOR, DEPTH, STENCIL = "color", "depth", "stencil"
_KINDS = {"SFLOAT": "f", "SINT": "i", "SNORM": "i", "SSCALED": "i"}


class Format(NamedTuple):
    value: int
    block_bytes: int
    block: tuple[int, int, int]  # its sides in texels
    is_packed: bool
    components: tuple[tuple[str, int], ...]  # a letter and its bits, or 0 if it is compressed
    numeric: str

    @property
    def aspects(self) -> list[str]:
        letters = [letter for letter, _ in self.components]
        own = [name for name, letter in ((DEPTH, "D"), (STENCIL, "S")) if letter in letters]
        return own or [COLOR]

    @property
    def is_normalised(self) -> bool:
        """Whether a shader's floats are rounded to its integers."""
        return self.numeric in ("UNORM", "SNORM", "SRGB")

    @property
    def is_signed(self) -> bool:
        """Whether its integers are."""
        return _KINDS.get(self.numeric) == "i"

    @property
    def has_small_floats(self) -> bool:
        """Whether it packs unsigned floats of 10 and 11 bits."""
        return self.numeric == "UFLOAT" and {bits for _, bits in self.components} == {10, 11}

    def texel(self, aspect: str = COLOR) -> tuple[np.dtype, int]:
        """The type of a component and their number, as a transfer lays out one texel or block."""
        bits = self.components[0][1]
        if aspect == STENCIL:
            return np.dtype(np.uint8), 1
        if aspect == DEPTH:
            return np.dtype({16: np.uint16, 24: np.uint32, 32: np.float32}[bits]), 1
        if self.is_packed and self.block_bytes in (1, 2, 4):
            return np.dtype(f"u{self.block_bytes}"), 1
        if self.block != (1, 1, 1) or bits not in (16, 32, 64):
            is_signed = bits == 8 and self.is_signed
            return np.dtype(np.int8 if is_signed else np.uint8), self.block_bytes
        return np.dtype(f"{_KINDS.get(self.numeric, 'u')}{bits // 8}"), self.block_bytes * 8 // bits


FORMATS = {name: Format._make(row) for name, row in vk.FORMAT_TABLE.items()}
NAMES = {each.value: name for name, each in FORMATS.items()}
