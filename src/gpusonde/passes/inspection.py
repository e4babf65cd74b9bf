"""What to look for in shaders, beyond their own prints."""

from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

from gpusonde.events.precision_losses import DEFAULT_PRECISION_LIMIT
from gpusonde.events.site_kinds import SiteKind
from gpusonde.events.suppressions import Suppression
from gpusonde.passes.watches.condition import Condition
from gpusonde.wire.ring import Stage

DEFAULT_LOOP_LIMIT = 1_000_000


@dataclass(frozen=True)
class Watch:
    file: str  # the end of a path, a shader's id or debug name, or a kernel's name
    line: int  # 0 for an instruction, or with none for all that the shader stores
    variables: tuple[str, ...] = ()
    instruction: int | None = None

    def __str__(self) -> str:
        option = f"--watch {self.file}"
        if self.line:
            option += f":{self.line}"
        elif self.instruction is not None:
            option += f"#{self.instruction}"
        if self.variables:
            return f"{option}:{','.join(self.variables)}"
        return option


class Fit(IntEnum):
    """How well a watch fits a shader, from worst to best."""

    OTHER_FILE = 0
    NO_DEBUG_INFO = 1
    OTHER_FUNCTION = 2  # another module that was made from the same file may have the line
    NO_CODE = 3
    NO_VARIABLE = 4
    NO_CONDITION = 5  # --when cannot be tested there
    WATCHED = 6


class Untestable(NamedTuple):
    """Why --when cannot be tested at a place."""

    name: str
    problem: str  # empty if the name is not known there
    known: tuple[str, ...]


class Outcome(NamedTuple):
    """What came of one watch in one shader."""

    fit: Fit
    choices: tuple[str, ...] = ()  # the nearest lines, or the variables in scope
    missing: str = ""  # the names that are not in scope; any others are watched
    untestable: Untestable | None = None  # at any of its places, even if others are watched
    obstacle: str = ""  # why there is no code to watch, if the nearest lines would not say


def best_outcome(outcomes: list[Outcome]) -> Outcome:
    """Returns the best outcome of a watch's places, with any place's trouble with --when."""
    untestable = next((each.untestable for each in outcomes if each.untestable), None)
    best = max(outcomes, key=lambda each: (each.fit, -len(each.missing)))
    return best._replace(untestable=untestable)


class Driver(Enum):
    """Those whose faults a pass works around, by the names that the layer sends."""

    LAVAPIPE = "lavapipe"
    SWIFTSHADER = "SwiftShader"


@dataclass(frozen=True)
class Inspection:
    watches: tuple[Watch, ...] = ()
    traps: tuple[SiteKind, ...] = ()
    outputs_only: bool = False
    when: Condition | None = None  # for every watch
    loop_limit: int = DEFAULT_LOOP_LIMIT
    precision_limit: float = DEFAULT_PRECISION_LIMIT
    suppressions: tuple[Suppression, ...] = ()
    # Each of these needs the one before.
    digests: bool = False
    dumps: bool = False
    dumps_loads: bool = False
    # Of the device: a texel outside an image is then defined, and is not always zero.
    has_robust_images: bool = False
    has_robust_buffers: bool = False
    is_every_buffer_robust: bool = False  # no pipeline can turn robust access off
    has_non_uniform: bool = False  # whether the device accepts that decoration
    driver: Driver | None = None
    features: frozenset[str] = frozenset()  # what its shaders may use, as the layer names it

    @property
    def ballot_stages(self) -> set[Stage]:
        return {stage for stage in Stage if f"ballots in {stage.words}" in self.features}

    def __bool__(self) -> bool:
        return bool(self.watches or self.traps or self.digests)
