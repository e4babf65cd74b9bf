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
from gpusonde.runtimes.vulkan.hazards.stages import STAGE_COUNT

# Past these, the older half is kept only as a summary, of which it is not known what it touched.
MOST_PENDING = 1 << 17
MOST_RIVALS = 1 << 12


@dataclass(slots=True)
class _Alike:
    """The rivals that have one hull."""

    rivals: list[Rival] = field(default_factory=list)
    # So many of them were still unordered when the queue had that version.
    examined: int = 0
    version: int = -1


@dataclass(slots=True)
class _Space:
    """An observer's rivals there."""

    by_hull: dict[Interval, _Alike] = field(default_factory=dict)
    hulls: list[Interval] = field(default_factory=list)  # in order
    longest: int = 0

    def add(self, made: Made) -> None:
        reach = made.access.reach
        hull = reach[0][0], reach[-1][1]
        if hull not in self.by_hull:
            self.by_hull[hull] = _Alike()
            insort(self.hulls, hull)
            self.longest = max(self.longest, hull[1] - hull[0])
        self.by_hull[hull].rivals.append(Rival(made, reach, made.position))

    def remove(self, hull: Interval) -> list[Rival]:
        del self.hulls[bisect_left(self.hulls, hull)]
        return self.by_hull.pop(hull).rivals

    def overlapping(self, start: int, end: int) -> list[Interval]:
        first = bisect_left(self.hulls, (start - self.longest,))
        return [e for e in self.hulls[first : bisect_left(self.hulls, (end,))] if e[1] > start]

    def summarise(self, hulls: Iterable[Interval]) -> None:
        every = sorted((e.made for hull in hulls for e in self.remove(hull)), key=POSITION)
        half = len(every) // 2
        for made in (*_summaries(every[:half]), *every[half:]):
            self.add(made)


class _Observer:
    def __init__(self, queue: Queue, way: Way) -> None:
        self._queue = queue
        self._way = way
        self._seen = 0  # of the pending accesses
        self._version = -1
        self._writes: Clock
        self._limits: list[int] = []  # by column: what comes before that position is ordered
        self._spaces: defaultdict[int, _Space] = defaultdict(_Space)

    def catch_up(self, pending: Sequence[Made]) -> None:
        if self._version != self._queue.version:
            self._read_clocks()
        limits, writes, is_atomic = self._limits, self._way.writes, self._way.is_atomic
        for made in pending[self._seen :]:
            if limits[made.column] <= made.position:
                way = made.access.way
                if (writes or way.writes) and not (is_atomic and way.is_atomic):
                    self._spaces[made.access.space].add(made)
        self._seen = len(pending)

    def rivals(self, made: Made, barriers: Sequence[RangedBarrier]) -> list[Rival]:
        """Also marks them as contested."""
        access, found = made.access, list[Rival]()
        if space := self._spaces.get(access.space):
            hulls = space.overlapping(access.reach[0][0], access.reach[-1][1])
            for hull in hulls:
                alike = space.by_hull[hull]
                if alike.version != self._version or alike.examined < len(alike.rivals):
                    self._examine(alike, barriers)
                found += alike.rivals
                if not alike.rivals:
                    space.remove(hull)
            if len(found) > MOST_RIVALS:
                space.summarise(each for each in hulls if each in space.by_hull)
        return found

    def _read_clocks(self) -> None:
        queue, way = self._queue, self._way
        self._version, self._writes = queue.version, queue.writes_before(way)
        limits = self._writes
        if way.also_reads:
            # Earlier reads need only have been executed.
            limits = queue.executed_before(way.stage)
            limits.reshape(-1, 2, STAGE_COUNT)[:, 1] = self._writes.reshape(-1, 2, STAGE_COUNT)[
                :, 1
            ]
        self._limits = limits.tolist()

    def _examine(self, alike: _Alike, barriers: Sequence[RangedBarrier]) -> None:
        start, limits = alike.examined if alike.version == self._version else 0, self._limits
        left = [e for e in alike.rivals[start:] if limits[e.made.column] <= e.made.position]
        if barriers:
            own = barriers, self._queue.number, self._way, self._writes
            left = [after_barriers(e, *own) if e.made.access.way.writes else e for e in left]
            left = [each for each in left if each.uncovered]
        for each in left:
            each.made.access.contest()
        alike.rivals[start:] = left
        alike.examined, alike.version = len(alike.rivals), self._version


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
            # Without its barriers an access would seem unordered. As a summary it is only a gap.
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
