"""Makes the attributes by which operands are named. Each takes its place for every opcode.

Asking an instruction for an operand that its opcode lacks raises KeyError.
"""

from typing import Any, Protocol, TypeVar, cast

_Found = TypeVar("_Found", covariant=True)


class Operand(Protocol[_Found]):
    def __get__(self, instruction: Any, owner: Any) -> _Found: ...


def one(places: dict[int, int]) -> Operand[int]:
    return cast(Operand[int], property(lambda each: each.operands[places[each.opcode]]))


def optional(places: dict[int, int]) -> Operand[int]:
    """The attribute is 0, which is no id, where the operand is left out."""

    def find(each: Any) -> int:
        place = places[each.opcode]
        return each.operands[place] if place < len(each.operands) else 0

    return cast(Operand[int], property(find))


def rest(places: dict[int, int]) -> Operand[list[int]]:
    return cast(Operand[list[int]], property(lambda each: each.operands[places[each.opcode] :]))
