"""What bounds the page's size. Each part says so where it reaches its limit."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpusonde.text import parse_size, size_option

DEFAULT_SIZE = 9 << 20
# The chart library takes 2 MB of any page. Browsers refuse a string of 512 MiB.
SMALLEST_SIZE, LARGEST_SIZE = 3 << 20, 500 << 20


def parse_page_size(text: str) -> int:
    size = parse_size(text)
    if not SMALLEST_SIZE <= size <= LARGEST_SIZE:
        limits = f"{size_option(SMALLEST_SIZE)} to {size_option(LARGEST_SIZE)}"
        raise ValueError(f"a page's size can be from {limits}, and not {text}")
    return size


@dataclass(frozen=True)
class _Scaled:
    """A limit that is `by_default` in a page of the default size, and in proportion otherwise."""

    by_default: int

    def __get__(self, budget: "PageBudget", _owner: type) -> int:
        return max(self.by_default * budget.size // DEFAULT_SIZE, 1)


class PageBudget:
    """How much of each thing a part of the page may have, given its share of the bytes."""

    gaps = _Scaled(20)  # of each check
    findings = _Scaled(1000)  # with their code, beside the sites that have pictures
    # Of the next commands of findings, each of which repeats the program's whole command line.
    command_characters = _Scaled(1 << 18)
    # Of the tables of what launches bound, and the rows of any one of them.
    binding_characters = _Scaled(1 << 19)
    binding_rows = _Scaled(400)
    pictures = _Scaled(120)  # sites, and likewise dumps
    values = _Scaled(300)
    devices = _Scaled(32)
    holders = _Scaled(25)  # in each list
    # Blocks, kernels, targets, lines of work, entries of a flame graph, notes and suppressions.
    table_rows = _Scaled(200)
    # Of one picture. A browser takes about a second to unpack so many.
    exact_rows = _Scaled(2_200_000)
    tiles = _Scaled(1 << 18)
    # Launches, digests, changes of memory, lives of resources, and events of the log.
    series_rows = _Scaled(200_000)
    # Of values that are held while the page is written, in case they fit once compressed.
    working_bytes = _Scaled(128 << 20)

    def __init__(self, size: int) -> None:
        self.size = size

    def divided(self, parts: int) -> "PageBudget":
        return PageBudget(self.size // max(parts, 1))


def fair_shares(needs: Sequence[int], total: int) -> list[int]:
    """Each need's share of `total`: equal, but what a small need leaves goes to the larger ones."""
    shares = [0] * len(needs)
    for served, index in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[index] = min(needs[index], max(total // (len(needs) - served), 1))
        total -= shares[index]
    return shares
