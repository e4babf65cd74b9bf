"""The types of printed values, and how many words the device writes for each."""

from enum import Enum
from typing import NamedTuple

from gpusonde.wire.firmware import STRING_BYTES


class Scalar(str, Enum):
    """Named as NumPy names them, but for the last three."""

    BOOL = "bool"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    FLOAT16 = "float16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    POINTER = "pointer"
    TEXT = "text"
    STRING = "string"  # known only at run time; padded with NULs

    def __init__(self, name: str) -> None:
        digits = name.lstrip("uintfloa")
        sizes = {"bool": 1, "pointer": 64, "string": 8 * STRING_BYTES, "text": 0}
        self.bits = int(digits) if digits.isdigit() else sizes[name]
        # A small integer is zero-extended to a word, and a half is widened to a float.
        self.words = -(-self.bits // 32)
        self.is_float = name.startswith("float")
        self.is_signed = name.startswith("int")
        self.is_text = name in ("text", "string")


class ValueType(NamedTuple):
    """One argument of a print. A constant string is all type: the device writes nothing for it."""

    scalar: Scalar
    components: int = 1
    text: str = ""  # the string; for a word, the phrases that it chooses from

    @property
    def words(self) -> int:
        return self.scalar.words * self.components

    def __str__(self) -> str:
        if self.scalar.is_text:
            return "a value that cannot be printed" if self == UNPRINTABLE else "a string"
        return str(self.scalar.value) + (f"x{self.components}" if self.components > 1 else "")


UNPRINTABLE = ValueType(Scalar.TEXT, text="<unprintable>")
PHRASE_SEPARATOR = "|"


def choice_of(*phrases: str) -> ValueType:
    """The type of a word that is shown as the phrase with that index."""
    return ValueType(Scalar.UINT32, text=PHRASE_SEPARATOR.join(phrases))
