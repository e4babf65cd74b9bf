"""Runs a simulator, and reads the firmware's output from its stdout."""

import fcntl
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress

from gpusonde.collector.program import Program, starting_environment
from gpusonde.collector.run import report_kill
from gpusonde.collector.streams import CHUNK_BYTES, StreamDecoder, chunks
from gpusonde.events.checks import Ending
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.sink import Sink


def run_simulator(
    command: Sequence[str], decoder: StreamDecoder, sink: Sink, is_unread: Callable[[], bool]
) -> Ending:
    reading, writing = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(reading, fcntl.F_SETPIPE_SZ, CHUNK_BYTES)
    program = Program(command, starting_environment(), stdout=writing)
    os.close(writing)
    program.watch(lambda: None)
    try:
        for chunk in chunks(reading, lambda: program.status is not None):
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
