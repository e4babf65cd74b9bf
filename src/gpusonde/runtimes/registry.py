"""Every runtime that can be observed from inside a process."""

import os
import platform
from collections.abc import MutableMapping

from gpusonde.errors import Error
from gpusonde.runtimes import iree, level_zero, openmp, vulkan
from gpusonde.runtimes.connection import socket_names
from gpusonde.runtimes.runtime import PROBES
from gpusonde.wire.control import SOCKET_SEPARATOR, SOCKET_VARIABLE, RuntimeId

RUNTIMES = {
    RuntimeId.VULKAN: vulkan.RUNTIME,
    RuntimeId.OPENMP: openmp.RUNTIME,
    RuntimeId.IREE: iree.RUNTIME,
    RuntimeId.LEVEL_ZERO: level_zero.RUNTIME,
}


def require_linux() -> None:
    if (system := platform.system()) != "Linux":
        raise Error(
            f"observing a program needs Linux, and this is {system}; "
            "instrument, decode, import and the reports work here"
        )


def require_probes() -> None:
    require_linux()
    if not PROBES.exists():
        raise Error(
            "the probes are missing, since gpusonde was installed with no C compiler; install gcc "
            "and libc6-dev, then pip install it again with --force-reinstall --no-cache-dir"
        )
    if ":" in str(PROBES):
        raise Error(f"runtimes cannot search {PROBES}; install to a path with no colon")


def enable_probes(environment: MutableMapping[str, str], socket_name: str) -> None:
    for runtime in RUNTIMES.values():
        runtime.enable(environment)
    # This process's own, since the program's environment may have been made afresh.
    names = dict.fromkeys([socket_name, *socket_names(environment), *socket_names(os.environ)])
    environment[SOCKET_VARIABLE] = SOCKET_SEPARATOR.join(names)


def observe_this_process(socket_name: str) -> list[str]:
    """Returns a warning for each runtime that the process has started already."""
    enable_probes(os.environ, socket_name)
    return [warning for runtime in RUNTIMES.values() if (warning := runtime.join_process())]
