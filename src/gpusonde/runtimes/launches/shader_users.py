"""The kernels that a shader's message may come from, and whether --kernel keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel


class Fit(IntEnum):
    """Whether a message passes a filter. Only NO leaves it out."""

    NO = 0
    PERHAPS = 1
    YES = 2


class ShaderUsers:
    """Of one process."""

    def __init__(self, kernels: Mapping[int, Kernel], wanted: LaunchFilter) -> None:
        self._kernels = kernels
        self._wanted = wanted
        self._users: defaultdict[str, set[int]] = defaultdict(set)

    def add(self, kernel: int) -> None:
        for shader in self._kernels[kernel].shaders:
            self._users[shader].add(kernel)

    def candidates(self, shader: str, kernel: int = 0) -> set[int]:
        """The message's own kernel if that is known, and otherwise each that has its shader."""
        return {kernel} if kernel else self._users.get(shader, set())

    def kept(self, candidates: Iterable[int]) -> set[int]:
        known = (self._kernels[each] for each in candidates if each in self._kernels)
        return {each.number for each in known if self._wanted.keeps_kernel(each)}

    def fit(self, candidates: set[int]) -> Fit:
        kept = self.kept(candidates)
        if candidates and kept == candidates:
            return Fit.YES
        return Fit.PERHAPS if kept or not candidates else Fit.NO
