"""The launches of a run whose rounding error is over the limit, by the site that is to blame."""

from dataclasses import dataclass, field

from gpusonde.events.firings import Firing
from gpusonde.text import counted, percentage

# docs/precision.md has the measurements behind this.
DEFAULT_PRECISION_LIMIT = 0.05


@dataclass(frozen=True)
class Loss:
    """One launch's error in one target."""

    firing: Firing
    target: str
    error: float
    count: int
    flushed: int
    overflowed: int

    def __str__(self) -> str:
        text = f"the error is {percentage(self.error)} of the "
        text += f"{counted(self.count, 'value')} stored in {self.target}"
        if self.flushed:
            text += f"; {self.flushed:,} flushed to zero"
        if self.overflowed:
            text += f"; {self.overflowed:,} overflowed"
        return text


@dataclass
class SiteLosses:
    first: Loss
    worst: Loss
    launches: int = 1
    last: tuple[int, int] = (0, 0)  # the process and the launch, which may have other targets too

    def __str__(self) -> str:
        worst = percentage(self.worst.error)
        if worst == percentage(self.first.error):
            return str(self.first)
        return f"{self.first}; at worst {worst}, in launch {self.worst.firing.order}"


@dataclass
class Losses:
    by_site: dict[int, SiteLosses] = field(default_factory=dict)

    def add(self, site: int, loss: Loss) -> None:
        """A launch's losses must come together, the largest first."""
        launch = (loss.firing.process, loss.firing.order)
        known = self.by_site.setdefault(site, SiteLosses(loss, loss, last=launch))
        known.launches += known.last != launch
        known.last = launch
        if loss.firing.is_before(known.first.firing):
            known.first = loss
        if loss.error > known.worst.error:
            known.worst = loss
