"""How a process with a probe ended. Only its parent is told, and that is seldom gpusonde."""

import ctypes
import fcntl
import os
import struct
from contextlib import suppress
from pathlib import Path

# The system call's number, since conda's Python is built without `os.pidfd_open`.
_PIDFD_OPEN = 434
# PIDFD_GET_INFO, with the first version of its structure: a mask, and at the end the exit code.
_GET_INFO, _INFO_EXIT = 0xC040FF0B, 1 << 3
_INFO = struct.Struct("=Q52xi")
# Fields of /proc/PID/stat, counted from the one after the name.
_STATE, _EXIT_CODE = 0, 49


def has_ended(process: int) -> bool:
    return not Path(f"/proc/{process}/exe").exists()


class ProcessHandle:
    """Create it while the process lives."""

    def __init__(self, process: int) -> None:
        self._process = process
        descriptor = ctypes.CDLL(None).syscall(_PIDFD_OPEN, process, 0)
        self._descriptor: int | None = descriptor if descriptor >= 0 else None

    def exit_code(self) -> int | None:
        """As `subprocess` gives it. Before Linux 6.15 it is None once the process is reaped."""
        with suppress(OSError):
            fields = Path(f"/proc/{self._process}/stat").read_bytes().rpartition(b")")[2].split()
            if fields[_STATE] == b"Z" or has_ended(self._process):
                return os.waitstatus_to_exitcode(int(fields[_EXIT_CODE]))
        if self._descriptor is not None:
            with suppress(OSError):
                answer = fcntl.ioctl(self._descriptor, _GET_INFO, _INFO.pack(_INFO_EXIT, 0))
                known, status = _INFO.unpack(answer)
                if known & _INFO_EXIT:
                    return os.waitstatus_to_exitcode(status)
        return None

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
