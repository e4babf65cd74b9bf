"""One thing that must hold for an access to be in bounds."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.printf.types import Scalar, ValueType

WORD = ValueType(Scalar.UINT32)


class Limit(NamedTuple):
    holds: int  # a condition
    # The message for where it does not.
    format: str
    types: Sequence[ValueType]
    words: Sequence[int]
