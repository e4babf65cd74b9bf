"""What a run set out to check, and what it got to see. Its gaps are among its notices."""

from dataclasses import dataclass, field
from enum import Enum

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.site_kinds import ASSERT
from gpusonde.events.suppressions import Suppressed


@dataclass(frozen=True)
class Plan:
    """What the user switched on, and how they narrowed it."""

    traps: tuple[str, ...] = ()
    outputs_only: bool = False
    # The options that narrow the checks of shaders, as the user would write them.
    filters: tuple[str, ...] = ()
    # Those of them that choose among a launch's invocations.
    invocation_filters: tuple[str, ...] = ()
    # Whether the run says how many workgroups were followed. If not, its sample was a fixed one.
    counts_workgroups: bool = False
    # A capture sees a stretch of a process's life, so totals do not start from zero.
    is_capture: bool = False
    timing: bool = False
    # Whether shaders' messages say which launch made them.
    numbers_launches: bool = False
    shows_launches: bool = False  # at the end of each print's line
    loop_limit: int = 0
    precision_limit: float = 0
    digests: bool = False
    bindings: bool = False
    dumps: bool = False
    dumps_loads: bool = False
    launch_filter: LaunchFilter = field(default_factory=LaunchFilter)
    # What it takes to repeat the run, beside its command: with digests, the variables that choose
    # its driver, as NAME=VALUE; and the options that change what it stores.
    environment: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    @property
    def shader_checks(self) -> tuple[str, ...]:
        """The names of those that are on. Assertions always are."""
        return (ASSERT.name, *self.traps)


@dataclass(frozen=True)
class Use:
    """A process used a device of this runtime."""

    component: str
    process: int
    runs_shaders: bool = False
    has_launched: bool = False


@dataclass(frozen=True)
class Tested:
    """How many of a shader's operations one check tests."""

    check: str
    shader: str
    operations: int


@dataclass(frozen=True)
class OutOfScope:
    """Something that a shader holds, and one check does not look at."""

    check: str
    shader: str
    subject: str


@dataclass(frozen=True)
class Followed:
    """How many workgroups a check kept a shadow of. A later entry replaces an earlier one."""

    check: str
    workgroups: int
    # All that the kept launches had, of the shaders in which the check needs a shadow.
    launched: int


class ProofOutcome(str, Enum):
    FOUND = "found"
    MISSED = "missed"
    NOT_RUN = "not_run"


@dataclass(frozen=True)
class Proof:
    """What came of a bug that was planted for one check, on a device that ran that check."""

    check: str
    device: str
    driver: str
    outcome: str  # a ProofOutcome, unless a later release has added one


CoverageEntry = Plan | Use | Tested | OutOfScope | Followed | Proof | Suppressed


@dataclass
class Coverage:
    plan: Plan | None = None  # None in a trace of the first release
    uses: list[Use] = field(default_factory=list)
    tested: list[Tested] = field(default_factory=list)
    out_of_scope: list[OutOfScope] = field(default_factory=list)
    followed: dict[str, Followed] = field(default_factory=dict)  # by check
    proofs: list[Proof] = field(default_factory=list)
    suppressed: list[Suppressed] = field(default_factory=list)

    @property
    def plan_or_default(self) -> Plan:
        """Where no plan was saved, one in which nothing is switched on."""
        return self.plan or Plan()

    @property
    def has_launched(self) -> bool:
        """Whether any Vulkan launch was submitted."""
        return any(use.has_launched for use in self.uses)

    def add(self, entry: CoverageEntry) -> None:
        if isinstance(entry, Plan):
            self.plan = entry
        elif isinstance(entry, Use):
            self.uses.append(entry)
        elif isinstance(entry, Tested):
            self.tested.append(entry)
        elif isinstance(entry, Followed):
            self.followed[entry.check] = entry
        elif isinstance(entry, Proof):
            self.proofs.append(entry)
        elif isinstance(entry, Suppressed):
            self.suppressed.append(entry)
        else:
            self.out_of_scope.append(entry)
