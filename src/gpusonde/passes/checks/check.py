"""A pass that --check turns on."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.base import Pass
from gpusonde.passes.shader import Shader
from gpusonde.spirv.ir.module import Instruction

# What a check does not look at, as it follows "not looked at: ", and whether a shader holds it.
BlindSpots = Mapping[str, Callable[[Shader], object]]


class CheckPass(Pass):
    kind: ClassVar[SiteKind]
    blind_spots: ClassVar[BlindSpots] = {}

    def rewrite(self) -> None:
        self.report.tested[self.kind] = self.add_tests()
        for subject, is_in in self.blind_spots.items():
            if is_in(self.shader):
                self.report.out_of_scope.append((self.kind, subject))

    @abstractmethod
    def add_tests(self) -> int:
        """Returns how many operations it tests."""

    def miss(self, missed: Sequence[Instruction], noun: str, reason: str) -> None:
        """Records a gap for what it ought to test and cannot."""
        self.report.miss(self.shader, self.kind, missed, noun, reason)
