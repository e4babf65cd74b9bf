"""All that a verdict rests on, from a live run or from a trace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.events.accounting import Account
from gpusonde.events.coverage import Coverage, CoverageEntry
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Device, Locality
from gpusonde.events.sink import Sink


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
        self.record = RunRecord()

    def coverage(self, entry: CoverageEntry) -> None:
        self.record.coverage.add(entry)

    def notice(self, notice: Notice) -> None:
        self.record.notices.append(notice)
