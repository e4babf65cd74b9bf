"""Where a trap's site first fired, for a site whose values the device did not keep."""

from dataclasses import dataclass

from gpusonde.events.origins import Origin


@dataclass(frozen=True)
class Firing:
    process: int
    stage: int
    invocation: tuple[int, int, int]
    origin: Origin
