"""What a comparison of bindings has found. Each pair has the first run's part first."""

from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from gpusonde.events.bindings import Binding
from gpusonde.events.push_values import PushValue
from gpusonde.events.resource_ranges import ResourceRange

# A row of LAUNCH_SCHEMA or of DIGEST_SCHEMA.
Row = dict[str, Any]


class Reason(Enum):
    """In what a binding differs. Of several, the first here tells most."""

    STATE = "state"  # such as unwritten in one run
    VIEW = "view"  # an image's level or layer
    RANGE = "range"
    OVERLAP = "overlap"  # with another binding of the launch, in one run
    OVERWRITE = "overwrite"  # of an earlier output that no launch has read, in one run
    SOURCE = "source"  # the earlier output that it reads
    BUFFER = "buffer"
    OFFSET = "offset"
    CONSTANT = "push constant"


# Those that say only where a binding lies.
MOVES = (Reason.BUFFER, Reason.OFFSET)


class Bound(NamedTuple):
    """One run's descriptor."""

    launch: Row
    binding: Binding
    range: ResourceRange | None


@dataclass(frozen=True)
class BindingDifference:
    reason: Reason
    sides: tuple[Bound, Bound]
    # For OVERLAP, OVERWRITE and SOURCE, the other binding that it meets in each run, if any.
    meets: tuple[Bound | None, Bound | None]
    stores: int  # how many elements it stored if those are the binding's first, or else 0
    outside: tuple[int, int]  # how many of those lie past the end of the range

    @property
    def launches(self) -> tuple[Row, Row]:
        return self.sides[0].launch, self.sides[1].launch


@dataclass(frozen=True)
class ConstantDifference:
    launches: tuple[Row, Row]
    values: tuple[PushValue, PushValue]
    reason: Reason = Reason.CONSTANT


Difference = BindingDifference | ConstantDifference


@dataclass
class BindingComparison:
    """Where digests differ, it goes only as far as the first launch at which they do."""

    is_compared: bool = False
    differing: int = 0  # pairs of launches
    differences: list[Difference] = field(default_factory=list)  # the first few
    # Changes that are no difference by themselves, but may be why the digests differ.
    suspects: list[Difference] = field(default_factory=list)
    cause: Difference | None = None  # the one of either list that best explains the digests
    # Whether inputs lie elsewhere and did no harm, which shows that an allocator chose otherwise.
    has_other_allocation: bool = False
    placed_otherwise: int = 0  # pairs of launches whose bindings lie elsewhere
    # The first few changes of place that would be bugs if the host did not know of them.
    unconfirmed: list[Difference] = field(default_factory=list)
    admitted: int = 0  # pairs of launches whose push constants needed the tolerance
    not_compared: list[str] = field(default_factory=list)
