"""All that verdicts and findings rest on, from a live run or from a trace."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from gpusonde.analysis.samples import Samples
from gpusonde.events.accounting import Account
from gpusonde.events.coverage import Coverage, CoverageEntry
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Device, Kernel, Locality, ShaderInfo
from gpusonde.events.sink import Sink
from gpusonde.events.site_kinds import ASSERTION

if TYPE_CHECKING:
    from gpusonde.events.messages import Messages
    from gpusonde.events.sites import Site


class Peak(NamedTuple):
    device: Device
    locality: Locality
    size: int


class Live(NamedTuple):
    """What a device held at the end. `blocks` is 0 where its runtime gives only totals."""

    device: Device
    size: int
    blocks: int
    resources: int = 0  # that were never destroyed
    largest_resources: str = ""


@dataclass
class RunRecord:
    coverage: Coverage = field(default_factory=Coverage)
    notices: list[Notice] = field(default_factory=list)
    status: int | None = None
    # Both are empty if there were no memory events.
    peaks: list[Peak] = field(default_factory=list)
    live: list[Live] = field(default_factory=list)
    # Where a peak may have gone unseen, the most that it can have been.
    peak_bounds: list[Peak] = field(default_factory=list)
    # What findings are made of.
    sites: Sequence[Site] = ()
    samples: Samples = field(default_factory=Samples)
    kernels: dict[int, Kernel] = field(default_factory=dict)
    # Takes a shader's id. Raises Error, or returns nothing, if it lacks the module.
    module_of: Callable[[str], bytes] = lambda _shader: b""
    command: Sequence[str] = ()  # empty if it is not known whole

    @property
    def suppressed_sites(self) -> set[int]:
        return {site for entry in self.coverage.suppressed for site in entry.sites}

    @property
    def suppressed_gaps(self) -> set[tuple[str, str]]:
        """Each as its check and its sentence."""
        return {gap for entry in self.coverage.suppressed for gap in entry.gaps}

    def kernels_with(self, shader: str) -> list[Kernel]:
        return [each for each in self.kernels.values() if shader in each.shaders]

    def set_memory(
        self, accounts: Iterable[Account], undestroyed: Mapping[int, tuple[int, str]]
    ) -> None:
        self.peaks, self.live = [], []
        for account in accounts:
            device, leaked = account.device, account.leaked
            self.peaks += [Peak(device, place, row.peak) for place, row in account.rows.items()]
            resources = undestroyed.get(device.number, (0, ""))
            self.live.append(Live(device, leaked.live, leaked.blocks, *resources))


class Recorder(Sink):
    """Fills a record as a run goes."""

    def __init__(self) -> None:
        self._modules: dict[str, bytes] = {}
        self.record = RunRecord(module_of=lambda shader: self._modules.get(shader, b""))

    def shader(self, shader: ShaderInfo) -> None:
        # Only findings need them.
        if self.record.coverage.plan_or_default.traps or ASSERTION.encode() in shader.code:
            self._modules[shader.id] = shader.code

    def kernel(self, kernel: Kernel) -> None:
        self.record.kernels[kernel.number] = kernel

    def sites(self, sites: Sequence[Site]) -> None:
        self.record.sites = sites

    def messages(self, batch: Messages) -> None:
        self.record.sites = batch.sites
        self.record.samples.add(batch)

    def coverage(self, entry: CoverageEntry) -> None:
        self.record.coverage.add(entry)

    def notice(self, notice: Notice) -> None:
        self.record.notices.append(notice)
