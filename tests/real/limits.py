"""Runs a real program with a time limit and a memory cap."""

import os
import resource
import signal
import subprocess
from contextlib import suppress

from running import Result

# lavapipe grants more memory than the machine has. Godot under every check maps 7.5 GiB.
ADDRESS_SPACE_BYTES = 10 << 30


def _cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE_BYTES, ADDRESS_SPACE_BYTES))


def run_limited(*command, env=None, seconds=600):
    """`env` is added to this process's. Raises TimeoutExpired, and leaves no process behind."""
    with subprocess.Popen(
        [*map(str, command)],
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
        preexec_fn=_cap_memory,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        finally:
            # The whole group, since a program runs on when gpusonde is killed.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return Result(process.returncode, stdout, stderr)
