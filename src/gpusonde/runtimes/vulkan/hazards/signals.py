"""Semaphores, fences and events, each with the clock that it is signalled after."""

from bisect import bisect_left
from dataclasses import dataclass, field
from operator import itemgetter

from gpusonde.events.site_kinds import HAZARDS
from gpusonde.runtimes.vulkan.bindings.resources import object_type
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.hazards.order import Clock, latest

_SEMAPHORE, _FENCE, _EVENT = map(object_type, ("SEMAPHORE", "FENCE", "EVENT"))
_MOST_SIGNALS = 1 << 12
_VALUE = itemgetter(0)
_OUTSIDE = (
    "a semaphore or a fence is shared with other code, which may order work in ways that gpusonde "
    "cannot see"
)
_NEVER = latest([])


@dataclass(slots=True)
class _Timeline:
    reached: int  # the value that the host knows of
    signals: list[tuple[int, Clock]] = field(default_factory=list)  # the later ones, in order


class Signals:
    """Those of one device."""

    def __init__(self, outlets: Outlets) -> None:
        self.host = _NEVER  # all that the host has waited for
        self.events: dict[int, Clock] = {}
        self._outlets = outlets
        self._timelines: dict[int, _Timeline] = {}
        self._semaphores: dict[int, Clock] = {}  # the binary ones
        self._fences: dict[int, Clock] = {}
        self._presented: dict[tuple[int, int], Clock] = {}  # by swapchain and image
        self._shared: set[int] = set()

    def forget(self, kind: int, handle: int) -> None:
        if kind == _SEMAPHORE:
            self._timelines.pop(handle, None)
            self._semaphores.pop(handle, None)
        elif kind == _FENCE:
            self._fences.pop(handle, None)
        elif kind == _EVENT:
            self.events.pop(handle, None)
        self._shared.discard(handle)

    def clock_of(self, semaphore: int, value: int) -> Clock | None:
        """None if nothing has been submitted to signal that value."""
        if not (timeline := self._timelines.get(semaphore)):
            return self._semaphores.get(semaphore, _NEVER)
        if value <= timeline.reached:
            return _NEVER
        place = bisect_left(timeline.signals, value, key=_VALUE)
        if place < len(timeline.signals):
            return timeline.signals[place][1]
        return _NEVER if semaphore in self._shared else None

    def signal(self, semaphore: int, value: int, clock: Clock) -> None:
        if timeline := self._timelines.get(semaphore):
            signals = timeline.signals
            place = bisect_left(signals, value, key=_VALUE)
            # Values must be signalled in their order, so each comes after all that the lower do.
            signals.insert(
                place, (value, latest([clock, *(e for _, e in signals[place - 1 : place])]))
            )
            signals[place + 1 :] = [(e, latest([own, clock])) for e, own in signals[place + 1 :]]
            del signals[:-_MOST_SIGNALS]
        else:
            self._semaphores[semaphore] = clock
        if semaphore in self._shared:
            self.reach(clock)

    def signal_fence(self, fence: int, clock: Clock) -> None:
        self._fences[fence] = clock
        if fence in self._shared:
            self.reach(clock)

    def reach(self, clock: Clock | None) -> None:
        if clock is not None and len(clock):
            self.host = latest([self.host, clock])

    def timeline(self, semaphore: int, value: int) -> None:
        self._timelines[semaphore] = _Timeline(value)

    def semaphore_reached(self, semaphore: int, value: int) -> None:
        self.reach(self.clock_of(semaphore, value))
        self.note_value(semaphore, value)

    def fence_reached(self, fence: int) -> None:
        self.reach(self._fences.pop(fence, None))

    def event_reached(self, event: int) -> None:
        self.reach(self.events.get(event))

    def shared_outside(self, handle: int) -> None:
        """Whoever has it may wait for it, so all that comes before it counts as waited for."""
        self._outlets.gap(HAZARDS, _OUTSIDE)
        self._shared.add(handle)
        self.reach(self._fences.get(handle))
        self.reach(self._semaphores.get(handle))
        if (timeline := self._timelines.get(handle)) and timeline.signals:
            self.reach(timeline.signals[-1][1])

    def present(self, swapchain: int, image: int, semaphore: int, fence: int) -> None:
        clocks = (
            self._presented.get((swapchain, image), _NEVER),
            self._semaphores.get(semaphore, _NEVER),
        )
        self._presented[swapchain, image] = latest(clocks)
        if fence:
            self.signal_fence(fence, latest(clocks))

    def acquire(self, swapchain: int, image: int, semaphore: int, fence: int) -> None:
        clock = self._presented.pop((swapchain, image), _NEVER)
        if semaphore:
            self.signal(semaphore, 0, clock)
        if fence:
            self.signal_fence(fence, clock)

    def note_value(self, semaphore: int, value: int) -> None:
        if timeline := self._timelines.get(semaphore):
            timeline.reached = max(timeline.reached, value)
            del timeline.signals[: bisect_left(timeline.signals, value + 1, key=_VALUE)]
