"""What the reports of races on any memory have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from gpusonde.events.sites import Site
from gpusonde.spirv.ir.builder import Builder
from gpusonde.spirv.ir.values import UInt
from gpusonde.wire.ring import TAG_FACTORS, TAG_FOLD

AN_INVOCATION = "[%_,%_,%_]"


class Place(NamedTuple):
    """A location, as `blur.comp:` and 14, or as `shader-5e1f09ab#` and 57."""

    opening: str
    number: int

    @classmethod
    def of(cls, site: Site) -> "Place":
        number = site.line or site.instruction
        return cls(site.location.removesuffix(str(number)), number)


def race_format(is_write: bool, who: str, opening: str, own_access: str) -> str:
    """The rival's line is the value after those of `who`."""
    other = f"a {'write' if is_write else 'read'} by {who}"
    return f"race with {other} at {opening.replace('%', '%%')}%_: {own_access}"


def hash_of(code: Builder, words: Sequence[UInt]) -> UInt:
    """Its highest bits are the best."""
    value_hash = code.word(0)
    for word in words:
        mixed = (value_hash ^ word) * TAG_FACTORS[0]
        value_hash = mixed ^ (mixed >> TAG_FOLD)
    return value_hash * TAG_FACTORS[1]
