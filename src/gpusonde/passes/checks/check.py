"""A pass that --check turns on."""

from typing import ClassVar

from gpusonde.events.site_kinds import SiteKind
from gpusonde.passes.base import Pass


class CheckPass(Pass):
    kind: ClassVar[SiteKind]

    def concerns_module(self) -> bool:
        return self.kind in self.inspection.traps
