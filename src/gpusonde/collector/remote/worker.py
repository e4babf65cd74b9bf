"""The process that collects for the Python API. Its one argument is its socket's descriptor.

The first thing that it receives is a job, or `Options` for a resident collector.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from multiprocessing.connection import Connection

from gpusonde.collector.observing import observe
from gpusonde.collector.program import hold_signals
from gpusonde.collector.remote.client import CallJob, RunJob
from gpusonde.collector.run import Wish, run_program
from gpusonde.descriptors import prepare_descriptors
from gpusonde.errors import Error
from gpusonde.events.sink import Sink
from gpusonde.request.options import Options
from gpusonde.tuning import tune


def _answer(client: Connection, work: Callable[[], object]) -> None:
    try:
        result = work()
    except Error as error:
        result = Error(str(error))
    with suppress(OSError):
        client.send(result)


def _run(client: Connection, job: RunJob | CallJob) -> object:
    wishes = [Wish.GO_ON]

    def listen() -> None:
        try:
            client.recv()
            wishes.append(Wish.KILL)
        except (EOFError, OSError):
            wishes.append(Wish.LEAVE)

    hold_signals()
    threading.Thread(target=listen, daemon=True).start()
    try:
        os.chdir(job.cwd)
    except OSError as error:
        raise Error(f"cannot run in {job.cwd}: {error.strerror}") from error
    # As `subprocess` does, look for the program on the PATH that it is given.
    os.environ["PATH"] = os.pathsep.join(os.get_exec_path(job.environment))
    if isinstance(job, CallJob):
        return job.work(lambda: wishes[-1])
    source = partial(
        run_program, job.trace.command, job.environment, job.options, lambda: wishes[-1]
    )
    plan, suppressions = job.options.plan(job.environment), job.options.inspection.suppressions
    return observe(source, plan, job.trace, Sink(), suppressions).trace_failure


def _reside(client: Connection, options: Options) -> None:
    # It imports NumPy, whose threads a run must not start before it has held its signals.
    from gpusonde.collector.remote.resident import Resident

    resident = Resident(replace(options, filters=replace(options.filters, has_rounds=True)))

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                method, arguments, keywords = client.recv()
                call = partial(method, resident, *arguments, **keywords)
                resident.collector.post(partial(_answer, client, call))
        resident.client_gone.set()
        resident.collector.wake()

    threading.Thread(target=listen, daemon=True).start()
    resident.collector.run_until(resident.client_gone.is_set)
    resident.interrupt()


def main() -> None:
    prepare_descriptors()
    tune()
    descriptor = int(sys.argv[1])
    os.set_inheritable(descriptor, False)
    client = Connection(descriptor)
    job = client.recv()
    if isinstance(job, RunJob | CallJob):
        _answer(client, partial(_run, client, job))
    else:
        _reside(client, job)


if __name__ == "__main__":
    main()
