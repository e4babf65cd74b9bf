"""What one process's connection, its event decoder and its message rings share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpusonde.events.origins import Kernel
from gpusonde.runtimes.kernel_book import KernelBook
from gpusonde.wire.ring import Counters

if TYPE_CHECKING:
    from gpusonde.events.hazards import CountedHazard
    from gpusonde.events.sink import Sink
    from gpusonde.runtimes.launches.history import LaunchHistory
    from gpusonde.runtimes.vulkan.bindings.tracker import BindingTracker
    from gpusonde.runtimes.vulkan.sighting import ResourceFinder


@dataclass
class ProcessLink:
    process: int
    kernels: KernelBook
    # Those of each device's message rings, oldest first, by the probe's id for the device.
    counters: dict[int, list[Counters]] = field(default_factory=dict)
    bindings: BindingTracker | None = None
    # A decoder that knows launches sets the rest.
    history: LaunchHistory | None = None
    resource_finder: ResourceFinder | None = None
    may_be_compiling: Callable[[], list[Kernel]] = list
    number_stacks: Callable[[CountedHazard, Sink], tuple[int, ...]] = lambda *_: ()
    oldest_unfinished: int = 0  # all launches before this one have finished
    last_launch: int = 0
    last_frame: int = 0
    has_wanted_launch: bool = False  # since the capture began, by --kernel, --launch and --frame
