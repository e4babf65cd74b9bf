"""One program, observed from its start to its end."""

import signal
import time
from collections.abc import Sequence

from gpusonde.collector.loop import Collector
from gpusonde.collector.options import Options
from gpusonde.collector.program import Program, starting_environment
from gpusonde.events.notices import Notice, Weight
from gpusonde.events.sink import Sink
from gpusonde.runtimes.environment import enable_probes

# A shell is silent about these too.
_EXPECTED_SIGNALS = (signal.SIGINT, signal.SIGPIPE)
_STRAGGLER_SECONDS = 1.0


def run_program(command: Sequence[str], options: Options, sink: Sink) -> int:
    """Returns the status that a shell would give for the program."""
    collector = Collector(options, sink)
    environment = starting_environment()
    enable_probes(environment, collector.server.name)
    program = Program(command, environment)
    program.watch(collector.wake)
    collector.start()
    collector.run_until(lambda: program.status is not None)
    _wait_for_stragglers(collector, program)
    collector.rings.close_all()
    collector.account()
    if program.killed_by and program.killed_by not in _EXPECTED_SIGNALS:
        cause = f"signal {program.killed_by} ({signal.strsignal(program.killed_by)})"
        sink.notice(Notice(Weight.PROBLEM, f"the program was killed by {cause}"))
    assert program.status is not None
    return program.status


def _wait_for_stragglers(collector: Collector, program: Program) -> None:
    """A launcher may end while a process that it started still uses the device."""

    def finished() -> bool:
        return not collector.sessions or program.interrupted

    deadline = time.monotonic() + _STRAGGLER_SECONDS
    collector.run_until(lambda: finished() or time.monotonic() > deadline)
    if not finished():
        processes = ", ".join(sorted(str(session.process) for session in collector.sessions))
        text = f"the program has ended; still following process {processes} (Ctrl-C stops)"
        collector.notify(Notice(Weight.ADVICE, text))
        collector.run_until(finished)
