"""The Python API's end of a worker process.

A run needs a process of its own, since it takes over signals and adopts orphans.
"""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from gpusonde.collector.observing import TraceRequest
from gpusonde.errors import Error
from gpusonde.events.notices import Notice
from gpusonde.request.options import Options
from gpusonde.tuning import ONE_BLAS_THREAD

if TYPE_CHECKING:
    from gpusonde.collector.remote.resident import Resident

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class Claim(Enum):
    """The processes that a later capture will need, if they begin to use a device now."""

    NONE = auto()
    OWN_PROCESS = auto()
    ALL = auto()


class _Worker:
    def __init__(self, job: RunJob | CallJob | Options, **process_options: Any) -> None:
        self._connection, other_end = Pipe()
        with other_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "gpusonde.collector.remote.worker", str(other_end.fileno())],
                pass_fds=[other_end.fileno()],
                cwd="/",
                env=os.environ | ONE_BLAS_THREAD,
                **process_options,
            )
        self.send(job)

    def send(self, request: object) -> None:
        # If the worker has died, `receive` says so.
        with suppress(OSError):
            self._connection.send(request)

    def receive(self) -> Any:
        try:
            return self._connection.recv()
        except (EOFError, OSError) as error:
            raise Error("gpusonde's collector has died; restart this process") from error

    def close(self) -> None:
        self._connection.close()
        self._process.wait()


@dataclass(frozen=True)
class RunJob:
    trace: TraceRequest
    options: Options
    environment: dict[str, str]
    cwd: Path


@dataclass(frozen=True)
class CallJob:
    """Any other work that runs a program. It is given what tells its caller's wish."""

    work: Callable[..., object]
    environment: dict[str, str]
    cwd: Path


def run_remotely(job: RunJob | CallJob) -> Any:
    """For a `RunJob`, returns why the trace lacks something, or nothing if it was all written."""
    # It shares our streams and our process group, so the program does too.
    worker = _Worker(job)
    try:
        answer = worker.receive()
    except BaseException:
        # Whatever else it is sent tells it to kill the program.
        worker.send(None)
        raise
    finally:
        worker.close()
    if isinstance(answer, Error):
        raise answer
    return answer


class RemoteCollector:
    def __init__(self, options: Options) -> None:
        self.options = options
        silent = subprocess.DEVNULL
        # In a session of its own, Ctrl-C does not reach it. It ends when this process does.
        self._worker = _Worker(options, stdin=silent, stdout=silent, start_new_session=True)
        self._unanswered = 0
        self.socket_name = self._call(_resident().socket_name)

    def has_probes(self) -> bool:
        return self._call(_resident().has_probes)

    def claim(self, claim: Claim) -> None:
        self._call(_resident().claim, own=claim is not Claim.NONE, others=claim is Claim.ALL)

    def begin(self, trace: TraceRequest, late_starts: list[str]) -> None:
        self._call(_resident().begin, trace, dict(os.environ), late_starts)

    def update(self) -> list[Notice]:
        return self._call(_resident().update)

    def end(self) -> str:
        return self._call(_resident().end)

    def _call(
        self,
        method: Callable[Concatenate[Resident, _Arguments], _Result],
        *arguments: _Arguments.args,
        **keywords: _Arguments.kwargs,
    ) -> _Result:
        self._worker.send((method, arguments, keywords))
        self._unanswered += 1
        # Ctrl-C may have left the answer to an earlier request unread.
        while self._unanswered:
            answer: _Result | Error = self._worker.receive()
            self._unanswered -= 1
        if isinstance(answer, Error):
            raise answer
        return answer

    def close(self) -> None:
        with suppress(Error):
            self._call(_resident().quit)
        self._worker.close()


def _resident() -> type[Resident]:
    # Only Linux can import it, and the rest of the API works everywhere.
    from gpusonde.collector.remote.resident import Resident

    return Resident
