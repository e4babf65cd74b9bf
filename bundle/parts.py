"""Runs one part under a time limit, and leaves none of its processes behind."""

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
# A process that is stuck in a driver may never die.
_DYING_SECONDS = 2


class State(str, Enum):
    PASSED = "passed"
    FAILED = "FAILED"
    CUT_OFF = "CUT OFF"
    NOT_RUN = "NOT RUN"


@dataclass
class Part:
    name: str
    state: State = State.NOT_RUN
    seconds: float = 0
    detail: str = ""


def run_part(
    part: Part, command: Sequence[object], variables: Mapping[str, str], seconds: float, log: Path
) -> int | None:
    """Returns the exit status, or None if it was cut off. It ends every child of this process."""
    # Tests start programs in sessions of their own. As orphans those become our children.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    start, status = time.monotonic(), None
    part.state, part.detail = State.CUT_OFF, "interrupted"
    try:
        with log.open("ab") as output:
            process = subprocess.Popen(
                [*map(str, command)],
                env=variables,
                cwd=variables.get("TMPDIR"),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        status = process.wait(seconds)
        part.state = State.FAILED if status else State.PASSED
        part.detail = f"exit status {status}" if status else ""
    except subprocess.TimeoutExpired:
        part.detail = f"killed at its limit of {seconds:.0f} s"
    except OSError as error:
        part.state, part.detail = State.FAILED, str(error)
    finally:
        _kill_descendants()
        part.seconds = round(time.monotonic() - start, 1)
    return status


def _children() -> list[int]:
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            # The fields after the program's name, which may hold any character.
            fields = (folder / "stat").read_bytes().rpartition(b")")[2].split()
            if int(fields[1]) == os.getpid():
                found.append(int(folder.name))
    return found


def _kill_descendants() -> None:
    """Each round makes orphans of the next generation."""
    deadline = time.monotonic() + _DYING_SECONDS
    while (children := _children()) and time.monotonic() < deadline:
        for child in children:
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, os.WNOHANG)
        time.sleep(0.01)
