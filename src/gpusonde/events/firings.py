"""Where a site fired."""

from dataclasses import dataclass

from gpusonde.events.origins import Origin


@dataclass(frozen=True)
class Firing:
    process: int
    stage: int
    invocation: tuple[int, int, int]
    origin: Origin

    @property
    def order(self) -> int:
        """The number of its launch, or else of its render pass's first. 0 if neither is known."""
        return self.origin.launch or self.origin.render_pass

    def is_before(self, other: "Firing") -> bool:
        """Whether its launch is known to be earlier. Each process numbers its own launches."""
        return self.process == other.process and 0 < self.order < other.order
