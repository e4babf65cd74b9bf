"""Plays each batch on its queue's clocks, and finds the accesses that may conflict."""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gpusonde.runtimes.vulkan.bindings.recordings import RecordedLaunch
from gpusonde.runtimes.vulkan.device_memory.outlets import Outlets
from gpusonde.runtimes.vulkan.hazards.accesses import Access, Made, Step
from gpusonde.runtimes.vulkan.hazards.commands import (
    RESET_EVENT,
    SEMAPHORE_WAIT,
    SET_EVENT,
    Command,
    Commands,
)
from gpusonde.runtimes.vulkan.hazards.cover import Rival
from gpusonde.runtimes.vulkan.hazards.order import Clock, Passed, Queue, latest, with_writes
from gpusonde.runtimes.vulkan.hazards.pending import Pending
from gpusonde.runtimes.vulkan.hazards.signals import Signals
from gpusonde.runtimes.vulkan.hazards.stages import Stage, first_stages
from gpusonde.wire.vulkan_calls import Recorded

_ALL_COMMANDS = 1 << Stage.ALL_COMMANDS


class Suspect(NamedTuple):
    """An access whose range overlaps those of earlier ones, which nothing orders before it."""

    made: Made
    rivals: list[Rival]
    passed: tuple[Passed, ...]  # the last barriers before it


class _Semaphore(NamedTuple):
    handle: int
    value: int
    stages: int


@dataclass(eq=False)
class Batch:
    queue: Queue
    waits: list[_Semaphore] = field(default_factory=list)
    signals: list[_Semaphore] = field(default_factory=list)
    fence: int = 0
    frame: int = 0
    submit: int = 0
    # Each command buffer's commands, and the number of its first launch.
    runs: list[tuple[list[Command], int]] = field(default_factory=list)
    launches: Mapping[int, RecordedLaunch] = field(default_factory=dict)
    accesses: Mapping[int, list[Access]] = field(default_factory=dict)  # of shaders, by launch
    made: list[Made] | None = None  # once it has been played
    barriers: int = 0  # that have been played so far
    _played: dict[Access, int] = field(default_factory=dict)  # after how many of those

    def is_new(self, access: Access) -> bool:
        """Of the launches that share an access, the first after each barrier stands for all."""
        before = self._played.get(access)
        self._played[access] = self.barriers
        if before is not None and before != self.barriers and access.grant:
            access.grant.is_repeated = True
        return before != self.barriers


@dataclass
class _QueueState:
    queue: Queue
    held: deque[Batch] = field(default_factory=deque)  # behind a wait whose signal is yet to come
    signalled: Clock = field(default_factory=lambda: latest([]))
    host: Clock | None = None  # as of its last batch


class Batches:
    """Those of one device."""

    def __init__(self, commands: Commands, outlets: Outlets) -> None:
        self.signals = Signals(outlets)
        self.suspects: list[Suspect] = []  # for the caller to take
        self._commands = commands
        self._pending = Pending()
        self._queues: dict[int, _QueueState] = {}
        self._position = 0
        self._retired: Clock | None = None
        self._next: tuple[_QueueState, Batch]

    @property
    def queue_count(self) -> int:
        return len(self._queues)

    @property
    def has_held_work(self) -> bool:
        return any(each.runs for state in self._queues.values() for each in state.held)

    def begin_batch(self, handle: int) -> None:
        if handle not in self._queues:
            self._queues[handle] = _QueueState(Queue(len(self._queues)))
            for each in self._queues.values():
                each.queue.widen(len(self._queues))
        self._next = self._queues[handle], Batch(self._queues[handle].queue)

    def batch_waits(self, semaphore: int, value: int, stages: int) -> None:
        self._next[1].waits.append(_Semaphore(semaphore, value, stages))

    def batch_signals(self, semaphore: int, value: int, stages: int) -> None:
        self._next[1].signals.append(_Semaphore(semaphore, value, stages))

    def batch_fence(self, fence: int) -> None:
        self._next[1].fence = fence

    def batch_runs(self, commands: int, first: int, frame: int, submit: int) -> None:
        self._next[1].runs.append((self._commands.of(commands), first))
        self._next[1].frame, self._next[1].submit = frame, submit

    def queue_idle(self, handle: int) -> None:
        for own, state in self._queues.items():
            if handle in (0, own):
                self.signals.reach(self._signal_clock(state, _ALL_COMMANDS, []))

    def submit(
        self, launches: Mapping[int, RecordedLaunch], accesses: Mapping[int, list[Access]]
    ) -> Batch:
        """Ends the batch that was begun."""
        state, batch = self._next
        batch.launches, batch.accesses = launches, accesses
        state.held.append(batch)
        self.play_ready()
        return batch

    def play_ready(self) -> None:
        while ready := next(self._ready(), None):
            self._play(*ready)

    def _ready(self) -> Iterator[tuple[_QueueState, list[Clock]]]:
        for state in self._queues.values():
            if state.held:
                clocks = [self.signals.clock_of(e.handle, e.value) for e in state.held[0].waits]
                known = [each for each in clocks if each is not None]
                if len(known) == len(clocks):
                    yield state, known

    def _play(self, state: _QueueState, waited: list[Clock]) -> None:
        batch, queue, host = state.held.popleft(), state.queue, self.signals.host
        if host is not self._retired:
            self._retired = host
            self._pending.retire(host)
        if host is not state.host:
            state.host = host
            queue.follow_host(host)
        for wait, clock in zip(batch.waits, waited, strict=True):
            step = Step(SEMAPHORE_WAIT, b"", queue.number, self._position, batch.frame)
            queue.wait(step, clock, wait.stages)
        batch.made = []
        for commands, launch in batch.runs:
            for command in commands:
                is_launch = command.kind == Recorded.LAUNCH
                batch.made += self._play_command(batch, command, launch if is_launch else 0)
                launch += is_launch
        for signal in batch.signals:
            clock = self._signal_clock(state, signal.stages, waited)
            self.signals.signal(signal.handle, signal.value, clock)
        if batch.fence:
            self.signals.signal_fence(batch.fence, self._signal_clock(state, _ALL_COMMANDS, waited))

    def _signal_clock(self, state: _QueueState, stages: int, waited: list[Clock]) -> Clock:
        """A signal also comes after its batch's waits, and after the queue's earlier signals."""
        self._position += 1
        own = state.queue.first_scope(first_stages(stages), self._position)
        state.signalled = with_writes(latest([own, state.signalled, *waited]))
        return state.signalled

    def _play_command(self, batch: Batch, command: Command, launch: int) -> list[Made]:
        self._position += 1
        queue, position = batch.queue, self._position
        kernel = batch.launches[launch].kernel if launch in batch.launches else 0
        step = Step(
            command.kind,
            command.stack,
            queue.number,
            position,
            batch.frame,
            batch.submit,
            launch,
            kernel,
        )
        if command.kind == SET_EVENT:
            clock = queue.first_scope(first_stages(command.stages), position)
            # Setting one that is signalled already does nothing.
            self.signals.events.setdefault(command.events[0], clock)
        elif command.kind == RESET_EVENT:
            self.signals.events.pop(command.events[0], None)
        elif command.barriers:
            events = None
            if command.events:
                known = self.signals.events
                events = latest(known[each] for each in command.events if each in known)
            batch.barriers += 1
            self._pending.add_barriers(queue.pass_barriers(step, command.barriers, events))
        accesses = [*command.accesses, *filter(batch.is_new, batch.accesses.get(launch, ()))]
        every = [Made(each, step, queue.column(each.way), position) for each in accesses]
        for made in every:
            if rivals := self._pending.rivals(queue, made):
                made.access.contest()
                self.suspects.append(Suspect(made, rivals, tuple(queue.recent)))
        self._pending.add(every)
        return every
