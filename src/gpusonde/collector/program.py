"""Starts the user's program as a shell would, and passes signals on to it."""

import errno
import os
import shutil
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gpusonde.errors import LaunchError

NOT_EXECUTABLE = 126
NOT_FOUND = 127
_SIGNAL_STATUS = 128

_STOPPING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_FORWARDED = {*_STOPPING, signal.SIGUSR1, signal.SIGUSR2}
# Python ignores these for itself, and a program would inherit that.
_RESET = (signal.SIGPIPE, signal.SIGXFSZ)


def starting_environment() -> dict[str, str]:
    """The environment as the user gave it. In the C locale Python adds LC_CTYPE to its own."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return {name: value for name, _, value in (each.partition("=") for each in entries) if name}


class Program:
    """Create it before any thread, since each thread must inherit the blocked signals."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self.status: int | None = None
        self.killed_by: int | None = None
        # Set when the user asks for an end and the program is no longer there to be asked.
        self.interrupted = False
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _FORWARDED)
        try:
            self._process = os.posix_spawnp(
                command[0], list(command), environment, setsigmask=mask, setsigdef=_RESET
            )
        except OSError as error:
            raise _launch_error(command[0], error) from error

    def watch(self, on_change: Callable[[], None]) -> None:
        for target in (self._wait, self._forward_signals):
            threading.Thread(target=target, args=[on_change], daemon=True).start()

    def _wait(self, on_change: Callable[[], None]) -> None:
        code = os.waitstatus_to_exitcode(os.waitpid(self._process, 0)[1])
        self.killed_by = -code if code < 0 else None
        self.status = shell_status(code)
        on_change()

    def _forward_signals(self, on_change: Callable[[], None]) -> None:
        while True:
            info = signal.sigwaitinfo(_FORWARDED)
            if self.status is None:
                # A terminal's signals come from the kernel, and reach the program by themselves.
                if info.si_code <= 0 and info.si_pid != self._process:
                    with suppress(ProcessLookupError):
                        os.kill(self._process, info.si_signo)
            elif info.si_signo in _STOPPING:
                if self.interrupted:
                    os._exit(_SIGNAL_STATUS + info.si_signo)
                self.interrupted = True
                on_change()


def shell_status(code: int) -> int:
    """From an exit code as `subprocess` gives it."""
    return _SIGNAL_STATUS - code if code < 0 else code


def require_runnable(
    name: str, environment: Mapping[str, str], folder: str | os.PathLike[str] | None
) -> None:
    path = str(Path(folder or "", name).absolute()) if "/" in name else name
    if not shutil.which(path, path=environment.get("PATH")):
        number = errno.EACCES if "/" in name and Path(path).exists() else errno.ENOENT
        raise _launch_error(name, OSError(number, os.strerror(number)))


def _launch_error(name: str, error: OSError) -> LaunchError:
    cause, status = f"{error.strerror}; check the path", NOT_EXECUTABLE
    if error.errno == errno.ENOENT:
        cause, status = "not found; check its name and PATH", NOT_FOUND
        if Path(name).is_file():
            missing_interpreter = "its interpreter was not found; check its #! line"
            cause = missing_interpreter if "/" in name else f"not on PATH; write ./{name}"
    elif error.errno == errno.ENOEXEC:
        cause = "not a program for this machine; a script needs a #! line"
    elif Path(name).is_dir():
        cause = "it is a folder; name the program inside it"
    elif error.errno == errno.EACCES:
        cause = "permission denied; make it executable with chmod +x"
    return LaunchError(f"cannot run {name}: {cause}", status)
