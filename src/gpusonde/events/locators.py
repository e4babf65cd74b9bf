"""How the words of a site's record tell which descriptor it accessed, and which byte."""

from dataclasses import dataclass

from gpusonde.printf.types import Scalar


@dataclass(frozen=True)
class Term:
    """An integer of the record, times a stride."""

    word: int
    scalar: Scalar
    stride: int = 1


@dataclass(frozen=True)
class Sum:
    constant: int = 0
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True)
class Locator:
    """Most indexes are in the message anyway, so the host can do the arithmetic."""

    # None for a device address, except that a digest has PUSHED and the offset of a pushed one.
    binding: tuple[int, int] | None
    element: Sum | None = None  # in an array of descriptors
    # From the start of the bound range, or else the address. None if it cannot be told.
    byte: Sum | None = None
    # If the message ends with what was loaded or stored: each component's distance from `byte`.
    components: tuple[int, ...] = ()
    extra_words: int = 0  # they follow the site's arguments, and no message shows them

    def __post_init__(self) -> None:
        if not 0 <= self.extra_words < 1 << 8:
            raise ValueError("a site has an impossible number of words")
        if not all(-1 <= each < 1 << 32 for each in self.binding or ()):
            raise ValueError("a site has an impossible binding")
