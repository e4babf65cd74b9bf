"""Reads firmware output: from a simulator, a file, a pipe or a serial device."""

import errno
import fcntl
import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from gpusonde.collector.program import Program, starting_environment
from gpusonde.collector.run import Ending, report_kill
from gpusonde.errors import Error
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.sink import Sink

_CHUNK_BYTES = 1 << 20
# A UART gives a byte at a time, and each chunk has a fixed cost.
_PAUSE_SECONDS = 0.02
_FEW_BYTES = 1 << 11


class StreamDecoder(Protocol):
    status: int | None  # what main returned; of several runs, the first failure
    has_ended: bool  # a run that was seen from its start
    devices: int

    @property
    def lost_events(self) -> bool: ...

    def feed(self, chunk: bytes) -> None: ...

    def finish(self) -> None: ...


def run_simulator(
    command: Sequence[str], decoder: StreamDecoder, sink: Sink, is_unread: Callable[[], bool]
) -> Ending:
    reading, writing = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, _CHUNK_BYTES)
    program = Program(command, starting_environment(), stdout=writing)
    os.close(writing)
    program.watch(lambda: None)
    try:
        for chunk in _chunks(reading, lambda: program.status is not None):
            decoder.feed(chunk)
            if is_unread():
                break
        else:
            program.wait()
    finally:
        # SIGTERM lets a simulator put the terminal back as it was.
        program.send(signal.SIGTERM)
        os.close(reading)
        status = program.wait()
    report_kill(program, sink)
    if status and not decoder.devices:
        sink.notice(Notice(Weight.PROBLEM, f"{command[0]} ended before the firmware sent a frame"))
        sink.start()
    else:
        decoder.finish()
    # A simulator often ends with 0 whatever main returned.
    returned = decoder.status or 0
    status = status or returned & 0xFF or int(bool(returned))
    return Ending(status, bool(decoder.devices), False, decoder.lost_events)


def read_capture(
    path: Path, baud: int | None, decoder: StreamDecoder, is_unread: Callable[[], bool]
) -> Ending:
    """Ctrl-C ends it as its end would. A serial device has no end, so the exit record is one."""
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: stops.append(number))
    with _opened(path, baud) as descriptor:
        is_serial = os.isatty(descriptor)
        for chunk in _chunks(descriptor, lambda: bool(stops)):
            decoder.feed(chunk)
            if stops or is_unread() or (is_serial and decoder.has_ended):
                break
    decoder.finish()
    return Ending(decoder.status, bool(decoder.devices), False, decoder.lost_events)


def _chunks(descriptor: int, is_over: Callable[[], bool]) -> Iterator[bytes]:
    """Until the end of the stream, or until it `is_over` and nothing more is waiting."""
    while True:
        was_over = is_over()
        if not select.select([descriptor], [], [], 0 if was_over else _PAUSE_SECONDS)[0]:
            if was_over:
                return
            continue
        try:
            chunk = os.read(descriptor, _CHUNK_BYTES)
        except OSError as error:
            if error.errno == errno.EIO and not os.path.isfile(descriptor):  # noqa: PTH113
                return  # The serial device was unplugged.
            raise
        if not chunk:
            return
        yield chunk
        if len(chunk) < _FEW_BYTES:
            time.sleep(_PAUSE_SECONDS / 4)


@contextmanager
def _opened(path: Path, baud: int | None) -> Iterator[int]:
    with ExitStack() as closing:
        descriptor = 0
        if str(path) == "-" and sys.stdin is None:
            raise Error("stdin is closed; name a capture or a log")
        if str(path) != "-":
            try:
                # Without blocking, or a serial device would wait for a modem's carrier.
                descriptor = os.open(path, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
            except OSError as error:
                raise Error(f"cannot read {path}: {error.strerror}") from error
            closing.callback(os.close, descriptor)
        if path.is_dir():
            raise Error(f"{path} is a folder; name a capture or a log")
        if os.isatty(descriptor) and not _is_own_terminal(descriptor):
            closing.enter_context(_raw(descriptor, baud))
        elif baud:
            raise Error(f"--baud is for a serial device, and {path} is not one")
        yield descriptor


def _is_own_terminal(descriptor: int) -> bool:
    """Made raw, it would lose Ctrl-C."""
    with suppress(OSError):
        return os.tcgetpgrp(descriptor) > 0
    return False


@contextmanager
def _raw(descriptor: int, baud: int | None) -> Iterator[None]:
    if baud and not hasattr(termios, f"B{baud}"):
        raise Error(f"--baud {baud} is not a standard rate, such as 115200")
    before = termios.tcgetattr(descriptor)
    try:
        tty.setraw(descriptor, termios.TCSANOW)
        mode = termios.tcgetattr(descriptor)
        mode[tty.IFLAG] = 0
        mode[tty.CFLAG] |= termios.CLOCAL | termios.CREAD
        if baud:
            mode[tty.ISPEED] = mode[tty.OSPEED] = getattr(termios, f"B{baud}")
        termios.tcsetattr(descriptor, termios.TCSANOW, mode)
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(descriptor, termios.TCSANOW, before)
