"""The accesses that the host has not waited for, and which of them a new one may conflict with.

Clocks only advance, so an access that is ordered before one of some queue and way is ordered before
all later ones of those. Each such *observer* therefore looks at most accesses only once.
"""

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from gpusonde.runtimes.vulkan.bindings.image_shapes import Interval
from gpusonde.runtimes.vulkan.hazards.accesses import Made, Way
from gpusonde.runtimes.vulkan.hazards.cover import POSITION, Rival, after_barriers
from gpusonde.runtimes.vulkan.hazards.order import Clock, Queue, RangedBarrier

# Past these, the older half is kept only as a summary, of which it is not known what it touched.
MOST_PENDING = 1 << 17
MOST_RIVALS = 1 << 12


@dataclass(slots=True)
class _Space:
    """An observer's rivals there, by their hulls."""

    rivals: dict[Interval, list[Rival]] = field(default_factory=dict)
    versions: dict[Interval, int] = field(default_factory=dict)  # the queue's, at the last look
    hulls: list[Interval] = field(default_factory=list)  # in order
    longest: int = 0

    def add(self, made: Made) -> None:
        reach = made.access.reach
        hull = reach[0][0], reach[-1][1]
        if hull not in self.rivals:
            self.rivals[hull] = []
            insort(self.hulls, hull)
            self.longest = max(self.longest, hull[1] - hull[0])
        self.rivals[hull].append(Rival(made, reach, made.position))

    def remove(self, hull: Interval) -> None:
        del self.rivals[hull], self.versions[hull], self.hulls[bisect_left(self.hulls, hull)]

    def overlapping(self, start: int, end: int) -> list[Interval]:
        first = bisect_left(self.hulls, (start - self.longest,))
        return [e for e in self.hulls[first : bisect_left(self.hulls, (end,))] if e[1] > start]


class _Observer:
    def __init__(self, queue: Queue, way: Way) -> None:
        self._queue = queue
        self._way = way
        self._seen = 0  # of the pending accesses
        self._version = -1
        self._clock: Clock
        self._limits: list[int] = []  # the same, for quick access
        self._spaces: defaultdict[int, _Space] = defaultdict(_Space)

    def catch_up(self, pending: Sequence[Made]) -> None:
        if self._version != self._queue.version:
            self._version, self._clock = self._queue.version, self._queue.clock_for(self._way)
            self._limits = self._clock.tolist()
        limits, writes, is_atomic = self._limits, self._way.writes, self._way.is_atomic
        for made in pending[self._seen :]:
            if limits[made.column] <= made.position:
                way = made.access.way
                if (writes or way.writes) and not (is_atomic and way.is_atomic):
                    self._spaces[made.access.space].add(made)
        self._seen = len(pending)

    def rivals(self, made: Made, barriers: Sequence[RangedBarrier]) -> list[Rival]:
        access, found = made.access, list[Rival]()
        if space := self._spaces.get(access.space):
            for hull in space.overlapping(access.reach[0][0], access.reach[-1][1]):
                if barriers or space.versions.get(hull) != self._version:
                    space.versions[hull] = self._version
                    space.rivals[hull] = self._still_unordered(space.rivals[hull], barriers)
                own = space.rivals[hull]
                if len(own) > MOST_RIVALS:
                    older = _summaries(each.made for each in own[: MOST_RIVALS // 2])
                    own[: MOST_RIVALS // 2] = [Rival(e, e.access.reach, e.position) for e in older]
                found += own
                if not own:
                    space.remove(hull)
        return found

    def _still_unordered(
        self, rivals: list[Rival], barriers: Sequence[RangedBarrier]
    ) -> list[Rival]:
        limits = self._limits
        left = [each for each in rivals if limits[each.made.column] <= each.made.position]
        if not barriers:
            return left
        own = barriers, self._queue.number, self._way, self._clock
        left = [after_barriers(e, *own) if e.made.access.way.writes else e for e in left]
        return [each for each in left if each.uncovered]


class Pending:
    """Those of one device."""

    def __init__(self) -> None:
        self._accesses: list[Made] = []
        self._barriers: defaultdict[int, list[RangedBarrier]] = defaultdict(list)  # by space
        self._barrier_count = 0
        self._observers: dict[tuple[int, Way], _Observer] = {}

    def rivals(self, queue: Queue, made: Made) -> list[Rival]:
        key = queue.number, made.access.way
        if not (observer := self._observers.get(key)):
            observer = self._observers[key] = _Observer(queue, made.access.way)
        observer.catch_up(self._accesses)
        return observer.rivals(made, self._barriers.get(made.access.space, ()))

    def add(self, accesses: Iterable[Made]) -> None:
        self._accesses += accesses
        if len(self._accesses) > MOST_PENDING:
            self._summarise()

    def add_barriers(self, barriers: Sequence[RangedBarrier]) -> None:
        for each in barriers if self._accesses else ():
            self._barriers[each.barrier.space].append(each)
            self._barrier_count += 1
        if self._barrier_count > MOST_PENDING:
            # The newer ones can only order more, so the older cause no false finding but a gap.
            self._keep(_summaries(self._accesses))
            self._barriers.clear()
            self._barrier_count = 0

    def retire(self, host: Clock) -> None:
        """Forgets what the host has waited for."""
        limits = defaultdict(int, enumerate(host.tolist()))
        left = [each for each in self._accesses if limits[each.column] <= each.position]
        if len(left) < len(self._accesses):
            self._keep(left)

    def _summarise(self) -> None:
        half = len(self._accesses) // 2
        self._keep(_summaries(self._accesses[:half]) + self._accesses[half:])

    def _keep(self, accesses: list[Made]) -> None:
        self._accesses = accesses
        self._observers.clear()
        for space, own in list(self._barriers.items()):
            del own[: bisect_right(own, accesses[0].position, key=POSITION) if accesses else None]
            if not own:
                del self._barriers[space]
        self._barrier_count = sum(map(len, self._barriers.values()))


def _summaries(accesses: Iterable[Made]) -> list[Made]:
    """One for each space, queue and way, which is as late as the last and reaches as far as all."""
    by_sort: defaultdict[tuple[int, int, Way], list[Made]] = defaultdict(list)
    for each in accesses:
        by_sort[each.access.space, each.column, each.access.way].append(each)
    summaries = []
    for own in by_sort.values():
        hull = min(e.access.reach[0][0] for e in own), max(e.access.reach[-1][1] for e in own)
        access = replace(own[-1].access, reach=(hull,), grant=None, find_touch=None, touch=None)
        summaries.append(own[-1]._replace(access=access))
    return sorted(summaries, key=POSITION)
