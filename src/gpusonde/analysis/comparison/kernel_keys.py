"""Tells which kernel of one process is which kernel of the other run's process.

A suffix changes when a shader is edited, and older traces have one that goes by the order of
creation, as in `blur~2`. So kernels of one name are told apart by as much as both runs agree on.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gpusonde.events.kernel_labels import ID_PREFIX, own_label
from gpusonde.events.origins import Kernel

_DAWN_ENTRY = "dawn_entry_point"
_LEVELS = 3  # of `_codes`, without the last


class KernelKey(NamedTuple):
    """Equal in both runs for the same kernel."""

    code: Hashable  # its name, and as much of its shaders and constants as both runs agree on
    copy: int  # among the process's kernels with that code, in the order of their making


def plain_name(kernel: Kernel | None) -> str:
    """Without a suffix, and without the labels that say nothing, which older traces have."""
    if not kernel:
        return ""
    name = kernel.base_name
    if own_label(name) == name and not name.endswith(_DAWN_ENTRY):
        return name
    for other in kernel.other_names:
        stages = (each.removesuffix(_DAWN_ENTRY).removesuffix(":") for each in other.split("+"))
        own = "+".join(filter(None, map(own_label, stages)))
        if own.startswith(ID_PREFIX) and len(kernel.shaders) > 1:
            return "+".join(ID_PREFIX + each for each in kernel.shaders)
        if own:
            return own
    return name


def _codes(kernel: Kernel) -> tuple[Hashable, ...]:
    """From the most exact to the least. An edit changes a shader's id, and keeps its constants."""
    name, values = plain_name(kernel), tuple(each[1:] for each in kernel.constants)
    code = name, kernel.shaders, values
    return (*code, kernel.suffix), code, (name, values), (name,)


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
    """Each run's codes, each at the most exact level at which the other run has it too."""
    choices = [[_codes(kernel) for kernel in own] for own in namesakes]
    codes: list[list[Hashable]] = [[each[-1] for each in own] for own in choices]
    left = [set(range(len(own))) for own in choices]
    for level in range(_LEVELS):
        first, second = ({choices[side][e][level] for e in left[side]} for side in (0, 1))
        shared = first & second
        # A kernel that only one run has may have run in the place of one that both have.
        if (first == shared) != (second == shared):
            continue
        for side in (0, 1):
            for place in [e for e in left[side] if choices[side][e][level] in shared]:
                codes[side][place] = choices[side][place][level]
                left[side].remove(place)
    return codes
