"""Starts the user's program as a shell would, and passes signals on to it."""

import ctypes
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from gpusonde.collector.signals import FORWARDED, STOPPING, Witness, shares_our_group
from gpusonde.collector.statuses import NOT_FOUND, launch_error, shell_status
from gpusonde.descriptor_limit import users_limit
from gpusonde.errors import LaunchError
from gpusonde.spirv.tools.programs import TOOL_RUNNING

_SET_CHILD_SUBREAPER = 36
# Python ignores these for itself, and a program would inherit that.
_RESET = (signal.SIGPIPE, signal.SIGXFSZ)


def starting_environment() -> dict[str, str]:
    """The environment as the user gave it. In the C locale Python adds LC_CTYPE to its own."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in entries) if name}


@cache
def hold_signals() -> set[int | signal.Signals]:
    """Returns the mask from before. Each thread must inherit the new one, NumPy's too."""
    return signal.pthread_sigmask(signal.SIG_BLOCK, FORWARDED)


def _collect_child() -> tuple[int, int]:
    """As `os.wait`, but it leaves alone a tool that another thread waits for."""
    while True:
        ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
        with TOOL_RUNNING, suppress(ChildProcessError):
            if ended:
                return os.waitpid(ended.si_pid, os.WNOHANG)


class Program:
    """Create it, or call `hold_signals`, before any thread starts."""

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        stdout: int | None = None,
        stdin: int | None = None,
    ) -> None:
        self._has_ended = threading.Event()
        self.status: int | None = None
        self.killed_by: int | None = None
        self.has_descendants = True
        # Set when the user asks for an end and the program is no longer there to be asked.
        self.interrupted = False
        self.was_asked_to_stop = False
        if not command[0]:
            raise LaunchError(
                "the program's name is empty; check the variable it came from", NOT_FOUND
            )
        mask = hold_signals()
        # Ignored, as some launchers leave it, it would throw the program's status away.
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # So that what a launcher leaves in the background becomes ours to see.
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
        try:
            with users_limit():
                self.process = os.posix_spawnp(
                    command[0],
                    list(command),
                    environment,
                    file_actions=[
                        (os.POSIX_SPAWN_DUP2, given, standard)
                        for given, standard in ((stdout, 1), (stdin, 0))
                        if given is not None
                    ],
                    setsigmask=mask,
                    setsigdef=_RESET,
                )
        except OSError as error:
            raise launch_error(command[0], error) from error
        self._witness = Witness()

    def watch(self, on_change: Callable[[], None]) -> None:
        for target in (self._wait, self._forward_signals):
            threading.Thread(target=target, args=[on_change], daemon=True).start()

    def wait(self) -> int:
        self._has_ended.wait()
        assert self.status is not None
        return self.status

    def send(self, number: int) -> None:
        if self.status is None:
            with suppress(ProcessLookupError):
                os.kill(self.process, number)

    def _wait(self, on_change: Callable[[], None]) -> None:
        with suppress(ChildProcessError):
            while True:
                process, outcome = _collect_child()
                if process == self.process:
                    code = os.waitstatus_to_exitcode(outcome)
                    self.killed_by = -code if code < 0 else None
                    self.status = shell_status(code)
                    self._witness.close()
                    self._has_ended.set()
                    on_change()
        self.has_descendants = False
        on_change()

    def _forward_signals(self, on_change: Callable[[], None]) -> None:
        while True:
            info = signal.sigwaitinfo(FORWARDED)
            self.was_asked_to_stop |= info.si_signo in STOPPING
            if self.status is None:
                has_it = shares_our_group(self.process) and self._witness.saw(info.si_signo)
                if not has_it and info.si_pid != self.process:
                    self.send(info.si_signo)
            elif info.si_signo in STOPPING:
                if self.interrupted:
                    os._exit(shell_status(-info.si_signo))
                self.interrupted = True
                on_change()
