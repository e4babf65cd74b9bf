"""The values in a launch's push constants."""

import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from gpusonde.spirv.source.push_member import ADDRESS, PushMember

_CODES = {
    "int8": "b",
    "int16": "h",
    "int32": "i",
    "int64": "q",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
    "float16": "e",
    "float32": "f",
    "float64": "d",
    ADDRESS: "Q",
}


class PushValue(NamedTuple):
    member: PushMember
    data: bytes  # its own; compare these, since a NaN equals nothing

    @property
    def name(self) -> str:
        """The shader's name for it, or else its place, such as `byte 16`."""
        return self.member.name or f"byte {self.member.offset}"

    @property
    def components(self) -> tuple[int | float, ...]:
        """Those of a type that Python lacks, such as an 8-bit float, are given as bytes."""
        layout = _layout(self.member.type, len(self.data))
        return layout.unpack(self.data)

    @property
    def text(self) -> str:
        """Such as `7`, `0.1`, `(1, 2, 3)`, or `0x7f00c0` for an address."""
        texts = [_component_text(each, self.member.type) for each in self.components]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def push_values(members: Iterable[PushMember], data: bytes) -> list[PushValue]:
    """`members` are `Kernel.push_members`. One that lies beyond the data is left out."""
    return [
        PushValue(each, data[each.offset : each.offset + each.size])
        for each in members
        if each.offset + each.size <= len(data)
    ]


@lru_cache(maxsize=256)
def _layout(type_name: str, size: int) -> struct.Struct:
    code = _CODES.get(type_name, "B")
    count, rest = divmod(size, struct.calcsize(f"<{code}"))
    return struct.Struct(f"<{size}B" if rest else f"<{count}{code}")


def _component_text(value: int | float, type_name: str) -> str:
    if isinstance(value, int):
        return hex(value) if type_name == ADDRESS else str(value)
    import numpy as np

    # NumPy gives the fewest digits that tell the value from its neighbours of that width.
    return str(np.dtype(type_name).type(value))
