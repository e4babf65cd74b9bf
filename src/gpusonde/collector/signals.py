"""Tells a signal that was sent to gpusonde alone from one that its whole process group got."""

import os
import re
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

STOPPING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
FORWARDED = {*STOPPING, signal.SIGUSR1, signal.SIGUSR2}
_DELIVERY_SECONDS = 0.02


class Witness:
    """An idle member of the group, which inherits the blocked signals, so that they stay pending.

    A signal does not say whom it was sent to. Many programs take a second SIGINT to mean
    "quit without cleaning up", so one that the program has had too must not be passed on.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._start()

    def _start(self) -> None:
        with suppress(OSError):
            silent = subprocess.DEVNULL
            self._process = subprocess.Popen(
                "cat", stdin=subprocess.PIPE, stdout=silent, stderr=silent
            )

    def saw(self, number: int) -> bool:
        time.sleep(_DELIVERY_SECONDS)
        is_pending = False
        with suppress(OSError, IndexError):
            status = Path(f"/proc/{self._process and self._process.pid}/status").read_text()
            is_pending = bool(int(re.findall(r"ShdPnd:\s*(\w+)", status)[0], 16) >> number - 1 & 1)
        if is_pending:
            self.close()
            self._start()
        return is_pending

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.communicate()


def shares_our_group(process: int) -> bool:
    with suppress(ProcessLookupError):
        return os.getpgid(process) == os.getpgrp()
    return False
