"""Runs a proof, in a process of its own and within a time limit."""

import os
import pickle
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory
from typing import IO

from gpusonde.collector.proofs.environments import surroundings_to_try
from gpusonde.collector.proofs.memory import remember
from gpusonde.collector.proofs.target import Target
from gpusonde.tuning import ONE_BLAS_THREAD, own_python
from gpusonde.wire.control import SOCKET_VARIABLE

# For a driver that hangs. A proof takes a second or two, so a busy machine has a wide margin.
MOST_SECONDS = 60
_POLL_SECONDS = 0.1
_SECONDS_TO_DIE = 1
_PROVER = "gpusonde.doctor.proof.prover"


@dataclass(frozen=True)
class Answer:
    # By check: whether its bug was found. Only those whose shaders are known to have run.
    results: dict[str, bool] = field(default_factory=dict)
    obstacle: str = ""  # why the other checks have no result
    may_reach_otherwise: bool = False  # the device was not found in these surroundings


def prove(
    target: Target,
    checks: Sequence[str],
    is_stopped: Callable[[], bool] = lambda: False,
    seconds: float = MOST_SECONDS,
) -> Answer:
    """Remembers the results, but no obstacle."""
    deadline, answers = time.monotonic() + seconds, []
    for surroundings in surroundings_to_try(target.surroundings):
        question = pickle.dumps((replace(target, surroundings=surroundings), checks))
        try:
            # It is made here, so that a proof that is killed leaves nothing behind.
            with TemporaryDirectory(prefix="gpusonde-", ignore_cleanup_errors=True) as folder:
                answer = _answer_of(_start(folder), question, is_stopped, deadline)
        except OSError as error:
            return Answer(obstacle=f"its process could not start ({error.strerror})")
        if answer.results:
            remember(target, answer.results)
        if not answer.may_reach_otherwise:
            return answer
        answers.append(answer)
    return answers[0]


def _start(folder: str) -> "subprocess.Popen[bytes]":
    # With no socket, no outer run sees it.
    environment = {name: text for name, text in os.environ.items() if name != SOCKET_VARIABLE}
    return subprocess.Popen(
        [*own_python(_PROVER), folder],
        env=environment | ONE_BLAS_THREAD,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _ask(stream: IO[bytes], question: bytes) -> None:
    with suppress(BrokenPipeError), stream:
        stream.write(question)


def _answer_of(
    process: "subprocess.Popen[bytes]",
    question: bytes,
    is_stopped: Callable[[], bool],
    deadline: float,
) -> Answer:
    # It may be more than a pipe holds, and a file would put the environment on a disk.
    threading.Thread(target=_ask, args=(process.stdin, question), daemon=True).start()
    process.stdin = None
    try:
        while not is_stopped():
            if time.monotonic() > deadline:
                return Answer(obstacle="it took too long")
            with suppress(subprocess.TimeoutExpired):
                # The status is not used, since a run collects every child that ends.
                return _read(process.communicate(timeout=_POLL_SECONDS)[0])
        return Answer(obstacle="gpusonde was stopped")
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            # A process that is stuck in a driver may outlast even this.
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_SECONDS_TO_DIE)


def _read(output: bytes) -> Answer:
    try:
        answer: Answer = pickle.loads(output)
    except (EOFError, ValueError, pickle.UnpicklingError):
        return Answer(obstacle="its process died")
    return answer
