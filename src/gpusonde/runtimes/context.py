"""What the decoders of one run share, so that numbers mean the same in all its processes."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from gpusonde.events.launch_filter import LaunchFilter
from gpusonde.events.log_filter import LogFilter
from gpusonde.events.origins import Address, Place, Shape
from gpusonde.events.precision_losses import Losses
from gpusonde.events.sites import SiteTable
from gpusonde.runtimes.kernel_names import KernelNames


@dataclass(frozen=True)
class EventSelection:
    """Which host events the user asked for."""

    log: LogFilter = field(default_factory=LogFilter)
    memory: bool = True
    memory_detail: bool = False  # frames, submits and call stacks
    work: bool = False  # what is submitted, and whether it has finished
    numbers: bool = False  # which launch each message comes from
    launches: bool = False  # the table of them, and its kernels
    timing: bool = False  # each launch's time on the device
    digests: bool = False
    precision_limit: float = 0  # 0 if rounding errors are not measured
    bindings: bool = False


@dataclass
class RunContext:
    selection: EventSelection
    launch_filter: LaunchFilter = field(default_factory=LaunchFilter)
    losses: Losses = field(default_factory=Losses)
    sites: SiteTable = field(default_factory=SiteTable)
    kernels: KernelNames = field(default_factory=KernelNames)
    device_numbers: Iterator[int] = field(default_factory=count)
    stack_numbers: dict[tuple[tuple[Address, ...], tuple[Place, ...]], int] = field(
        default_factory=dict
    )
    shape_numbers: dict[Shape, int] = field(default_factory=dict)
    next_serial: int = 1  # of a block or a resource
    # Probes read the monotonic clock. This makes their times comparable between machines.
    clock_offset: int = field(default_factory=lambda: time.time_ns() - time.monotonic_ns())
    _serials_lock: threading.Lock = field(default_factory=threading.Lock)

    def take_serials(self, wanted: int) -> int:
        with self._serials_lock:
            self.next_serial += wanted
            return self.next_serial - wanted
