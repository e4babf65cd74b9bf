"""Exit statuses, as a shell gives them."""

import errno
import re
from pathlib import Path

from gpusonde.errors import LaunchError
from gpusonde.trace.masking import masked_command

NOT_EXECUTABLE = 126
NOT_FOUND = 127
_SIGNAL_STATUS = 128


def shell_status(code: int) -> int:
    """From an exit code as `subprocess` gives it."""
    return _SIGNAL_STATUS - code if code < 0 else code


def launch_error(name: str, error: OSError) -> LaunchError:
    cause, status = f"{error.strerror}; check the path", NOT_EXECUTABLE
    if error.errno != errno.EACCES and re.match(r"[A-Za-z_]\w*=", name):
        cause = "to set a variable, put env before it, as in env NAME=VALUE ./app"
        status = NOT_FOUND
    elif error.errno == errno.ENOENT:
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
    return LaunchError(f"cannot run {masked_command([name])[0]}: {cause}", status)
