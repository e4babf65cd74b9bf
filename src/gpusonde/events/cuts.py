"""Which launches to cut out as cases, and what came of each."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.origins import Kernel

if TYPE_CHECKING:
    from gpusonde.cases.contents import Contents


class Picking(Enum):
    """Among the dispatches that pass the filter."""

    FIRST = auto()
    FIRST_OF_EACH_SIZE = auto()  # for each kernel
    EVERY = auto()


class RecordedAt(NamedTuple):
    """What is known of a dispatch when it is recorded, and the same in another run."""

    kernel_suffix: str
    ordinal: int  # in its command buffer


@dataclass(frozen=True)
class CutRequest:
    picking: Picking
    wanted: LaunchFilter = field(default_factory=LaunchFilter)
    # Where an earlier run recorded wanted launches before their numbers could be foreseen.
    unforeseen: frozenset[RecordedAt] = frozenset()


@dataclass(frozen=True)
class CutLaunch:
    """One with no outputs comes while it is still running, and again when that is over."""

    launch: int
    kernel: str
    contents: Contents | None = None
    obstacle: str = ""  # why it has none
    unforeseen: RecordedAt | None = None
    is_running: bool = False

    def __str__(self) -> str:
        return f"launch {self.launch} ({self.kernel})" if self.kernel else f"launch {self.launch}"


@dataclass
class PassedOver:
    """Of one process, when it ends or has nothing more to give."""

    launches: int = 0  # all that it submitted
    kernels: set[Kernel] = field(default_factory=set)  # of its dispatches
    indirect_kernels: set[str] = field(default_factory=set)  # with such a dispatch left out
    # The launches that passed the filter and are no dispatches: how many, and the first.
    others: int = 0
    first_other: str = ""
