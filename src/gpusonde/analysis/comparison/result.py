"""What a comparison of two runs has found. Each pair has the first run's part first."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gpusonde.analysis.comparison.bindings.result import BindingComparison, Row
from gpusonde.analysis.comparison.costs import Cost
from gpusonde.analysis.comparison.elements import ChannelDifference
from gpusonde.analysis.comparison.float_types.jump import Rounding
from gpusonde.analysis.comparison.prints import PrintDifference
from gpusonde.analysis.comparison.tolerance import Tolerance
from gpusonde.analysis.excerpts import Excerpt
from gpusonde.events.coverage import Plan
from gpusonde.events.origins import Place
from gpusonde.events.sites import Site


@dataclass(frozen=True)
class Run:
    name: str
    folder: Path
    command: list[str]  # empty if the trace does not have all of it
    status: int | None
    plan: Plan
    sites: list[Site]
    gaps: list[str]
    devices: tuple[str, ...]  # those that it used, with their sizes of subgroup


@dataclass(frozen=True)
class TargetDifference:
    site: Site
    digests: tuple[Row | None, Row | None]
    distance: float | None  # None if the counts or the places differ


@dataclass(frozen=True)
class Parting:
    """The first pair of launches that differ, or across float types that of the jump."""

    launches: tuple[Row, Row]
    shaders: tuple[str, str]  # those that stored the first of the targets
    stack: list[Place]
    targets: list[TargetDifference]
    # From dumps, if both runs have those. The code is that of the first element that differs.
    stores: list[ChannelDifference] | None
    loads: list[ChannelDifference] | None
    code: Excerpt | None


@dataclass(frozen=True)
class Jump:
    """Where the error between runs in different float types becomes several times as large."""

    launch: Row
    before: float  # the greatest error of any earlier launch
    after: float  # infinite if the counts or the places differ
    rounding: Rounding | None  # if that is the cause
    first_beyond: Row | None  # the first launch whose digests or dumps exceed the tolerance


@dataclass(frozen=True)
class Step:
    """A launch on the way of the difference, with the target that differs most."""

    launch: Row
    site: Site
    distance: float | None
    is_admitted: bool


@dataclass(frozen=True)
class Strays:
    """Launches that have no plain partner."""

    # Only in the first run; only in the second; in another order; with another kernel; or
    # a cast or a copy that only one of two runs in different float types has.
    kind: Literal["missing", "extra", "moved", "renamed", "cast"]
    count: int
    first: list[tuple[Row | None, Row | None]]


@dataclass
class Comparison:
    runs: tuple[Run, Run]
    tolerance: Tolerance
    # Why the runs cannot be compared in full, beside the gaps of each.
    obstacles: list[str] = field(default_factory=list)
    compared: int = 0  # pairs of launches
    differing: int = 0
    admitted: int = 0  # pairs that differ only within the tolerance
    farthest_admitted: float = 0
    # Launches that changed places with another of their kernel or of their render pass. Any other
    # change of order is reported, and is no difference.
    swapped: int = 0
    parting: Parting | None = None
    is_across_types: bool = False  # whether the runs keep their values in different float types
    jump: Jump | None = None
    omissions: list[str] = field(default_factory=list)  # what that left out of their digests
    growth: list[Step] = field(default_factory=list)
    strays: list[Strays] = field(default_factory=list)
    bindings: BindingComparison = field(default_factory=BindingComparison)
    shared_prints: int = 0
    prints: list[PrintDifference] = field(default_factory=list)
    peaks: list[Cost] = field(default_factory=list)
    times: list[Cost] = field(default_factory=list)
    untimed: int = 0  # launches of both runs
    blind_spots: list[str] = field(default_factory=list)  # what no such comparison can see

    @property
    def moved(self) -> int:
        return sum(each.count for each in self.strays if each.kind == "moved")

    @property
    def not_compared(self) -> list[str]:
        return self.omissions + self.bindings.not_compared

    @property
    def gaps(self) -> list[str]:
        return self.obstacles + [f"{run.name}: {gap}" for run in self.runs for gap in run.gaps]

    @property
    def has_difference(self) -> bool:
        has_unpaired = any(each.kind in ("missing", "extra") for each in self.strays)
        return has_unpaired or bool(
            self.parting or self.prints or self.swapped or self.bindings.differing
        )

    @property
    def state(self) -> Literal["same", "different", "incomplete"]:
        """What was missed may hold an earlier difference, so a gap wins."""
        if self.gaps:
            return "incomplete"
        return "different" if self.has_difference else "same"
