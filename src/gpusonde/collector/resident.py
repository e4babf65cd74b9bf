"""A collector that serves the Python API from a process of its own, one trace after another.

It cannot be a thread of the observed process: a driver call that holds the GIL would deadlock it.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from gpusonde.collector.loop import Collector
from gpusonde.collector.options import Options
from gpusonde.errors import Error
from gpusonde.events.accounting import Ledger
from gpusonde.events.memory import MemoryEvent
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.origins import Device, ShaderInfo, Stack
from gpusonde.events.sink import Broadcast, Sink
from gpusonde.printf.cells import Array
from gpusonde.trace.writer import TraceWriter
from gpusonde.tuning import tune

_SETTLE_POLL_SECONDS = 0.001


class _Window(Broadcast):
    """Passes events on while a trace is open, and keeps what a later trace will refer to."""

    def __init__(self) -> None:
        super().__init__()
        self._earlier: list[Callable[[Sink], None]] = []
        self._problems: set[Notice] = set()
        self._first_serial = 0

    def open(self, sink: Sink, first_serial: int) -> None:
        self.sinks, self._first_serial = [sink], first_serial
        for replay in self._earlier:
            replay(sink)

    def device(self, device: Device) -> None:
        self._earlier.append(lambda sink: sink.device(device))
        super().device(device)

    def stack(self, stack: Stack) -> None:
        self._earlier.append(lambda sink: sink.stack(stack))
        super().stack(stack)

    def shader(self, shader: ShaderInfo) -> None:
        self._earlier.append(lambda sink: sink.shader(shader))
        super().shader(shader)

    def notice(self, notice: Notice) -> None:
        if notice.weight is Weight.PROBLEM and notice not in self._problems:
            self._problems.add(notice)
            self._earlier.append(lambda sink: sink.notice(notice))
        super().notice(notice)

    def memory(self, rows: Array) -> None:
        if len(heaps := rows[np.isin(rows["event"], (MemoryEvent.HEAP, MemoryEvent.BUDGET))]):
            self._earlier.append(lambda sink: sink.memory(heaps))
        # A trace has the allocations that were made while it was open, and no others' frees.
        super().memory(rows[(rows["block"] == 0) | (rows["block"] >= self._first_serial)])


class _Losses(Sink):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def notice(self, notice: Notice) -> None:
        self.texts.append(notice.text)


class _Resident:
    def __init__(self, options: Options) -> None:
        self._window = _Window()
        # Ahead of the window, since a failure is explained by all that the process holds.
        self._current = Broadcast()
        self.collector = Collector(options, Broadcast(self._window, Ledger(self._current)))
        self._writer: TraceWriter | None = None
        self._write_failures = _Losses()
        self._is_serving = False
        self.client_gone = threading.Event()

    def has_probes(self) -> bool:
        return bool(self.collector.tally.probes)

    def claim(self, folder: Path, command: list[str], force: bool) -> None:
        self._write_failures = _Losses()
        self._writer = TraceWriter(folder, command, force, self._write_failures)

    def abandon(self) -> None:
        if self._writer:
            self._writer.claim.abandon()
        self._writer = None

    def begin(self) -> None:
        assert self._writer
        self._catch_up()
        self.collector.tally.start_again()
        self._writer.start()
        self._current.sinks = [self._writer]
        self._window.open(self._writer, self.collector.context.next_serial)
        # Until now a probe that connects is kept waiting, so none of its events is missed.
        if not self._is_serving:
            self._is_serving = True
            self.collector.start()

    def update(self) -> None:
        """Brings the open trace up to now, for a reader that cannot wait for its end."""
        if self._writer:
            self._catch_up()
            self._writer.flush()

    def end(self, status: int | None) -> list[str]:
        """`status` is that of a program which has ended. Returns any failures to write."""
        if self._writer:
            self._catch_up()
            if status is not None:
                self.collector.run_until(
                    lambda: not self.collector.sessions or self.client_gone.is_set()
                )
                self.collector.rings.close_all()
            self.collector.account()
            self._writer.manifest.status = status
            self._window.close()
            self._window.sinks, self._current.sinks, self._writer = [], [], None
        return self._write_failures.texts

    def quit(self) -> None:
        """The end of the connection would not say so while a forked child still has it."""
        self.client_gone.set()

    def interrupt(self) -> None:
        if self._current.sinks:
            self._current.notice(Notice(Weight.LOSS, "the trace was cut short: its caller stopped"))
            self.end(None)
        self.abandon()

    def _catch_up(self) -> None:
        collector = self.collector
        collector.run_until(
            lambda: all(each.connection.is_settled for each in collector.sessions),
            _SETTLE_POLL_SECONDS,
        )
        collector.rings.flush()


def serve(client: Connection) -> None:
    """Takes `Options`, answers with the socket's name, then runs the client's requests."""
    resident = _Resident(client.recv())
    client.send(resident.collector.server.name)

    def answer(method: str, arguments: tuple[object, ...]) -> None:
        try:
            result = getattr(resident, method)(*arguments)
        except Error as error:
            result = error
        with suppress(OSError):
            client.send(result)

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                resident.collector.post(partial(answer, *client.recv()))
        resident.client_gone.set()
        resident.collector.wake()

    threading.Thread(target=listen, daemon=True).start()
    resident.collector.run_until(resident.client_gone.is_set)
    resident.interrupt()


if __name__ == "__main__":
    tune()
    serve(Connection(int(sys.argv[1])))
