"""A batch's launches and what they bind, when the layer asks for its table."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from gpusonde.events.bindings import Binding
from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch


@dataclass
class ResolvedBatch:
    first: int = 0
    launches: dict[int, RecordedLaunch] = field(default_factory=dict)  # by number
    bindings: list[Binding] = field(default_factory=list)
    # Runs of launches that have one number on the device, counted from the first.
    shared: Iterable[tuple[int, int]] = ()
    is_held_back: bool = False

    @cached_property
    def rows(self) -> dict[int, list[Binding]]:
        """By launch."""
        return {number: list(own) for number, own in groupby(self.bindings, attrgetter("launch"))}

    @cached_property
    def groups(self) -> list[range]:
        """All its launches, in runs that the device cannot tell apart. Most runs are of one."""
        # A pass that is suspended and resumed comes again, longer.
        ends = {self.first + start: self.first + end for start, end in sorted(self.shared)}
        last = max([max(self.launches, default=0) + 1, *ends.values()])
        groups, number = [], self.first
        while self.launches and number < last:
            groups.append(range(number, max(ends.get(number, 0), number + 1)))
            number = groups[-1].stop
        return groups
