"""What the runs of `cut` and `verify` share."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gpusonde.collector.run import Wish, run_program
from gpusonde.events.cuts import CutLaunch, CutRequest, PassedOver, RecordedAt
from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.notices import Notice
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.request.options import Options
from gpusonde.runtimes.context import EventSelection
from gpusonde.runtimes.vulkan.layer import layer_obstacle
from gpusonde.text import counted, some_of

if TYPE_CHECKING:
    from gpusonde.request.replacement import Replacement


@dataclass(frozen=True)
class Job:
    command: Sequence[str]
    environment: Mapping[str, str]
    wanted: LaunchFilter
    folder: Path | None
    force: bool = False
    replacements: "tuple[Replacement, ...]" = ()
    subgroup_size: int = 0
    unforeseen: frozenset[RecordedAt] = frozenset()  # from an earlier run


@dataclass
class Ended:
    """What is known of the program's run, whatever came of its launches."""

    status: int | None = None
    was_stopped: bool = False
    passed: PassedOver = field(default_factory=PassedOver)
    unforeseen: set[RecordedAt] = field(default_factory=set)
    notices: list[Notice] = field(default_factory=list)

    def second_try(self, job: Job) -> frozenset[RecordedAt]:
        """Not empty if another run would get launches that this one missed."""
        was_stopped = self.was_stopped or self.status is None or self.status in _STOPPED
        return frozenset(() if job.unforeseen or was_stopped else self.unforeseen)

    def why_none(self, job: Job) -> str:
        """For a run in which no dispatch was picked."""
        passed, wanted = self.passed, job.wanted
        if passed.others:
            return why_no_dispatch(passed)
        if not passed.launches:
            obstacle = layer_obstacle(job.environment)
            return obstacle or "the program submitted no launch to a Vulkan device"
        if wanted.launches and wanted.launches[0] > passed.launches:
            made = counted(passed.launches, "launch", "launches")
            return f"there is no launch {wanted.launches[0]}; the program made {made}"
        kernels = some_of(sorted({each.name for each in passed.kernels})) or "none"
        among = " among those launches" if wanted.launches else ""
        return (
            f"no kernel{among} fits {' or '.join(wanted.kernels)}; those dispatched are: {kernels}"
        )


def why_no_dispatch(passed: PassedOver) -> str:
    return f"{passed.first_other}, and a case is of a dispatch"


# As a shell gives SIGHUP, SIGINT, SIGQUIT and SIGTERM.
_STOPPED = (129, 130, 131, 143)


class _Watcher(Sink):
    def __init__(self) -> None:
        self.ended = Ended()

    def start(self) -> None:
        # While the program loads its driver. Later it would hold the program up.
        importlib.import_module("gpusonde.collector.cutting.process_cutter")

    def cut(self, launch: CutLaunch) -> None:
        if launch.unforeseen:
            self.ended.unforeseen.add(launch.unforeseen)

    def stopped_by_user(self) -> None:
        self.ended.was_stopped = True

    def notice(self, notice: Notice) -> None:
        self.ended.notices.append(notice)

    def passed_over(self, launches: PassedOver) -> None:
        own = self.ended.passed
        own.launches = max(own.launches, launches.launches)
        own.kernels |= launches.kernels
        own.indirect_kernels |= launches.indirect_kernels
        own.others += launches.others
        own.first_other = own.first_other or launches.first_other


def run_job(job: Job, request: CutRequest, wish: Callable[[], Wish], sink: Sink) -> Ended:
    options = Options(
        messages=False,
        selection=EventSelection(memory=False),
        replacements=job.replacements,
        subgroup_size=job.subgroup_size,
        cutting=replace(request, unforeseen=job.unforeseen),
    )
    watcher = _Watcher()
    watcher.ended.status = run_program(
        job.command, job.environment, options, wish, Broadcast(watcher, sink)
    )
    return watcher.ended
