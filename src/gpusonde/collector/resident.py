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
from gpusonde.tuning import keep_freed_memory

_SETTLE_POLL_SECONDS = 0.001


class _Window(Broadcast):
    """Passes events on while a trace is open, and keeps what a later trace will refer to."""

    def __init__(self) -> None:
        super().__init__()
        self._earlier: list[Callable[[Sink], None]] = []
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
        if notice.weight is Weight.PROBLEM:
            self._earlier.append(lambda sink: sink.notice(notice))
        super().notice(notice)

    def memory(self, rows: Array) -> None:
        if len(heaps := rows[rows["event"] >= MemoryEvent.HEAP]):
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
        self.collector = Collector(options, self._window)
        self._writer: TraceWriter | None = None
        self._write_failures = _Losses()

    def begin(self, folder: Path, command: list[str], force: bool) -> None:
        self._catch_up()
        self.collector.tally.start_again()
        self._write_failures = _Losses()
        self._writer = writer = TraceWriter(folder, command, force, self._write_failures)
        writer.start()
        self._window.open(Broadcast(writer, Ledger(writer)), self.collector.context.next_serial)

    def end(self, status: int | None, is_last: bool) -> list[str]:
        """Returns what kept the trace from being written, if anything did."""
        if self._writer:
            self._catch_up()
            if is_last:
                self.collector.rings.close_all()
            self.collector.account()
            self._writer.manifest.status = status
            self._window.close()
            self._window.sinks, self._writer = [], None
        return self._write_failures.texts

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
    resident.collector.start()
    client.send(resident.collector.server.name)
    client_gone = threading.Event()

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
        client_gone.set()
        resident.collector.wake()

    threading.Thread(target=listen, daemon=True).start()
    resident.collector.run_until(client_gone.is_set)
    resident.end(None, is_last=True)


if __name__ == "__main__":
    keep_freed_memory()
    serve(Connection(int(sys.argv[1])))
