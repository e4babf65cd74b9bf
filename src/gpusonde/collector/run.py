"""One program, observed from its start to its end."""

from __future__ import annotations

import importlib
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING

from gpusonde.client import lavapipe
from gpusonde.collector.control import Server
from gpusonde.collector.program import Program
from gpusonde.events import codes
from gpusonde.events.sink import Sink
from gpusonde.request.options import Options
from gpusonde.runtimes.registry import enable_probes

if TYPE_CHECKING:
    from gpusonde.collector.loop import Collector

_HELPER_SECONDS = 0.1
_STRAGGLER_SECONDS = 1.0
_BACKGROUND_SECONDS = 3.0


class Wish(Enum):
    """What the one who started a run wants of it now."""

    GO_ON = auto()
    # Nobody reads its output, so the program gets SIGPIPE, as in a pipeline.
    UNREAD = auto()
    KILL = auto()
    # The caller has died. The program runs on, unobserved.
    LEAVE = auto()


_SIGNALS = {Wish.UNREAD: signal.SIGPIPE, Wish.KILL: signal.SIGKILL}


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    options: Options,
    wish: Callable[[], Wish],
    sink: Sink,
) -> int | None:
    """Returns the program's status, or None if it was left running."""
    server, with_probes = Server(), dict(environment)
    with_probes |= lavapipe.settings_for(options.subgroup_size, environment)
    enable_probes(with_probes, server.name)
    program = Program(command, with_probes)
    # Only now, so that the program loads its libraries meanwhile.
    from gpusonde.collector.loop import Collector

    collector = Collector(options, sink, environment)
    collector.program = program.process
    program.watch(collector.wake)
    collector.start(server)
    sink.start()
    if options.selection.memory:
        # While the program loads its driver. Later it would take a core from the program's work.
        importlib.import_module("gpusonde.collector.rings.event_ring")
    _follow(collector, lambda: program.status is not None or wish() is not Wish.GO_ON)
    if wish() is Wish.LEAVE:
        collector.notify(codes.TRACE_ABANDONED())
    else:
        if wish() in _SIGNALS:
            program.send(_SIGNALS[wish()])
        collector.run_until(lambda: program.status is not None)
        collector.rings.flush()
        # Or a helper would be taken for a child of the program's.
        collector.sink.allow_helpers(False)
        _wait_for_children(collector, program, wish)
    collector.finish()
    if program.was_asked_to_stop:
        collector.sink.stopped_by_user()
    if program.killed_by:
        collector.sink.notice(codes.PROGRAM_KILLED(number=program.killed_by))
    code = -program.killed_by if program.killed_by else program.status or 0
    collector.report_death_in_compiler(program.process, code)
    # Only now, so that a proof neither disturbs the program nor is taken for its child.
    collector.account(lambda: program.interrupted or wish() is not Wish.GO_ON)
    return program.status


def _follow(collector: Collector, is_over: Callable[[], bool]) -> None:
    """Helpers are allowed only after a moment, since they would slow a short run down."""

    def is_due() -> bool:
        return is_over() or time.monotonic() > deadline

    while True:
        deadline = time.monotonic() + _HELPER_SECONDS
        collector.run_until(is_due, _HELPER_SECONDS)
        if is_over():
            return
        collector.sink.allow_helpers(True)


def _wait_for_children(collector: Collector, program: Program, wish: Callable[[], Wish]) -> None:
    """A launcher may end while a process that it started uses the device, or is about to."""

    def is_stopped() -> bool:
        return program.interrupted or wish() in (Wish.KILL, Wish.LEAVE)

    def wait(seconds: float, is_over: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + seconds
        collector.run_until(lambda: is_over() or is_stopped() or time.monotonic() > deadline)
        return is_over()

    def is_followed_or_over() -> bool:
        return bool(collector.sessions) or not program.has_descendants

    while not is_stopped():
        if not wait(_STRAGGLER_SECONDS, lambda: not collector.sessions) and not is_stopped():
            processes = sorted(session.process for session in collector.sessions)
            collector.notify(codes.STILL_FOLLOWING(processes=processes))
            wait(float("inf"), lambda: not collector.sessions)
        wait(_BACKGROUND_SECONDS, is_followed_or_over)
        if not collector.sessions:
            break
    if program.has_descendants and not collector.sessions:
        collector.notify(codes.LEFT_IN_BACKGROUND())
