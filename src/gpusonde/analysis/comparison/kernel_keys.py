"""Tells which kernel of one process is which kernel of the other run's process.

A process's second kernel of one name has a suffix, as in `blur~2`, and which of the two gets it
may depend on the program's threads. So kernels of one name are told apart by their code.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpusonde.events.origins import Kernel

_REPEAT_SUFFIX = re.compile(r"~[0-9]+$")


class KernelKey(NamedTuple):
    """Equal in both runs for the same kernel."""

    code: Hashable  # its name, and as much of its shaders and constants as both runs agree on
    copy: int  # among the process's kernels with that code, in the order of their making


def plain_name(kernel: Kernel | None) -> str:
    return _REPEAT_SUFFIX.sub("", kernel.name) if kernel else ""


def _codes(kernel: Kernel) -> tuple[Hashable, ...]:
    """From the most exact to the least. An edit changes a shader's id, and keeps its constants."""
    name, values = plain_name(kernel), tuple(each[1:] for each in kernel.constants)
    return (name, kernel.shaders, values), (name, values), (name,)


def kernel_keys(*processes: Sequence[Kernel]) -> list[dict[int, KernelKey]]:
    """For each of two processes, the key of each kernel, by its number."""
    by_name: defaultdict[str, tuple[list[Kernel], ...]] = defaultdict(lambda: ([], []))
    for side, kernels in enumerate(processes):
        for kernel in sorted(kernels, key=lambda each: each.number):
            by_name[plain_name(kernel)][side].append(kernel)
    keys: list[dict[int, KernelKey]] = [{}, {}]
    for namesakes in by_name.values():
        codes = _shared_codes(namesakes)
        # Where one run has more copies than the other, nothing says which is which.
        numbers_copies = Counter(codes[0]) == Counter(codes[1])
        for own_keys, kernels, own_codes in zip(keys, namesakes, codes, strict=True):
            copies: Counter[Hashable] = Counter()
            for kernel, code in zip(kernels, own_codes, strict=True):
                own_keys[kernel.number] = KernelKey(code, copies[code] if numbers_copies else 0)
                copies[code] += 1
    return keys


def _shared_codes(namesakes: Sequence[Sequence[Kernel]]) -> list[list[Hashable]]:
    """Each run's codes, at the most exact level at which both runs have the same ones."""
    choices = [[_codes(kernel) for kernel in own] for own in namesakes]
    for level in range(3):
        codes = [[each[level] for each in own] for own in choices]
        if set(codes[0]) == set(codes[1]):
            break
    return codes
