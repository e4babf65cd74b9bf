"""One thing that must hold for an access to be in bounds."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.printf.types import ValueType
from gpusonde.spirv.ir.values import Bool, UInt


class Limit(NamedTuple):
    holds: Bool
    # The message for where it does not.
    format: str
    types: Sequence[ValueType]
    words: Sequence[UInt]
