"""Follows command lists from recording to submission, and the calls that wait for them.

This works row by row, since each row stands for a call that takes a driver longer.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpusonde.events.notices import Notice
from gpusonde.events.sink import Sink
from gpusonde.runtimes.context import RunContext
from gpusonde.runtimes.devices import Devices
from gpusonde.runtimes.launches.unfinished import POLL_GAP, SECOND, patience
from gpusonde.runtimes.level_zero import codes
from gpusonde.runtimes.level_zero.graphs import Captures
from gpusonde.runtimes.level_zero.kernels import Kernels
from gpusonde.runtimes.level_zero.launch_rows import Clock, Command, Launch, LaunchRows
from gpusonde.runtimes.level_zero.queues import Queues, describe
from gpusonde.runtimes.records import Group
from gpusonde.runtimes.stacks import Stacks
from gpusonde.wire.level_zero import Awaited, LaunchCommand

_NOT_READY = 1
_INDIRECT = (LaunchCommand.KERNEL_INDIRECT, LaunchCommand.MULTIPLE_KERNELS_INDIRECT)


class _Signal(NamedTuple):
    event: int
    is_launch: bool


_Item = Command | _Signal


class _Head(NamedTuple):
    thread: int
    device: int
    time: int
    # What the event's trailing bytes stand for: a name, or a stack's number.
    trailing: Any


@dataclass
class _Call:
    """One that has begun. What it adds to its list or queue counts once it has succeeded."""

    head: _Head
    handle: int
    awaited: Awaited | None = None
    is_queue: bool = True
    items: list[_Item] = field(default_factory=list)
    ran_out_at: int = 0
    is_reported: bool = False

    @property
    def launches(self) -> list[Command]:
        return [each for each in self.items if isinstance(each, Command)]


class Work:
    def __init__(self, context: RunContext, process: int, devices: Devices, stacks: Stacks) -> None:
        self._context = context
        self._process = process
        self._devices = devices
        self._stacks = stacks
        self._kernels = Kernels(context.kernels, process)
        self._queues = Queues()
        self._rows = LaunchRows(process, context.selection.timing)
        self._lists: defaultdict[int, list[_Item]] = defaultdict(list)  # and graphs
        self._captures = Captures()
        self._calls: dict[int, _Call] = {}  # by thread
        self._clocks: dict[int, Clock] = {}  # by device
        self._launch_count = self._submit_count = self._reports = 0
        self._gaps_at_end: list[Notice] = []
        self._added: list[Command] = []
        self._sink = Sink()
        self._handlers: dict[str, Callable[..., None]] = {
            "device": self._device,
            "clock": self._clock,
            "module": lambda _, module, checksum, *__: self._kernels.add_module(module, checksum),
            "kernel": self._kernel,
            "group_size": self._group_size,
            "launch": self._launch,
            "execute": self._execute,
            "wait": self._wait,
            "returned": self._returned,
            "signals": self._signals,
            "reached": lambda _, awaited, handle: self._queues.reach(awaited, handle),
            "list_emptied": self._list_emptied,
            "capture_begun": lambda _, owner, graph: self._captures.begin(owner, graph),
            "captured": self._captured,
            "capture_ended": self._capture_ended,
            "instantiated": self._instantiated,
            "stopwatch": lambda _, *reading: self._rows.time(*reading),
        }

    def advance(self, groups: Mapping[str, Group], sink: Sink) -> list[Command]:
        """Returns what each `launch` event added to its list."""
        self._sink, self._added = sink, []
        events = {}
        for name in groups.keys() & self._handlers.keys():
            group = groups[name]
            fields = zip(*(group[each].tolist() for each in group.event.numbers), strict=True)
            columns = (group.rows.tolist(), self._heads(group), fields)
            for row, head, values in zip(*columns, strict=True):
                events[row] = self._handlers[name], head, values
        for row in sorted(events):
            handler, head, values = events[row]
            handler(head, *values)
        self._rows.send(sink)
        return self._added

    def _heads(self, group: Group) -> Iterator[_Head]:
        trailing = [None] * len(group)
        if group.event.name == "launch":
            trailing = self._stacks.numbers(group, self._sink).tolist()
        elif group.event.name == "kernel":
            trailing = group.text.tolist()
        columns = (group.head[each].tolist() for each in ("thread", "device", "time"))
        return map(_Head, *columns, trailing)

    def slow_calls(self) -> Iterator[Notice]:
        now = time.monotonic_ns()
        longest = patience(self._reports)
        for call in self._calls.values():
            is_open = not call.ran_out_at or now - call.ran_out_at < SECOND
            if is_open and not call.is_reported and now - call.head.time > longest:
                call.is_reported = True
                self._reports += 1
                seconds = (now - call.head.time) // SECOND
                yield codes.STILL_WAITING(seconds=seconds, **self._describe(call))

    def finish(self, sink: Sink) -> None:
        self._gaps_at_end = list(self._open_calls())
        for call in self._calls.values():
            self._commit(call)
        self._calls.clear()
        self._rows.send(sink)
        self._rows.held.release_all(sink)

    def gaps(self) -> Iterator[Notice]:
        yield from self._gaps_at_end
        yield from self._open_calls()
        if untimed := self._rows.held.untimed:
            yield codes.TIMES_MISSING(process=self._process, count=untimed)

    def start_again(self) -> None:
        self._rows.start_again()

    def _open_calls(self) -> Iterator[Notice]:
        for call in self._calls.values():
            if not call.ran_out_at and (fields := self._describe(call))["count"]:
                yield codes.ENDED_WAITING(**fields)

    def _describe(self, call: _Call) -> dict[str, Any]:
        if call.awaited is not None:
            doing = f"waiting for Level Zero's {call.awaited.name.lower()} {call.handle:#x}"
            launches = self._queues.unfinished(call.handle)
        else:
            doing = f"adding work to Level Zero's list or queue {call.handle:#x}"
            launches = self._queues.pending(call.handle)
            if call.is_queue:
                names = [each.kernel.name for each in call.launches]
                launches += enumerate(names, self._launch_count + 1)
        return {"process": self._process, "call": doing, **describe(launches)}

    def _device(self, head: _Head, *fields: int) -> None:
        *_, ticks_per_second, bits = fields
        if ticks_per_second and bits:
            self._clocks[head.device] = Clock(ticks_per_second, bits)

    def _clock(self, head: _Head, ticks: int) -> None:
        if clock := self._clocks.get(head.device):
            now = head.time + self._context.clock_offset
            self._clocks[head.device] = clock._replace(ticks=ticks, time=now)

    def _kernel(self, head: _Head, handle: int, module: int) -> None:
        self._kernels.add(handle, module, head.trailing.decode())

    def _group_size(self, _: _Head, handle: int, x: int, y: int, z: int) -> None:
        self._kernels.group_sizes[handle] = x, y, z

    def _adding(self, head: _Head, handle: int, is_queue: bool) -> _Call:
        """One call may bring several events."""
        call = self._calls.get(head.thread)
        if call is None or call.awaited is not None or call.handle != handle:
            call = self._calls[head.thread] = _Call(head, handle, is_queue=is_queue)
        return call

    def _launch(self, head: _Head, handle: int, is_immediate: int, *fields: int) -> None:
        kernel, kind, x, y, z, size_x, size_y, size_z, stopwatch = fields
        command = Command(
            self._kernels.launched(kernel, self._sink),
            kind,
            None if kind in _INDIRECT else (x, y, z),
            (size_x, size_y, size_z) if size_x else self._kernels.group_sizes.get(kernel),
            head.trailing,
            stopwatch,
        )
        self._added.append(command)
        self._adding(head, handle, bool(is_immediate)).items.append(command)

    def _execute(self, head: _Head, queue: int, handle: int) -> None:
        self._adding(head, queue, is_queue=True).items += self._lists.get(handle, ())

    def _wait(self, head: _Head, awaited: int, handle: int) -> None:
        call = self._calls.get(head.thread)
        if call and call.handle == handle and head.time - call.ran_out_at < POLL_GAP:
            call.ran_out_at = 0
        else:
            self._calls[head.thread] = _Call(head, handle, Awaited(awaited))

    def _returned(self, head: _Head, result: int) -> None:
        call = self._calls.get(head.thread)
        if call is None:
            return
        if call.awaited is not None and result == _NOT_READY:
            call.ran_out_at = head.time
            return
        del self._calls[head.thread]
        if not result:
            self._commit(call)

    def _commit(self, call: _Call) -> None:
        if call.awaited is not None:
            return
        if not call.is_queue:
            self._lists[call.handle] += call.items
            return
        self._submit_count += 1
        for item in call.items:
            if isinstance(item, _Signal):
                self._submit_signal(call.handle, item)
            else:
                self._run(call, item)

    def _run(self, call: _Call, command: Command) -> None:
        self._launch_count += 1
        queue = self._queues.use(call.handle)
        queue.add(self._launch_count, command.kernel.name)
        key = call.head.device
        if not self._context.selection.launches or key not in self._devices:
            return
        clock = self._clocks.get(key)
        launch = Launch(
            command,
            self._launch_count,
            self._devices.number(key),
            queue.number,
            self._submit_count,
            call.head.time + self._context.clock_offset,
            clock if clock and clock.time else None,
        )
        self._rows.add(launch)

    def _signals(self, _: _Head, owner: int, is_queue: int, event: int, is_launch: int) -> None:
        signal = _Signal(event, bool(is_launch))
        if is_queue:
            self._submit_signal(owner, signal)
        else:
            self._lists[owner].append(signal)

    def _submit_signal(self, queue: int, signal: _Signal) -> None:
        self._queues.will_signal(queue, signal.event, self._launch_count)
        if not signal.is_launch:
            self._rows.overwrite(signal.event)

    def _captured(self, head: _Head, handle: int) -> None:
        call = self._calls.pop(head.thread, None)
        if call and not self._captures.add(handle, call.launches):
            begin = "zeCommandListBeginGraphCapture on several lists at once"
            self._sink.notice(codes.LAUNCHES_UNFOLLOWED(process=self._process, call=begin))

    def _capture_ended(self, _: _Head, owner: int, graph: int) -> None:
        if capture := self._captures.end(owner):
            self._lists[capture.graph or graph] = [*capture.commands]

    def _instantiated(self, _: _Head, graph: int, executable: int) -> None:
        self._lists[executable] = [*self._lists.get(graph, ())]

    def _list_emptied(self, _: _Head, handle: int) -> None:
        self._lists.pop(handle, None)
        self._queues.forget(handle)
        self._captures.end(handle)
