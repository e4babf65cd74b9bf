"""What happened to a run's messages and events."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.events.firings import Firing
from gpusonde.events.hazards import CountedHazard
from gpusonde.events.notices import Notice
from gpusonde.events.origins import Kernel
from gpusonde.events.precision_losses import Losses
from gpusonde.events.sightings import Sighting
from gpusonde.runtimes.runtime import Runtime
from gpusonde.wire.ring import KEPT_PER_TRAP

# Those of a site's reports with values, and of the one without.
_MOST_SIGHTINGS = KEPT_PER_TRAP + 1


class FirstFinding(NamedTuple):
    origin: str
    process: int
    launch: int  # or the first of its render pass; 0 if neither is known
    firing: Firing | None = None  # if it has no values

    def is_before(self, other: "FirstFinding") -> bool:
        """Whether its launch is known to be earlier. Each process numbers its own launches."""
        return self.process == other.process and 0 < self.launch < other.launch


@dataclass
class Tally:
    # The runtimes whose probes have connected, and those of them that have a device.
    probes: set[Runtime] = field(default_factory=set)
    devices: set[Runtime] = field(default_factory=set)
    has_creation_failure: bool = False
    # By site.
    delivered: Counter[int] = field(default_factory=Counter)
    dropped: Counter[int] = field(default_factory=Counter)
    over_limit: Counter[int] = field(default_factory=Counter)
    unattributed: Counter[int] = field(default_factory=Counter)  # findings, perhaps not --kernel's
    first_findings: dict[int, FirstFinding] = field(default_factory=dict)  # as they came
    first_unshown: dict[int, FirstFinding] = field(default_factory=dict)
    sightings: dict[int, list[Sighting]] = field(default_factory=dict)  # the earliest few
    hazards: dict[object, CountedHazard] = field(default_factory=dict)  # by their keys
    losses: Losses = field(default_factory=Losses)  # of precision
    has_wanted_launch: bool = False
    launched_kernels: set[int] = field(default_factory=set)  # in earlier captures too
    naming_advice: Notice | None = None
    last_launch: int = 0
    last_frame: int = 0
    # By process: the instrumented kernels that the driver may have been compiling at its end.
    compiling: dict[int, list[Kernel]] = field(default_factory=dict)
    largest_burst: int = 0
    full_ring_slots: int = 0
    lost_slots: int = 0
    lost_events: int = 0
    damaged: bool = False
    uncopied: bool = False

    @property
    def saw_messages(self) -> bool:
        """Whether any arrived, or is known to be missing."""
        is_missing = self.dropped or self.lost_slots or self.damaged or self.uncopied
        return bool(self.delivered or is_missing)

    def note_first_finding(self, site: int, finding: FirstFinding) -> None:
        """A device may have two rings, so a finding can arrive after those of later launches."""
        firsts = self.first_unshown if finding.firing else self.first_findings
        known = firsts.get(site)
        if known is None or finding.is_before(known):
            firsts[site] = finding

    def note_sighting(self, site: int, sighting: Sighting) -> None:
        own = self.sightings.setdefault(site, [])
        own.append(sighting)
        own.sort(key=lambda each: each.firing.order)
        del own[_MOST_SIGHTINGS:]

    def note_hazard(self, hazard: CountedHazard) -> None:
        known = self.hazards.setdefault(hazard.key, hazard)
        if known is not hazard:
            known.count += hazard.count

    def start_again(self) -> None:
        self.largest_burst = self.lost_slots = self.lost_events = 0
        self.damaged = self.uncopied = self.has_creation_failure = self.has_wanted_launch = False
        self.first_findings.clear()
        self.first_unshown.clear()
        self.sightings.clear()
        self.hazards.clear()
        self.losses.by_site.clear()
        self.delivered.clear()
        self.dropped.clear()
        self.over_limit.clear()
        self.unattributed.clear()
