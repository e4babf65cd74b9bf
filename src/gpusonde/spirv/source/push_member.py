"""One member of a shader's push constants. A trace's reader needs it, and no parser of SPIR-V."""

from collections.abc import Iterable
from typing import NamedTuple

from gpusonde.text import one_line

ADDRESS = "address"


class PushMember(NamedTuple):
    """A scalar or a vector. Structs, arrays and matrices are taken apart."""

    name: str  # such as `sizes[2]` or `camera.eye`; empty if the shader has none for it
    offset: int
    type: str  # of a component: NumPy's name for it, or ADDRESS
    components: int
    size: int
    is_used: bool  # whether the code may read it


def joined_members(members: Iterable[PushMember]) -> list[PushMember]:
    """By offset, and one of those that several stages declare alike."""
    joined: dict[tuple[int, str, int], PushMember] = {}
    for each in members:
        key = each.offset, each.type, each.size
        first = joined.get(key, each)
        joined[key] = first._replace(
            name=one_line(first.name or each.name), is_used=first.is_used or each.is_used
        )
    return [joined[key] for key in sorted(joined)]
