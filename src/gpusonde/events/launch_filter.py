"""Which launches to keep: by their kernel's names, their numbers and their frames."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from gpusonde.events.kernel_labels import ID_PREFIX
from gpusonde.events.kernel_suffix import MARK
from gpusonde.events.origins import Kernel

if TYPE_CHECKING:
    from gpusonde.printf.cells import Array

# The lowest and the highest number to keep.
Span = tuple[int, int]
_NOT = "!"


def _fits(glob: str, names: Iterable[str]) -> bool:
    # A name may itself have brackets, which a glob would read as a set.
    return any(name == glob or fnmatchcase(name, glob) for name in names)


def _fits_kernel(glob: str, kernel: Kernel) -> bool:
    return _fits(glob, selecting_names(glob, kernel))


def selecting_names(glob: str, kernel: Kernel) -> tuple[str, ...]:
    """Returns the kernel's names that the glob is to be tried on."""
    # Every kernel can be chosen by a shader's id, but `s*` is not meant to choose them all.
    # Nor is `*f16` meant to choose by the last digits of a suffix.
    shown = [kernel.base_name, kernel.name] if MARK in glob else [kernel.base_name]
    others = [*kernel.other_names, *(kernel.exact_names if MARK in glob else ())]
    if not glob.startswith(ID_PREFIX):
        others = [each for each in others if not each.startswith(ID_PREFIX)]
    return (*shown, *others)


def glob_without_shader(shader: str) -> str:
    """What --kernel takes to keep the shader with this id from being instrumented."""
    return f"{_NOT}{ID_PREFIX}{shader}"


@dataclass(frozen=True)
class LaunchFilter:
    kernels: tuple[str, ...] = ()  # globs, of which one must fit, and none that begins with `!`
    launches: Span | None = None
    frames: Span | None = None

    def __bool__(self) -> bool:
        return bool(self.kernels) or self.needs_numbers

    @property
    def needs_numbers(self) -> bool:
        return self.launches is not None or self.frames is not None

    @property
    def _included(self) -> list[str]:
        return [glob for glob in self.kernels if not glob.startswith(_NOT)]

    @property
    def _excluded(self) -> list[str]:
        return [glob.removeprefix(_NOT) for glob in self.kernels if glob.startswith(_NOT)]

    def keeps_name(self, name: str) -> bool:
        return self.keeps_kernel(Kernel(0, 0, name, (), ()))

    def keeps_kernel(self, kernel: Kernel) -> bool:
        if any(_fits_kernel(glob, kernel) for glob in self._excluded):
            return False
        return not self._included or any(_fits_kernel(glob, kernel) for glob in self._included)

    def excludes_shader(self, shader: str) -> bool:
        """Whether every kernel that has the shader with this id is left out, whatever its name."""
        by_id = (glob for glob in self._excluded if glob.startswith(ID_PREFIX))
        return any(_fits(glob, [ID_PREFIX + shader]) for glob in by_id)

    def unmatched(self, kernels: Collection[Kernel]) -> list[str]:
        """The globs that ask for a kernel, and fit none of these."""
        return [glob for glob in self._included if not any(_fits_kernel(glob, e) for e in kernels)]

    def keeps_one(self, kernel: Kernel | None, launch: int, frame: int) -> bool:
        """A command that is no launch has no kernel, and the number 0."""
        if self.kernels and not (self.keeps_kernel(kernel) if kernel else not self._included):
            return False
        spans = ((self.launches, launch), (self.frames, frame))
        return all(span[0] <= number <= span[1] for span, number in spans if span)

    def keeps(self, rows: Array, kernels: Mapping[int, Kernel]) -> Array:
        """Marks the rows of the launches table that pass."""
        import numpy as np

        kept = np.ones(len(rows), bool)
        if self.kernels:
            numbers = [number for number, each in kernels.items() if self.keeps_kernel(each)]
            # A launch with no known kernel has the number 0, and no name.
            kept &= np.isin(rows["kernel"], numbers if self._included else [0, *numbers])
        for column, span in (("launch", self.launches), ("frame", self.frames)):
            if span:
                kept &= (span[0] <= rows[column]) & (rows[column] <= span[1])
        return kept
